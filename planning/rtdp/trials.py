"""The trials and labelling of LRTDP: Bonet and Geffner, Labeled RTDP (ICAPS 2003).

Values start optimistic and only greedy actions are followed, so most states are never met. A state
is labelled solved once no state that its greedy policy can reach has a residual over `epsilon`.
"""

import math
import numbers
from collections.abc import Callable
from types import FunctionType
from typing import Any, Final

import numpy as np

from planning.budget import Budget
from planning.compiler import NeedsInterpreter, Struct, in_python, kernel, options
from planning.errors import ModelError
from planning.randomness import uniform
from planning.rules import Rules, values_in
from planning.tables.walk import FINISHED, STOPPED, Walk, add_starts, expand

NO_ROW = -1

_BACKUPS_PER_STATE = 100
"""How long trials go on before an exact solve, which also finds dead ends and free loops."""
_BY_STATE = ("value", "estimate", "row", "ended", "solved", "visit", "trail", "queue")


class Trials(Struct):
    """What is known of each state in a `Walk`."""

    takes_model: Final[bool]
    asks_python: Final[bool]
    python_only = ("fit", "stop_compiling")

    def __init__(
        self, rules: Rules, walk: Walk, heuristic: float | Callable[[Any], float], rng: Any
    ) -> None:
        self._walk, self._heuristic = walk, heuristic
        own = getattr(heuristic, "__self__", None) is rules.source
        function = getattr(heuristic, "__func__", None) if own else heuristic
        compiles = isinstance(function, FunctionType) and not rules.interpreted
        self.function: Any = function if compiles else None
        self.takes_model, self.asks_python = own, callable(heuristic) and not compiles
        self.optimism = 0.0 if callable(heuristic) else float(heuristic)
        self.discount, self.rng = float(rules.source.discount), rng
        self.value = np.zeros(0)
        """An upper bound, if the heuristic is one."""
        self.estimate = np.zeros(0)
        self.row = np.zeros(0, np.int32)
        """The greedy row at the last backup, or `NO_ROW` until the state is expanded."""
        self.ended = np.zeros(0, np.bool_)
        self.solved = np.zeros(0, np.bool_)
        self.visit = np.zeros(0, np.int64)
        """The last check that met the state."""
        self.trail = np.zeros(0, np.int32)
        self.queue = np.zeros(0, np.int32)
        self.roots = np.zeros(0, np.int32)
        """Where trials begin: once from each state that is not a start, and then until solved."""
        self.root = self.known = self.met = self.checks = self.trials = self.backups = 0
        self.max_trials = self.max_rows = self.backups_before = 0
        self.epsilon = 0.0
        self.status = FINISHED

    def fit(self) -> None:
        """Make room for as many states as the walk has room for."""
        if missing := self._walk.states.capacity() - len(self.value):
            for name in _BY_STATE:
                setattr(self, name, np.pad(getattr(self, name), (0, missing)))

    def stop_compiling(self) -> bool:
        """Call the heuristic in Python from now on. False if it was not being compiled."""
        if self.function is None:
            return False
        vars(self).update(function=None, asks_python=True)
        return True

    @in_python
    def ask_heuristic(self) -> bool:
        """Estimate the states that are new."""
        new = values_in(self._walk.states.values, self.known, self.met)
        for number, state in enumerate(new, self.known):
            if not self.ended[number]:
                estimate = self._heuristic(state)  # type: ignore[operator]
                if not (isinstance(estimate, numbers.Real) and float(estimate) < math.inf):
                    raise ModelError(f"state {state!r}: the heuristic gave {estimate!r}")
                self.estimate[number] = estimate
        return True


@kernel
def run_trials(rules: Rules, walk: Walk, trials: Trials, budget: Budget) -> int:
    """Run until every root is solved or a quota is used. A trial that is cut short does no harm."""
    add_starts(walk)
    _welcome(rules, walk, trials)
    trials.status = FINISHED
    while trials.root < len(trials.roots) and trials.status == FINISHED:
        if trials.solved[trials.roots[trials.root]]:
            trials.root += 1
        elif trials.trials >= trials.max_trials or (
            trials.backups - trials.backups_before > _BACKUPS_PER_STATE * max(trials.known, 1000)
        ):
            break
        else:
            _trial(rules, walk, trials, int(trials.roots[trials.root]) + 0, budget)
            if trials.status == FINISHED and trials.roots[trials.root] >= len(walk.starts):
                trials.root += 1
    return trials.status


def _trial(rules: Rules, walk: Walk, trials: Trials, state: int, budget: Budget) -> None:
    """Follow the greedy policy to a solved state, and label what can be on the way back.

    A trial also ends if it goes round in circles, or after so many changes of value that it may be
    chasing unexplored states for ever.
    """
    length, changes = 0, 48 + int(math.sqrt(trials.backups)) // 16
    while not trials.solved[state] and length < walk.states.count and changes:
        if not _ready(rules, walk, trials, state, budget):
            return
        trials.trail[length] = state
        length += 1
        value = _backup(walk, trials, state)
        changes -= int(trials.value[state] - value > trials.epsilon)
        trials.value[state] = value
        state = _draw(walk, trials.row[state], trials.rng)
    while length and _check_solved(rules, walk, trials, int(trials.trail[length - 1]), budget):
        length -= 1
    for at in range(length - 2, -1, -1):
        if not trials.solved[trials.trail[at]]:
            trials.value[trials.trail[at]] = _backup(walk, trials, int(trials.trail[at]) + 0)
    if trials.status == FINISHED:
        trials.trials += 1


