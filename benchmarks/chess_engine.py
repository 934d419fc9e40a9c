"""Chess beside python-chess, Stockfish and Glaurung, and what self-play learns.

python benchmarks/chess_engine.py [perft] [speed] [tactics] [glaurung] [blitz] [learning]
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import chess
import chess.engine
from harness import DATA, best_time, print_setting, print_table

import games
import plyward
import search
from planning import Limit

CHESS = games.load("chess")
OPENINGS = DATA / "chess" / "openings_8moves_2000.epd"
KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
ENDGAME = "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1"
Row = tuple[object, ...]


def installed(name: str) -> str:
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/games")
    return path or sys.exit(f"this benchmark needs {name}")


def problems(path: Path) -> list[tuple[chess.Board, dict[str, object]]]:
    return [chess.Board.from_epd(row) for row in path.read_text().splitlines()]


def perft() -> None:
    def count(board: chess.Board, depth: int) -> int:
        if depth == 1:
            return board.legal_moves.count()
        total = 0
        for move in board.legal_moves:
            board.push(move)
            total += count(board, depth - 1)
            board.pop()
        return total

    def row(name: str, fen: str, depth: int) -> Row:
        state, board = CHESS.parse(fen), chess.Board(fen)
        assert games.perft(CHESS, state, depth - 2) == count(board, depth - 2)
        theirs = count(board, depth - 2) / best_time(lambda: count(board, depth - 2))
        ours = games.perft(CHESS, state, depth) / best_time(
            lambda: games.perft(CHESS, state, depth)
        )
        return name, theirs / 1e6, ours / 1e6, ours / theirs

    cases = ("Start", chess.STARTING_FEN, 6), ("Kiwipete", KIWIPETE, 5), ("Endgame", ENDGAME, 6)
    print_table(("Perft", "python-chess, M/s", "Plyward, M/s", "Ratio"), (row(*c) for c in cases))


def speed() -> None:
    search.minimax(CHESS, None, Limit(depth=2))
    sets = {
        "Openings": [board for board, _ in problems(OPENINGS)[:8]],
        "Middlegames": [board for board, _ in problems(DATA / "chess" / "wac.epd")[19::20][:8]],
    }
    with chess.engine.SimpleEngine.popen_uci(installed("stockfish")) as engine:

        def row(name: str) -> Row:
            theirs = [engine.analyse(b, chess.engine.Limit(time=0.5), game=b) for b in sets[name]]
            ours = [search.minimax(CHESS, board, Limit(seconds=0.5)) for board in sets[name]]
            peer = sum(info["nodes"] for info in theirs) / sum(info["time"] for info in theirs)
            own = sum(found.nodes for found in ours) / sum(found.seconds for found in ours)
            return name, peer / 1e6, own / 1e6, own / peer

        print_table(
            ("Search", f"{engine.id['name']}, M/s", "Plyward, M/s", "Ratio"), map(row, sets)
        )


def solves(row: str) -> bool:
    board, notes = chess.Board.from_epd(row)
    return search.minimax(CHESS, board, Limit(seconds=1)).move in map(str, notes["bm"])


def tactics() -> None:
    suite = (DATA / "chess" / "wac.epd").read_text().splitlines()
    with ProcessPoolExecutor(2) as pool:
        solved = sum(pool.map(solves, suite))
    print(f"Win At Chess at 1 s a position: {solved} of {len(suite)}\n")


def against_glaurung(clock: plyward.Clock, count: int) -> None:
    engine = f"uci:{sys.executable} -m plyward uci"
    peer = f"uci:{installed('glaurung')}:Threads=1,OwnBook=false"
    result = plyward.match(
        CHESS, engine, peer, count, openings=OPENINGS, clock=clock, workers=2, seed=0
    )
    forfeits = [sum(record.culprit == side for record in result.forfeits) for side in (0, 1)]
    elo = f"{result.elo:+.0f} ({result.elo_lower:+.0f} to {result.elo_upper:+.0f})"
    row = result.games, result.wins, result.draws, result.losses, result.score, elo, *forfeits
    print_table(("Games", "Won", "Drawn", "Lost", "Score", "Elo", "Our forfeits", "Theirs"), [row])


def glaurung() -> None:
    against_glaurung(plyward.Clock(move_time=0.1), 200)


def blitz() -> None:
    against_glaurung(plyward.Clock(2, 0.02), 100)


def learning() -> None:
    """Strength against training games from zero weights, rated against textbook material."""
    import matplotlib.pyplot as plt

    limit = "minimax:nodes=1000"
    yardstick = games.bot(limit, evaluator=CHESS.untrained_evaluator())
    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")

    def rows() -> Iterator[Row]:
        for method, label in ("td_leaf", "TD-Leaf(0.8)"), ("treestrap", "TreeStrap"):
            counts, results = (30, 100, 300, 1000, 3000), []
            with tempfile.TemporaryDirectory() as folder:
                for count in counts:
                    trained = search.train(
                        CHESS, Limit(episodes=count), method=method, depth=2, lam=0.8, alpha=0.1,
                        epsilon=0.03, settling=2000, evaluator=search.LinearEvaluator.zeros(CHESS),
                        checkpoint=Path(folder) / "weights.npz", seed=0,
                    )  # fmt: skip
                    bot = games.bot(limit, evaluator=trained.evaluator)
                    results.append(
                        plyward.match(
                            CHESS, bot, yardstick, 60, openings=OPENINGS, workers=2, seed=0
                        )
                    )
                    yield label, count, results[-1].score, results[-1].elo
            (line,) = axes.plot(counts, [r.elo for r in results], "o-", label=label)
            band = [
                [max(r.elo_lower, -900) for r in results],
                [min(r.elo_upper, 900) for r in results],
            ]
            axes.fill_between(counts, *band, alpha=0.15, color=line.get_color(), linewidth=0)

    print_table(("Method", "Games", "Score", "Elo"), rows())
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.set(
        xscale="log",
        xlabel="Self-play games, from zero weights",
        ylabel="Elo over textbook material",
    )
    axes.legend()
    figure.savefig(Path(__file__).parents[1] / "docs" / "images" / "chess_learning.png", dpi=110)


if __name__ == "__main__":
    print_setting("chess")
    parts = {part.__name__: part for part in (perft, speed, tactics, glaurung, blitz, learning)}
    for name in sys.argv[1:] or parts:
        parts[name]()
