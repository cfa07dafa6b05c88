"""Accuracy and speed beside peers. Each module's `measure()` yields rows; see `__main__`."""
