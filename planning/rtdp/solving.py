"""Labelled RTDP with a certificate: trials explore, and exact solves give the bounds."""

import math
from typing import Any

import numpy as np

from planning.binding import bind, falls_back
from planning.budget import Budget, ProgressOption
from planning.compiler import NeedsInterpreter
from planning.errors import ConvergenceWarning, ModelError, warn
from planning.limit import Limit, Stop
from planning.mdp import MDP, Labels
from planning.mdp.rows import Floats, Ints
from planning.model import Model, require, supports
from planning.parameters import real
from planning.randomness import Seed, make_rng
from planning.rtdp.envelope import greedy_states, solve_part
from planning.rtdp.heuristics import Heuristic, optimism
from planning.rtdp.result import GoalSolution, PartialPolicy
from planning.rtdp.trials import NO_ROW, Trials, run_trials
from planning.rules import Rules, values_in
from planning.tables.packed_labels import labels_of
from planning.tables.walk import STOPPED, Walk
from planning.tables.walk_limits import size_limit


@falls_back
def lrtdp(
    model: Model,
    limit: Limit | None = None,
    *,
    heuristic: Heuristic | None = None,
    tol: float = 1e-6,
    max_states: int | None = None,
    seed: Seed = 0,
    progress: ProgressOption = False,
) -> GoalSolution:
    """The best value and policy from a model's start, found without listing all of its states.

    `heuristic` is a number or a function of the state that is never *below* the state's best value:
    0 will do if no reward is positive. It defaults to the model's own `heuristic` method. Without
    either, a bound is read off a small model's table, and a large model is refused, since a reward
    that has not been seen could be any size. `Limit(episodes=)` counts trials, and `steps` the
    state-action pairs whose outcomes are listed.
    """
    for method in ("starts", "actions", "outcomes"):
        require(model, method, "lrtdp")
    if model.players != 1 or supports(model, "sample_observation"):
        raise ModelError("lrtdp takes one player who sees the state: use planning.solve")
    tol = real("tol", tol, 0, above=True)
    rules = bind(model)
    walk = Walk(rules, size_limit(rules, max_states, None))
    trials = Trials(rules, walk, optimism(model, heuristic), make_rng(seed))
    run = _Run(rules, walk, trials, tol)
    with Budget("lrtdp", limit, "backups", ("episodes", "steps"), progress, run.details) as budget:
        stop = run.solve(budget)
        plan = run.plan(stop, budget.seconds)
    if not plan.converged and stop is not Stop.INTERRUPTED:
        warn(
            f"lrtdp stopped ({stop.value}) with the value between {plan.lower:.8g} and "
            f"{plan.upper:.8g}",
            ConvergenceWarning,
        )
    return plan


