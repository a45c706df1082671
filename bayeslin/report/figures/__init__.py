"""The figures of a report. Each is drawn from `Findings` alone."""
