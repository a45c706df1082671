"""What a fit keeps: a posterior, and how it turns rows into probabilities."""
