"""The recursion: fail-soft principal variation search, with Star1 pruning at chance nodes.

Sources: Knuth and Moore (1975) for alpha-beta, Marsland and Campbell (1982) for principal variation
search, Ballard (1983) for Star1, and Weill (1996) for the way that threads keep apart.
"""

from typing import Any

from planning.compiler import fold, options, provides
from planning.compiler.primitives import highest_bit, mix
from planning.compiler.store import conform
from planning.errors import ModelError
from planning.model import PROBABILITY_TOLERANCE
from planning.rules import Rules, append
from search.alphabeta import pruning
from search.alphabeta.ordering import DEFERRED
from search.alphabeta.path import Path, advance, gained_after
from search.alphabeta.scores import (
    INFINITE,
    MAX_PLY,
    TAG,
    absolute,
    decode,
    encode,
    ending,
    relative,
)
from search.alphabeta.table import EXACT, HINT, LOWER, PROVEN, UPPER, depth_of, hint_of
from search.alphabeta.worker import GUESSED, REPEATED, Worker

_NEGLIGIBLE = 1e-18  # a discount this deep leaves nothing that a float could show
_UNKNOWN = INFINITE + 1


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
    if worker.trail is not None and pruning.repeats(worker, rules.key(state), path.ply):
        worker.taint = REPEATED
        return encode(path.gained)
    if depth <= 0 or path.ply >= MAX_PLY:
        return _quiesce(rules, worker, state, path, alpha, beta, on_line)

    key = _table_key(rules, worker, state, depth)
    facts, stored = worker.table.find(key)
    if not on_line:
        score = _recall(worker, facts, stored, path, alpha, beta, depth)
        if score != _UNKNOWN:
            return score
        if worker.gambles and worker.selective:
            score = _gamble(rules, worker, state, path, beta, depth)
            if score != _UNKNOWN:
                return score

    spent = worker.budget.done
    end = _list_actions(rules, worker, state, path, depth)
    if rules.deterministic and provides(rules.model, "key") and worker.solving:
        _prefetch_children(rules, worker, state, path.actions_at, end, depth)
    hint = hint_of(facts) if path.ply > 0 or worker.root_hint < 0 else worker.root_hint
    worker.order.rank(rules, state, path.actions_at, end, path.ply, hint)
    score, best = _try_actions(rules, worker, state, path, end, alpha, beta, depth, on_line, key)
    if worker.aborted or (path.ply == 0 and worker.excluded):
        return score

    bound = LOWER if score >= beta else UPPER if score <= alpha else EXACT
    if worker.log is not None:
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
    return _UNKNOWN


