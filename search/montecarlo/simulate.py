"""The simulations of MCTS: walk down the tree, value a leaf, and carry the return back up."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import Struct, kernel, options
from planning.randomness import below
from planning.rules import Rules, Store
from search.montecarlo.arena import NONE, Arena, Node, as_index, is_decided
from search.montecarlo.batches import Batch
from search.montecarlo.proofs import Proofs, best_solved
from search.montecarlo.returns import Returns
from search.montecarlo.rollouts import Rollouts
from search.montecarlo.selection import Selection, is_due_a_survey
from search.montecarlo.widening import Widening

MAX_DEPTH = 1024
"""The tree grows no deeper than this."""

STEP = np.dtype(
    [
        ("node", "u4"),
        ("child", "u4"),
        ("branch", "i4"),  # holds the node's state, where there is chance
        ("mover", "u2"),
        ("outbid", "i2"),  # whether the node's best solved child beats the one that was visited
    ]
)

# Why a walk down the tree ended.
_LEAF, _TERMINAL, _DECIDED = range(3)


@dataclass
class Search(Struct):
    """One thread's search. What is None or false is not compiled."""

    tree: Arena
    rule: Selection
    rollouts: Rollouts
    returns: Returns
    proofs: Proofs | None
    batch: Batch | None
    widening: Widening | None
    prior: Callable[[Any, Any], float] | None
    sampled_actions: Final[bool]
    sampled_outcomes: Final[bool]
    wary: Final[bool]
    """Whether returns far outside those seen so far may be waiting."""
    patience: float
    """See `Arena.expand`."""
    path: NDArray[Any]
    rewards: Store
    """The reward of each step of `path`."""
    rng: np.random.Generator
    horizon: int


@kernel
def simulate(rules: Rules, search: Search, budget: Budget) -> bool:
    """Run to the end of the budget or to a proof. False means: grow the tree, and call again."""
    tree = search.tree
    while not tree.must_grow():
        start = 0 if search.batch is None else search.batch.ends[search.batch.count]
        state, leaf, end, reason = _descend(rules, search, start)
        search.rollouts.taken += end - start
        if search.batch is None:
            if reason == _LEAF:
                ahead = search.horizon - end
                search.rollouts.play(rules, state, ahead, search.returns, search.rng, budget)
            _back_up(rules, search, 0, end, reason == _TERMINAL)
            stop = budget.spend(1) or is_decided(tree.nodes[0]) or search.rollouts.spent()
        else:
            if reason == _LEAF:
                search.batch.add(rules, state, leaf, end)
            else:
                _back_up(rules, search, start, end, reason == _TERMINAL)
            stop = budget.spend(1) or is_decided(tree.nodes[0]) or search.rollouts.spent()
            cramped = end + MAX_DEPTH > len(search.path)
            if search.batch.count and (stop or cramped or search.batch.is_ready()):
                _finish_batch(rules, search, search.batch)
                stop = budget.poll() or stop
        if stop:
            return True
    return False


@kernel
def expand_root(rules: Rules, search: Search) -> None:
    """Give the root its children, so that their priors can be set."""
    _expand(rules, search, search.tree.nodes[0], search.tree.outcomes[0], 0.0)


@options(inline=True)
def _descend(rules: Rules, search: Search, start: int) -> tuple[Any, int, int, int]:
    """Write a path from `start` on.

    Gives the state reached, its node if that wants priors, the end of the path and why it ended.
    """
    tree, state = search.tree, search.tree.outcomes[0]
    index, branch, end = 0, 0, start
    deepest = start + min(search.horizon, MAX_DEPTH)
    search.returns.clear()
    _enter(tree, tree.nodes[0])
    while True:
        node = tree.nodes[index]
        if node["tried"] == 0:
            if rules.deterministic and rules.terminal(state):
                return state, NONE, end, _TERMINAL
            fits = end < deepest and tree.has_room()
            if search.batch is not None and search.batch.priors:
                if node["count"]:
                    search.batch.repeats += 1
                elif fits:
                    _expand(rules, search, node, state, 0.0)
                    return state, index, end, _LEAF
                return state, NONE, end, _LEAF
            if index and (node["visits"] == 1 or not fits):
                return state, NONE, end, _LEAF
            patience = search.patience if index else 0.0
            if not search.sampled_actions and not _expand(rules, search, node, state, patience):
                return state, NONE, end, _LEAF
        elif end == deepest:
            return tree.outcomes[node["slot"]] if tree.keeps_states else state, NONE, end, _LEAF
        mover = as_index(node["turn"]) if tree.keeps_states else rules.player(state)
        if search.proofs is not None and not rules.deterministic and is_decided(node):
            search.returns.load(rules, best_solved(tree, node), mover)
            return state, NONE, end, _DECIDED

        chosen, outbid = _select(rules, search, index, state, mover)
        child = as_index(chosen)
        step = search.path[end]
        step["node"], step["child"], step["branch"] = index, child, branch
        step["mover"], step["outbid"] = mover, outbid
        _enter(tree, tree.nodes[child])
        if search.batch is not None:
            tree.nodes[child]["pending"] += 1
        index, end = child, end + 1
        if tree.keeps_states:
            if tree.nodes[child]["tried"]:
                search.rewards[end - 1] = tree.nodes[child]["reward"]
                continue
            state = tree.outcomes[node["slot"]]
        state, reward = rules.sample(state, tree.actions[child], search.rng)
        search.rewards[end - 1] = reward
        if tree.keeps_states:
            tree.nodes[child]["reward"] = reward

        if not rules.deterministic:
            if rules.terminal(state):
                return state, NONE, end, _TERMINAL
            branch = _follow(rules, search, tree.nodes[child], state)
            if branch == NONE:
                return state, NONE, end, _LEAF
            state, index = tree.outcomes[branch], tree.target(branch)
            _enter(tree, tree.nodes[index])


