"""More coefficients than rows, as a term on the few directions that the rows span."""
