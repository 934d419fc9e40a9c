"""Backgammon beside GNU Backgammon and pubeval, and the speed of self-play.

python benchmarks/backgammon.py [strength] [errors] [training] [minute] [calls] [others] [FILE.npz]

A file is judged in place of the shipped network. Signs ± are one standard error.
"""

import math
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import gnubg_nn
import numpy as np
from harness import best_time, print_setting, print_table

import games
import planning
import search
from games.backgammon.board import counts, is_over, moved, points_lost, turned
from games.backgammon.moves import ROLL
from planning import Limit

GAME = games.load("backgammon")
NETWORK = next((search.load_evaluator(a) for a in sys.argv[1:] if a.endswith(".npz")), None)


def board(state):
    mine, theirs = counts(state)
    return [theirs[1:], mine[1:]]


def after_steps(state, steps):
    for start, end in steps:
        state = moved(state, start, start - max(end, 0))
    return turned(state)


def gnubg(state, ply=0):
    return after_steps(state, gnubg_nn.best_move(board(state), *divmod(state.dice, 8), ply))


def pubeval(state):
    points = [point + 1 for point in gnubg_nn.pub_best_move(board(state), *divmod(state.dice, 8))]
    return after_steps(state, zip(points[::2], points[1::2], strict=True))


def ours(state, depth=1, network=NETWORK):
    action = search.minimax(GAME, state, Limit(depth=depth), evaluator=network).action
    return GAME.afterstate(state, action)[0]


def luck(before, rolled):
    """What a roll gained the side that threw it, as our network sees it. Its mean is zero."""
    chances = search.chances(GAME, before, ROLL, depth=2)
    mean = sum(result * chance for result, chance in chances.items())
    return search.minimax(GAME, rolled, Limit(depth=1)).value - mean


def play(first, second, adjusted, number):
    """The first player's points, and the same less the luck. Sides swap for each set of dice."""
    rng, side, lucky = np.random.default_rng(number // 2), number % 2, 0.0
    state = GAME.sample_start(rng)
    while True:
        after = (first if state.turn == side else second)(state)
        if is_over(after):
            points = points_lost(after) * (1 if state.turn == side else -1)
            return points, points - lucky
        state = GAME.sample(after, ROLL, rng)[0]
        if adjusted:
            lucky += luck(after, state) * (1 if state.turn == side else -1)


def on_all_cores(work, count):
    work(0)  # compiles
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(work, range(count), chunksize=10)))


def mean_and_error(values, digits=3):
    error = np.std(values, ddof=1) / math.sqrt(len(values))
    return f"{np.mean(values):+.{digits}f} ± {error:.{digits}f}"


def match(first, second, count, adjusted=False):
    """A pair of games shares its dice, so the error is that of the pairs' means."""
    pairs = on_all_cores(partial(play, first, second, adjusted), count).reshape(-1, 2, 2).mean(1)
    return f"{count:,}", mean_and_error(pairs[:, 0]), mean_and_error(pairs[:, 1]) * adjusted


def strength():
    pairings = [
        ("Depth 1", "GNU Backgammon 0-ply", ours, gnubg, 20_000, False),
        ("Depth 1", "GNU Backgammon 0-ply", ours, gnubg, 2000, True),
        ("Depth 1", "pubeval", ours, pubeval, 10_000, False),
        ("Depth 2", "GNU Backgammon 0-ply", partial(ours, depth=2), gnubg, 5000, True),
    ]
    header = ["Player", "Opponent", "Games", "Points a game", "With the luck taken off"]
    print_table(header, ([*row[:2], *match(*row[2:])] for row in pairings))


PLAYERS = {
    "Depth 1": ours,
    "Depth 2": partial(ours, depth=2),
    "GNU Backgammon 0-ply": gnubg,
    "pubeval": pubeval,
}


def judged(after):
    if is_over(after):
        return points_lost(after)
    win, gammon, backgammon, *lost = gnubg_nn.probabilities(board(after), 2)
    return 1 - 2 * win - gammon - backgammon + sum(lost)


def losses(number):
    """What each player loses in one position, with a choice, from GNU Backgammon's own games."""
    rng, choices = np.random.default_rng([1, number]), []
    while not choices or rng.random() > len(choices) / 150:  # so that long games count for more
        state, choices = GAME.sample_start(rng), []
        while not is_over(after := gnubg(state)):
            choices += [state] * (len(list(GAME.actions(state))) > 1)
            state = GAME.sample(after, ROLL, rng)[0]
    state = choices[rng.integers(len(choices))]
    chosen = [player(state) for player in PLAYERS.values()]
    values = {after: judged(after) for after in {*chosen, gnubg(state, 2)}}
    return [max(values.values()) - values[after] for after in chosen]


