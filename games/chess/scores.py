"""A search's values as chess players read them."""

from typing import NamedTuple

from games.chess.game import Chess
from search import LinearEvaluator
from search.alphabeta import Line


class Score(NamedTuple):
    """For the player to move. One part is None."""

    centipawns: int | None
    mate: int | None
    """Moves until the player mates, or if negative, is mated."""

    def __str__(self) -> str:
        return f"#{self.mate}" if self.centipawns is None else f"{self.centipawns / 100:+.2f}"


def score_of(game: Chess, line: Line, evaluator: object = None) -> Score:
    """The score of one of minimax's lines, by the `evaluator` that it was given."""
    plies = line.expected_distance
    if plies is None or line.value == 0:
        linear = evaluator if isinstance(evaluator, LinearEvaluator) else None
        return Score(game.centipawns(line.value, linear), None)
    return Score(None, (plies + 1) // 2 if line.value > 0 else -(plies // 2))
