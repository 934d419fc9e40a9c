"""`solve` and `evaluate_policy`: the exact solvers as users call them."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from planning.budget import ProgressOption
from planning.errors import ModelError
from planning.limit import Limit
from planning.model import Model, supports
from planning.solvers.chains import chain_table
from planning.solvers.constrained import solve_constrained
from planning.solvers.horizon import evaluate_stages, solve_horizon
from planning.solvers.policies import Policy, actions_of, likeliest_actions, row_weights
from planning.solvers.session import Session, Settings
from planning.solvers.solution import Solution
from planning.solvers.table import Table

METHODS = ("auto", "vi", "pi", "mpi", "lp")


def solve(
    model: Model,
    method: str = "auto",
    *,
    tol: float | None = None,
    horizon: int | None = None,
    criterion: str | None = None,
    limit: Limit | None = None,
    threads: int | None = None,
    progress: ProgressOption = False,
    initial: Any = None,
    final: Any = None,
    constraints: Sequence[tuple[Any, float]] | None = None,
    max_states: int | None = None,
    max_transitions: int | None = None,
    **options: Any,
) -> Any:
    """Solve a model exactly, to within `tol` (1e-6) of every value, and give a `Solution`.

    `method` is 'auto', 'vi', 'pi', 'mpi' or 'lp'. The criterion is discounted reward, or total
    reward at discount 1. `criterion='total'` and `'average'` ignore the discount. `horizon` counts
    decisions, and `final` gives the values after the last. `initial` is a warm start. Both are by
    state: an array, a mapping, a function or a `Solution`. `constraints` are (cost, budget) pairs.
    `limit` takes seconds and iterations. `threads` defaults to as many as pay.

    A model with observations goes to the POMDP solver, with any further `options`.

    >>> from planning import MDP
    >>> solve(MDP([[1.0]], [1.0], discount=0.75)).value
    4.0
    """
    if isinstance(model, Model) and supports(model, "sample_observation"):
        given = {
            "criterion": None if criterion == "discounted" else criterion,
            "initial": initial,
            "final": final,
            "constraints": constraints,
            "max_states": max_states,
            "max_transitions": max_transitions,
        }
        return import_module("planning.pomdp.solve").solve_pomdp(
            model,
            method=method,
            tol=tol,
            horizon=horizon,
            limit=limit,
            threads=threads,
            progress=progress,
            **{name: value for name, value in given.items() if value is not None},
            **options,
        )
    if options:
        hint = "; the discount belongs to the model" * ("discount" in options)
        raise TypeError(f"solve() got an unexpected keyword argument {next(iter(options))!r}{hint}")
    settings = Settings(method, tol, horizon, criterion, limit, threads, progress)
    _check_fit(settings, final, constraints)
    walk = {"max_states": max_states, "max_transitions": max_transitions}
    session = Session("solve", model, settings, walk)
    table, job = Table.of(session.mdp, lazily=session.criterion == "discounted"), session.job
    if len(table.mover) and (method == "lp" or constraints):
        raise ModelError("a game is no linear program: use another method, and no constraints")
    with job:
        if constraints:
            return solve_constrained(session, constraints)
        if horizon:
            answer = solve_horizon(
                table, job, session.tol, int(horizon), session.state_values("final", final)
            )
        else:
            answer = session.optimise(
                table, job, session.tol, session.state_values("initial", initial)
            )
        return session.report(answer, actions_of(session.mdp, answer.policy))


def _check_fit(settings: Settings, final: Any, constraints: Any) -> None:
    method = settings.method
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if settings.horizon is not None and (constraints or method not in ("auto", "vi")):
        raise ValueError(
            "a finite horizon is solved by backward induction: use method='auto' or 'vi', "
            "without constraints"
        )
    if final is not None and settings.horizon is None:
        raise ValueError("final= gives the values at the horizon, so it needs horizon=")
    if constraints and method not in ("auto", "lp"):
        raise ValueError(f"constraints need method='lp' or 'auto', not {method!r}")


def evaluate_policy(
    model: Model,
    policy: Any,
    *,
    tol: float | None = None,
    horizon: int | None = None,
    criterion: str | None = None,
    limit: Limit | None = None,
    threads: int | None = None,
    progress: ProgressOption = False,
    final: Any = None,
    max_states: int | None = None,
    max_transitions: int | None = None,
) -> Solution:
    """The exact values of a given policy. The options are those of `solve`.

    `policy` is a `Solution` or its `policy`; S action numbers; (S, A) probabilities; or a mapping
    or function from the model's states to an action, or to a mapping from actions to probabilities.

    >>> from planning import MDP
    >>> coin = MDP([[1.0], [1.0]], [[0.0, 1.0]], discount=0.5)
    >>> evaluate_policy(coin, [[0.5, 0.5]]).value
    1.0
    """
    if isinstance(model, Model) and supports(model, "sample_observation"):
        raise ModelError("this model has observations: tabulate() it to act on its hidden states")
    stages = (
        policy.policy if isinstance(policy, Solution) and policy.row_weights is None else policy
    )
    staged = isinstance(stages, Policy) and stages.ndim == 2
    if staged and horizon not in (None, len(stages)):
        raise ValueError(f"the policy has {len(stages)} stages, but the horizon is {horizon}")
    horizon = len(stages) if staged else horizon
    settings = Settings("auto", tol, horizon, criterion, limit, threads, progress)
    _check_fit(settings, final, None)
    walk = {"max_states": max_states, "max_transitions": max_transitions}
    session = Session("evaluate_policy", model, settings, walk)
    mdp, table, job = session.mdp, session.table, session.job
    last = session.state_values("final", final)
    if staged:
        rules = [row_weights(mdp, Policy(stage, stages.labels)) for stage in np.asarray(stages)]
        with job:
            answer = evaluate_stages(table, job, rules, last)
            return session.report(answer, [likeliest_actions(mdp, rule) for rule in rules])
    weights = row_weights(mdp, policy)
    actions, chain = likeliest_actions(mdp, weights), chain_table(table, weights)
    with job:
        if horizon:
            answer, actions = (
                solve_horizon(chain, job, session.tol, int(horizon), last),
                np.tile(actions, (horizon, 1)),
            )
        else:
            answer = session.optimise(chain, job, session.tol)
        random = ((weights > 0) & (weights < 1)).any()
        return session.report(answer, actions, row_weights=weights if random else None)
