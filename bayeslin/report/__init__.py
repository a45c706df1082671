"""Plots and pages. They draw from results."""
