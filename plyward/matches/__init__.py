"""Matches between bots. `play_game` plays one game; `match` plays many, on workers."""

from plyward.matches.clocks import Clock
from plyward.matches.elo import SPRT
from plyward.matches.play import GameRecord
from plyward.matches.result import MatchResult
from plyward.matches.run import MatchWarning, match

__all__ = ["SPRT", "Clock", "GameRecord", "MatchResult", "MatchWarning", "match"]
