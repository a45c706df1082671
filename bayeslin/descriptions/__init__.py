"""A model with its prior and data, frozen: what NumPy and PyMC both read."""
