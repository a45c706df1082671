"""Ordinal regression: cut points beside any term, with their prior and their twin."""
