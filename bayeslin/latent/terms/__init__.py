"""What a score is made of: each term with its prior, and its twin."""
