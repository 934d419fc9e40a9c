"""One call of `mcts`: plants the trees, grows them on their threads, and gathers the result."""

import math
from typing import Any

import numpy as np

from planning.budget import UNLIMITED, Budget, ProgressOption
from planning.compiler import identity, provides
from planning.limit import Limit, Stop
from planning.randomness import make_rng
from planning.rules import Rules, values_in
from search.evaluators import Compiled, compile_evaluator, for_thread, value_range
from search.montecarlo.arena import Arena, clear, is_decided
from search.montecarlo.batches import Oracle, set_priors
from search.montecarlo.distances import shortest_line
from search.montecarlo.result import MCTSResult
from search.montecarlo.roots import best_line, root_of
from search.montecarlo.settings import Grown, Settings
from search.montecarlo.simulate import Search, expand_root, simulate
from search.montecarlo.tree import Tree, replant
from search.repetitions import drawing_actions

DEFAULT_SIMULATIONS = 10_000
_NODES_PER_SIMULATION = 8
_NODES_PER_SECOND = 25_000_000  # more than a thread can fill
_COPIED_PER_SECOND = 4_000_000  # of a time limit, so that reuse takes a small part of it
_INTERPRETER_SLOWNESS = 300
_STEPS_PER_SIMULATION = 30  # what the hunt for a faster win may spend


