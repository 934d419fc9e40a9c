"""Sets POMCP's searches up, and keeps their trees from one step to the next."""

import dataclasses
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from planning.binding import bind, falls_back
from planning.budget import UNLIMITED, Budget, ProgressOption
from planning.compiler import Struct, identity, provides
from planning.errors import ModelError
from planning.limit import Limit, Stop
from planning.mdp.rows import Floats
from planning.model import Model, require
from planning.parameters import real, whole
from planning.pomdp.blocks import leak
from planning.pomdp.particles import ParticleBelief
from planning.pomdp.solve import solve_pomdp
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import PerModel, filled
from planning.randomness import Seed, make_rng, spawn_seeds
from planning.rules import MAX_ACTIONS, Rules, values_in
from search.evaluators import Evaluator, compile_evaluator
from search.montecarlo.arena import BRANCH_BYTES, NONE, Arena, node_type
from search.montecarlo.returns import Returns
from search.montecarlo.reuse import copy_subtree
from search.montecarlo.rollouts import MAX_STEPS, Rollouts, useful_steps
from search.montecarlo.selection import Selection
from search.online.result import POMCPResult
from search.online.simulate import Search, find_history, simulate

DEFAULT_SIMULATIONS = 10_000
_EXPLORATION = {False: 0.3, True: 0.15}
"""By whether rollouts are guided. Exploring drags the means down, and a good guide needs less."""
_DEEPEST = 1024
_ENDLESS_HORIZON = 100  # for a model that has neither an end nor a discount
_COPIED_PER_SECOND = 5_000_000  # of a time limit, so that reuse takes a small part of it
_NODE = node_type(("label",))


@dataclass(frozen=True, kw_only=True)
class Options:
    """How POMCP searches. `docs/pomdps.md` describes each."""

    exploration: float | None = None
    rollouts: str = "auto"
    rollout_depth: int | None = None
    evaluator: Evaluator | None = None
    megabytes: float = 1024
    threads: int = 1
    progress: ProgressOption = False

    def __post_init__(self) -> None:
        if self.exploration is not None:
            real("exploration", self.exploration, 0, 1e12)
        real("megabytes", self.megabytes, 0.001, 1e7)
        whole("threads", self.threads, 1, 1024)
        if self.rollout_depth is not None:
            whole("rollout_depth", self.rollout_depth, 0, 10**9)
        if self.rollouts not in ("auto", "random"):
            raise ValueError(f"rollouts must be 'auto' or 'random', not {self.rollouts!r}")


