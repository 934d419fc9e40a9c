"""Drives the Bellman residual down, by the method asked for or by the one that is working.

Every criterion asks this for a residual of small span, and turns that into its own error bound.
"""

import contextlib
import math
import zlib
from collections import Counter
from dataclasses import replace

import numpy as np

from planning.budget import UNLIMITED
from planning.mdp.rows import EPSILON, Floats, Ints
from planning.solvers.job import Halted, Job
from planning.solvers.linear import LEAK, Evaluator
from planning.solvers.ordered import Ordered
from planning.solvers.sweeps import HALTED, REACHED, SLOW, SPENT, STALLED, Iterate, iterate
from planning.solvers.table import NO_ROW, Table, advantages

_PATIENCE = 250
"""So many sweeps cost about as much as turning to another method."""
_SET_UP = 400_000
"""The fixed part of that cost, in entries read."""
_REORDERING = 12
"""The cost of copying a table in solving order, in backups."""
_MANY_ACTIONS = 12
_NAIVE_STEPS = 12
"""For so long both players switch at once, and `auto` solves only roughly."""
_REPEATS = 8
_MOST_REBASES = 4
_QUICK_BACKUP = 30_000_000
_FIRST_HORIZON, _LAST_HORIZON = 1e4, 1e12


class Engine:
    """One table's values in the making.

    When rounding stops progress, the values so far move into `base`, and the table's rewards become
    advantages over them. What is left to find is then small, and so is its rounding.
    """

    def __init__(self, table: Table, job: Job, values: Floats | None = None, average: bool = False):
        self.source = self.table = table
        self.job, self.average = job, average
        self.run = Iterate(table, np.zeros(table.states) if values is None else values, average)
        self.base: Floats | None = None
        self._noise = self._near_noise = self._far = 0.0
        self.handover = UNLIMITED
        """After so many backups, 'vi' and 'mpi' hand over to 'auto'."""
        self._rebases = 0
        self._method = job.method
        self._ordered: Ordered | None = None
        self._evaluator: Evaluator | None = None

    @property
    def policy(self) -> Ints:
        return self.run.chosen.policy

    def values(self, shift: float = 0.0) -> Floats:
        """The last backup, plus `shift`."""
        values = self.run.backed + shift
        return values if self.base is None else values + self.base

    def slack(self) -> float:
        """How far rounding can have put the last backup, or the policy's own, from the truth."""
        near = 4 * self.run.size < self._far
        return self.run.rounding * self.run.size + (self._near_noise if near else self._noise)

    def residual(self) -> float:
        """The most that an exact backup, or the policy's own, would have changed a value."""
        return max(abs(self.run.low), abs(self.run.high)) + 2 * self.slack()

    def reduce(self, target: float, slack: float) -> bool:
        """Bring the residual's span within `target`, and `slack()` within `slack`, if possible."""
        target, outcome = max(target, 1e-300), HALTED
        with contextlib.suppress(Halted):
            while True:
                outcome = self._advance(max(target, self._near_noise))
                self.run.check_size()
                done = self.run.high - self.run.low <= target and self.slack() <= slack
                if done or outcome == HALTED or not self._rebase():
                    return done
        if not self.run.backups or len(self.table.probability) <= _QUICK_BACKUP:
            self.run.backups, self.run.current = 0, False  # a first backup is never cut short
            iterate(self.table, self.run, self.job.budget, self.job.threads, target, 1)
        return False

    def _rebase(self) -> bool:
        run = self.run
        rounded = run.rounding * run.size
        if self._rebases == _MOST_REBASES or rounded <= self._near_noise / 8:
            return False
        self.job.check()
        self._rebases += 1
        self.base = self.values()
        reward, noise = advantages(self.source.listed(), self.base)
        # A row that trails by far is chosen neither here nor in truth, so its noise does not count.
        gain = max(abs(run.low), abs(run.high))
        self._far = max(1e-6 * float(np.abs(self.base).max()), 100 * gain)
        self._noise = float(noise.max(initial=0))
        self._near_noise = float(noise[reward + noise > -self._far].max(initial=0))
        self.table = self.source.but(reward=reward)
        self.run = Iterate(self.table, np.zeros(len(self.base)), self.average)
        self._ordered = self._evaluator = None
        return True

    def _advance(self, target: float) -> int:
        if self._method == "lp":
            from planning.solvers.programs import solve_program

            self.table = self.table.listed()
            self._method = "pi"  # to polish what the LP's own tolerances leave
            self.run.values[:] = solve_program(self.table, self.job, self.average)
        if self._method in ("vi", "mpi"):
            outcome = self._iterate(self._method, target, self.handover)
            if outcome != SPENT:
                return outcome
            self._method = "auto"
        if self._method == "auto":
            table = self.table
            per_sweep = 1 + table.states * (1 + len(table.probability) / max(len(table.reward), 1))
            outcome = self._iterate("mpi", target, UNLIMITED, _PATIENCE + _SET_UP / per_sweep)
            if outcome != SLOW:
                return outcome
            self.run.current, self.table = False, table.listed()
            if len(table.reward) >= _MANY_ACTIONS * table.states and table.discount < 1:
                outcome = self._policy_iteration(target, _REORDERING * 2 * len(table.probability))
                if outcome != SLOW:
                    return outcome
            self._method = "ordered"
            self._lower_values()
        self.table = self.table.listed()
        if self.average:
            return self._vanishing_discount(target)
        if self._method == "ordered":
            self._ordered = self._ordered or Ordered(self.table, self.run.backed, self.job)
            self.run.current = False
            self._ordered.solve(self.run.values, target / 2)
            outcome = self._iterate("gauss-seidel", target, 1)
            if outcome != SPENT:
                return outcome
        return self._policy_iteration(target, math.inf)

    def _iterate(self, name: str, target: float, most: int, patience: float = math.inf) -> int:
        run, job = self.run, self.job
        if job.budget.halted():
            raise Halted
        before, most = run.backups, min(most, job.iterations_left())
        job.tally.live = run
        outcome = iterate(
            self.table, run, job.budget, job.threads, target, most, name == "mpi", patience
        )
        job.tally.live, job.tally.residual = None, run.high - run.low
        job.count(name, run.backups - before)
        return HALTED if outcome != REACHED and job.budget.halted() else outcome

    def _lower_values(self) -> None:
        """Start below the truth: hopeful values would lure the policy round in circles."""
        run, table = self.run, self.table
        if not self.average and not len(table.mover):
            horizon = min(1 / max(1 - table.discount, EPSILON), 10.0 * table.states)
            run.values[:] = run.backed + min(run.low, 0.0) * horizon
            run.values[table.first_row[1:] == table.first_row[:-1]] = 0.0

    def _policy_iteration(self, target: float, allowance: float) -> int:
        """Howard's method. It gives up as `SLOW` once it has cost `allowance` entries read."""
        run, table, job = self.run, self.table, self.job
        evaluator = self._evaluator = self._evaluator or Evaluator(table, job, 0, table.states)
        run.current, policy, least, steps = False, None, math.inf, 0
        tried: Counter[int] = Counter()  # the policies evaluated since the residual last fell
        while (outcome := self._iterate("pi", target, 1)) == SPENT:
            span, steps = run.high - run.low, steps + 1
            if span < 0.9 * least:
                least = span
                tried.clear()
            naive = steps < _NAIVE_STEPS
            policy = self.policy.copy() if policy is None or naive else self._one_side(policy)
            tried[key := zlib.crc32(policy.data)] += 1
            if tried[key] > _REPEATS or len(tried) > 200 + 2 * table.states:
                # The linear solves are getting nowhere. Sweeps are slower, but sure.
                sure = table.discount <= 1 - 1e-5 and span > 1e3 * self.slack()
                return self._iterate("mpi", target, UNLIMITED) if sure else STALLED
            exact = job.method != "auto" or not run.switches or (not naive and tried.total() > 3)
            accuracy = max(1e-9, 0.01 * target / span) if exact else 0.01
            run.current = False
            evaluator.correct(policy, run.values, accuracy, LEAK if table.discount == 1 else 1e-16)
            allowance -= len(table.probability) + evaluator.cost
            if allowance < 0:
                return SLOW
        return outcome

    def _vanishing_discount(self, target: float) -> int:
        """Correct relative values by the values of their advantages, ever less discounted.

        A policy with several closed classes has no relative values, but does have discounted ones.
        """
        run, job, horizon = self.run, self.job, _FIRST_HORIZON
        inner = replace(job, method="auto" if job.method == "auto" else "pi")
        run.current, gain, span = False, None, math.inf
        while (
            outcome := self._iterate(job.method if job.method != "auto" else "mpi", target, 1)
        ) == SPENT:
            if run.high - run.low > span / 30:
                if horizon >= _LAST_HORIZON and run.high - run.low > span / 2:
                    return STALLED
                horizon = min(100 * horizon, _LAST_HORIZON)
            span = run.high - run.low
            gain = (run.low + run.high) / 2 if gain is None else min(max(gain, run.low), run.high)
            gain *= not (self.policy == NO_ROW).any()
            reward = advantages(self.table, run.values)[0] - gain
            engine = Engine(self.table.but(reward=reward, discount=1 - 1 / horizon), inner)
            engine.reduce(max(target / 4, span * 1e-4), math.inf)
            change = engine.values()
            gain += (engine.run.low + engine.run.high) / 2 + float(change.mean()) / horizon
            run.values += change - change[0] - run.values[0]
            run.current = False
        return outcome

    def _one_side(self, earlier: Ints) -> Ints:
        """Let player 0 switch only once player 1 has its best reply, or a game might go round."""
        policy, second = self.run.chosen.policy, self.table.mover != 0
        if second.any() and (policy != earlier)[second].any():
            return np.where(second, policy, earlier)
        return policy.copy()
