"""File formats. Each opens as a `Grid`, and knows nothing of samples or proteins."""