class Planner:
    """The trees of one episode, and the steps taken since they were grown."""

    def __init__(self, model: Model, options: Options, seed: Seed) -> None:
        for method in ("sample_observation", "actions"):
            require(model, method, "pomcp")
        if model.players != 1:
            raise ModelError(f"pomcp plans for one player, and {type(model).__name__} has more")
        self.model, self.options, self.rng = model, options, make_rng(seed)
        self.memory = 0
        self._searches: list[Search] = []
        self._grown_for: object = None
        self._steps: list[tuple[Any, Any]] = []

    def advance(self, action: Any, observation: Any) -> None:
        """Take a real step."""
        if self._searches:
            self._steps.append((action, observation))

    def search(self, belief: ParticleBelief, limit: Limit | None) -> POMCPResult:
        """Grow the trees from `belief`."""
        limit = Limit() if limit is None else limit
        if isinstance(limit, Limit) and not (limit.seconds or limit.simulations or limit.steps):
            limit = dataclasses.replace(limit, simulations=DEFAULT_SIMULATIONS)
        return _search(self.model, self, belief, limit)

    def prepare(self, rules: Rules, belief: ParticleBelief, limit: Limit) -> list[Search]:
        """A search for each thread, with what its last tree knows of this history."""
        options, model = self.options, self.model
        threads = min(options.threads, limit.simulations or UNLIMITED)
        old, steps, self._searches, self._steps = self._searches, self._steps, [], []
        if len(old) != threads or self._grown_for is not rules.model or limit.depth:
            old = []  # under a depth, the old values looked one step less far ahead
        states, weights = belief.alive(rules)
        horizon = limit.depth or UNLIMITED
        if not limit.depth and model.discount == 1:
            ends = provides(model, "terminal") and not isinstance(model, POMDP)
            horizon = MAX_STEPS if ends else _ENDLESS_HORIZON
        guided = options.rollouts == "auto" and provides(model, "rollout_action")
        exploration = _EXPLORATION[guided] if options.exploration is None else options.exploration
        evaluator: Any = None
        if options.evaluator is not None or options.rollout_depth is not None:
            evaluator = compile_evaluator(model, options.evaluator)
        elif options.rollouts == "auto" and isinstance(model, POMDP) and horizon == UNLIMITED:
            blind = _blind_values(model)
            evaluator = _ByState(
                blind[(blind[:, values_in(states, 0, len(weights))] @ weights).argmax()]
            )
        length = options.rollout_depth
        if length is None:
            length = useful_steps(model.discount) if evaluator is None else 0
        searches = []
        for number, seed in enumerate(spawn_seeds(self.rng, threads)):
            tree = self._replant(rules, old[number].tree if old else None, steps, limit, threads)
            rule = old[number].rule if old else Selection(1, exploration)
            scratch = rules.new_store(rules.action, MAX_ACTIONS)
            search = Search(
                tree,
                rule,
                Rollouts(scratch, float(model.discount), int(length), evaluator, False, None),
                Returns(rules),
                states,
                weights.cumsum(),
                guided,
                guided and provides(model, "remember"),
                self.memory,
                horizon,
                np.empty(_DEEPEST, np.int64),
                np.empty(_DEEPEST),
                make_rng(seed),
                rules.new_store(rules.state, 1),
            )
            search.rollouts.allowed = -(-(limit.steps or UNLIMITED) // threads)
            searches.append(search)
        return searches

    def keep(self, rules: Rules, searches: list[Search]) -> None:
        """Hold on to finished searches. One that failed halfway is never reused."""
        self._searches, self._grown_for = searches, rules.model

    def _replant(
        self, rules: Rules, old: Arena | None, steps: list[Any], limit: Limit, threads: int
    ) -> Arena:
        size = _NODE.itemsize + BRANCH_BYTES
        size += 512 if rules.interpreted else 8 * (rules.action.width + rules.observation.width)
        most = max(2, min(int(self.options.megabytes * 2**20 / threads / size), 1 << 30))
        # Against a clock, take all that may be needed at once, since growing means copying.
        count = limit.simulations or (limit.steps or 0) // 8
        room = most if limit.seconds else 8 * count // threads + 256
        room = min(room, 4096) if rules.interpreted else room
        root = NONE if old is None else 0
        for action, seen in steps:
            if root != NONE:
                taken = (
                    filled(rules, rules.action, [action]),
                    filled(rules, rules.observation, [seen]),
                )
                root = find_history(rules, old, root, *taken)  # type: ignore[arg-type]
        if old is None or root == NONE:
            return Arena(rules, _NODE, room, most, rules.observation, True)
        if root == 0:
            return old
        pace = _COPIED_PER_SECOND / (300 if rules.interpreted else 1) / threads
        kept = min(old.used, most // 2, int(limit.seconds * pace) if limit.seconds else UNLIMITED)
        tree = Arena(rules, _NODE, kept + room, most, rules.observation, True)
        origins = np.empty(tree.capacity + 2 * MAX_ACTIONS, np.int32)
        copy_subtree(rules, old, int(root), tree, origins, kept)
        return tree


@dataclass
class _ByState(Struct):
    """An evaluator that looks a table's state up."""

    values: Floats

    def value(self, rules: Rules, state: int) -> float:
        return self.values[state]  # type: ignore[no-any-return]


# What each action is worth if repeated for ever. The best of them is a rollout with no noise.
_blind_values = PerModel(lambda table: solve_pomdp(table, "blind").policy.vectors)


@falls_back
def _search(model: Model, planner: Planner, belief: ParticleBelief, limit: Limit) -> POMCPResult:
    rules = bind(model)
    searches: list[Search] = []

    def details() -> dict[str, Any]:
        action, _, value = _tally(searches[:1])[0]
        return {"move": model.format_action(state, action), "value": value}

    def work(number: int, budget: Budget) -> None:
        search = searches[number]
        while not simulate(rules, search, budget):
            search.tree.grow()
        if search.leaked_at != NONE:
            raise _leak(model, search)

    state = belief.likeliest()
    with Budget(
        "pomcp", limit, "simulations", ("depth", "steps"), planner.options.progress, details
    ) as budget:
        searches += planner.prepare(rules, belief, limit)
        reused = sum(int(search.tree.nodes[0]["visits"]) for search in searches)
        budget.in_threads(len(searches), work)
    planner.keep(rules, searches)
    tally = _tally(searches)
    moves = [model.format_action(state, action) for action, _, _ in tally]
    return POMCPResult(
        action=tally[0][0],
        move=moves[0],
        line=(tally[0][0],),
        value=tally[0][2],
        proven=False,
        distance=None,
        simulations=budget.done,
        nodes=sum(int(search.tree.visited) for search in searches),
        visits={move: visits for move, (_, visits, _) in zip(moves, tally, strict=True)},
        values={move: value for move, (_, _, value) in zip(moves, tally, strict=True)},
        reused=reused,
        steps=sum(search.rollouts.taken for search in searches),
        stop=budget.stop or (Stop.STEPS if limit.steps else Stop.SIMULATIONS),
        seconds=budget.seconds,
        compiled=not rules.interpreted,
    )


def _tally(searches: list[Search]) -> list[tuple[Any, int, float]]:
    """The root's tried actions, with visits and values over all trees, the most visited first."""
    totals: dict[Hashable, tuple[Any, int, float]] = {}
    for search in searches:
        nodes = search.tree.nodes
        first, last = int(nodes[0]["first"]), int(nodes[0]["first"] + nodes[0]["tried"])
        for action, child in zip(
            values_in(search.tree.actions, first, last), nodes[first:last], strict=True
        ):
            _, visits, value = totals.get(identity(action), (action, 0, 0.0))
            more = int(child["visits"])
            value += (float(child["value"]) - value) * more / (visits + more)
            totals[identity(action)] = action, visits + more, value
    return sorted(totals.values(), key=lambda each: each[1:], reverse=True)


def _leak(model: Model, search: Search) -> ModelError:
    state, node = search.culprit[0], search.tree.nodes[search.leaked_at]
    theirs = values_in(search.tree.actions, int(node["first"]), int(node["first"] + node["count"]))
    places = f"state {model.format(state)}", "another state"
    for one, other in (list(model.actions(state)), theirs), (theirs, list(model.actions(state))):
        for action in one:
            if identity(action) not in set(map(identity, other)):
                return leak(*places, f"action {model.format_action(state, action)!r}")
        places = places[::-1]
    return ModelError(f"{places[0]}: actions() gives an action more than once")
