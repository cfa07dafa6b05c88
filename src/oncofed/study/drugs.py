"""The keys that only drug studies use."""

from typing import Literal

from oncofed.study.section import Section, Table


class Response(Section):
    metric: str
    """What the values are, such as `ln IC50`."""
    sensitive: Literal["low", "high"]
    """Which end of the scale means that the drug works."""


class DrugFiles(Section):
    responses: Table | None = None
    """Drug responses, long or wide."""
    response: Response | None = None
    """The responses' metric and direction."""
    drug_features: Table | None = None
    """A descriptor table: one row a drug."""
    structures: Table | None = None
    """A table of drugs and their SMILES."""


class DrugChoices(Section):
    hold_out: Literal["samples", "drugs", "pairs"] = "samples"
    """The unit that is split, and dealt to simulated sites."""
    drugs: tuple[str, ...] | None = None
    """The drugs to model; all of them if absent."""