def _list_actions(rules: Rules, worker: Worker, state: Any, path: Path, depth: int) -> int:
    order, at = worker.order, path.actions_at
    # The hook may look two plies ahead, so nearer the horizon it would change the value.
    if (
        provides(rules.model, "search_actions")
        and depth >= 2
        and (path.ply or worker.lines.count == 1)
    ):
        end: int = fold(append, rules.model.search_actions(state), (order.actions, at))[1]
        if end > at:
            return end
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
    best_score, best, taint = -INFINITE, at, 0
    for index in range(at, end):
        action = _next_action(worker, index, at, end, depth, key)
        reduction = pruning.reduction(rules, worker, state, action, index - at, depth)
        # After the first action, it is cheaper to show that another is no better than to value it.
        scout = index > at and alpha + 1 < beta
        while True:
            if on_line:
                worker.lines.clear(ply + 1)
            window = alpha + 1 if scout else beta
            below = depth - 1 - reduction
            score = _act(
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
        _mark_busy(worker, action, depth, key, True)
    return action


def _mark_busy(worker: Worker, action: Any, depth: int, key: int, busy: bool) -> None:
    if worker.busy is not None and depth >= worker.shared_depth:
        move = key ^ worker.order.tag(action)
        worker.busy[move & len(worker.busy) - 1] = move if busy else 0


@options(inline=True)
def _act(
    rules: Rules, worker: Worker, state: Any, action: Any, path: Path,
    alpha: int, beta: int, depth: int, on_line: bool,
) -> int:  # fmt: skip
    """The score of an action, for the player who takes it."""
    mover = rules.player(state)
    if not rules.deterministic:
        return _average(rules, worker, state, action, path, alpha, beta, depth, on_line)
    after, reward = rules.step(state, action)
    if worker.evaluator.incremental and not worker.solving:
        carried = worker.evaluator.sum_after(rules, path.carried, state, action)  # type: ignore[union-attr]
        path = path._replace(carried=carried)
    return _arrive(rules, worker, mover, after, reward, path, alpha, beta, depth, on_line)


@options(inline=True)
def _arrive(
    rules: Rules, worker: Worker, mover: int, after: Any, reward: Any, path: Path,
    alpha: int, beta: int, depth: int, on_line: bool,
) -> int:  # fmt: skip
    """The score, for `mover`, of reaching `after` with `reward`."""
    if rules.terminal(after):
        worker.taint = 0
        return ending(gained_after(rules, mover, reward, path), path.ply + 1)
    sign, path = advance(rules, worker.discount, mover, after, reward, path)
    if sign < 0:
        alpha, beta = -beta, -alpha
    return sign * visit(rules, worker, after, path, alpha, beta, depth, on_line)


def _average(
    rules: Rules, worker: Worker, state: Any, action: Any, path: Path,
    alpha: int, beta: int, depth: int, on_line: bool,
) -> int:  # fmt: skip
    """The expected score over an action's outcomes, stopping once the rest cannot matter."""
    at, mover = path.outcomes_at, rules.player(state)
    end = rules.outcomes(state, action, worker.outcomes, at)
    path = path._replace(outcomes_at=end)
    total, left = _total_probability(worker, at, end)
    certain, unseen, mean, taint = left == 1, 1.0, 0.0, 0
    for index in range(at, end):
        chance, after, reward = worker.outcomes[index]
        if chance == 0:
            continue
        chance, left = chance / total, left - 1
        unseen = max(unseen - chance, 0.0)
        at_best = mean + unseen * worker.high if left and unseen else mean
        at_worst = mean + unseen * worker.low if left and unseen else mean
        low = alpha if certain else _needed(decode(alpha), at_best, chance, -1)
        high = beta if certain else _needed(decode(beta), at_worst, chance, 1)
        score = _arrive(
            rules, worker, mover, after, reward, path, low, high, depth, on_line and certain
        )
        if certain or worker.aborted:
            return score
        taint = worker.taint = taint | worker.taint
        if score <= low or score >= high:
            return encode((at_best if score <= low else at_worst) + chance * decode(score))
        mean += chance * decode(score)
    return encode(mean)


def _total_probability(worker: Worker, at: int, end: int) -> tuple[float, int]:
    """The sum of the outcomes' probabilities, and how many are possible."""
    total, possible, sound = 0.0, 0, True
    for index in range(at, end):
        chance = worker.outcomes[index][0]
        total, possible, sound = total + chance, possible + int(chance > 0), sound and chance >= 0
    if not (sound and abs(total - 1.0) <= PROBABILITY_TOLERANCE):
        raise ModelError("probabilities do not sum to 1; planning.check_model finds where")
    return total, possible


def _needed(target: float, others: float, chance: float, side: int) -> int:
    """The score at which one outcome takes the mean to `target`, moved outward past rounding."""
    value = (target - others + side * 1e-11 * (abs(target) + abs(others))) / chance
    return encode(value) + side * (TAG + 1) if abs(value) < 1e300 else side * INFINITE


def _quiesce(
    rules: Rules, worker: Worker, state: Any, path: Path, alpha: int, beta: int, on_line: bool
) -> int:
    """At the horizon: the heuristic, unless one of the game's noisy actions does better."""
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
        if on_line:
            worker.lines.clear(path.ply + 1)
        score = _act(rules, worker, state, action, path, max(alpha, best), beta, 0, on_line)
        if on_line and score > max(alpha, best):
            worker.lines.extend(path.ply, action, score)
        best = max(best, score)
        if best >= beta or worker.aborted:
            break
    worker.taint = GUESSED
    return best


def _gamble(rules: Rules, worker: Worker, state: Any, path: Path, beta: int, depth: int) -> int:
    """A lower bound of `beta` or more that is likely, by futility or by passing."""
    standing = pruning.heuristic(rules, worker, state, path)
    if encode(standing) < beta or abs(beta) & TAG > 1 or pruning.must_act(rules, state):
        return _UNKNOWN  # behind, or a forced end is at stake
    good = pruning.is_futile(rules, standing, beta, depth)
    if provides(rules.model, "null_move") and not good and depth >= 3:
        allowed, passed = rules.model.null_move(state)
        if allowed:
            after = conform(rules.state, passed)
            carried = 0.0
            if worker.evaluator.incremental:
                carried = worker.evaluator.sum(rules, after)  # type: ignore[union-attr]
            path = path._replace(gained=-path.gained, carried=carried, ply=path.ply + 1)
            good = (
                -visit(rules, worker, after, path, -beta, 1 - beta, depth - 3 - depth // 4, False)
                >= beta
            )
    worker.taint = GUESSED
    return encode(standing) if good or worker.aborted else _UNKNOWN
