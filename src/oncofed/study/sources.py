"""Where a site's data are, and how to read them: `[data]` and `[sites.NAME]`."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from oncofed.study.drugs import DrugFiles
from oncofed.study.section import Section, Table


class Reading(Section):
    scale: Literal["linear", "log2"] | None = None
    """Linear values are logged. Undeclared, and unknown from the layout, they are used as given."""
    mapping: Table | None = None
    """A table of identifiers and the names to use for them, such as accessions and symbols."""
    rows: Literal["samples", "features"] | None = None
    """What the matrix's rows are. Needed only where no names tell."""
    level: Literal["proteins", "genes"] | None = None
    """Whether accessions (the default) or genes name the features, in a file that has both."""
    proteotypic: bool = True
    """MaxLFQ uses only precursors that belong to one protein."""

    def options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in Reading.model_fields}


class MatrixFile(Reading):
    matrix: Table
    """The file. By itself it stands for the whole entry."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, entry: Any) -> Any:
        return entry if isinstance(entry, Mapping) else {"matrix": entry}


class Range(Section):
    min: float | None = None
    """The smallest value that is kept."""
    max: float | None = None
    """The largest value that is kept."""


def _listed(values: Any) -> list[str]:
    return [str(value) for value in (values if isinstance(values, list | tuple) else [values])]


Filter = Annotated[
    Annotated[Range, Tag("range")]
    | Annotated[tuple[str, ...], BeforeValidator(_listed), Tag("values")],
    Discriminator(lambda rule: "range" if isinstance(rule, Mapping | Range) else "values"),
]


class Source(DrugFiles, Reading):
    matrix: Table | None = None
    """Measurements, in any supported layout and either orientation."""
    matrices: dict[str, MatrixFile] = Field(default_factory=dict)
    """Further matrices by name, such as `rna`. Their features become `rna:NAME`."""
    samples: Table | None = None
    """The sample sheet: one row a sample. AnnData and GCT files bring their own."""
    sample: str | None = None
    """The column that names the samples. Without it, the one that best matches the matrix."""
    keep: dict[str, Filter] = Field(default_factory=dict)
    """Sheet columns, each with the values to keep or with a `min` and `max`."""
    replicates: str | None = None
    """The column that names the sample that each run measures. Its runs are averaged."""
    min_replicate_correlation: float = Field(0.9, ge=-1, lt=1)
    """A run is dropped unless it correlates above this with another run of its sample."""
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

    def matrix_files(self) -> dict[str, MatrixFile]:
        """Every matrix with its options; `matrix` is under the empty name.

        The site's own options are for `matrix`; without one, they are defaults for the others.
        """
        if self.matrix is None:
            return {
                name: own.model_copy(
                    update={
                        key: value
                        for key, value in self.options().items()
                        if key not in own.model_fields_set
                    }
                )
                for name, own in self.matrices.items()
            }
        return {
            "": MatrixFile.model_construct(matrix=self.matrix, **self.options())
        } | self.matrices
