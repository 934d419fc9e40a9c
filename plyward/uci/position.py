"""The position that a GUI has set. It resends the whole game, so only new moves are played."""

import chess

from games.chess.game import Chess
from games.chess.position import Position


class CurrentGame:
    """A board, and the states that it has been through."""

    def __init__(self) -> None:
        self._game = Chess()
        self._start: str | None = None
        self._moves: list[str] = []
        self._states: list[Position] = []
        self.board = chess.Board()
        self.set("startpos")

    def set(self, text: str) -> None:
        """Follow `startpos|fen FEN [moves ...]`, up to the first move that is illegal."""
        head, _, tail = f"{' '.join(text.split())} ".partition(" moves ")
        kind, _, fen = head.strip().partition(" ")
        if kind not in ("startpos", "fen"):
            raise ValueError(f"position needs startpos or fen, not {kind!r}")
        start, moves = chess.STARTING_FEN if kind == "startpos" else fen, tail.split()
        if start != self._start or moves[: len(self._moves)] != self._moves:
            self._start, self._moves, self._states = None, [], []  # no position, if this one fails
            self.board = _read(start)
            self._states.append(self._adopted())
            self._start = start
        for word in moves[len(self._moves) :]:
            self.board.push(self._move(word))
            self._moves.append(word)
            self._states.append(self._adopted())

    @property
    def state(self) -> Position:
        """Where to search from. A draw that could be claimed has not been, so play goes on."""
        if not self._states:
            raise ValueError("the last position was refused")
        return self._states[-1]

    @property
    def history(self) -> list[Position]:
        """The earlier states, as far back as they could repeat."""
        return self._states[-1 - self.board.halfmove_clock : -1]

    def _adopted(self) -> Position:
        state: Position = self._game.adopt(self.board.copy(stack=False))
        return state

    def _move(self, word: str) -> chess.Move:
        try:
            move = self.board.parse_uci(word.lower())
            if move or not self.board.is_check():
                return move
        except ValueError:
            pass
        raise ValueError(f"{word!r} is not legal in {self.board.fen()}, so the moves end there")


def _read(fen: str) -> chess.Board:
    """GUIs' position editors often leave rights that the pieces rule out, so those are dropped."""
    board = chess.Board(fen)
    board.castling_rights = board.clean_castling_rights()
    if board.status() & chess.STATUS_INVALID_EP_SQUARE:
        board.ep_square = None
    return board
