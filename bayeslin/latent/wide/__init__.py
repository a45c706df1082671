"""Regression with more weights than rows, worked in the span of the rows."""
