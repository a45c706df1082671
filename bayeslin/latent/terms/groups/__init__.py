"""Two-class regression with group effects: generalised linear mixed models."""
