"""The recursion: fail-soft principal variation search.

Sources: Knuth and Moore (1975) for alpha-beta, Marsland and Campbell (1982) for principal variation
search, and Weill (1996) for the way that threads keep apart.
"""

from typing import Any

from planning.compiler import fold, options, provides
from planning.compiler.primitives import highest_bit, mix
from planning.rules import Rules, append
from search.alphabeta import chance, filtering, pruning, quiescence, selective
from search.alphabeta.ordering import DEFERRED
from search.alphabeta.path import Path, advance, gained_after
from search.alphabeta.scores import (
    INFINITE,
    MAX_PLY,
    UNKNOWN,
    absolute,
    decode,
    encode,
    ending,
    relative,
)
from search.alphabeta.table import EXACT, HINT, LOWER, PROVEN, UPPER, depth_of, hint_of
from search.alphabeta.worker import GUESSED, REPEATED, Worker

_NEGLIGIBLE = 1e-18  # a discount this deep leaves nothing that a float could show


@options(inline=False)
def visit(
    rules: Rules,
    worker: Worker,
    state: Any,
    path: Path,
    alpha: int,
    beta: int,
    depth: int,
    on_line: bool,
) -> int:
    """The score of a state that is not terminal, or a bound on it outside (alpha, beta).

    `on_line` is set while the position may lie on the root's best line.
    """
    worker.taint = 0
    if worker.budget.spend(1) or worker.table.room < 0:
        worker.aborted = True
        return 0
    if path.weight < _NEGLIGIBLE:
        return encode(path.gained)
    floor, ceiling = pruning.score_bounds(rules, worker, state, path)
    if not on_line and (ceiling <= alpha or floor >= beta):
        return ceiling if ceiling <= alpha else floor
    if worker.trail is not None and depth >= 0 and pruning.repeats(rules, worker, state, path.ply):
        worker.taint = REPEATED
        return encode(path.gained)
    if worker.gambles and worker.selective and depth >= 0 and pruning.must_act(rules, state):
        depth += 1
    if depth <= 0 or path.ply >= MAX_PLY:
        return quiescence.quiesce(rules, worker, state, path, alpha, beta, on_line)

    key = _table_key(rules, worker, state, depth)
    facts, stored = worker.table.find(key)
    if not on_line:
        score = _recall(worker, facts, stored, path, alpha, beta, depth)
        if score != UNKNOWN:
            return score
    if worker.gambles and worker.selective:
        selective.note_standing(rules, worker, state, path)
        score = (
            UNKNOWN if on_line else selective.likely_cutoff(rules, worker, state, path, beta, depth)
        )
        if score != UNKNOWN:
            return score
        if depth >= 4 and not facts and path.ply:  # with no action to start from, look less deeply
            depth -= 1

    spent = worker.budget.done
    end = listed = _list_actions(rules, worker, state, path, depth)
    if worker.filters:
        end = filtering.keep_best(rules, worker, state, path, end, depth)
    if rules.deterministic and provides(rules.model, "key") and worker.solving:
        _prefetch_children(rules, worker, state, path.actions_at, end, depth)
    hint = hint_of(facts) if path.ply > 0 or worker.root_hint < 0 else worker.root_hint
    worker.order.rank(rules, state, path.actions_at, end, path.ply, hint)
    score, best = _try_actions(rules, worker, state, path, end, alpha, beta, depth, on_line, key)
    if worker.filters and end < listed and score < beta:
        worker.taint |= GUESSED
    if worker.aborted or (path.ply == 0 and worker.excluded + len(worker.candidates)):
        return score

    bound = LOWER if score >= beta else UPPER if score <= alpha else EXACT
    if worker.log is not None and pruning.is_quiet(rules, state, worker.order.actions[best]):
        worker.log.add(state, (decode(score) - path.gained) / path.weight, bound)
    if bound != UPPER or hint < 0:
        hint = worker.order.tag(worker.order.actions[best]) & HINT
    if worker.taint == 0:
        bound, depth = bound | PROVEN, highest_bit(worker.budget.done - spent + 1)
    elif worker.taint == REPEATED and not worker.selective:
        bound = 0  # true of this line alone
    worker.table.store(key, relative(score, path.gained, path.weight, path.ply), bound, depth, hint)
    return score


def _table_key(rules: Rules, worker: Worker, state: Any, depth: int) -> int:
    key = rules.key(state)
    if worker.by_depth:
        key = mix(key + depth)
    return ~key if worker.gambles and worker.selective else key


def _prefetch_children(
    rules: Rules, worker: Worker, state: Any, at: int, end: int, depth: int
) -> None:
    """A solver mostly waits for its table, so ask for all the entries that it will need at once."""
    for index in range(at, end):
        after, _ = rules.step(state, worker.order.actions[index])
        worker.table.prefetch(_table_key(rules, worker, after, depth - 1))


def _recall(
    worker: Worker, facts: int, stored: int, path: Path, alpha: int, beta: int, depth: int
) -> int:
    """The table's score if it settles the position."""
    # A sound search ignores deeper guesses, so that it equals plain minimax to the same depth.
    deep_enough = depth_of(facts) == depth or (worker.selective and depth_of(facts) > depth)
    if facts & EXACT and (facts & PROVEN or deep_enough):
        score = absolute(stored, path.gained, path.weight, path.ply)
        if (
            facts & (LOWER if score >= beta else UPPER if score <= alpha else 0)
            or facts & EXACT == EXACT
        ):
            worker.taint = 0 if facts & PROVEN else GUESSED
            return score
    return UNKNOWN


