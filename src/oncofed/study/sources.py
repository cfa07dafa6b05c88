"""Where a site's data are, and how to read them: `[data]` and `[sites.NAME]`."""

from typing import Literal

from pydantic import Field

from oncofed.study.drugs import DrugFiles
from oncofed.study.section import Table


class Source(DrugFiles):
    matrix: Table | None = None
    """Measurements, in any supported layout and either orientation."""
    samples: Table | None = None
    """The sample sheet: one row a sample."""
    scale: Literal["linear", "log2"] | None = None
    """Linear values are logged. Undeclared, and unknown from the layout, they are used as given."""
    patient: str | None = None
    """The column that names each sample's patient. Without it every sample is a patient."""
    split: str | None = None
    """A column of `train` and `test`. Without it patients are split at random."""
    platform: str | None = None
    """The platform's name, or a column that holds it. Each platform is scaled by itself."""

    site: str | None = None
    """Rehearsal: the column that names each sample's site."""
    simulate_sites: int | None = Field(None, ge=1, le=1000)
    """Rehearsal: deal patients at random to this many sites."""
    cohort: str | None = None
    """Rehearsal: with `simulate_sites`, deal whole cohorts, named by this column."""
    fixed_cohort: str | None = None
    """Rehearsal: the cohort that is the first site by itself in every deal."""
