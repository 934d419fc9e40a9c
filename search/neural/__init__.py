"""Neural evaluators, and their training by self-play."""
