"""Past the horizon, only a game's noisy actions are searched, until the position is quiet."""

from typing import Any

from planning.compiler import fold, provides
from planning.rules import Rules, append
from search.alphabeta import node, pruning
from search.alphabeta.path import Path
from search.alphabeta.scores import INFINITE, MAX_PLY, encode
from search.alphabeta.worker import GUESSED, Worker


def quiesce(
    rules: Rules, worker: Worker, state: Any, path: Path, alpha: int, beta: int, on_line: bool
) -> int:
    """The heuristic, unless one of the noisy actions does better."""
    worker.taint = GUESSED
    if not provides(rules.model, "noisy_actions") or path.ply >= MAX_PLY:
        return encode(pruning.heuristic(rules, worker, state, path))
    order, at, best = worker.order, path.actions_at, -INFINITE
    if pruning.must_act(rules, state):
        end = rules.actions(state, order.actions, at)
    else:
        best = encode(pruning.heuristic(rules, worker, state, path))
        if best >= beta:
            return best
        end = fold(append, rules.model.noisy_actions(state), (order.actions, at))[1]
    order.rank(rules, state, at, end, path.ply, -1)
    path = path._replace(actions_at=end)
    for index in range(at, end):
        action = order.take(index, at, end)
        spare = worker.gambles and worker.selective and index > at and not worker.is_lost(best)
        if spare and not order.is_favoured(index):
            break  # one way out of a forced position is enough
        if on_line:
            worker.lines.clear(path.ply + 1)
        score = node.act(rules, worker, state, action, path, max(alpha, best), beta, -1, on_line)
        if on_line and score > max(alpha, best) and not worker.aborted:
            worker.lines.extend(path.ply, action, score)
        best = max(best, score)
        if best >= beta or worker.aborted:
            break
    worker.taint = GUESSED
    return best
