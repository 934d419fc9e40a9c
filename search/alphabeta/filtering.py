"""The move filter: only the actions that look best after one ply are searched more deeply."""

from typing import Any

from planning.rules import Rules
from search.alphabeta.path import Path
from search.alphabeta.worker import Worker
from search.lookahead import action_value, begin


def keep_best(rules: Rules, worker: Worker, state: Any, path: Path, end: int, depth: int) -> int:
    """Sort the actions worth searching to the front of the list, and give the index after them."""
    order, at = worker.order, path.actions_at
    if end - at == 1:
        return end
    begin(worker.evaluator)
    for index in range(at, end):
        order.ranks[index] = action_value(rules, worker.evaluator, state, order.actions[index])
    worker.budget.spend(end - at)
    kept = at
    while kept < min(end, at + (worker.width if depth > 1 else 1)):
        order.take(kept, kept, end)
        if order.ranks[kept] < order.ranks[at] - worker.margin:
            break
        kept += 1
    worker.narrowed |= depth > 1 and kept < end  # at the last ply, the rest are known to be worse
    return kept
