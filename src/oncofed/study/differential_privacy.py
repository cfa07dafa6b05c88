"""Patient-level differential privacy: `[privacy]`."""

from pydantic import Field

from oncofed.study.section import Section


class DifferentialPrivacy(Section):
    epsilon: float = Field(gt=0)
    """The budget of the whole study: statistics, training, validation and metrics."""
    delta: float = Field(1e-5, gt=0, lt=1)
    """The chance allowed for the guarantee to fail."""
