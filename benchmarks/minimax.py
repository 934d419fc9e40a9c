"""Minimax beside OpenSpiel's alpha-beta and bitbully, and the strength of the Othello evaluator.

python benchmarks/minimax.py [depth] [solve] [hardest] [threads] [othello] [clock]
"""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import DATA, best_time, print_setting, print_table

import games
import search
from planning import Limit

CONNECT_FOUR = games.load("connect_four")
OTHELLO = games.load("othello")
Row = tuple[object, ...]

# The classic table: corners are prized, and the cells beside them feared.
_QUARTER = np.array([[100, -20, 10, 5], [-20, -50, -2, -2], [10, -2, -1, -1], [5, -2, -1, -1]])
SQUARES = np.pad(_QUARTER, (0, 4), "symmetric").ravel()


def weighted_squares(state: Any) -> float:
    total = 0
    for cell in range(64):
        total += SQUARES[cell] * ((state.mine >> cell & 1) - (state.theirs >> cell & 1))
    return total / 2000


def depth() -> None:
    import pyspiel
    from open_spiel.python.algorithms.minimax import alpha_beta_search

    peer, zeros = pyspiel.load_game("connect_four"), search.LinearEvaluator.zeros(CONNECT_FOUR)

    def row(moves: str, plies: int) -> Row:
        theirs, ours = peer.new_initial_state(), CONNECT_FOUR.parse(moves)
        for column in moves:
            theirs.apply_action(int(column) - 1)
        began = time.perf_counter()
        value, _ = alpha_beta_search(peer, theirs, lambda _: 0.0, plies)
        slow = time.perf_counter() - began
        assert (
            search.minimax(CONNECT_FOUR, ours, Limit(depth=plies), evaluator=zeros).value == value
        )
        blind, informed = (
            best_time(
                lambda e=e: search.minimax(CONNECT_FOUR, ours, Limit(depth=plies), evaluator=e)
            )
            for e in (zeros, None)
        )
        return (
            moves or "empty",
            plies,
            value + 0.0,
            1e3 * slow,
            1e3 * blind,
            slow / blind,
            1e3 * informed,
        )

    cases = ("", 4), ("", 8), ("", 12), ("4453", 10), ("32164625", 12)
    header = (
        "Position",
        "Depth",
        "Value",
        "OpenSpiel ms",
        "Plyward ms",
        "Ratio",
        "With trained weights, ms",
    )
    print_table(header, (row(*case) for case in cases))


def positions(name: str, count: int) -> list[tuple[str, int]]:
    rows = map(str.split, (DATA / "connect4" / f"Test_{name}").read_text().splitlines()[:count])
    return [(moves, int(score)) for moves, score in rows]