def _list_actions(rules: Rules, worker: Worker, state: Any, path: Path, depth: int) -> int:
    order, at = worker.order, path.actions_at
    # The hook may look two plies ahead, so nearer the horizon it would change the value.
    if (
        provides(rules.model, "search_actions")
        and depth >= 2
        and (path.ply or worker.lines.count + len(worker.candidates) == 1)
    ):
        end: int = fold(append, rules.model.search_actions(state), (order.actions, at))[1]
        if end > at:
            return end
    if path.ply == 0 and len(worker.candidates):
        end = at + len(worker.candidates)
        for index in range(at, end):
            order.actions[index] = worker.candidates[index - at]
    else:
        end = rules.actions(state, order.actions, at)
    for number in range(worker.excluded if path.ply == 0 else 0):
        taken = order.tag(worker.lines.first(worker.lines.pending(number)))
        for index in range(at, end):
            if order.tag(order.actions[index]) == taken:
                end -= 1
                order.swap(index, end)
                break
    return end


@options(inline=True)
def _try_actions(
    rules: Rules, worker: Worker, state: Any, path: Path, end: int,
    alpha: int, beta: int, depth: int, on_line: bool, key: int,
) -> tuple[int, int]:  # fmt: skip
    """The best score among the ranked actions, and that action's place on the stack."""
    order, at, ply = worker.order, path.actions_at, path.ply
    path = path._replace(actions_at=end)
    best_score, best, taint, sorting = -INFINITE, at, 0, True
    for index in range(at, end):
        action = _next_action(worker, index, at, end if sorting else index + 1, depth, key)
        reduction = 0
        if worker.gambles and worker.selective and index > at:
            forcing = selective.is_forcing(rules, state, action)
            safe = not (on_line or forcing or worker.is_lost(best_score))
            if safe and selective.is_hopeless(rules, worker, index, index - at, ply, alpha, depth):
                taint, sorting = taint | GUESSED, False  # the few that escape need no order
                best_score = max(best_score, alpha)  # all that is claimed of what was skipped
                continue
            reduction = selective.reduction(rules, worker, index, index - at, ply, depth, on_line)
            reduction >>= forcing
        _mark_busy(worker, action, depth, key, True)
        order.note_played(ply, action)
        # After the first action, it is cheaper to show that another is no better than to value it.
        scout = index > at and alpha + 1 < beta
        while True:
            if on_line:
                worker.lines.clear(ply + 1)
            window = alpha + 1 if scout else beta
            below = depth - 1 - reduction
            score = act(
                rules,
                worker,
                state,
                action,
                path,
                alpha,
                window,
                below,
                on_line and alpha + 1 < window,
            )
            if worker.aborted or score <= alpha or not (reduction or (scout and score < beta)):
                break
            scout, reduction = scout and reduction > 0, 0
        _mark_busy(worker, action, depth, key, False)
        if worker.aborted:
            break
        taint |= worker.taint
        if score > best_score:
            best_score, best = score, index
        if score > alpha:
            alpha = score
            if on_line:
                worker.lines.extend(ply, action, score)
            if score >= beta:
                order.reward(rules, state, at, index, ply, depth)
                return score, index  # the other actions' taint has no bearing on this bound
    worker.taint = taint
    return best_score, best


def _next_action(worker: Worker, index: int, at: int, end: int, depth: int, key: int) -> Any:
    """The best action left, putting off once any that another thread is searching."""
    order = worker.order
    action = order.take(index, at, end)
    if worker.busy is not None and depth >= worker.shared_depth:
        for _ in range(index + 1, end if index > at else 0):
            move = key ^ order.tag(action)
            if order.ranks[index] == DEFERRED or worker.busy[move & len(worker.busy) - 1] != move:
                break
            order.ranks[index] = DEFERRED
            action = order.take(index, at, end)
    return action


def _mark_busy(worker: Worker, action: Any, depth: int, key: int, busy: bool) -> None:
    if worker.busy is not None and depth >= worker.shared_depth:
        move = key ^ worker.order.tag(action)
        worker.busy[move & len(worker.busy) - 1] = move if busy else 0


@options(inline=True)
def act(
    rules: Rules, worker: Worker, state: Any, action: Any, path: Path,
    alpha: int, beta: int, depth: int, on_line: bool,
) -> int:  # fmt: skip
    """The score of an action, for the player who takes it."""
    mover = rules.player(state)
    if provides(rules.model, "afterstate") and depth == 0:  # the horizon comes before the dice
        after, reward = rules.afterstate(state, action)
        return arrive(rules, worker, mover, after, reward, path, alpha, beta, depth, on_line)
    if not rules.deterministic:
        return chance.average(rules, worker, state, action, path, alpha, beta, depth, on_line)
    after, reward = rules.step(state, action)
    if worker.evaluator.incremental and not worker.solving:
        carried = worker.evaluator.sum_after(rules, path.carried, state, action)
        path = path._replace(carried=carried)
    return arrive(rules, worker, mover, after, reward, path, alpha, beta, depth, on_line)


@options(inline=True)
def arrive(
    rules: Rules, worker: Worker, mover: int, after: Any, reward: Any, path: Path,
    alpha: int, beta: int, depth: int, on_line: bool,
) -> int:  # fmt: skip
    """The score, for `mover`, of reaching `after` with `reward`."""
    if rules.terminal(after):
        worker.taint = REPEATED if pruning.is_drawn_by_count(rules, after, reward) else 0
        return ending(gained_after(rules, mover, reward, path), path.ply + 1)
    sign, path = advance(rules, worker.discount, mover, after, reward, path)
    if sign < 0:
        alpha, beta = -beta, -alpha
    return sign * visit(rules, worker, after, path, alpha, beta, depth, on_line)
