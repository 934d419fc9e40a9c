"""The move filter: only the actions that look best after one ply are searched more deeply."""

import math
from typing import Any

from planning.limit import Limit
from planning.model import Model
from planning.parameters import real, whole
from planning.rules import MAX_ACTIONS, Rules
from search.alphabeta.path import Path
from search.alphabeta.worker import MoveFilter, Worker
from search.lookahead import action_value, begin


def filter_for(
    game: Model,
    limit: Limit | None,
    width: int | None = None,
    inner_width: int | None = None,
    margin: float | None = None,
) -> MoveFilter | None:
    """The game's own filter, as far as the caller has not chosen otherwise."""
    own = getattr(game, "move_filter", None)
    asked = bool(width) or inner_width is not None or margin is not None
    if not isinstance(limit, Limit) or not limit.given():  # the search is for a proof
        if asked:
            raise ValueError("width, inner_width and margin drop actions, so they need a limit")
        return None
    if not (own or asked) or (width is not None and whole("width", width, 0) == 0):
        return None
    own = own or (MAX_ACTIONS, width or MAX_ACTIONS, math.inf)
    margin = own[2] if margin is None else margin
    return (
        whole("width", own[0] if width is None else width, 1),
        whole("inner_width", own[1] if inner_width is None else inner_width, 1),
        math.inf if margin == math.inf else real("margin", margin, 0),
    )


def keep_best(rules: Rules, worker: Worker, state: Any, path: Path, end: int, depth: int) -> int:
    """Sort the actions worth searching to the front of the list, and give the index after them."""
    order, at = worker.order, path.actions_at
    if end - at == 1:
        return end
    begin(worker.evaluator)
    for index in range(at, end):
        order.ranks[index] = action_value(rules, worker.evaluator, state, order.actions[index])
    worker.budget.spend(end - at)
    kept, width = at, worker.inner_width if path.ply else worker.width
    while kept < min(end, at + (width if depth > 1 else 1)):
        order.take(kept, kept, end)
        if order.ranks[kept] < order.ranks[at] - worker.margin:
            break
        kept += 1
    worker.narrowed |= depth > 1 and kept < end  # at the last ply, the rest are known to be worse
    return kept
