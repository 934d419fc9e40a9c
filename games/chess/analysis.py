"""Reviews a game move by move, and scores a bot on a test suite."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import chess

from games.actions import chosen_action
from games.bots import Bot, Turn
from games.chess.files import EpdRecord
from games.chess.game import Chess
from games.chess.notation import from_move, to_move
from games.chess.scores import Score, score_of
from planning import Limit
from search import MinimaxResult, minimax


class MoveReview(NamedTuple):
    """One move of a game. Values and scores are for the player who made it; moves are in SAN."""

    number: int
    white: bool
    move: str
    value: float
    score: Score
    better: str | None
    """A move that the search values more, if there is one."""
    best_value: float
    best_score: Score


class Attempt(NamedTuple):
    """A bot's answer to one position of a suite. Moves are in SAN."""

    id: str
    position: str
    move: str | None
    """None if the game is already over."""
    score: Score | None
    expected: str
    solved: bool | None
    """None if the position asks for nothing that can be judged."""


def review(game: Chess, board: chess.Board, limit: Limit, **options: Any) -> Iterator[MoveReview]:
    """Value each move on a board's stack, beside the best. `options` are those of `minimax`."""
    now, evaluator = board.root(), options.get("evaluator")
    for move in board.move_stack:
        state = game.adopt(now)
        if move and not game.terminal(state):
            action = from_move(state, move)
            best = played = minimax(game, state, limit, **options)
            if best.action != action:
                played = minimax(game, state, limit, actions=[action], **options)
            if not _rank(best) > _rank(played):
                best = played
            better = None if best is played else now.san(to_move(state, best.action))
            yield MoveReview(
                now.fullmove_number, now.turn, now.san(move), played.value,
                score_of(game, played.lines[0], evaluator), better, best.value,
                score_of(game, best.lines[0], evaluator),
            )  # fmt: skip
        now.push(move)


def attempt(game: Chess, suite: Iterable[EpdRecord], bot: Bot, turn: Turn) -> Iterator[Attempt]:
    """Put each position to a bot that remembers nothing of the others."""
    for line, board, operations in suite:
        state, move, score = game.adopt(board), None, None
        if not game.terminal(state):
            bot.new_game(game)
            answer = bot.choose(game, state, turn)
            move = to_move(state, chosen_action(game, state, answer))
            if isinstance(answer, MinimaxResult):
                score = score_of(
                    game, answer.lines[0], getattr(bot, "options", {}).get("evaluator")
                )
        demands = dict(_demands(board, operations, move, score)) if move else {}
        yield Attempt(
            str(operations.get("id") or f"line {line}"), board.fen(),
            board.san(move) if move else None, score, "; ".join(demands),
            all(demands.values()) if demands else None,
        )  # fmt: skip


def _demands(
    board: chess.Board, operations: Any, move: chess.Move, score: Score | None
) -> Iterator[tuple[str, bool]]:
    """Each thing that a record asks for, and whether the answer has it."""
    for opcode, wanted in ("bm", True), ("am", False):
        if moves := operations.get(opcode):
            yield f"{opcode} {' '.join(map(board.san, moves))}", (move in moves) == wanted
    if score is not None and (mate := operations.get("dm")):
        found = score.mate or 0
        yield f"dm {mate}", 0 < found <= mate if mate > 0 else found == mate


def _rank(result: MinimaxResult) -> tuple[float, float]:
    """Of equal values, the quicker win and the slower loss are better."""
    return result.value, -result.value * (result.lines[0].expected_distance or 0)
