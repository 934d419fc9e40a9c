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

from planning.binding import bind, falls_back
from planning.budget import ProgressOption
from planning.compiler import NeedsInterpreter
from planning.errors import InterpretedWarning, warn
from planning.limit import Limit
from planning.model import Model, supports
from planning.parameters import real, whole
from planning.randomness import Seed, spawn_seeds
from search.evaluators import Evaluator, LearnedEvaluator
from search.montecarlo.batches import BatchFunction, OneByOne
from search.montecarlo.result import MCTSResult
from search.montecarlo.run import DEFAULT_SIMULATIONS, Run
from search.montecarlo.settings import EQUIVALENCE, Settings
from search.montecarlo.tree import Tree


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
    megabytes: float = 1024,
    tree: Tree | None = None,
) -> MCTSResult:
    """Choose an action in `state`, by default the start, within `limit`.

    `limit` takes `simulations`, `seconds`, simulated `steps`, and `depth`, the steps to look ahead.
    With none of the first three there are 10,000 simulations. See `docs/mcts.md`.

    >>> import games
    >>> game = games.load("connect_four")
    >>> mcts(game, game.parse("12121"), Limit(simulations=1000), seed=0).move
    '1'
    """
    rules = bind(game)
    if state is None and supports(game, "sample_observation"):
        raise ValueError(
            f"{type(game).__name__} hides its state, and mcts plans from a known one: "
            "use search.pomcp, or give the state"
        )
    _check_leaves(evaluator, batch, rollout_depth, prior)
    whole("threads", threads, 1, 1024)
    real("megabytes", megabytes, 0.001, 1e7)
    real("noise", noise, 0, 1)
    real("rave", int(rave) if isinstance(rave, bool) else rave, 0, 1e12)
    if exploration is not None:
        real("exploration", exploration, 0, 1e12)
    if not isinstance(widening, tuple | list) or len(widening) != 2:
        raise ValueError(f"widening must be (factor, power), not {widening!r}")
    real("the factor of widening", widening[0], 1e-9, math.inf)
    real("the power of widening", widening[1], 0, 1)
    if selection not in (None, "uct", "puct"):
        raise ValueError(f"selection must be 'uct' or 'puct', not {selection!r}")
    if not isinstance(tree, Tree | None):
        raise TypeError(f"tree must be a search.Tree, not {tree!r:.80}")
    if selection == "uct" and (prior is not None or noise):
        raise ValueError("prior and noise are for selection='puct'")
    limit = Limit() if limit is None else limit
    if isinstance(limit, Limit) and not (limit.seconds or limit.simulations or limit.steps):
        limit = dataclasses.replace(limit, simulations=DEFAULT_SIMULATIONS)

    run = Run(rules, game.adopt(state), limit, progress)
    threads = min(int(threads), run.budget.allowed("simulations"))
    settings = Settings(
        puct=selection == "puct" or prior is not None or noise > 0,
        exploration=exploration,
        equivalence=EQUIVALENCE if rave is True else float(rave),
        prove=bool(prove),
        widening=widening,
        evaluator=evaluator,
        prior=prior,
        noise=noise,
        batch=int(batch or 0),
        batch_priors=bool(batch) and selection != "uct" and prior is None,
        rollout_depth=rollout_depth,
        depth=run.budget.allowed("depth"),
        megabytes=megabytes / threads,
    )
    seeds: list[Any] = [seed] if threads == 1 else spawn_seeds(seed, threads)
    tree = Tree() if tree is None else tree
    with run.budget:
        if batch or rollout_depth or not callable(evaluator):
            run.search(settings, seeds, tree)
        else:
            _search_with_function(run, settings, seeds, tree)
    return run.result()


def _search_with_function(run: Run, settings: Settings, seeds: list[Any], tree: Tree) -> None:
    """Compile the evaluator if possible. If not, call it in Python, and keep the game compiled."""
    failure = None
    if isinstance(settings.evaluator, FunctionType) and run.rules.zero_sum:
        try:
            run.search(settings, seeds, tree)
            return
        except NeedsInterpreter as reason:
            failure = str(reason)
    run.search(settings._replace(evaluator=OneByOne(settings.evaluator), batch=1), seeds, tree)
    if failure:  # only now is it clear that the game was not at fault
        warn(f"the evaluator is called in Python: {failure}", InterpretedWarning)


def _check_leaves(
    evaluator: object, batch: int | None, rollout_depth: int | None, prior: object
) -> None:
    if evaluator is not None and not callable(evaluator):
        if not isinstance(evaluator, LearnedEvaluator) or batch is not None:
            wanted = "a function" if batch else "a function, or linear or neural"
            raise TypeError(f"evaluator must be {wanted}, not {evaluator!r:.80}")
    elif batch is not None:
        whole("batch", batch, 1, 1 << 16)
        if evaluator is None or rollout_depth:
            raise ValueError("batch needs an evaluator, and takes no rollout_depth")
    if rollout_depth is not None:
        whole("rollout_depth", rollout_depth, 0, 10**9)
    if prior is not None and not isinstance(prior, FunctionType):
        raise TypeError(f"prior must be a plain function, not {prior!r:.80}")
