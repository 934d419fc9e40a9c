"""The simulations of POMCP (Silver and Veness 2010): UCT over histories, from sampled states.

A node's children are actions, and an action's branches are observations. Nothing in the tree
depends on the state, so a choice can use only what the agent would know.
"""

from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from planning.budget import Budget
from planning.compiler import Struct, kernel, options
from planning.compiler.store import conform, digest
from planning.mdp.rows import Floats
from planning.randomness import uniform
from planning.rules import Rules, Store
from search.montecarlo.arena import NONE, Arena, Node
from search.montecarlo.returns import Returns
from search.montecarlo.rollouts import Rollouts
from search.montecarlo.selection import Selection, is_due_a_survey


@dataclass
class Search(Struct):
    """One thread's search."""

    tree: Arena
    """A history's `label` is a hash of its legal actions."""
    rule: Selection
    rollouts: Rollouts
    returns: Returns
    states: Store
    cumulative: Floats
    """The belief at the root."""
    guided: Final[bool]
    """Whether rollouts follow the model's `rollout_action`."""
    remembers: Final[bool]
    memory: int
    """What the model's `remember` has made of the history so far."""
    horizon: int
    path: NDArray[np.int64]
    rewards: Floats
    rng: np.random.Generator
    culprit: Store
    leaked_at: int = NONE
    """A history whose actions are not those of the state in `culprit`."""


@kernel
def simulate(rules: Rules, search: Search, budget: Budget) -> bool:
    """Run to the end of the budget or to a leak. False means: grow the tree, and call again."""
    tree, returns = search.tree, search.returns
    while not tree.must_grow():
        returns.clear()
        depth = _descend(rules, search, budget)
        if search.leaked_at != NONE:
            return True
        for step in range(depth - 1, -1, -1):
            returns.precede(rules, 0, search.rewards[step], search.rollouts.discount)
            search.rule.record(tree.nodes[search.path[step]], 0, returns.of(rules, 0))
        search.rollouts.taken += depth
        if budget.spend(1) or search.rollouts.spent():
            return True
    return False


@options(inline=True)
def _descend(rules: Rules, search: Search, budget: Budget) -> int:
    """Write a path of actions and give its length. The value of what follows goes in `returns`."""
    tree, rng = search.tree, search.rng
    state, memory = search.states[_draw(search.cumulative, rng)], search.memory
    index = depth = 0
    while True:
        node = tree.nodes[index]
        tree.visited += node["visits"] == 0
        node["visits"] += 1
        if node["count"] == 0:
            if index and (node["visits"] == 1 or not tree.has_room()):
                break
            tree.expand(rules, node, state)
            node["label"] = _menu(rules, tree.actions, node["first"], node["first"] + node["count"])
        elif not _same_actions(rules, node, state, search.rollouts.scratch):
            search.culprit[0], search.leaked_at = state, index
            return depth
        if node["tried"] < node["count"]:
            child = tree.try_next(node, rng)
        else:
            urge = 1e6 if index == 0 and is_due_a_survey(node) else 1.0
            child = search.rule.choose(tree, node, 0, urge * search.rule.weight(node, 0))[0]
        tree.nodes[child]["visits"] += 1
        action = tree.actions[child]
        state, search.rewards[depth] = rules.sample(state, action, rng)
        search.path[depth] = child
        depth += 1
        if rules.terminal(state) or depth == search.horizon:
            return depth
        seen = rules.sample_observation(action, state, rng)
        if search.remembers:
            memory = int(rules.model.remember(memory, state, action, seen))
        key = digest(rules.observation, seen)
        branch = tree.find_branch(tree.nodes[child], key)
        if depth == len(search.path) or (branch == NONE and not tree.has_room()):
            break
        if branch == NONE:
            branch = tree.add_branch(tree.nodes[child], key, seen)
        index = tree.target(branch)
    if search.guided:
        _follow_guide(rules, search, state, memory, search.horizon - depth, budget)
    else:
        search.rollouts.play(rules, state, search.horizon - depth, search.returns, rng, budget)
    return depth


def _draw(cumulative: Floats, rng: np.random.Generator) -> int:
    point, low, size = uniform(rng) * cumulative[-1], 0, len(cumulative)
    while size > 1:
        half = size >> 1
        low += half if cumulative[low + half - 1] <= point else 0
        size -= half
    return low


def _menu(rules: Rules, actions: Store, first: int, last: int) -> int:
    """A hash of some actions, in whatever order."""
    key = 0
    for index in range(first, last):
        key ^= digest(rules.action, actions[index])
    return key


def _same_actions(rules: Rules, node: Node, state: Any, scratch: Store) -> bool:
    return bool(_menu(rules, scratch, 0, rules.actions(state, scratch, 0)) == node["label"])


def _follow_guide(
    rules: Rules, search: Search, state: Any, memory: int, horizon: int, budget: Budget
) -> None:
    rollouts, rng, weight = search.rollouts, search.rng, 1.0
    for step in range(1, min(rollouts.steps, horizon) + 1):
        action = conform(rules.action, rules.model.rollout_action(state, memory, rng))
        state, reward = rules.sample(state, action, rng)
        search.returns.add(rules, 0, reward, weight)
        rollouts.taken += 1
        if rules.terminal(state):
            return
        if search.remembers:
            seen = rules.sample_observation(action, state, rng)
            memory = int(rules.model.remember(memory, state, action, seen))
        weight *= rollouts.discount
        if step & (15 if rules.interpreted else 4095) == 0 and budget.poll():
            break
    if rollouts.evaluator is not None:
        search.returns.add(rules, 0, rollouts.evaluator.value(rules, state), weight)


@kernel
def find_history(rules: Rules, tree: Arena, index: int, action: Store, observation: Store) -> int:
    """The node that follows another by an action and an observation, or `NONE`."""
    node = tree.nodes[index]
    for child in range(node["first"], node["first"] + node["tried"]):
        if digest(rules.action, tree.actions[child]) == digest(rules.action, action[0]):
            branch = tree.find_branch(tree.nodes[child], digest(rules.observation, observation[0]))
            return NONE if branch == NONE else tree.target(branch)
    return NONE
