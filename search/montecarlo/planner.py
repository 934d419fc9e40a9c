"""Monte Carlo tree search, for any model that can be sampled.

Each simulation walks down a growing tree (`selection`), values the leaf (`rollouts`, `batches`) and
carries the return back up (`simulate`), with exact values where they are known (`proofs`). Threads
grow a tree each and pool their roots, so a seed gives one answer however they are scheduled.
"""

import dataclasses
import math
from collections.abc import Callable
from types import FunctionType
from typing import Any, Literal

import numpy as np

from planning.binding import bind, falls_back
from planning.budget import UNLIMITED, Budget, ProgressOption
from planning.compiler import NeedsInterpreter, provides
from planning.errors import InterpretedWarning, warn
from planning.limit import Limit, Stop
from planning.model import Model, supports
from planning.randomness import Seed, make_rng, spawn_seeds
from planning.rules import Rules, Store, values_in
from search.evaluators import Compiled, Evaluator, LinearEvaluator, compile_evaluator, value_range
from search.montecarlo.arena import Arena, is_decided
from search.montecarlo.batches import Answer, BatchFunction, Oracle, set_priors
from search.montecarlo.distances import shortest_line
from search.montecarlo.result import MCTSResult, best_line, root_of
from search.montecarlo.settings import EQUIVALENCE, Grown, Settings, check_number
from search.montecarlo.simulate import Search, expand_root, simulate
from search.montecarlo.tree import Tree, replant

DEFAULT_SIMULATIONS = 10_000
_COPIED_PER_SECOND = 10_000_000  # of a time limit, so that reuse takes a small part of it
_STEPS_PER_SIMULATION = 30  # what the hunt for a faster win may spend


@falls_back
def mcts(
    game: Model,
    state: Any = None,
    limit: Limit | None = None,
    *,
    seed: Seed = None,
    threads: int = 1,
    progress: ProgressOption = False,
    selection: Literal["uct", "puct"] | None = None,
    exploration: float | None = None,
    evaluator: Evaluator | BatchFunction | None = None,
    batch: int | None = None,
    rollout_depth: int | None = None,
    prior: Callable[[Any, Any], float] | None = None,
    noise: float = 0.0,
    rave: bool | float = False,
    prove: bool = True,
    widening: tuple[float, float] = (2.0, 0.5),
    memory: float = 1024,
    tree: Tree | None = None,
) -> MCTSResult:
    """Choose an action in `state`, by default the start, within `limit`.

    `limit` takes `simulations`, `seconds` and `depth`, the steps to look ahead. With neither of the
    first two there are 10,000 simulations. `docs/mcts.md` describes the options.

    >>> import games
    >>> game = games.load("connect_four")
    >>> mcts(game, game.parse("12121"), Limit(simulations=1000), seed=0).move
    '1'
    """
    rules = bind(game)
    root = _checked_root(rules, state)
    _check_leaves(rules, evaluator, batch, rollout_depth, prior)
    check_number("threads", threads, 1, 1024, whole=True)
    check_number("memory", memory, 0.001, 1e7)
    check_number("noise", noise, 0, 1)
    check_number("rave", rave, 0, 1e12)
    if exploration is not None:
        check_number("exploration", exploration, 0, 1e12)
    if not isinstance(widening, tuple | list) or len(widening) != 2:
        raise ValueError(f"mcts: widening must be (factor, power), not {widening!r}")
    check_number("the factor of widening", widening[0], 1e-9, math.inf)
    check_number("the power of widening", widening[1], 0, 1)
    if selection not in (None, "uct", "puct"):
        raise ValueError(f"mcts: selection must be 'uct' or 'puct', not {selection!r}")
    if not isinstance(tree, Tree | None):
        raise TypeError(f"mcts: tree must be a search.Tree, not {tree!r:.80}")
    if selection == "uct" and (prior is not None or noise):
        raise ValueError("mcts: prior and noise are for selection='puct'")
    limit = Limit() if limit is None else limit
    if isinstance(limit, Limit) and not (limit.seconds or limit.simulations):
        limit = dataclasses.replace(limit, simulations=DEFAULT_SIMULATIONS)

    run = _Run(rules, root, limit, progress)
    threads = min(int(threads), run.budget.allowed("simulations"))
    settings = Settings(
        puct=selection == "puct" or prior is not None or noise > 0,
        exploration=exploration,
        equivalence=EQUIVALENCE if rave is True else float(rave),
        prove=bool(prove),
        widening=widening,
        evaluator=evaluator,
        prior=prior,
        batch=int(batch or 0),
        batch_priors=False,
        rollout_depth=rollout_depth,
        depth=run.budget.allowed("depth"),
        memory=memory / threads,
    )
    seeds = [seed] if threads == 1 else spawn_seeds(seed, threads)
    with run.budget:
        run.search(settings, selection != "uct", noise, seeds, Tree() if tree is None else tree)
    return run.result()


