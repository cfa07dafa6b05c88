"""One site's files, measured against a study: is the site ready, and what is there to mend?"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oncofed.data import quality
from oncofed.data.cohort import Cohort
from oncofed.data.keys import keys_of
from oncofed.data.loading import replicate_names
from oncofed.data.names import apply_synonyms, column_key, distinct, positions
from oncofed.data.replicates import among_replicates
from oncofed.data.scale import looks_linear
from oncofed.data.splitting import deal
from oncofed.study.schema import Study
from oncofed.study.sources import Source

# Columns that the landscape is also broken down by, where a sheet has them.
CONTEXT = re.compile(r".*(tissue|organ|instrument|sequencer|platform|batch|plex).*|sampletype")
MOST_GROUPS = 60
# Notes of what the user may not have meant to lose.
LOSSES = re.compile(r"samples (without|missing)|runs that|dates|not in the mapping|without a name")


@dataclass(frozen=True)
class Finding:
    text: str
    """What is wrong, and the remedy."""
    blocks: bool = False
    """Whether the site cannot take part until it is mended."""


class Inspection:
    """`runs` is the cohort before its replicates were merged."""

    def __init__(self, runs: Cohort, cohort: Cohort, source: Source, study: Study) -> None:
        self.runs, self.cohort, self.source, self.study = runs, cohort, source, study
        self.samples = np.array(cohort.sheet.index, object)
        self.groupings = self.groupings_of(cohort)
        self.types = self.groupings.get(study.label) if study.label else None
        self.replicates = _replicates(runs, source)
        self.outliers = quality.outliers(cohort.values, self._peers()) if cohort.features else None
        self.duplicates = quality.duplicates(cohort.values) if cohort.features else None

    def _peers(self) -> NDArray[Any]:
        """Whom each sample is compared with: its platform, site and type, as far as enough do."""
        peers = pd.factorize(self.cohort.platforms)[0]
        for column in (self.source.site, self.study.label):
            if column in self.groupings:
                finer = pd.factorize(pd.MultiIndex.from_arrays([peers, self.groupings[column]]))[0]
                enough = np.bincount(finer)[finer] >= quality.MIN_GROUP
                peers = np.where(enough, peers.max() + 1 + finer, peers)
        return np.asarray(peers)

    def groupings_of(self, cohort: Cohort) -> dict[str, NDArray[Any]]:
        """Columns that put the samples into groups, with one spelling of each; None if empty."""
        sheet, label = cohort.sheet, self.study.label
        named = [label, self.source.site, self.source.cohort]
        named += [name for name in sheet if CONTEXT.fullmatch(column_key(name))]
        found = {}
        for column in filter(None, dict.fromkeys(named)):
            given = sheet[column].fillna("").tolist()
            given = apply_synonyms(given, self.study.synonyms) if column == label else given
            names = distinct(filter(None, given))
            if column == label or 2 <= len(names) <= min(MOST_GROUPS, len(sheet) // 2):
                found[column] = np.array([*names, None], object)[positions(given, names)]
        return found

    def findings(self) -> list[Finding]:
        found = [*self._of_size(), *self._of_values()]
        found += [
            Finding(f"{count:,} {what}. If that is unexpected, correct the files.")
            for what, count in self.cohort.notes.items()
            if LOSSES.search(what)
        ]
        return sorted(found, key=lambda finding: not finding.blocks)

    def _of_size(self) -> Iterator[Finding]:
        cohort, study = self.cohort, self.study
        if study.hold_out == "samples":
            for name, site in deal(cohort, self.source, study).items():
                if (count := len(set(keys_of(site.patients)))) < study.policy.min_patients:
                    yield Finding(
                        f"{name or 'The site'} has {count} patients, and needs "
                        f"{study.policy.min_patients}. Add samples, or join it to another site.",
                        blocks=True,
                    )
            if not cohort.test.any():
                yield Finding("No sample is held out, so nothing can be scored here. See `split`.")
        if self.types is not None:
            patients = Counter(name for name, _ in {*zip(self.types, cohort.patients, strict=True)})
            if rare := sorted(name for name, n in patients.items() if n < study.min_class_size):
                yield Finding(
                    f"Classes with fewer than {study.min_class_size} patients here: {_some(rare)}. "
                    "They count only if other sites have more. If one is another spelling of a "
                    "class, add it to `synonyms`."
                )

    def _of_values(self) -> Iterator[Finding]:
        if self.outliers is None or self.duplicates is None:
            return
        if looks_linear(self.cohort.values):
            yield Finding(
                "The values look like linear intensities, and would be used as they are. "
                'Declare scale = "linear" to have them logged.'
            )
        patients = keys_of(self.cohort.patients)
        for identical, pairs in self.duplicates.groupby("identical"):
            rows, earlier = pairs["row"].to_numpy(), pairs["earlier"].to_numpy()
            names = [
                f"{a} and {b}"
                for a, b in zip(self.samples[earlier], self.samples[rows], strict=True)
            ]
            yield Finding(
                f"{'Identical' if identical else 'Nearly identical'} samples: {_some(names)}. "
                "Remove one of each pair, or declare them as `replicates`.",
                # Under two patients' names, one copy can be trained on and the other tested on.
                blocks=bool(identical and (patients[rows] != patients[earlier]).any()),
            )
        if len(self.outliers):
            yield Finding(
                f"Outlying samples: {_some(self.samples[self.outliers['row'].unique()])}. "
                "Look at their runs, and remove any that failed."
            )


def _replicates(runs: Cohort, source: Source) -> pd.DataFrame:
    """Each run that has replicates, with its best correlation among them."""
    found: list[tuple[str, str, float]] = []
    if source.replicates:
        names = replicate_names(runs, source.replicates)
        for rows, r in among_replicates(runs.values, names):
            found += zip(names[rows], runs.sheet.index[rows], np.fmax.reduce(r), strict=True)
    table = pd.DataFrame(found, columns=["sample", "run", "r"])
    return table.assign(kept=table["r"] > source.min_replicate_correlation)


def _some(names: Iterable[str], most: int = 5) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return "; ".join(names[:most]) + more
