"""Other libraries' games as Plyward models. They run interpreted, through the same searches."""

from games.adapters.openspiel import from_openspiel
from games.adapters.pettingzoo import from_pettingzoo

__all__ = ["from_openspiel", "from_pettingzoo"]
