"""Point-based solvers: bounds that are backed up at beliefs reachable from the start."""
