"""Files in, a cohort out."""
