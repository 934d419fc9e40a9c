"""Games."""

import math
import random
from typing import Any

import numpy as np
import pyspiel
import wide_plain as plain
from open_spiel.python.algorithms import mcts as python_mcts
from open_spiel.python.algorithms.minimax import alpha_beta_search
from scipy import optimize
from wide_models import Clobber

import games
import games.chess
import plyward
import search
from planning import Limit
from wide_cases.registry import case, scratch

SPIEL = pyspiel.load_game("clobber")


def spiel_mcts(simulations: int) -> Any:
    rollouts = pyspiel.RandomRolloutEvaluator(1, 0)
    return pyspiel.MCTSBot(SPIEL, rollouts, 2.0, simulations, 1000, False, 0, False)


@case("mcts", 10, 1000, "simulations", "OpenSpiel C++", "Tree")
def _(size, new):
    game, limit, root = new(Clobber), Limit(simulations=size), SPIEL.new_initial_state()
    state, peer = game.start(), spiel_mcts(size)
    return lambda: search.mcts(game, state, limit, seed=0), lambda: peer.mcts_search(root)


@case("minimax", 2, 4, "plies", "OpenSpiel Python", "TranspositionTable")
def _(size, new):
    game, depth = new(Clobber), min(size, 6)  # two more plies are about ten times the work
    state, limit = game.start(), Limit(depth=depth)
    return (
        lambda: search.minimax(game, state, limit),
        lambda: alpha_beta_search(SPIEL, None, lambda _: 0.0, depth),
    )


@case("perft", 1, 3, "plies", "Python")
def _(size, new):
    game, depth = new(Clobber), min(size, 4)
    state = game.start()
    return lambda: games.perft(game, state, depth), lambda: plain.perft(game, state, depth)


@case("evaluate", 1, 100, "states", "Python", "LinearEvaluator")
def _(size, new):
    game, weights = new(Clobber), np.random.default_rng(0).normal(size=60) / 9
    state, evaluator = game.start(), search.LinearEvaluator(weights)
    return (
        lambda: [search.evaluate(game, state, evaluator) for _ in range(size)],
        lambda: [
            math.tanh(sum(weights[i] * x for i, x in game.features(state))) for _ in range(size)
        ],
    )


@case("fit_evaluator", 10, 5000, "states", "NumPy")
def _(size, new):
    game, states, rng = new(Clobber), [], random.Random(0)
    while len(states) < size:
        state = game.start() if not states or game.terminal(states[-1]) else states[-1]
        states.append(game.step(state, rng.choice(list(game.actions(state))))[0])
    values = np.sin(np.arange(size)) / 2
    return (
        lambda: search.fit_evaluator(game, states, values),
        lambda: plain.least_squares(game, states, values),
    )


@case("train", 1, 100, "games")
def _(size, new):
    game = new(Clobber)
    return lambda: search.train(game, Limit(episodes=size), seed=0)


@case("match", 2, 20, "games", "OpenSpiel C++", "bot Bot Clock SPRT GameRecord")
def _(size):
    game, rng = Clobber(), random.Random(0)

    def theirs():
        bot = spiel_mcts(50)
        for number in range(size):
            state = SPIEL.new_initial_state()
            while not state.is_terminal():
                mine = state.current_player() == number % 2
                state.apply_action(bot.step(state) if mine else rng.choice(state.legal_actions()))

    return lambda: plyward.match(
        game, games.bot("mcts:simulations=50"), "random", size, seed=0
    ), theirs


@case("compare, and read", 1, 20, "seeds", also="load_comparison")
def _(size):
    def ours():
        (path := scratch("results.jsonl")).unlink(missing_ok=True)
        plyward.compare(
            problems=["forest"], algorithms=["solve", "dyna_q"], seeds=size, results=path
        )
        return plyward.load_comparison(path)

    return ours


@case("from_openspiel, MCTS", 10, 300, "simulations", "OpenSpiel Python")
def _(size):
    game, root = games.from_openspiel("clobber"), SPIEL.new_initial_state()
    peer = python_mcts.MCTSBot(SPIEL, 2.0, size, python_mcts.RandomRolloutEvaluator())
    return lambda: search.mcts(
        game, None, Limit(simulations=size), seed=0
    ), lambda: peer.mcts_search(root)


@case("from_pettingzoo, MCTS", 5, 30, "simulations")
def _(size):
    game = games.from_pettingzoo("tictactoe_v3")
    return lambda: search.mcts(game, None, Limit(simulations=size), seed=0)


@case("solve_matrix", 9, 2500, "payoffs", "SciPy", "exploitability")
def _(size):
    side = math.isqrt(size)
    payoffs = np.random.default_rng(0).random((side, side))
    return (
        lambda: games.solve_matrix(payoffs),
        lambda: optimize.linprog(np.ones(side), -payoffs.T, -np.ones(side)),
    )