class Run:
    """A search from one state. Call `search` inside `with run.budget`, and then `result`."""

    def __init__(self, rules: Rules, state: Any, limit: Limit, progress: ProgressOption) -> None:
        self.rules, self.root, self.limit = rules, rules.check_state(state), limit
        self.state = self.root[0]
        if rules.source.terminal(self.state):
            position = rules.source.format(self.state)
            raise ValueError(f"there is nothing to search: {position} is already over")
        self.drawing = drawing_actions(rules, state)
        trees: list[Arena] = []
        self.trees = trees
        self.reused = self.steps = 0
        also = "depth", "steps"
        self.budget = Budget(
            "mcts", limit, "simulations", also, progress, lambda: _details(rules, trees[0])
        )

    def search(self, settings: Settings, seeds: list[Any], tree: Tree) -> None:
        """Grow one tree for each seed, and leave them in `tree`."""
        rules, valuer, priors = self.rules, _valuer(self.rules, settings, self.limit), None
        if settings.batch_priors and isinstance(valuer, Oracle):
            priors = valuer.ask([self.state]).priors  # which shows whether it gives any
            given = priors is not None
            settings = settings._replace(puct=settings.puct or given, batch_priors=given)
        if (settings.puct or settings.equivalence) and not provides(rules.source, "actions"):
            raise ValueError("PUCT and RAVE need a model that lists its actions()")
        if self.drawing:  # what was grown before did not know of the draws
            tree.clear()
            settings = settings._replace(prove=True)
        grown = self._plant(settings, tree, len(seeds))

        def work(number: int, budget: Budget) -> int:
            rng = make_rng(seeds[number])
            search = settings.new_search(
                rules, grown[number], for_thread(valuer, number), rng, budget
            )
            search.rollouts.allowed = -(-budget.allowed("steps") // len(seeds))
            if priors is not None or settings.noise:
                _prepare_root(rules, search, priors, settings.noise)
            for action in self.drawing:
                _mark_as_draw(rules, search, action)
            while not is_decided(search.tree.nodes[0]) and not simulate(rules, search, budget):
                search.tree.grow()
            # Under a count alone, when a thread stops must not depend on the others' speed.
            if self.limit.seconds and is_decided(search.tree.nodes[0]):
                budget.finish(Stop.PROVEN)
            return search.rollouts.taken

        self.steps = sum(self.budget.in_threads(len(seeds), work))
        tree._kept = rules, settings, grown

    def _plant(self, settings: Settings, tree: Tree, threads: int) -> list[Grown]:
        rules, seconds = self.rules, self.limit.seconds
        most = min(self.budget.allowed("simulations"), self.budget.allowed("steps"))
        room = _NODES_PER_SIMULATION * most // threads
        most_kept = UNLIMITED
        if seconds:  # take all that may be needed at once, since growing means copying
            time = seconds / (_INTERPRETER_SLOWNESS if rules.interpreted else 1)
            room = int(min(64 * room, time * _NODES_PER_SECOND))
            most_kept = int(min(time * _COPIED_PER_SECOND / threads, UNLIMITED))
        room = min(room, 1 << 16 if rules.interpreted else UNLIMITED) + 1024
        old: list[Any] = tree._take(rules, settings) + [None] * threads
        grown = [replant(rules, settings, o, self.root, room, most_kept) for o in old[:threads]]
        self.trees[:] = [each.tree for each in grown]
        self.reused = sum(int(each.nodes[0]["visits"]) for each in self.trees)
        return grown

    def result(self) -> MCTSResult:
        rules, game, budget = self.rules, self.rules.source, self.budget
        root = root_of(rules, self.trees)
        chosen, line = best_line(rules, self.trees, root)
        if chosen is None or not chosen["visits"]:  # every action that was tried loses
            value = float(root.nodes[root.nodes[0]["best"] + 1]["value"])
        else:
            value = float(chosen["value"])
        proven = bool(is_decided(root.nodes[0]))
        distance = None
        if proven and value and (rules.deterministic or len(line) == chosen["distance"]):
            distance = int(chosen["distance"])
            distance, line = self._shorten(value, distance) or (distance, line)
        counted = Stop.STEPS if self.steps >= budget.allowed("steps") else Stop.SIMULATIONS
        return MCTSResult(
            action=line[0],
            move=game.format_action(self.state, line[0]),
            line=tuple(line),
            value=value + 0.0,
            proven=proven,
            distance=distance,
            simulations=budget.done,
            nodes=sum(int(tree.visited) for tree in self.trees),
            reused=self.reused,
            steps=self.steps if self.limit.steps else None,
            stop=Stop.PROVEN if proven else budget.stop or counted,
            seconds=budget.seconds,
            compiled=not rules.interpreted,
            _game=game,
            _state=self.state,
            _root=root,
        )

    def _shorten(self, value: float, distance: int) -> tuple[int, list[Any]] | None:
        """The exact distance and line, where a proof by `value_range` may have missed them."""
        rules, game, budget = self.rules, self.rules.source, self.budget
        simple = rules.deterministic and rules.zero_sum and game.discount == 1
        extreme = (abs(value) if rules.players == 2 else value) >= value_range(game)[1]
        seconds = self.limit.seconds and self.limit.seconds - budget.seconds
        late = budget.stop is Stop.INTERRUPTED or (seconds is not None and seconds <= 0)
        if not (simple and extreme) or distance == 1 or late:
            return None
        effort = min(budget.allowed("simulations"), max(budget.done, DEFAULT_SIMULATIONS))
        if (left := budget.allowed("steps") - self.steps) <= 0:
            return None
        limit = Limit(steps=min(_STEPS_PER_SIMULATION * effort, left), seconds=seconds)
        with Budget("mcts", limit, "steps") as steps:
            shortest = shortest_line(rules, self.state, value, distance, steps)
        self.steps += steps.done
        return shortest


def _valuer(rules: Rules, settings: Settings, limit: Limit) -> Compiled | Oracle | None:
    """What values the leaves, or the ends of rollouts."""
    if settings.batch:
        return Oracle(rules, settings.evaluator, limit.seconds)
    if rules.zero_sum and (settings.evaluator is not None or settings.rollout_depth is not None):
        return compile_evaluator(rules.source, settings.evaluator)
    if settings.evaluator is not None:
        raise ValueError(
            "where each player has a reward, the evaluator must be a function that gives each a "
            "value, and there can be no rollout_depth"
        )
    return None


def _prepare_root(rules: Rules, search: Search, priors: Any, noise: float) -> None:
    """Set the priors of the root's children, and mix in Dirichlet noise."""
    root = search.tree.nodes[0]
    if not root["count"]:
        expand_root(rules, search)
    if priors is not None:
        set_priors(search.tree, np.zeros(1, np.int64), priors)
    if noise:
        shares = search.tree.nodes["prior"][root["first"] : root["first"] + root["count"]]
        drawn = search.rng.dirichlet([min(10 / len(shares), 1.0)] * len(shares))
        shares += noise * (drawn - shares)


def _mark_as_draw(rules: Rules, search: Search, action: Any) -> None:
    """Solve one of the root's children as worth nothing."""
    tree, root = search.tree, search.tree.nodes[0]
    if not root["count"]:
        expand_root(rules, search)
    first = int(root["first"])
    listed = values_in(tree.actions, first, first + int(root["count"]))
    index = first + list(map(identity, listed)).index(identity(action))
    if index >= (untried := first + int(root["tried"])):
        tree.actions[index], tree.actions[untried] = tree.actions[untried], action
        index = untried
        tree.nodes[index] = np.zeros((), tree.nodes.dtype)
        clear(tree.nodes[index])
        root["tried"] += 1
    tree.nodes[index]["visits"] = 1
    root["visits"] += 1
    search.proofs.solve(tree, root, index, 1)  # type: ignore[union-attr]


def _details(rules: Rules, tree: Arena) -> dict[str, Any]:
    chosen, line = best_line(rules, [tree], root_of(rules, [tree]))
    move = rules.source.format_action(values_in(tree.outcomes, 0, 1)[0], line[0])
    return {"move": move, "value": math.nan if chosen is None else float(chosen["value"])}
