"""The two pages that are written at a real site, and stay there."""
