"""Gene sets against a model's markers: over-representation, and GSVA (Hänzelmann et al. 2013)."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from oncofed.data.gene_lists import genes_of, read_gene_sets
from oncofed.extras import require
from oncofed.records import Record

Q_LIMIT = 0.05
SMALLEST_SET, LARGEST_SET = 5, 1000


class Pathway(Record):
    collection: str
    name: str
    size: int
    """Its genes among the model's features."""
    markers: list[str]
    p: float
    q: float


class Collection:
    """A GMT file's sets, cut down to the background: the model's distinct genes."""

    def __init__(self, path: Path, background: Iterable[str]) -> None:
        from scipy.sparse import csr_array

        self.name = path.name.removesuffix(".gz").removesuffix(".gmt")
        self.background = pd.Index(sorted(set(background)))
        # A group of proteins is one member, so that a family of paralogues is not many hits.
        places: dict[str, list[int]] = {}
        for place, symbol in enumerate(self.background):
            for gene in genes_of(symbol):
                places.setdefault(gene, []).append(place)
        members = {
            name: sorted({place for gene in genes for place in places.get(gene, ())})
            for name, genes in read_gene_sets(path).items()
        }
        self.sets = {
            name: np.array(own)
            for name, own in members.items()
            if SMALLEST_SET <= len(own) <= LARGEST_SET
        }
        self.sizes = np.array([len(own) for own in self.sets.values()], np.int64)
        columns = np.concatenate([np.zeros(0, np.int64), *self.sets.values()])
        self._membership = csr_array(
            (np.ones(len(columns), np.int64), columns, np.r_[0, self.sizes.cumsum()]),
            shape=(len(self.sets), len(self.background)),
        )

    def over_represented(self, markers: Sequence[str]) -> list[Pathway]:
        """Fisher's one-sided test, with Benjamini and Hochberg's correction over every set.

        gseapy corrects only over the sets that hold a marker, which understates q.
        """
        from scipy.stats import false_discovery_control, hypergeom

        chosen = self.background.isin(markers)
        if not self.sets or not chosen.any():
            return []
        hits = self._membership @ chosen
        # Thousands of sets have a few hundred distinct tables.
        tables, which = np.unique(hits * (LARGEST_SET + 1) + self.sizes, return_inverse=True)
        counts, sizes = np.divmod(tables, LARGEST_SET + 1)
        p = hypergeom.sf(counts - 1, len(chosen), sizes, chosen.sum()).clip(0, 1)[which]
        q, sets, symbols = false_discovery_control(p), list(self.sets.items()), self.background
        return [
            Pathway(
                collection=self.name,
                name=sets[at][0],
                size=self.sizes[at],
                markers=symbols[sets[at][1][chosen[sets[at][1]]]].tolist(),
                p=p[at],
                q=q[at],
            )
            for at in np.argsort(p, kind="stable")
            if q[at] <= Q_LIMIT
        ]

    def gsva(self, scores: pd.DataFrame) -> Mapping[str, list[float]]:
        """From genes x topics: each set's score by topic. Topics are compared with each other."""
        scores = scores.reindex(self.background).reset_index(drop=True)
        scores = scores[scores.std(axis=1) > 0]
        varying = {name: own[np.isin(own, scores.index)] for name, own in self.sets.items()}
        names = [name for name, own in varying.items() if SMALLEST_SET <= len(own) < len(scores)]
        if not names:
            return {}
        # Numbered names pass through gseapy unchanged, whatever the user's are.
        found = require("gseapy", "pathways").gsva(
            scores.rename(index="G{}".format).set_axis(
                [f"T{at}" for at in range(scores.shape[1])], axis=1
            ),
            {f"S{at}": [f"G{gene}" for gene in varying[name]] for at, name in enumerate(names)},
            min_size=SMALLEST_SET,
            max_size=LARGEST_SET,
            threads=1,
        )
        score = {(topic, term): value for topic, term, value in found.res2d.to_numpy()}
        return {
            name: [round(score[f"T{topic}", f"S{at}"], 4) for topic in range(scores.shape[1])]
            for at, name in enumerate(names)
        }
