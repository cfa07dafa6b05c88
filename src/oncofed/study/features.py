"""How measurements become a network's input: `[features]`."""

from typing import Literal

from pydantic import Field

from oncofed.study.section import Section


class Features(Section):
    min_measured: float = Field(0.6, ge=0, le=1)
    """Keep a feature if the sites that measure it hold this share of the training samples."""
    min_observed: float = Field(0.05, ge=0, le=1)
    """Keep a feature if it has a value in this share of the training samples that measure it."""
    most_variable: int | None = Field(None, ge=1)
    """Keep only this many features, those of highest variance: the unsupervised gene screen."""
    normalise: Literal["auto", "median", "none"] = "auto"
    """Shift each sample to a common level; `auto` does so where levels dominate the variance."""
    scaling: Literal["robust", "standard", "across-platforms"] = "robust"
    """Z-scores per platform: `robust` tames heavy tails; `across-platforms` leaves a single
    platform's values as they are."""
    missing: Literal["detection-limit", "zero"] = "detection-limit"
    """An undetected value becomes an estimate below the mean, or zero after scaling."""
    correct_sites: bool = False
    """Remove each site's additive effect, estimated beside the classes' effects."""
    min_coverage: float = Field(0.5, gt=0, le=1)
    """`predict` refuses a file with a smaller share of the model's features, and abstains on a
    sample with a smaller share of the usual number of values."""
