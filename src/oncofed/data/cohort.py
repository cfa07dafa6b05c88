"""One site's samples, in memory. A cohort never leaves its site."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True)
class Cohort:
    values: NDArray[np.float32]
    """Samples x features; NaN where nothing was detected. No columns if there is no matrix."""
    features: list[str]
    sheet: pd.DataFrame
    """Indexed by sample. Text columns under the study's spelling of their names; NA if empty."""
    patients: NDArray[Any]
    """Each sample's patient, as text."""
    platforms: NDArray[Any]
    """Each sample's platform; the empty text where none is declared."""
    test: NDArray[np.bool_]
    """Whether each sample is held out for testing."""
    responses: pd.DataFrame | None = None
    """Drug studies: one row a measurement, with `sample_id`, `drug`, `value`, `unit` (the key of
    what is held out and dealt) and `test`."""
    compounds: pd.DataFrame | None = None
    """Drug studies: descriptors, indexed by drug."""
    measured: NDArray[np.bool_] | None = None
    """Samples x features, only where sites with different feature lists were pooled."""
    notes: dict[str, int] = field(default_factory=dict)
    """What was left out on the way here, and how many: {"samples without a label": 3}."""

    def __len__(self) -> int:
        return len(self.sheet)

    def take(self, rows: NDArray[Any]) -> Self:
        """The samples at these positions, or under this mask, with their responses."""
        sheet = self.sheet.iloc[rows]
        responses = self.responses
        if responses is not None:
            responses = responses[responses["sample_id"].isin(sheet.index)]
        return replace(
            self,
            values=self.values[rows],
            sheet=sheet,
            patients=self.patients[rows],
            platforms=self.platforms[rows],
            test=self.test[rows],
            responses=responses,
            measured=None if self.measured is None else self.measured[rows],
        )

    def fingerprint(self) -> str:
        """Changes if anything that a study could learn from does."""
        digest = hashlib.sha256(np.ascontiguousarray(self.values).data)
        rows = pd.DataFrame(
            {"patient": self.patients, "platform": self.platforms, "test": self.test}
        )
        features = pd.Series(self.features, dtype=object)
        for table in features, rows, self.sheet, self.responses, self.compounds:
            if table is not None and table.size:
                digest.update(pd.util.hash_pandas_object(table).to_numpy().tobytes())
        return digest.hexdigest()

    def noting(self, what: str, count: int) -> Self:
        if not count:
            return self
        return replace(self, notes=self.notes | {what: self.notes.get(what, 0) + int(count)})


def pool(cohorts: Sequence[Cohort]) -> Cohort:
    """All sites' samples in one place, which only a rehearsal's baseline may do."""
    if len(cohorts) == 1:
        return cohorts[0]
    cohorts = _told_apart(cohorts)
    features = pd.Index(list(dict.fromkeys(name for one in cohorts for name in one.features)))
    ends = np.cumsum([len(one) for one in cohorts])
    values = np.full((ends[-1], len(features)), np.nan, np.float32)
    measured = np.zeros(values.shape, bool)
    for one, end in zip(cohorts, ends, strict=True):
        place = slice(end - len(one), end), features.get_indexer(one.features)
        values[place], measured[place] = one.values, True
    responses = [one.responses for one in cohorts if one.responses is not None]
    compounds = [one.compounds for one in cohorts if one.compounds is not None]
    return Cohort(
        values=values,
        features=list(features),
        sheet=pd.concat([one.sheet for one in cohorts]),
        patients=np.concatenate([one.patients for one in cohorts]),
        platforms=np.concatenate([one.platforms for one in cohorts]),
        test=np.concatenate([one.test for one in cohorts]),
        responses=pd.concat(responses, ignore_index=True) if responses else None,
        compounds=_first_of_each(pd.concat(compounds)) if compounds else None,
        measured=None if measured.all() else measured,
    )


def _first_of_each(table: pd.DataFrame) -> pd.DataFrame:
    return table[~table.index.duplicated()]


def _told_apart(cohorts: Sequence[Cohort]) -> list[Cohort]:
    """Two sites may use one identifier for different samples."""
    seen: set[str] = set()
    renamed = []
    for number, one in enumerate(cohorts, start=1):
        names = {name: f"{name} ({number})" for name in seen.intersection(one.sheet.index)}
        seen.update(one.sheet.index)
        responses = one.responses
        if responses is not None and names:
            responses = responses.replace({"sample_id": names})
        renamed.append(replace(one, sheet=one.sheet.rename(index=names), responses=responses))
    return renamed