def _check_solved(rules: Rules, walk: Walk, trials: Trials, root: int, budget: Budget) -> bool:
    """Label all that the greedy policy reaches from `root`, or else back it all up."""
    if trials.solved[root]:
        return True
    trials.checks += 1
    trials.queue[0], trials.visit[root] = root, trials.checks
    head, tail, settled = 0, 1, True
    while head < tail:
        state = int(trials.queue[head]) + 0
        head += 1
        if not _ready(rules, walk, trials, state, budget):
            return False
        value = _backup(walk, trials, state)
        if value != trials.value[state] and abs(value - trials.value[state]) > trials.epsilon:
            trials.value[state], settled = value, False
            continue
        row = trials.row[state]
        for entry in range(walk.first_entry[row], walk.first_entry[row + 1]):
            after = walk.successor[entry]
            if not trials.solved[after] and trials.visit[after] != trials.checks:
                trials.queue[tail], trials.visit[after] = after, trials.checks
                tail += 1
    for at in range(tail - 1, -1, -1):
        state = int(trials.queue[at]) + 0
        if settled:
            trials.solved[state] = True
        else:
            trials.value[state] = _backup(walk, trials, state)
    return settled


def _ready(rules: Rules, walk: Walk, trials: Trials, state: int, budget: Budget) -> bool:
    """Expand a state if need be. False if the kernel must return, with `status` saying why."""
    if budget.spend(1) or (trials.row[state] == NO_ROW and walk.rows >= trials.max_rows):
        trials.status = STOPPED
    elif trials.row[state] == NO_ROW:
        _explore(rules, walk, trials, state, budget)
    return trials.status == FINISHED


@options(inline=False)
def _explore(rules: Rules, walk: Walk, trials: Trials, state: int, budget: Budget) -> None:
    trials.status = expand(rules, walk, state, budget)
    _welcome(rules, walk, trials)
    if trials.status == FINISHED:
        trials.row[state] = walk.first_row[state]
        for row in range(walk.first_row[state], walk.last_row[state]):
            _normalise(walk, row)


@options(inline=False)
def _welcome(rules: Rules, walk: Walk, trials: Trials) -> None:
    """Give the new states their first values."""
    for state in range(trials.known, walk.states.count):
        new = walk.states.values[state]
        trials.ended[state] = rules.terminal(new)
        trials.estimate[state] = 0.0 if trials.ended[state] else _estimate(rules, trials, new)
        if not trials.estimate[state] < math.inf:
            raise NeedsInterpreter("the heuristic is not finite")  # Python will say where
    if trials.asks_python and trials.known < walk.states.count:
        trials.met = walk.states.count
        trials.ask_heuristic()
    for state in range(trials.known, walk.states.count):
        trials.value[state], trials.row[state] = trials.estimate[state], NO_ROW
        trials.solved[state] = trials.ended[state] or trials.value[state] == -math.inf
    trials.known = walk.states.count


def _estimate(rules: Rules, trials: Trials, state: Any) -> Any:
    if trials.function is None:
        return trials.optimism
    if trials.takes_model:
        return trials.function(rules.model, state) + 0.0
    return trials.function(state) + 0.0


def _normalise(walk: Walk, row: int) -> None:
    """Make a row sum to 1, and give it its expected reward."""
    total = reward = 0.0
    for entry in range(walk.first_entry[row], walk.first_entry[row + 1]):
        total += walk.probability[entry]
    for entry in range(walk.first_entry[row], walk.first_entry[row + 1]):
        walk.probability[entry] /= total
        if len(walk.transition_reward):
            reward += walk.probability[entry] * walk.transition_reward[entry]
            walk.reward[row] = reward


@options(inline=False)
def _backup(walk: Walk, trials: Trials, state: int) -> float:
    """The best one-step value, with self-loops divided out. Its row becomes the greedy one."""
    best = -math.inf
    for row in range(walk.first_row[state], walk.last_row[state]):
        ahead = stay = 0.0
        for entry in range(np.uint32(walk.first_entry[row]), np.uint32(walk.first_entry[row + 1])):
            after = np.uint32(walk.successor[entry])
            if after == state and walk.probability[entry] < 0.999:
                stay = walk.probability[entry]
            else:
                ahead += walk.probability[entry] * trials.value[after]
        value = (walk.reward[row] + trials.discount * ahead) / (1 - trials.discount * stay)
        if value > best:
            best, trials.row[state] = value, row
    trials.backups += 1
    return best


def _draw(walk: Walk, row: int, rng: np.random.Generator) -> int:
    entry, last = int(walk.first_entry[row]) + 0, walk.first_entry[row + 1] - 1
    point = uniform(rng) - walk.probability[entry]
    while point >= 0 and entry < last:
        entry += 1
        point -= walk.probability[entry]
    return int(walk.successor[entry]) + 0