def solve_all(cases: list[tuple[str, int]], threads: int = 1) -> float:
    """Seconds to solve them all, each from an empty table. Every score is checked."""
    seconds = 0.0
    for moves, score in cases:
        state = CONNECT_FOUR.parse(moves)
        began = time.perf_counter()
        found = search.minimax(CONNECT_FOUR, state, threads=threads)
        seconds += time.perf_counter() - began
        assert found.value * (22 - (len(moves) + (found.distance or 0) + 1) // 2) == score
    return seconds


def solve(
    sets: tuple[str, ...] = ("L3_R1", "L2_R1", "L2_R2", "L1_R1", "L1_R2"), count: int = 500
) -> None:
    import bitbully

    solve_all(positions("L2_R2", 5))

    def row(name: str) -> Row:
        cases, peer, theirs = positions(name, count), bitbully.BitBully(opening_book=None), 0.0
        for moves, _ in cases:
            board = bitbully.Board([int(column) - 1 for column in moves])
            began = time.perf_counter()
            peer.mtdf(board)
            theirs += time.perf_counter() - began
        ours = solve_all(cases)
        return name, len(cases), 1e3 * theirs / len(cases), 1e3 * ours / len(cases), theirs / ours

    print_table(("Set", "Positions", "bitbully ms", "Plyward ms", "Ratio"), map(row, sets))


def hardest() -> None:
    solve(("L1_R3",), 5)


def threads() -> None:
    cases, state = positions("L1_R2", 20), OTHELLO.parse("f5 d6 c3 d3 c4 f4 f6 f3 e6 e7")
    jobs: dict[str, Callable[[int], object]] = {
        "Solving 20 of L1_R2": lambda count: solve_all(cases, count),
        "Othello to depth 10": lambda count: search.minimax(
            OTHELLO, state, Limit(depth=10), threads=count
        ),
    }

    def row(name: str) -> Row:
        one, two = (best_time(lambda n=n: jobs[name](n), 2, 60) for n in (1, 2))
        return name, one, two, one / two

    print_table(("Search", "One thread, s", "Two, s", "Ratio"), map(row, jobs))


def duel(
    ours: Callable[[Any], Any], theirs: Callable[[Any], Any], pairs: int
) -> tuple[float, float]:
    """Our score and its standard error. Each opening, six random plies, is played both ways."""
    rng, scores = np.random.default_rng(0), np.zeros((pairs, 2))
    for pair in range(pairs):
        opening = OTHELLO.start()
        for _ in range(6):
            opening = OTHELLO.apply(opening, int(rng.choice(list(OTHELLO.actions(opening)))))
        for side in (0, 1):
            state = opening
            while not OTHELLO.terminal(state):
                our_turn = OTHELLO.player(state) == side
                state, reward = OTHELLO.step(state, (ours if our_turn else theirs)(state).action)
            scores[pair, side] = (1 + (reward if our_turn else -reward)) / 2
    return float(scores.mean()), float(scores.mean(1).std(ddof=1) / np.sqrt(pairs))


def othello() -> None:
    def rows() -> Iterator[Row]:
        four, spent, rng = Limit(depth=4), [], np.random.default_rng(0)

        def at_depth_four(state: Any) -> Any:
            began = time.perf_counter()
            found = search.minimax(OTHELLO, state, four)
            spent.append(time.perf_counter() - began)
            return found

        def rollouts(limit: Limit) -> Callable[[Any], Any]:
            return lambda state: search.mcts(OTHELLO, state, limit, seed=rng)

        def squares(state: Any) -> Any:
            return search.minimax(OTHELLO, state, four, evaluator=weighted_squares)

        yield "Depth 4", "Weighted squares, depth 4", 400, *duel(at_depth_four, squares, 200)
        equal, brief = Limit(seconds=float(np.mean(spent[1:]))), Limit(seconds=0.005)
        yield (
            "Depth 4",
            f"MCTS, its mean {1e3 * equal.seconds:.2g} ms",
            200,
            *duel(at_depth_four, rollouts(equal), 100),
        )
        yield (
            "5 ms",
            "MCTS, 5 ms",
            60,
            *duel(lambda state: search.minimax(OTHELLO, state, brief), rollouts(brief), 30),
        )

    print_table(("Trained evaluator", "Opponent", "Games", "Score", "Standard error"), rows())


def clock() -> None:
    def row(name: str, seconds: float, runs: int) -> Row:
        game, limit, late = games.load(name), Limit(seconds=seconds), []
        for _ in range(runs + 1):
            began = time.perf_counter()
            search.minimax(game, None, limit)
            late.append(1e3 * (time.perf_counter() - began - seconds))
        return name, 1e3 * seconds, runs, float(np.percentile(late[1:], 99))

    cases = [(name, 0.01, 200) for name in ("connect_four", "othello", "hex", "pig")]
    cases += [("connect_four", 1.0, 5)]
    print_table(
        ("Game", "Limit, ms", "Runs", "99th percentile late, ms"), (row(*case) for case in cases)
    )


if __name__ == "__main__":
    print_setting("open_spiel", "bitbully")
    parts = {part.__name__: part for part in (depth, solve, hardest, threads, othello, clock)}
    for name in sys.argv[1:] or parts:
        parts[name]()
