"""The command line, matches and comparisons."""
