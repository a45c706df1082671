"""The hyperparameters θ, on which the scale of the weights rests: maximised or integrated."""
