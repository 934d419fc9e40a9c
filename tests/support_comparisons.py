"""Small problems and algorithms for the tests of comparisons."""

from dataclasses import dataclass

import numpy as np

import planning

TIMES = ("seconds", "compile_seconds")


@dataclass(frozen=True)
class Corridor(planning.Model):
    """Walk to the end for a reward of 1, or wait for nothing. A step slips with chance `slip`."""

    length: int = 3
    slip: float = 0.0
    discount: float = 0.5
    compilable = False

    def start(self):
        return 0

    def terminal(self, place):
        return place == self.length

    def actions(self, place):
        return ("wait", "walk")

    def outcomes(self, place, action):
        if action == "wait":
            return [(1.0, place, 0.0)]
        return [
            (1 - self.slip, place + 1, float(place + 1 == self.length)),
            (self.slip, place, 0.0),
        ]


def robot():
    """A table with labels."""
    P = np.array([[[0.5, 0.5], [0.0, 1.0], [1.0, 0.0]], [[0.3, 0.7], [0.0, 1.0], [0.1, 0.9]]])
    R = np.array([[1.0, -1.0, 0.2], [4.0, -np.inf, 1.5]])
    return planning.MDP(P, R, 0.9, states=["low", "high"], actions=["work", "charge", "wait"])


def walks(model):
    return lambda place: "walk"


def dithers(model, rng, eagerness=0.5):
    """A policy that depends on the seed."""
    chance = eagerness * (0.5 + rng.random())
    return lambda place: {"walk": chance, "wait": 1 - chance}


def timeless(result):
    """The rows, without what varies from run to run."""
    return [{k: v for k, v in row.items() if k not in TIMES} for row in result.rows]


def by_algorithm(result):
    return {row["algorithm"]: row for row in result.rows}
