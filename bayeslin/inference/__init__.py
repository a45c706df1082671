"""One module per method: a description in, a posterior out."""
