"""Board and dice games, each a `planning.Model`."""

from typing import Any

from games.adapters import from_openspiel, from_pettingzoo
from games.bots import Bot, Turn, bot
from games.matrix import MatrixSolution, exploitability, solve_matrix
from games.perft import perft
from planning import Model
from planning.registry import load_named

__all__ = [
    "Bot",
    "MatrixSolution",
    "Turn",
    "bot",
    "exploitability",
    "from_openspiel",
    "from_pettingzoo",
    "load",
    "names",
    "perft",
    "solve_matrix",
]

_GAMES = {
    "backgammon": "games.backgammon.game:Backgammon",
    "chess": "games.chess.game:Chess",
    "connect_four": "games.connect_four:ConnectFour",
    "hex": "games.hex:Hex",
    "kalah": "games.kalah:Kalah",
    "othello": "games.othello:Othello",
    "pig": "games.pig:Pig",
    "tic_tac_toe": "games.tic_tac_toe:TicTacToe",
}


def names() -> list[str]:
    """What `load` accepts."""
    return list(_GAMES)


def load(name: str, /, **parameters: Any) -> Model:
    """A game by name. Keywords set its parameters, such as the size of the board."""
    return load_named("game", _GAMES, name, parameters)
