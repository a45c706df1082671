"""A Gaussian process, as a term on finitely many features (§6.4)."""
