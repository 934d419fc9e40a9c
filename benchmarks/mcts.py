"""MCTS beside OpenSpiel's C++ one: speed, strength, threads, clocks, start-up and memory.

python benchmarks/mcts.py [speed] [sizes] [strength] [threads] [clock] [start] [memory] [options]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pyspiel
from harness import best_time, print_setting, print_table
from numpy_connect_four import ConnectFour

import games
import search
from planning import Limit

PEERS = {
    "connect_four": "connect_four",
    "othello": "othello",
    "hex": "hex",
    "kalah": "mancala",
    "tic_tac_toe": "tic_tac_toe",
    "numpy_connect_four": "connect_four",
    "chess": "chess",
    "backgammon": "backgammon",
}
MAIN = list(PEERS)[:4]
SIMULATIONS = 10_000
GAMES_PLAYED = {"connect_four": 400, "othello": 30, "hex": 30, "kalah": 400}
RIVALS = {"c = 2": (2.0, False), "c = 1.4, solver": (1.4, True)}


def load(name):
    return ConnectFour() if name == "numpy_connect_four" else games.load(name)


def peer_bot(peer, simulations, seed, exploration=2.0, solve=False):
    rollouts = pyspiel.RandomRolloutEvaluator(1, seed)
    return pyspiel.MCTSBot(peer, rollouts, exploration, simulations, 1000, solve, seed, False)


def our_action(name, action):
    return (action - 1) % 7 if name == "kalah" else action


def rate(game, state, simulations, **options):
    limit = Limit(simulations=simulations)
    run = partial(search.mcts, game, state, limit, seed=0, **options)
    return run().simulations / best_time(run, repeats=200, patience=0.2)


def speed_row(name, simulations, plies=0):
    game, peer = load(name), pyspiel.load_game(PEERS[name])
    state, other, rng = game.start(), peer.new_initial_state(), np.random.default_rng(1)
    if name == "backgammon":  # both search a move, not the roll before it
        state = game.parse("4HPwATDgc/ABMA 41")
        other.apply_action(4)  # the first player starts with 4-1
    for _ in range(plies):
        action = rng.choice(other.legal_actions())
        other.apply_action(action)
        state = game.apply(state, our_action(name, action))
    bot = peer_bot(peer, simulations, 0)
    theirs = simulations / best_time(lambda: bot.mcts_search(other), repeats=200, patience=0.3)
    ours = rate(game, state, simulations)
    return name, plies, f"{simulations:,}", ours, theirs, ours / theirs


def speed():
    rows = [(name, 1000 if name in ("chess", "backgammon") else SIMULATIONS, 0) for name in PEERS]
    rows += [(name, SIMULATIONS, 8 if name == "connect_four" else 20) for name in MAIN]
    _print_speeds(rows)


def sizes():
    _print_speeds([("connect_four", 10**power) for power in (1, 2, 3, 5, 6)])


def _print_speeds(rows):
    header = ["Game", "Random plies", "Simulations", "Plyward /s", "OpenSpiel /s", "Ratio"]
    print_table(header, (speed_row(*row) for row in rows))


def points(name, rival, number):
    """What we score in one game at 500 simulations a move. Colours alternate."""
    game, peer = load(name), pyspiel.load_game(PEERS[name])
    bot = peer_bot(peer, 500, number, *RIVALS[rival])
    state, other, rng = game.start(), peer.new_initial_state(), np.random.default_rng(number)
    while not other.is_terminal():
        if other.current_player() == number % 2:
            ours = search.mcts(game, state, Limit(simulations=500), seed=rng).action
            action = next(a for a in other.legal_actions() if our_action(name, a) == ours)
        else:
            action = bot.step(other)
        other.apply_action(action)
        state = game.step(state, our_action(name, action))[0]
    return (other.returns()[number % 2] + 1) / 2


def strength():
    def score(name, rival, count):
        scored = [points(name, rival, number) for number in range(count)]
        return f"{np.mean(scored):.0%} ± {1.96 * np.std(scored) / count**0.5:.0%}"

    rows = ([name, n, *(score(name, r, n) for r in RIVALS)] for name, n in GAMES_PLAYED.items())
    print_table(["Game", "Games", *RIVALS], rows)


def threads():
    def row(name, simulations):
        one, two = (rate(load(name), None, simulations, threads=count) for count in (1, 2))
        return name, f"{simulations:,}", one, two, two / one

    rows = [(name, count) for count in (SIMULATIONS, 100_000) for name in MAIN]
    print_table(["Game", "Simulations", "One /s", "Two /s", "Ratio"], (row(*r) for r in rows))


def clock():
    def row(name, seconds, count, options):
        game, limit, late = load(name), Limit(seconds=seconds), []
        run = partial(search.mcts, game, None, limit, **options)
        for _ in range(count + 1):
            began = time.perf_counter()
            run()
            late.append(1000 * (time.perf_counter() - began - seconds))
        return name, seconds, ", ".join(options), count, *np.percentile(late[1:], [50, 99])

    rows = [(name, 0.005, 200, {}) for name in MAIN]
    rows += [("connect_four", 0.02, 100, each) for each in ({"threads": 2}, {"megabytes": 1})]
    rows += [("connect_four", 0.1, 30, {}), ("connect_four", 1.0, 2, {})]
    header = ["Game", "Seconds", "Option", "Searches", "Median ms late", "99th percentile"]
    print_table(header, (row(*each) for each in rows))


_FIRST_CALL = """
import time, games, search, numpy_connect_four as user
game = user.ConnectFour() if {name!r} == "numpy_connect_four" else games.load({name!r})
began = time.perf_counter()
search.mcts(game)
print(time.perf_counter() - began)
"""


def start():
    def row(name):
        with tempfile.TemporaryDirectory() as cache:
            first_call = partial(
                subprocess.check_output,
                [sys.executable, "-c", _FIRST_CALL.format(name=name)],
                env=os.environ | {"PLYWARD_CACHE": cache},
                cwd=os.path.dirname(__file__),
            )
            return name, float(first_call()), float(first_call())

    print_table(["Game", "Cold s", "Warm s"], map(row, [*MAIN, "pig", "numpy_connect_four"]))


def memory():
    def row(name):
        game, peaks = load(name), []
        for count in (100, 1000):
            for _ in range(count):
                search.mcts(game, None, Limit(simulations=1000))
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        return name, *peaks

    header = ["Game", "Peak MB after 100 searches", "After 1,000 more"]
    print_table(header, map(row, ["connect_four", "numpy_connect_four"]))


def _free_network(states):
    return np.ones((len(states), 7)), np.zeros(len(states))


def options():
    game = load("connect_four")
    variants = {
        "none": {},
        "prove=False": {"prove": False},
        "selection='puct'": {"selection": "puct"},
        "rave=True": {"rave": True},
        **{f"batch={n}": {"evaluator": _free_network, "batch": n} for n in (1, 16, 256)},
    }
    rows = ([name, rate(game, None, SIMULATIONS, **each)] for name, each in variants.items())
    print_table(["Option", "Simulations/s"], rows)


if __name__ == "__main__":
    parts = [speed, sizes, strength, threads, clock, start, memory, options]
    print_setting("open_spiel")
    for part in [part for part in parts if part.__name__ in sys.argv] or parts:
        part()
