"""How the model is explained: `[explain]`."""

from typing import ClassVar

from oncofed.study.section import Section


class Explain(Section):
    # Keys that name the coordinator's own files, and so stay out of the shared study.
    FILES: ClassVar[set[str]] = set()

    enabled: bool = True
    """Whether sites compute SHAP totals."""