class _Run:
    """Alternates trials with exact solves until the bounds meet."""

    def __init__(self, rules: Rules, walk: Walk, trials: Trials, tol: float) -> None:
        self.rules, self.walk, self.trials, self.tol = rules, walk, trials, tol
        self.chances = np.array(walk.start_chances()) / sum(walk.start_chances())
        self.lower = self.value = -math.inf
        self.best: tuple[Ints, Ints] | None = None
        """The states and rows of the policy that attains `lower`."""

    def at_start(self, values: Floats) -> float:
        return float(self.chances @ values[: len(self.chances)])

    def details(self) -> dict[str, Any]:
        return {"lower": self.lower, "upper": self.upper(), "states": self.walk.states.count}

    def upper(self) -> float:
        known = self.trials.known >= len(self.chances)
        return max(self.at_start(self.trials.value), self.lower) if known else math.inf

    def closed(self) -> bool:
        return self.upper() == -math.inf or self.upper() - self.lower <= self.tol

    def solve(self, budget: Budget) -> Stop:
        walk, trials, inner_tol = self.walk, self.trials, self.tol / 8
        starts = trials.roots = np.arange(len(self.chances), dtype=np.int32)
        trials.epsilon, trials.max_trials = self.tol, budget.allowed("episodes")
        trials.max_rows = budget.allowed("steps")

        def work() -> int:
            trials.fit()
            try:
                status = run_trials(self.rules, walk, trials, budget)
                if status == STOPPED and walk.rows >= trials.max_rows:
                    budget.finish(Stop.STEPS)
                return status
            except NeedsInterpreter:
                if not trials.stop_compiling():
                    raise
            return work()

        while True:
            trials.root, trials.backups_before = 0, trials.backups
            if not walk.run(self.rules, budget, work):
                return budget.stop or Stop.MEMORY
            self.evaluate(inner_tol, budget)
            if self.closed():
                return Stop.CONVERGED
            if budget.stop or trials.trials >= trials.max_trials:
                return budget.stop or Stop.EPISODES
            bound = self.tighten(inner_tol, budget)
            unexplored = self.evaluate(inner_tol, budget)
            if self.closed():
                return Stop.CONVERGED
            if budget.stop or (bound > inner_tol and not len(unexplored)):
                return budget.stop or Stop.PRECISION
            if not len(unexplored):
                inner_tol /= 100
            trials.roots = np.append(unexplored, starts)

    def tighten(self, tol: float, budget: Budget) -> float:
        """Lower every value as far as the explored states allow, and drop the labels."""
        trials, states = self.trials, np.arange(self.walk.states.count, dtype=np.int32)
        part = solve_part(self.walk, trials, states, False, tol, budget)
        if part.bound < math.inf and not budget.stop:
            expanded = states[part.rows != NO_ROW]
            trials.value[expanded] = np.minimum(
                trials.value[expanded], part.values[expanded] + part.bound
            )
            trials.row[states] = part.rows
        trials.solved[states] = trials.ended[states] | (trials.value[states] == -math.inf)
        return part.bound

    def evaluate(self, tol: float, budget: Budget) -> Ints:
        """Raise the lower bound to the greedy policy's value, or list where it has no action."""
        trials, states = self.trials, greedy_states(self.walk, self.trials)
        unexplored: Ints = states[(trials.row[states] == NO_ROW) & ~trials.solved[states]]
        if len(unexplored) or budget.stop:
            return unexplored
        part = solve_part(self.walk, trials, states, True, tol, budget)
        earned = part.values - part.bound - self.tol - 1e-9 * np.abs(part.values)
        if (beaten := earned > trials.estimate[states]).any():
            at = int(beaten.argmax())
            state = self.walk.states.values[states[at]]
            raise ModelError(
                f"state {self.rules.source.format(state)}: the heuristic gives "
                f"{trials.estimate[states[at]]:.8g}, but a policy earns {part.values[at]:.8g}; it "
                "must never be below the best value, and a cost counts as a negative reward"
            )
        if (value := self.at_start(part.values)) - part.bound > self.lower:
            self.value, self.lower = value, value - part.bound
            self.best = states, trials.row[states]
        return unexplored

    def plan(self, stop: Stop, seconds: float) -> GoalSolution:
        walk, trials, upper = self.walk, self.trials, self.upper()
        if self.best is None:
            states = greedy_states(walk, trials)
            self.value, self.best = upper, (states, trials.row[states])
        states, rows = (each[self.best[1] != NO_ROW] for each in self.best)
        labels = labels_of(walk.states.values, states)
        actions = values_in(walk.actions.values, 0, walk.actions.count)
        if isinstance(table := self.rules.source, MDP):
            labels = [table.state_labels[n] for n in Labels("state", len(states), labels)]
            actions = [table.action_labels[action] for action in actions]
        return GoalSolution(
            value=self.value,
            lower=self.lower,
            upper=upper,
            error_bound=0.0 if upper == self.lower else upper - self.lower,
            converged=stop is Stop.CONVERGED,
            policy=PartialPolicy(
                Labels("state", len(states), labels), actions, walk.row_action[rows]
            ),
            states=walk.states.count,
            trials=trials.trials,
            backups=trials.backups,
            steps=walk.rows,
            stop=stop,
            seconds=seconds,
            compiled=not self.rules.interpreted,
        )
