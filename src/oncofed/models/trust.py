"""Thresholds, from validation samples, that say when a prediction can be relied on."""

from oncofed.records import Record


class Trust(Record):
    set_threshold: float
    """A class belongs to the prediction set if its probability reaches this."""
