"""Learning from experience: Dyna, temporal differences and planning by sampling."""

__all__: list[str] = []
