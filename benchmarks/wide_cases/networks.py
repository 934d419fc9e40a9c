"""Backgammon and networks."""

from typing import Any

import numpy as np

import games
import games.chess
import search
from planning import Limit
from wide_cases.registry import case, scratch


def _opening() -> tuple[Any, Any]:
    game = games.load("backgammon")
    return game, game.parse("4HPwATDgc/ABMA 41")


@case("minimax, backgammon at depth 1", 1, 100, "moves", also="NeuralEvaluator")
def _(size):
    (game, state), limit = _opening(), Limit(depth=1)
    return lambda: [search.minimax(game, state, limit) for _ in range(size)]


@case("chances", 1, 100, "positions")
def _(size):
    game, state = _opening()
    return lambda: [search.chances(game, state) for _ in range(size)]


@case("rollouts", 2, 36, "games")
def _(size):
    game, state = _opening()
    return lambda: search.rollouts(game, state, Limit(episodes=size), actions=["13/8"], seed=0)


@case("train_network", 10, 1000, "games")
def _(size):
    game = games.load("pig", target=20)
    return lambda: search.train_network(game, Limit(episodes=size), hidden=32, seed=0)


@case("load_evaluator, saved and read", 10, 10_000, "weights", "NumPy")
def _(size):
    evaluator, path = (
        search.LinearEvaluator(np.random.default_rng(0).random(size)),
        scratch("w.npz"),
    )
    return (
        lambda: (evaluator.save(path), search.load_evaluator(path)),
        lambda: (np.savez(path, evaluator.weights), np.load(path)["arr_0"]),
    )
