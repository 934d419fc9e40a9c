"""Chess as a model: the rules, and the hooks that make the general minimax play it well."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Final, Literal

import chess
import numpy as np

from games.chess import notation
from games.chess.features import MATERIAL, SQUARE, TERMS, full_features, material_features
from games.chess.moves import WORTH, breaks_even, checks_directly, legal_moves, play, settled
from games.chess.position import (
    EN_PASSANT_RANK,
    NO_MOVES,
    PAWN,
    PLAYING,
    QUEEN,
    REPEATED,
    Position,
    attackers,
    decode,
    flipped,
    lacks_material,
    my_king,
    piece_on,
    position_key,
)  # fmt: skip
from games.weights import shipped
from planning import IllegalActionError, Model
from planning.compiler.primitives import popcount, wrap
from planning.randomness import Seed
from search import LinearEvaluator

_START = notation.from_board(chess.Board())


@dataclass(frozen=True)
class Chess(Model):
    """Standard chess. Mate wins 1. Moves are written as in UCI, and read in SAN too.

    A game is drawn by stalemate, by a lack of material, after fifty moves, and on the third
    occurrence of a position. States from `parse`, `apply` and `from_board` carry their history.
    """

    evaluation: Final[Literal["full", "material"]] = "full"
    """Which features a linear evaluator sees."""
    draws: Final[bool] = True
    """False leaves mate and stalemate as the only ends, as perft counts."""

    value_range: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    player_names: ClassVar[tuple[str, str]] = ("White", "Black")
    repetition_limit: ClassVar[int] = 3
    reductions: ClassVar[bool] = True
    futility_margin: ClassVar[float] = 0.16
    python_only = (
        *Model.python_only, "centipawns", "from_board", "history", "to_board", "to_move",
    )  # fmt: skip

    def __post_init__(self) -> None:
        if self.evaluation not in ("full", "material"):
            raise ValueError(f"evaluation must be 'full' or 'material', not {self.evaluation!r}")

    def start(self) -> Position:
        return _START

    def player(self, state: Position) -> int:
        return state.ply & 1

    def terminal(self, state: Position) -> bool:
        if not self.draws:
            return state.status == NO_MOVES
        return (
            state.status != PLAYING or state.clock >= notation.FIFTY_MOVES or lacks_material(state)
        )

    def actions(self, state: Position) -> Iterator[int]:
        yield from legal_moves(state, False)

    def step(self, state: Position, action: int) -> tuple[Position, float]:
        after = play(state, action)
        return after, 1.0 if after.status == NO_MOVES and after.checkers != 0 else 0.0

    def key(self, state: Position) -> int:
        return position_key(state)

    def reversible_plies(self, state: Position) -> int:
        return state.clock

    def priority(self, state: Position, action: int) -> int:
        """Captures that pay come first, by victim and then attacker, and those that lose last."""
        _, target, piece, becomes = decode(action)
        if becomes != piece:
            return 80 if becomes == QUEEN else -200
        if (
            not (state.theirs | (state.rights & EN_PASSANT_RANK if piece == PAWN else 0)) >> target
            & 1
        ):
            return 0
        rank = 10 * WORTH[piece_on(state, target)] - piece
        return rank if breaks_even(state, action) else rank - 100

    def noisy_actions(self, state: Position) -> Iterator[int]:
        yield from legal_moves(state, True)

    def must_act(self, state: Position) -> bool:
        return state.checkers != 0

    def is_forcing(self, state: Position, action: int) -> bool:
        return checks_directly(state, action)

    def null_move(self, state: Position) -> tuple[bool, Position]:
        """With only pawns, having to move is too often the whole problem."""
        passed = flipped(state._replace(rights=state.rights & ~EN_PASSANT_RANK, clock=0))
        allowed = state.mine & ~(state.pawns | state.kings) != 0
        return allowed and settled(passed).status == PLAYING, passed

    @property
    def feature_count(self) -> int:
        return 2 * TERMS if self.evaluation == "full" else 5

    def features(self, state: Position) -> Iterator[tuple[int, float]]:
        if self.evaluation == "full":
            yield from full_features(state)
        else:
            yield from material_features(state)

    def default_evaluator(self) -> LinearEvaluator:
        return shipped("chess" if self.evaluation == "full" else "chess_material")

    def untrained_evaluator(self) -> LinearEvaluator:
        """Where training starts: textbook material for the full features, and otherwise zeros."""
        evaluator = LinearEvaluator.zeros(self)
        if self.evaluation == "full":
            evaluator.weights[2 * MATERIAL : 2 * (MATERIAL + 5)] = 0.2 * np.repeat(WORTH[:5], 2)
        return evaluator

    def centipawns(self, value: float, evaluator: LinearEvaluator | None = None) -> int:
        """A search's value on the usual scale, where the evaluator's average pawn is 100."""
        evaluator = evaluator or self.default_evaluator()
        pawn = float(evaluator.weights[PAWN])
        if self.evaluation == "full":
            terms = evaluator.weights.reshape(-1, 2).mean(axis=1)
            pawn = float(terms[MATERIAL] + terms[SQUARE + 8 : SQUARE + 40].mean())
        total = math.atanh(max(min(value, 1 - 1e-9), 1e-9 - 1)) if evaluator.squash else value
        return max(min(round(100 * total / (pawn if pawn > 0 else 1.0)), 20_000), -20_000)

    def for_perft(self) -> "Chess":
        return replace(self, draws=False)

    def history(self, state: Position) -> tuple[Position, ...]:
        return getattr(state, "history", ())

    def adopt(self, state: Any) -> Any:
        """Also a `chess.Board`. If its players have not claimed a draw, the search plays on."""
        if not isinstance(state, chess.Board):
            return super().adopt(state)
        at = notation.from_board(state)
        status = PLAYING if at.status == REPEATED else at.status
        unclaimed = notation.Played(
            *at._replace(status=status, clock=min(at.clock, notation.FIFTY_MOVES - 1))
        )
        unclaimed.history = self.history(at)
        return unclaimed

    from_board = staticmethod(notation.from_board)
    to_board = staticmethod(notation.to_board)
    to_move = staticmethod(notation.to_move)

    def validate(self, state: Position) -> None:
        at = Position(*state)
        kinds = at.pawns, at.knights, at.diagonals | at.straights, at.kings
        occupied = at.mine | at.theirs
        sound = all(part == wrap(part) for part in at) and not at.mine & at.theirs
        sound = (
            sound
            and wrap(sum(kinds)) == occupied
            and sum(map(popcount, kinds)) == popcount(occupied)
        )
        sound = sound and popcount(at.kings & at.mine) == popcount(at.kings & at.theirs) == 1
        sound = sound and not at.pawns & wrap(chess.BB_BACKRANKS) and min(at.clock, at.ply) >= 0
        if not sound or at.rights & ~_possible_rights(at):
            raise ValueError("its bitboards do not describe a chess position")
        other, truth = flipped(at), settled(at._replace(status=PLAYING))
        if attackers(other, my_king(other), other.mine | other.theirs):
            raise ValueError("the side that is not to move is in check")
        if at not in (truth, truth._replace(status=REPEATED)):
            raise ValueError("its checkers, en passant square or status do not match the pieces")

    def parse(self, text: str) -> Position:
        """A FEN or EPD, moves from the start, or "FEN moves ...". Move numbers are passed over."""
        head, _, moves = f" {text} ".partition(" moves ")
        if "/" in head.replace("1/2", ""):
            state = notation.from_board(_read_board(head.strip().removeprefix("fen ")))
        else:
            state, moves = _START, f"{head.replace('startpos', '')} {moves}"
        for word in re.sub(r"\d+\.+|,|(1-0|0-1|1/2-1/2|\*)\s*$", " ", moves).split():
            state = notation.remembering(play(state, self.parse_action(state, word)), state)
        return state

    def parse_action(self, state: Position, text: str) -> int:
        board, text = notation.to_board(state), text.strip()
        for read, form in (board.parse_uci, text.lower()), (board.parse_san, text.rstrip("!?")):
            try:
                if move := read(form):
                    return notation.from_move(state, move)
            except chess.AmbiguousMoveError:
                raise IllegalActionError(
                    f"{text!r} could be more than one move in {board.fen()}"
                ) from None
            except ValueError:
                continue
        raise self._illegal(state, text)

    def legal_action(self, state: Position, action: Any) -> Any:
        """The action may also be a `chess.Move`."""
        return super().legal_action(
            state, action.uci() if isinstance(action, chess.Move) else action
        )

    def apply(self, state: Position, action: Any, seed: Seed = None) -> Position:
        state = self.adopt(state)
        return notation.remembering(super().apply(state, action), state)

    def format(self, state: Position) -> str:
        return notation.to_board(state).fen()

    def format_action(self, state: Position, action: int) -> str:
        return notation.to_move(state, action).uci()

    def draw(self, state: Position) -> str:
        rows = str(notation.to_board(state)).splitlines()
        return "\n".join([*(f"{8 - n} {row}" for n, row in enumerate(rows)), "  a b c d e f g h"])

    def draw_svg(self, state: Position) -> str:
        import chess.svg

        return str(chess.svg.board(notation.to_board(state), size=360))


def _possible_rights(at: Position) -> int:
    rooks, empty = at.straights & ~at.diagonals, ~(at.mine | at.theirs)
    mine = 0x81 & at.mine if at.kings & at.mine & chess.BB_E1 else 0
    theirs = wrap(0x81 << 56) & at.theirs if at.kings & at.theirs & chess.BB_E8 else 0
    passed = (at.pawns & at.theirs) << 8 & EN_PASSANT_RANK & empty & at.rights
    return rooks & (mine | theirs) | passed & -passed


def _read_board(text: str) -> chess.Board:
    try:
        if all(field.isdigit() for field in text.split()[4:]):
            return chess.Board(" ".join(text.split()))
        return chess.Board.from_epd(text)[0]
    except ValueError as error:
        raise ValueError(f"cannot read the position {text!r:.120}: {error}") from None
