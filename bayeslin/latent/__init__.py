"""The latent Gaussian model: a row's score is a sum of terms, each linear in its weights."""
