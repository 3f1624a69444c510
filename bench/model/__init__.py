"""The benchmark of the decision model."""
