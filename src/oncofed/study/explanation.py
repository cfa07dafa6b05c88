"""How the model is explained: `[explain]`."""

from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field

from oncofed.study.section import Section, Table


def _listed(files: Any) -> Any:
    return files if isinstance(files, list | tuple) else [files]


class Explain(Section):
    # Keys that name the coordinator's own files, and so stay out of the shared study.
    FILES: ClassVar[set[str]] = {"gene_sets", "symbols", "targets"}

    enabled: bool = True
    """Whether sites compute SHAP totals. They never do under `[privacy]`."""
    gene_sets: Annotated[tuple[Table, ...], BeforeValidator(_listed)] = ()
    """GMT files of pathways or cell types. The first, such as Hallmark, also gives a heat map."""
    symbols: Table | None = None
    """A table of the features' identifiers and their gene symbols, if they are not symbols."""
    targets: Table | None = None
    """A list or table of gene symbols, such as drug targets, to show beside every class."""
    drugs: tuple[str, ...] = Field((), max_length=100)
    """The drugs to explain. Without it, the 24 with the most training responses."""
