"""Labelled real-time dynamic programming, for goal problems that are too big to tabulate."""
