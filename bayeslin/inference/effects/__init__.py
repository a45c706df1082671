"""Averages, contrasts, effects and risk curves from joint draws of the scores, and odds ratios."""
