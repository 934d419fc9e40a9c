"""Minimax for any model with one player, or two who are opposed, with or without chance."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from planning.binding import falls_back
from planning.budget import ProgressOption
from planning.compiler import provides
from planning.errors import ModelError
from planning.limit import Limit
from planning.model import Model, require, supports
from planning.parameters import whole
from search.alphabeta.filtering import filter_for
from search.alphabeta.result import MinimaxResult
from search.alphabeta.run import Request, Run
from search.alphabeta.table import TranspositionTable, pairs_in
from search.evaluators import Evaluator, with_evaluator


@falls_back
def minimax(
    game: Model,
    state: Any = None,
    limit: Limit | None = None,
    *,
    evaluator: Evaluator | None = None,
    lines: int = 1,
    history: Iterable[Any] = (),
    actions: Iterable[Any] | None = None,
    width: int | None = None,
    inner_width: int | None = None,
    margin: float | None = None,
    threads: int = 1,
    megabytes: float = 256,
    table: TranspositionTable | None = None,
    progress: ProgressOption = False,
    on_depth: Callable[[MinimaxResult], object] | None = None,
    cancel: threading.Event | None = None,
) -> MinimaxResult:
    """Find the best action by iterative deepening alpha-beta, with expectations at chance nodes.

    Args:
        state: Where to search from; by default the start.
        limit: Depth, nodes or seconds. With none, the search goes on until the value is proven.
        evaluator: Values positions at the horizon; by default the game's own, or else zero.
        lines: How many of the best actions to value exactly.
        history: The states before `state`, for a game with a `repetition_limit`.
        actions: The only actions to consider in `state`.
        width: The move filter: search only this many of the root's actions, the best after one
            ply. By default the game's `move_filter` decides, and 0 turns the filter off.
        inner_width: The same for every position below the root; by default the game's, or `width`.
        margin: Of those, search only the ones within this much of the best.
        megabytes: The most that this search's own transposition table may grow to.
        table: A table to use instead, and to keep for the next search.
        on_depth: Given the result so far as each depth is completed. Return True to stop.
        cancel: Stops the search when another thread sets it.

    >>> import games
    >>> game = games.load("connect_four")
    >>> found = minimax(game, game.parse("4455"), Limit(depth=6))
    >>> found.value, found.proven, found.distance
    (1.0, True, 3)
    """
    check_searchable(game)
    lines, threads = whole("lines", lines, 1), whole("threads", threads, 1, 1024)
    if not isinstance(table, TranspositionTable | None):
        raise TypeError(f"table must be a search.TranspositionTable, not {table!r:.80}")
    state = game.adopt(state)
    history = list(history) or list(game.history(state) if provides(game, "history") else ())  # type: ignore[attr-defined]
    request = Request(
        state, limit, lines, history, None if actions is None else list(actions),
        filter_for(game, limit, width, inner_width, margin), threads, pairs_in(megabytes), table,
        progress, on_depth, cancel,
    )  # fmt: skip
    return with_evaluator(
        game, evaluator, lambda rules, heuristic: Run(rules, heuristic, request).result()
    )


def check_searchable(game: Model) -> None:
    """Refuse a model on which minimax would give a wrong answer."""
    require(game, "actions", "minimax")
    require(game, "outcomes", "minimax")
    if game.players > 2:
        raise ModelError(f"minimax takes one or two players, not {game.players}; search.mcts does")
    if supports(game, "sample_observation"):
        raise ModelError("minimax would see this model's hidden state; use search.pomcp")
