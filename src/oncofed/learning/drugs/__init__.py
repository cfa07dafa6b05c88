"""What the two drug tasks share: scales, descriptors, pairs and their metrics."""
