"""The Python API: a study from files to results."""
