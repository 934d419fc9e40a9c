"""Searches through the adapters beside OpenSpiel's own; the cost of a match; matrix games.

python benchmarks/adapters.py [mcts] [minimax] [pettingzoo] [match] [matrix]
"""

import sys
import time
import zlib
from functools import partial

import numpy as np
import pyspiel
from harness import best_time, print_setting, print_table
from open_spiel.python.algorithms import mcts, minimax
from scipy.optimize import linprog

import games
import plyward
import search
from planning import Limit

SIMULATIONS = {
    "tic_tac_toe": 1000,
    "connect_four": 2000,
    "breakthrough": 1000,
    "hex": 1000,
    "othello": 400,
    "go(board_size=9)": 500,
    "backgammon": 100,
    "chess": 100,
    "pig(players=3)": 300,
    "2048": 200,
}
DEPTHS = {"connect_four": 8, "breakthrough": 4, "othello": 7, "checkers": 7}

quickest = partial(best_time, repeats=3, patience=0.4)


def mcts_row(name, simulations):
    game = games.from_openspiel(name)
    state, limit, rng = game.start(), Limit(simulations=simulations), np.random.RandomState(0)
    ours = quickest(lambda: search.mcts(game, state, limit, seed=0, prove=False))
    row = [name, simulations / ours]
    if not game.rewards_at_end:  # which OpenSpiel's searches refuse
        return [*row, "-", "-", "-", "-"]
    evaluator = mcts.RandomRolloutEvaluator(1, rng)
    python = mcts.MCTSBot(game.game, 2.0, simulations, evaluator, solve=False, random_state=rng)
    evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
    native = pyspiel.MCTSBot(game.game, evaluator, 2.0, simulations, 1000, False, 0, False)
    for bot in (python, native):
        theirs = quickest(partial(bot.mcts_search, state))
        row += [simulations / theirs, theirs / ours]
    return row


def noise(state):
    """A value for the first player that varies with the position, as a heuristic's would."""
    return zlib.crc32(str(state).encode()) / 2**32 - 0.5


def minimax_row(name, depth, evaluator):
    game, worth = games.from_openspiel(name), {"zero": lambda _: 0.0, "noise": noise}[evaluator]

    def for_mover(state):
        return -worth(state) if state.current_player() else worth(state)

    def our_search():
        return search.minimax(game, None, Limit(depth=depth), evaluator=for_mover).value

    def their_search():
        return minimax.alpha_beta_search(game.game, None, worth, depth, 0)[0]

    assert abs(our_search() - their_search()) < 1e-9
    ours, theirs = quickest(our_search), quickest(their_search)
    return name, depth, evaluator, ours, theirs, theirs / ours


def pettingzoo_row(name, parameters):
    game = games.from_pettingzoo(name, **parameters)
    found = search.mcts(game, None, Limit(seconds=1), seed=0, prove=False)
    return name, found.simulations / found.seconds


def match_row(game, bot, count):
    plyward.match(game, bot, bot, 2)  # compiles
    row = [game, bot]
    for workers in (1, 2):
        began = time.perf_counter()
        plyward.match(game, bot, bot, 2, seed=0, workers=workers)
        start_up = time.perf_counter() - began
        whole = plyward.match(game, bot, bot, count, seed=0, workers=workers).seconds
        row += [start_up, count / (whole - start_up)]
    return row


def matrix_row(size):
    payoffs = np.random.default_rng(0).random((size, size)) + 1
    ours = quickest(partial(games.solve_matrix, payoffs))
    ones = np.ones(size)
    theirs = min(
        quickest(partial(linprog, -ones, payoffs, ones, method=method))
        for method in ("highs-ds", "highs-ipm")
    )
    return size, ours, theirs, theirs / ours


def main(parts):
    print_setting("open_spiel", "pettingzoo", "scipy")
    if "mcts" in parts:
        header = "Game", "Simulations/s", "OpenSpiel Python", "Ratio", "OpenSpiel C++", "Ratio"
        print_table(header, (mcts_row(*case) for case in SIMULATIONS.items()))
    if "minimax" in parts:
        header = "Game", "Depth", "Evaluator", "Seconds", "OpenSpiel Python", "Ratio"
        print_table(
            header, (minimax_row(*case, e) for case in DEPTHS.items() for e in ("zero", "noise"))
        )
    if "pettingzoo" in parts:
        cases = {"tictactoe": {}, "connect_four": {}, "go": {"board_size": 9}, "chess": {}}
        print_table(("Game", "Simulations/s"), (pettingzoo_row(*case) for case in cases.items()))
    if "match" in parts:
        header = "Game", "Bots", "Start-up, s", "Games/s", "Start-up, 2 workers", "Games/s"
        cases = ("tic_tac_toe", "random", 20_000), ("connect_four", "mcts:simulations=1000", 300)
        print_table(header, (match_row(*case) for case in cases))
    if "matrix" in parts:
        games.solve_matrix(np.eye(2))
        print_table(("Size", "Seconds", "HiGHS", "Ratio"), map(matrix_row, (3, 30, 100, 500)))


if __name__ == "__main__":
    main(sys.argv[1:] or ["mcts", "minimax", "pettingzoo", "match", "matrix"])
