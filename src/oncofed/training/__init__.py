"""The coordinator's side: preparation, rounds, tuning and evaluation."""