def _checked_root(rules: Rules, state: Any) -> Store:
    game = rules.source
    if state is None and supports(game, "sample_observation"):
        raise ValueError(
            f"{type(game).__name__} hides its state, and mcts plans from a known one: "
            "use search.pomcp, or give the state"
        )
    root = rules.check_state(game.start() if state is None else state)
    if game.terminal(root[0]):
        raise ValueError(f"there is nothing to search: {game.format(root[0])} is already over")
    return root


def _check_leaves(
    rules: Rules, evaluator: object, batch: int | None, rollout_depth: int | None, prior: object
) -> None:
    if evaluator is not None and not callable(evaluator):
        if not isinstance(evaluator, LinearEvaluator) or batch is not None:
            wanted = "a function" if batch else "a LinearEvaluator or a function"
            raise TypeError(f"mcts: evaluator must be {wanted}, not {evaluator!r:.80}")
    elif batch is not None:
        check_number("batch", batch, 1, 1 << 16, whole=True)
        if evaluator is None or rollout_depth:
            raise ValueError("mcts: batch needs an evaluator, and takes no rollout_depth")
    if rollout_depth is not None:
        check_number("rollout_depth", rollout_depth, 0, 1e9, whole=True)
    if prior is not None and not isinstance(prior, FunctionType):
        raise TypeError(f"mcts: prior must be a plain function, not {prior!r:.80}")


