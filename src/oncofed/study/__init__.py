"""The study file's schema."""
