"""How soon `plyward uci` answers: after starting, after `stop`, and under `movetime`."""

import random
import statistics
import subprocess
import sys
import time

import chess


class Engine:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-m", "plyward", "uci"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1,
        )  # fmt: skip

    def ask(self, commands: str, answer: str) -> float:
        """Seconds until a line that starts with `answer`."""
        began = time.perf_counter()
        print(commands, file=self.process.stdin)
        next(line for line in self.process.stdout if line.startswith(answer))
        return time.perf_counter() - began


def long_game(plies: int) -> list[str]:
    """Random moves that capture only when they must, so that the history stays long."""
    board, rng = chess.Board(), random.Random(0)
    while len(board.move_stack) < plies:
        legal = list(board.legal_moves)
        board.push(rng.choice([move for move in legal if not board.is_capture(move)] or legal))
        if board.is_game_over():
            board.pop()
    return [move.uci() for move in board.move_stack]


def main() -> None:
    times: dict[str, list[float]] = {"uciok": [], "first move": [], "movetime 20": [], "stop": []}
    for _ in range(3):
        began, engine = time.perf_counter(), Engine()
        engine.ask("uci", "uciok")
        times["uciok"].append(time.perf_counter() - began)
        engine.ask("isready", "readyok")
        engine.ask("position startpos\ngo depth 1", "bestmove")
        times["first move"].append(time.perf_counter() - began)
        moves = long_game(300)
        for plies in range(0, len(moves), 10):
            position = f"position startpos moves {' '.join(moves[:plies])}"
            times["movetime 20"].append(engine.ask(f"{position}\ngo movetime 20", "bestmove"))
        for _ in range(5):
            engine.ask("position startpos\ngo infinite", "info depth 9")
            times["stop"].append(engine.ask("stop", "bestmove"))
        engine.process.communicate("quit\n")
    for name, seconds in times.items():
        median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
        print(f"{name:12} median {median:6.1f} ms, worst {worst:6.1f} ms, of {len(seconds)}")


if __name__ == "__main__":
    main()
