"""Online planning when the state is hidden."""

from search.online.agent import POMCPAgent, pomcp
from search.online.result import POMCPResult

__all__ = ["POMCPAgent", "POMCPResult", "pomcp"]
