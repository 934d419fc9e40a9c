"""Online planning for POMDPs."""

__all__: list[str] = []
