"""The one test of whether two fits agree, by which both "auto" and a comparison judge."""
