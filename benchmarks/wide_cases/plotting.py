"""Plots, each drawn to pixels."""

from collections.abc import Callable
from typing import Any

from matplotlib.backends.backend_agg import FigureCanvasAgg
from wide_models import Battery, Clobber, Corridor, Sailing

import planning
import search
from planning import Limit
from plyward import plots
from wide_cases.registry import case


def _drawn(draw: Callable[[], Any]) -> Callable[[], None]:
    def run() -> None:
        FigureCanvasAgg(draw().figure).draw()

    return run


@case("grid", 9, 400, "cells")
def _(size):
    solution = planning.solve(Sailing(size))
    return _drawn(lambda: plots.grid(solution))


@case("learning_curves", 10, 1000, "episodes", also="bands")
def _(size):
    runs = [planning.q_learning(Sailing(9), Limit(episodes=size), seed=seed) for seed in range(5)]
    return _drawn(lambda: plots.learning_curves(runs))


@case("convergence", 10, 1000, "states", also="bounds")
def _(size):
    table = planning.tabulate(Battery(size))
    return _drawn(lambda: plots.convergence(table))


@case("beliefs", 3, 300, "steps")
def _(size):
    model = Corridor(10)
    history = planning.filter_beliefs(model, [1] * size, ["right"] * size)
    return _drawn(lambda: plots.beliefs(model, history))


def _policy_plot(name: str) -> None:
    @case(name, 1, 10, "iterations")
    def _(size):
        solution = planning.solve(Corridor(2), limit=Limit(iterations=size))
        return _drawn(lambda: getattr(plots, name)(solution))


_policy_plot("alpha_vectors")
_policy_plot("policy_graph")


@case("search_tree", 10, 1000, "simulations")
def _(size):
    search.mcts(Clobber(), None, Limit(simulations=size), tree=(tree := search.Tree()), seed=0)
    return _drawn(lambda: plots.search_tree(tree))


@case("piece_squares", 1, 1, "evaluator")
def _(size):
    return _drawn(plots.piece_squares)
