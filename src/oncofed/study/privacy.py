"""What may leave a site."""

from pydantic import Field

from oncofed.study.section import Section


class Policy(Section):
    """A study or a site may raise these floors, never lower them."""

    min_patients: int = Field(10, ge=10)
    """Patients that a site needs to take part."""
    min_count: int = Field(5, ge=5)
    """Patients behind any count or statistic released unmasked, and behind any feature or class."""

    def tightened(self, other: Policy) -> Policy:
        return Policy(**{key: max(floor, getattr(other, key)) for key, floor in self})
