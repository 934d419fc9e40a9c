"""Small games and badly behaved bots for the tests of matches."""

import os
import re
import signal
from dataclasses import dataclass

from planning import Model


@dataclass(frozen=True)
class Pile(Model):
    """Take 1 or 2; whoever takes the last wins. The mover loses at a multiple of 3."""

    size: int = 7
    compilable = False

    def start(self):
        return self.size, 0

    def player(self, state):
        return state[1]

    def terminal(self, state):
        return state[0] == 0

    def actions(self, state):
        return range(1, min(state[0], 2) + 1)

    def step(self, state, taken):
        return (state[0] - taken, 1 - state[1]), float(state[0] == taken)


def perfect(game, state):
    return state[0] % 3 or 1


def timid(game, state):
    return 1


def raises(game, state):
    raise KeyError("no idea")


def exits(game, state):
    os._exit(3)


def is_killed(game, state):
    os.kill(os.getpid(), signal.SIGKILL)


def hangs_holding_the_gil(game, state):
    re.match(r"(a+)+$", "a" * 80 + "b")