def errors(count=3000):
    lost = on_all_cores(losses, count)
    rows = ([name, mean_and_error(lost[:, n], 4)[1:]] for n, name in enumerate(PLAYERS))
    print_table(["Player", f"Equity lost a move, of {count:,}"], rows)


def training():
    def row(name, episodes, **options):
        train = partial(search.train_network, GAME, seed=0, **options)
        train(Limit(episodes=100))
        began = time.process_time()
        train(Limit(episodes=episodes), threads=1)
        alone = episodes / (time.process_time() - began)
        return name, f"{episodes:,}", alone, episodes / train(Limit(episodes=episodes)).seconds

    rows = [
        partial(row, "classic, 80 units", 100_000, preset="classic"),
        partial(row, "classic, 40 units", 100_000, preset="classic", hidden=40),
        partial(row, "strong", 20_000),
    ]
    print_table(["Preset", "Games", "A CPU-second", "A second, all cores"], (r() for r in rows))


def minute():
    def row(preset):
        run = search.train_network(GAME, Limit(seconds=45), preset=preset, seed=0)
        return (
            preset,
            f"{run.episodes:,}",
            *match(partial(ours, network=run.evaluator), pubeval, 4000)[:2],
        )

    header = ["Preset", "Games in 45 s", "Games against pubeval", "Points a game"]
    print_table(header, map(row, ("strong", "classic")))


def calls():
    def row(depth):
        rng, states = np.random.default_rng(depth), []
        state = GAME.sample_start(rng)
        while len(states) < 500:
            states.append(state)
            after = ours(state)
            state = GAME.sample_start(rng) if is_over(after) else GAME.sample(after, ROLL, rng)[0]
        some, limit = states[:: 5 if depth == 3 else 1], Limit(depth=depth)
        given = [(board(state), *divmod(state.dice, 8), depth - 1) for state in some]
        search.minimax(GAME, some[0], limit)
        mine = best_time(lambda: [search.minimax(GAME, state, limit) for state in some], 3)
        # One pass over new positions, since GNU Backgammon remembers its evaluations.
        theirs = best_time(lambda: [gnubg_nn.best_move(*each) for each in given], 1)
        return depth, 1e3 * mine / len(some), 1e3 * theirs / len(some), theirs / mine

    print_table(["Depth", "Plyward, ms a move", "GNU Backgammon", "Ratio"], map(row, (1, 2, 3)))


def others():
    pig = games.load("pig")
    exact, network = (
        planning.solve(pig),
        search.train_network(pig, Limit(seconds=20), seed=0).evaluator,
    )
    rng, off, lost = np.random.default_rng(0), [], []
    for _ in range(300):
        state = pig.start()
        while not pig.terminal(state):
            action = search.minimax(pig, state, Limit(depth=1), evaluator=network).action
            worth = sum(
                chance * (paid + exact.value_of(after) * (1 if after.turn == state.turn else -1))
                for chance, after, paid in pig.outcomes(state, action)
            )
            off.append(network.value(pig, state) - exact.value_of(state))
            lost.append(exact.value_of(state) - worth)
            state = pig.sample(state, action, rng)[0]
    rows = [["Pig to 100", "Root mean square error of the value", np.sqrt(np.mean(np.square(off)))]]
    rows.append(["Pig to 100", "Value lost a move", mean_and_error(lost, 6)[1:]])
    four = games.load("connect_four")
    network = search.train_network(four, Limit(seconds=20), hidden=64, seed=0).evaluator
    for depth in 1, 4:
        points = [_connect_four(four, network, depth, number) for number in range(1000)]
        measure = f"Points a game against the shipped linear evaluator, depth {depth}"
        rows.append(["Connect Four", measure, mean_and_error(np.reshape(points, (-1, 2)).mean(1))])
    print_table(["Trained for 20 s", "Measure", "Result"], rows)


def _connect_four(game, network, depth, number):
    state = game.parse("".join(map(str, np.random.default_rng(number // 2).integers(1, 8, 4))))
    while not game.terminal(state):
        mine = game.player(state) == number % 2
        found = search.minimax(game, state, Limit(depth=depth), evaluator=network if mine else None)
        state, reward = game.step(state, found.action)
    return reward if mine else -reward


if __name__ == "__main__":
    parts = {part.__name__: part for part in (strength, errors, training, minute, calls, others)}
    print_setting("gnubg-nn")
    for name in [word for word in sys.argv[1:] if not word.endswith(".npz")] or parts:
        parts[name]()