class _Run:
    """One call of `mcts`."""

    def __init__(self, rules: Rules, root: Store, limit: Limit, progress: ProgressOption) -> None:
        self.rules, self.root, self.limit = rules, root, limit
        self.state = values_in(root, 0, 1)[0]
        trees: list[Arena] = []
        self.trees = trees
        self.reused = 0
        self.budget = Budget(
            "mcts", limit, "simulations", ("depth",), progress, lambda: _details(rules, trees[0])
        )

    def search(
        self, settings: Settings, may_puct: bool, noise: float, seeds: list[Any], tree: Tree
    ) -> None:
        """Grow the trees, calling in Python an evaluator that cannot be compiled."""
        rules, evaluator = self.rules, settings.evaluator
        opaque = not isinstance(evaluator, FunctionType) or not rules.zero_sum
        if settings.batch or not callable(evaluator) or not opaque or settings.rollout_depth:
            try:
                self._grow(settings, may_puct, noise, seeds, tree)
                return
            except NeedsInterpreter as reason:
                if settings.batch or not callable(evaluator) or settings.rollout_depth:
                    raise
                failure = str(reason)
        else:
            failure = ""
        self._grow(settings._replace(batch=-1), False, noise, seeds, tree)
        if failure:
            warn(f"the evaluator is called in Python: {failure}", InterpretedWarning)

    def _grow(
        self, settings: Settings, may_puct: bool, noise: float, seeds: list[Any], tree: Tree
    ) -> None:
        rules, evaluator = self.rules, settings.evaluator
        valuer: Compiled | Oracle | None = None
        answer = None
        if settings.batch < 0:
            valuer = Oracle(rules, lambda states: [evaluator(state) for state in states])
            settings = settings._replace(batch=1)
        elif settings.batch:
            valuer = Oracle(rules, evaluator)
            answer = valuer.ask([self.state]) if may_puct else None
            if answer is not None and answer.priors is not None:
                settings = settings._replace(puct=True, batch_priors=True, prior=None)
        elif rules.zero_sum and (evaluator is not None or settings.rollout_depth is not None):
            valuer = compile_evaluator(rules.source, evaluator)
        elif evaluator is not None:
            raise ValueError(
                "mcts: where each player has a reward, the evaluator must be a function that gives "
                "each a value, and there can be no rollout_depth"
            )
        if (settings.puct or settings.equivalence) and not provides(rules.source, "actions"):
            raise ValueError("mcts: PUCT and RAVE need a model that lists its actions()")

        grown = self._plant(settings, tree, len(seeds))
        searches = [
            settings.new_search(rules, each, valuer, make_rng(seed))
            for each, seed in zip(grown, seeds, strict=True)
        ]

        def work(number: int, budget: Budget) -> None:
            search = searches[number]
            if settings.batch_priors or noise:
                _prepare_root(rules, search, answer if settings.batch_priors else None, noise)
            while not is_decided(search.tree.nodes[0]) and not simulate(rules, search, budget):
                search.tree.grow()
            # Under a count alone, when a thread stops must not depend on the others' speed.
            if self.limit.seconds and is_decided(search.tree.nodes[0]):
                budget.finish(Stop.PROVEN)

        self.budget.in_threads(len(seeds), work)
        tree._kept = rules, settings, grown

    def _plant(self, settings: Settings, tree: Tree, threads: int) -> list[Grown]:
        rules, seconds = self.rules, self.limit.seconds
        # Against a clock, take all that may be needed at once, since growing means copying.
        each = 8 if rules.interpreted or not seconds else 1024
        simulations = self.budget.allowed("simulations") // threads + 1
        room = min(simulations * each, 4096 if rules.interpreted else UNLIMITED) + 256
        pace = _COPIED_PER_SECOND / (300 if rules.interpreted else 1) / threads
        most_kept = int(min(seconds * pace, UNLIMITED)) if seconds else UNLIMITED
        old: list[Any] = tree._take(rules, settings)
        old += [None] * (threads - len(old))
        grown = [
            replant(rules, settings, each, self.root, room, most_kept) for each in old[:threads]
        ]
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
            stop=Stop.PROVEN if proven else budget.stop or Stop.SIMULATIONS,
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
        limit = Limit(steps=_STEPS_PER_SIMULATION * effort, seconds=seconds)
        with Budget("mcts", limit, "steps") as steps:
            return shortest_line(rules, self.state, value, distance, steps)


def _prepare_root(rules: Rules, search: Search, answer: Answer | None, noise: float) -> None:
    """Set the priors of the root's children, and mix in Dirichlet noise."""
    root = search.tree.nodes[0]
    if not root["count"]:
        expand_root(rules, search)
    if answer is not None:
        set_priors(search.tree, np.zeros(1, np.int64), answer.priors)
    if noise:
        priors = search.tree.nodes["prior"][root["first"] : root["first"] + root["count"]]
        drawn = search.rng.dirichlet([min(10 / len(priors), 1.0)] * len(priors))
        priors += noise * (drawn - priors)


def _details(rules: Rules, tree: Arena) -> dict[str, Any]:
    chosen, line = best_line(rules, [tree], root_of(rules, [tree]))
    move = rules.source.format_action(values_in(tree.outcomes, 0, 1)[0], line[0])
    return {"move": move, "value": math.nan if chosen is None else float(chosen["value"])}
