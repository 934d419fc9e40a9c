"""Chess."""

import functools
import random
import shutil

import chess.pgn
import numpy as np

import games
import games.chess
import search
from planning import Limit
from wide_cases.registry import case, scratch


@functools.cache
def _chess_game(seed: int) -> chess.pgn.Game:
    board, rng = chess.Board(), random.Random(seed)
    while board.ply() < 60 and not board.is_game_over():
        board.push(rng.choice(list(board.legal_moves)))
    game = chess.pgn.Game.from_board(board)
    game.headers["Result"] = board.result() if board.is_game_over() else "1/2-1/2"
    return game


def _pgn_reader(name: str) -> None:
    @case(name, 1, 20, "games", "python-chess")
    def _(size):
        (path := scratch("games.pgn")).write_text(
            "".join(f"{_chess_game(n % 20)}\n\n" for n in range(size))
        )

        def theirs():
            with path.open() as file:
                return [chess.pgn.read_game(file) for _ in range(size)]

        return lambda: list(getattr(games.chess, name)(path)), theirs


_pgn_reader("read_pgn")
_pgn_reader("labelled_positions")


@case("read_epd", 1, 200, "lines", "python-chess")
def _(size):
    lines = [_chess_game(n % 20).end().board().epd() for n in range(size)]
    (path := scratch("suite.epd")).write_text("\n".join(lines))
    return lambda: list(games.chess.read_epd(path)), lambda: list(map(chess.Board.from_epd, lines))


@case("Chess, minimax", 100, 30_000, "nodes")
def _(size):
    game, board = games.load("chess"), _chess_game(1).end().board()
    return lambda: search.minimax(game, board, Limit(nodes=size))


@case("UciBot, one move", 1, 1000, "nodes")
def _(size):
    game, turn = games.load("chess"), games.Turn(np.random.default_rng(0))
    bot = games.chess.UciBot(shutil.which("stockfish") or "/usr/games/stockfish", nodes=size)
    return lambda: bot.choose(game, game.start(), turn)
