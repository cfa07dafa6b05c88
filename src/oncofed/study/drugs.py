"""The keys that only drug studies use."""

from typing import Literal

from pydantic import Field

from oncofed.study.section import Section, Table


class Response(Section):
    metric: str
    """What the values are, such as `ln IC50`. Sites that name the same metric share a scale."""
    sensitive: Literal["low", "high"]
    """Which end of the scale means that the drug works."""
    column: str | None = None
    """The values' column in a long table. Without it, the one named like `metric`, or `value`."""


class DrugFiles(Section):
    responses: Table | None = None
    """Drug responses, long or wide. One table is one screen."""
    response: Response | None = None
    """The responses' metric and direction."""
    drug_features: Table | None = None
    """A descriptor table: one row a drug."""
    structures: Table | None = None
    """A table of drugs and their SMILES."""
    drugs_per_site: int | None = Field(None, ge=1)
    """Rehearsal: with `simulate_sites` and pairs held out, each site holds this many drugs."""


class DrugChoices(Section):
    hold_out: Literal["samples", "drugs", "pairs"] = "samples"
    """The unit that is split, and dealt to simulated sites."""
    drugs: tuple[str, ...] | None = None
    """The drugs to model; all of them if absent."""
    max_missing_responses: int | None = Field(None, ge=0)
    """A screen drops a drug that lacks a response for more of its samples. 59 in recipe `hfdl`."""
    impute_responses: bool | None = None
    """Drug sensitivity: fill in missing training responses from the 100 nearest training samples.
    On in recipe `hfdl`, otherwise off."""
