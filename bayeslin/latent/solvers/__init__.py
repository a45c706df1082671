"""The linear algebra of a fit, made quick for one shape of problem and tested against dense."""