def _enter(tree: Arena, node: Node) -> None:
    tree.visited += node["visits"] == 0
    node["visits"] += 1


def _expand(rules: Rules, search: Search, node: Node, state: Any, patience: float) -> bool:
    if not search.tree.expand(rules, node, state, patience):
        return False
    if search.tree.keeps_states:
        search.tree.keep_state(node, state)
        node["turn"] = rules.player(state)
    if search.rule.eager:
        _open_children(search, node, state)
    return True


def _open_children(search: Search, node: Node, state: Any) -> None:
    """Bring all children into use at once, with their priors."""
    tree, rave = search.tree, search.rollouts.rave
    total = 0.0
    for _ in range(node["count"]):  # in random order, which settles ties
        index = tree.try_next(node, search.rng)
        child = tree.nodes[index]
        if search.batch is not None:
            child["pending"] = 0
        if rave is not None:
            child["label"] = rave.label(tree.actions[index])
            child["rave_total"], child["rave_visits"] = 0.0, 0
        if search.rule.puct:
            weight = 1.0 if search.prior is None else search.prior(state, tree.actions[index])
            if not 0 <= weight < math.inf:
                raise ValueError("a prior must be a finite number that is not negative")
            child["prior"] = weight
            total += weight
    if search.rule.puct:
        for index in range(node["first"], node["first"] + node["count"]):
            child = tree.nodes[index]
            child["prior"] = child["prior"] / total if total else 1.0 / node["count"]
    if search.batch is not None and search.batch.priors:
        node["tried"] = 0  # until they arrive


def _select(rules: Rules, search: Search, index: int, state: Any, mover: int) -> tuple[int, bool]:
    """The child to visit, and whether a solved one promises more.

    Visiting a solved child would teach nothing, so the best of the others is visited even then.
    """
    tree, rule = search.tree, search.rule
    node = tree.nodes[index]
    child, score = NONE, math.inf
    if search.sampled_actions:
        # More room means moving the children, and waiting paths must still find them.
        if search.batch is None or node["tried"] < node["count"] or not _is_awaited(tree, node):
            child = search.widening.new_action(rules, tree, node, state, search.rng)  # type: ignore[union-attr]
    elif not rule.eager and node["tried"] < node["count"]:
        child = tree.try_next(node, search.rng)
    if child == NONE:
        weight = rule.weight(node, mover)
        if search.wary and index == 0 and is_due_a_survey(node):
            weight *= 1e6
        child, score = rule.choose(tree, node, mover, weight)
    elif search.batch is not None:
        tree.nodes[child]["pending"] = 0
    if search.proofs is None or node["best"] == NONE:
        return child, False
    return child, best_solved(tree, node)["value"] >= min(score, rule.high[mover])


def _is_awaited(tree: Arena, node: Node) -> bool:
    pending = 0
    for index in range(node["first"], node["first"] + node["tried"]):
        pending += tree.nodes[index]["pending"]
    return pending > 0


def _follow(rules: Rules, search: Search, node: Node, state: Any) -> int:
    """The branch for a sampled state, or one that stands in for it, or NONE if memory is full."""
    tree, key = search.tree, rules.key(state)
    branch = tree.find_branch(node, key)
    if branch != NONE:
        return branch
    if search.sampled_outcomes and not search.widening.allows(node, node["count"]):  # type: ignore[union-attr]
        return tree.nth_branch(node, below(search.rng, node["count"]))
    return tree.add_branch(node, key, state) if tree.has_room() else NONE


def _back_up(rules: Rules, search: Search, start: int, end: int, ended: bool) -> None:
    """Carry `search.returns` from the end of a path to the root."""
    tree, returns = search.tree, search.returns
    proofs, rave = search.proofs, search.rollouts.rave
    plies = 0 if ended else NONE  # to the end of the game, while `returns` is newly exact
    for at in range(end - 1, start - 1, -1):
        step = search.path[at]
        index, mover = as_index(step["child"]), as_index(step["mover"])
        node, child = tree.nodes[step["node"]], tree.nodes[index]
        returns.precede(rules, mover, search.rewards[at], search.rollouts.discount)
        if search.batch is not None:
            child["pending"] -= 1
        if proofs is not None and not rules.deterministic and plies != NONE:
            if plies or child["visits"] == 1:
                state = tree.outcomes[step["branch"]]
                plies = proofs.average(rules, tree, state, index, mover, returns)
            else:  # one more terminal outcome changes nothing
                plies = NONE
        if search.batch is not None and proofs is not None and child["distance"]:
            returns.load(rules, child, mover)  # it was solved while this path waited
        elif proofs is None or plies == NONE:
            search.rule.record(child, mover, returns.of(rules, mover))
        else:
            returns.store(rules, child, mover)
            search.rule.observe(mover, child["value"])
            proofs.solve(tree, node, index, plies + 1)
            plies = best_solved(tree, node)["distance"] if is_decided(node) else NONE
        if rave is not None:
            rave.note(child["label"], mover)
            rave.share(tree, node, mover, returns.of(rules, mover))
        if proofs is not None and (plies != NONE or step["outbid"]):
            returns.load(rules, best_solved(tree, node), mover)
    if rave is not None:
        rave.forget()


def _finish_batch(rules: Rules, search: Search, batch: Batch) -> None:
    batch.evaluate()
    for row in range(batch.count):
        for player in range(search.returns.width):
            search.returns.totals[player] = batch.values[row, player]
        if rules.zero_sum and batch.movers[row]:
            search.returns.totals[0] *= -1.0
        _back_up(rules, search, batch.ends[row], batch.ends[row + 1], False)
    batch.count = batch.repeats = 0
