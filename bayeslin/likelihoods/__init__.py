"""p(t | a) for the regression models, with derivatives and predictive integrals."""
