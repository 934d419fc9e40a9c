"""POMDPs: files, beliefs and offline solvers."""

__all__: list[str] = []
