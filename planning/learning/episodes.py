"""Runs a learner in a world and records how it fares. One loop serves every learner and world."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from planning.budget import UNLIMITED, Budget
from planning.compiler import Struct, kernel
from planning.errors import ModelError
from planning.learning.learner import Learner, compiled_take
from planning.learning.parts import EMPTY, LAST, MOVE, START, Step, longer

_PATIENCE_PER_STATE = 1000
_EMPTY_EPISODES = 100_000


class Record(Struct):
    """The curves of one run, and the counts that end it."""

    python_only = ("fit",)

    def __init__(self, history: int, episodes: int) -> None:
        self.history, self.last_episode = history, episodes
        self.last_step = self.cutoff = self.patience = UNLIMITED
        """Where to stop, where to truncate an episode, and how long to wait for one to end."""
        self.rewards, self.rows = np.zeros(0), np.zeros(0, np.uint32)
        self.visits = np.zeros(0, np.int64)
        """By row, the steps that came too late to be listed."""
        self.lengths, self.returns = np.zeros(0, np.int64), np.zeros(0)
        self.terminated = np.zeros(0, np.bool_)
        self.steps = self.episodes = self.length = 0
        self.total = self.gain = 0.0
        self.states = self.idle = 0
        """The highest state number so far, and the steps since it rose or an episode ended."""
        self.empty = 0
        self.between = True
        self.truncated = self.pending = False
        """Whether the last step truncated its episode, and whether it awaits the learner."""

    def has_room(self) -> bool:
        room = self.steps < len(self.rewards) or len(self.visits) > 0
        return room and self.episodes < len(self.lengths)

    def fit(self, rows: int) -> None:
        if self.steps >= self.history:
            self.visits = longer(self.visits, rows)
        elif self.steps >= len(self.rewards):
            size = min(4 * self.steps + 8192, self.history)
            self.rewards, self.rows = longer(self.rewards, size), longer(self.rows, size)
        if self.episodes >= len(self.lengths):
            size = min(2 * self.episodes + 1024, self.last_episode)
            self.lengths, self.returns = longer(self.lengths, size), longer(self.returns, size)
            self.terminated = longer(self.terminated, size)

    def note(self, step: Step, budget: Budget) -> bool:
        """Record a step that the learner has taken, and say whether to stop."""
        if step.kind == START:
            self.between = False
            return False
        if step.kind == EMPTY:
            self.empty += 1
            if self.empty > _EMPTY_EPISODES:
                raise ModelError("there is nothing to learn: every start state is terminal")
            self.end_episode(True)
            return self.episodes >= self.last_episode
        if self.steps < self.history:
            self.rewards[self.steps], self.rows[self.steps] = step.reward, step.row
        else:
            self.visits[step.row] += 1
        self.steps += 1
        self.length += 1
        self.gain += step.reward
        self.total += step.reward
        self.idle = 0 if step.number > self.states else self.idle + 1
        self.states, self.empty = max(self.states, step.number), 0
        if step.kind == LAST or self.truncated or self.length >= self.cutoff:
            self.end_episode(step.kind == LAST)
        elif self.idle - _PATIENCE_PER_STATE * self.states > self.patience:
            raise ModelError(
                "an episode has gone on so long, with nothing new in it, that it seems unable to "
                "end: set max_episode_steps=, or limit the run by steps or seconds"
            )
        over = self.episodes >= self.last_episode or self.steps >= self.last_step
        return budget.spend(1) or over

    def end_episode(self, terminated: bool) -> None:
        self.lengths[self.episodes], self.returns[self.episodes] = self.length, self.gain
        self.terminated[self.episodes] = terminated
        self.episodes += 1
        self.length, self.gain, self.idle, self.between = 0, 0.0, 0, True


def play(
    world: Any, coder: Any, learner: Learner, step: Step, record: Record, budget: Budget
) -> None:
    """Run until the record or the budget says to stop. Arrays grow between calls of the kernel."""
    taker: Any = learner
    if world.interpreted:  # the loop runs in Python, but the learner's own work stays compiled
        taker = SimpleNamespace(take=compiled_take(learner, budget))
    step.number, step.width = int(step.number), int(step.width)  # a kernel's types follow these
    finished = False
    while not finished:
        coder.fit()
        learner.fit(int(step.width))
        record.fit(len(learner.values.weights))
        finished = _play(world, coder, taker, step, record, budget)


@kernel
def _play(world: Any, coder: Any, learner: Any, step: Step, record: Record, budget: Budget) -> bool:
    state, finished = world.state[0], False
    while not finished and (record.pending or (coder.has_room() and record.has_room())):
        if not record.pending:
            if record.between:
                state, ended = world.reset()
                step.kind = EMPTY if ended else START
            else:
                action = world.decide(state, coder, step)
                state, step.reward, ended, record.truncated = world.step(state, action)
                step.kind = LAST if ended else MOVE
            if not ended:
                coder.show(world, state, step)
        record.pending = not learner.take(step, budget)
        if record.pending:
            break
        finished = record.note(step, budget)
    world.state[0] = state
    return finished
