"""A synthetic proteomics consortium. No value in it comes from a patient.

It has what makes real ones hard: related cancers, impure tumours, single-cancer cohorts with
effects of their own, and proteins that go missing when they are scarce.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_MARKERS, _PROGRAMMES = 40, 12


@dataclass(frozen=True)
class Biology:
    """What all cohorts share."""

    abundance: np.ndarray
    spread: np.ndarray
    signatures: np.ndarray
    programmes: np.ndarray

    @classmethod
    def draw(cls, proteins: int, cancers: int, seed: int) -> Biology:
        random = np.random.default_rng([seed, 0])

        def sparse(rows: int, markers: int) -> np.ndarray:
            order = random.random((rows, proteins)).argsort(1)
            return np.asarray(random.normal(size=(rows, proteins)) * (order < markers))

        # Cancers come in pairs of one lineage, which are harder to tell apart.
        lineages = sparse(cancers, 2 * _MARKERS)[np.arange(cancers) // 2]
        return cls(
            abundance=random.normal(14, 2.2, proteins),
            spread=random.lognormal(-0.4, 0.3, proteins),
            signatures=0.9 * lineages + 0.9 * sparse(cancers, _MARKERS),
            programmes=0.4 * sparse(_PROGRAMMES, proteins // 3),
        )


def consortium(
    samples: int = 1200,
    proteins: int = 1500,
    cancers: int = 8,
    cohorts: int = 13,
    seed: int = 0,
    laboratory: str = "cohort",
    platform: str = "DIA",
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A matrix of log2 values and its sheet. Laboratories with one seed share their biology.

    The first cohort holds a sixth of the samples and every cancer; each other holds one cancer.
    The `TMT` platform gives ratios to a reference, for two thirds of the proteins.
    """
    biology = Biology.draw(proteins, cancers, seed)
    random = np.random.default_rng([seed, *laboratory.encode()])
    shares = np.r_[1 / 6, 5 / 6 * random.dirichlet(np.full(cohorts - 1, 8))]
    # A fifth of the patients give two samples.
    patient = np.sort(np.r_[: samples - samples // 6, : samples // 6])
    patients = patient.max() + 1
    cohort = random.choice(cohorts, patients, p=shares)
    cancer = np.where(cohort == 0, random.integers(cancers, size=patients), (cohort - 1) % cancers)
    cohort, cancer = cohort[patient], cancer[patient]

    drivers = np.column_stack(
        [
            np.eye(cancers)[cancer] * random.beta(3, 1.6, samples)[:, None],  # tumour purity
            random.normal(size=(patients, _PROGRAMMES))[patient],
            np.eye(cohorts)[cohort],
        ]
    )
    cohort_effects = random.normal(0, 0.03, (cohorts, proteins))
    effects = np.vstack([biology.signatures, biology.programmes, cohort_effects])
    values = drivers.astype("f4") @ effects.astype("f4")
    values += random.standard_normal(values.shape, "f4")
    values *= biology.spread.astype("f4")
    values += biology.abundance.astype("f4")
    values += random.normal(0, 0.15, (samples, 1)).astype("f4")  # loading
    limit = (11.5 + random.normal(0, 0.15, cohorts))[cohort, None].astype("f4")
    for rows in np.array_split(np.arange(samples), max(1, samples // 1000)):
        block = values[rows]
        block[block - limit[rows] < random.logistic(0, 0.9, block.shape)] = np.nan
        values[rows] = block

    names = [f"{laboratory}-S{number:05d}" for number in range(1, samples + 1)]
    matrix = pd.DataFrame(values, pd.Index(names, name="sample_id"), copy=False)
    matrix.columns = [f"SYN{number:05d}" for number in range(1, proteins + 1)]
    if platform == "TMT":
        matrix = (0.6 * (matrix - biology.abundance)).astype("f4").iloc[:, : 2 * proteins // 3]
    sheet = {
        "sample_id": names,
        "patient_id": [f"{laboratory}-P{number + 1:05d}" for number in patient],
        "cohort": [f"{laboratory}-{number + 1:02d}" for number in cohort],
        "cancer_type": [f"Synthetic {chr(ord('A') + number)}" for number in cancer],
        "sex": np.array(["female", "male"])[random.integers(2, size=patients)][patient],
    }
    return matrix, pd.DataFrame(sheet)
