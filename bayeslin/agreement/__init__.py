"""Gaps between a fit and its reference, their Monte Carlo errors, and verdicts."""
