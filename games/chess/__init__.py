"""Chess: compiled rules and features, with python-chess for notation and the outside world."""
