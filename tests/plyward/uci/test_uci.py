import queue
import struct
import subprocess
import sys
import threading

import chess
import chess.engine
import chess.polyglot
import pytest
from support_uci import PLYWARD

import games
import search
from plyward.uci.go import allow
from plyward.uci.session import Session

PATIENCE = 200  # a first search may have to compile
SHUFFLE = "g1f3 g8f6 f3g1 f6g8"


class Talk:
    """A session in a thread, and what it says."""

    def __init__(self):
        self.inbox, self.outbox = queue.Queue(), queue.Queue()
        session = Session(iter(self.inbox.get, None), self.outbox.put)
        self.thread = threading.Thread(target=session.run, daemon=True)
        self.thread.start()

    def ask(self, *commands, until="bestmove"):
        for command in commands:
            self.inbox.put(command)
        lines = [self.outbox.get(timeout=PATIENCE)]
        while not lines[-1].startswith(until):
            lines.append(self.outbox.get(timeout=PATIENCE))
        return lines

    def move(self, position, go="go depth 4"):
        return self.ask(f"position {position}", go)[-1].split()[1]

    def is_still_thinking(self):
        self.thread.join(0.2)
        return not any("bestmove" in line for line in self.ask("isready", until="readyok"))


@pytest.fixture
def talk():
    talk = Talk()
    talk.ask("setoption name Hash value 2", "isready", until="readyok")
    yield talk
    talk.inbox.put("quit")
    talk.thread.join(PATIENCE)
    assert not talk.thread.is_alive()


def test_uciok_comes_before_any_heavy_import():
    code = (
        "import sys; from plyward.cli import main; main(['uci']); "
        "print({'chess', 'numba', 'numpy'} & set(sys.modules))"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], input="uci\r\n", text=True)
    assert lines.splitlines()[-2:] == ["uciok", "set()"]


@pytest.mark.parametrize("go", ["go depth 3", "go infinite", "go depth 900"])
def test_the_end_of_input_ends_the_engine_with_a_move(talk, go):
    talk.inbox.put(go)
    assert talk.ask(None)[-1] != "bestmove 0000"
    talk.thread.join(PATIENCE)
    assert not talk.thread.is_alive()


def test_python_chess_can_analyse_and_play_with_pondering(talk):
    with chess.engine.SimpleEngine.popen_uci(PLYWARD, timeout=PATIENCE) as engine:
        engine.configure({"Hash": 4, "Move Overhead": 5})
        lines = engine.analyse(chess.Board(), chess.engine.Limit(depth=5), multipv=3)
        assert len({line["pv"][0] for line in lines}) == 3
        assert all(line["depth"] == 5 and {"nodes", "nps", "time"} <= line.keys() for line in lines)
        board, limit = chess.Board(), chess.engine.Limit(depth=6, white_clock=900, black_clock=900)
        for expected in True, False, True, True:
            played = engine.play(board, limit, ponder=True)
            assert played.move in board.legal_moves
            board.push(played.move)
            replies = [m for m in board.legal_moves if (m == played.ponder) == expected]
            board.push((replies or [played.ponder])[0])
        engine.quit()
        assert engine.returncode.result(PATIENCE) == 0


@pytest.mark.parametrize("go", ["go depth 12", "go mate 2", "go mate 2 movetime 9000"])
def test_a_mate_in_two_is_found_again_with_a_warm_table(talk, go):
    for _ in range(2):
        *_, info, best = talk.ask("position fen 8/8/8/8/8/5K2/R7/7k w", go)
        assert "score mate 2 " in info
        assert best == "bestmove f3g3 ponder h1g1"
    assert "score mate -1 " in talk.ask("position fen 8/8/8/8/8/6K1/R7/7k b", "go depth 6")[-2]


def test_go_mate_ends_when_there_is_none(talk):
    assert "depth 3 " in talk.ask("go mate 2")[-2]


@pytest.mark.parametrize(
    ("fen", "moves"),
    [
        (chess.STARTING_FEN, f"{SHUFFLE} {SHUFFLE}"),
        ("8/8/8/3k4/8/8/8/R3K3 w - - 120 90", ""),
        ("8/8/8/3k4/8/8/8/4K3 w - - 0 1", ""),
        ("8/8/8/3k4/8/8/8/R3K3 w KQkq e6 0 1", "0000"),
    ],
)
def test_a_drawn_or_sloppy_position_still_gets_a_legal_move(talk, fen, moves):
    board = chess.Board(fen)
    for move in moves.split():
        board.push_uci(move)
    assert chess.Move.from_uci(talk.move(f"fen {fen} moves {moves}")) in board.legal_moves


def test_the_side_that_is_losing_takes_a_third_repetition(talk):
    start = "fen rnb1kbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
    assert "score cp -" in talk.ask(f"position {start} moves g1f3 g8f6 f3g1", "go depth 2")[-2]
    *_, info, best = talk.ask(f"position {start} moves {SHUFFLE} g1f3 g8f6 f3g1", "go depth 4")
    assert ("score cp 0 " in info, best) == (True, "bestmove f6g8")


@pytest.mark.parametrize("fen", ["R5k1/5ppp/8/8/8/8/8/4K3 b", "7k/5Q2/6K1/8/8/8/8/8 b"])
def test_mate_and_stalemate_get_the_null_move(talk, fen):
    assert talk.move(f"fen {fen}") == "0000"


@pytest.mark.parametrize(
    ("go", "release"),
    [("go infinite", "stop"), ("go ponder wtime 50 btime 50", "ponderhit"), ("go ponder", "stop")],
)
@pytest.mark.parametrize(
    "position", ["fen 8/5kR1/8/3K4/8/8/8/8 b", "startpos", "fen 7k/5Q2/6K1/8/8/8/8/8 b"]
)
def test_an_open_search_answers_only_when_released(talk, position, go, release):
    talk.inbox.put(f"position {position}")
    talk.inbox.put(go)
    assert talk.is_still_thinking()
    assert talk.ask(release)[-1].startswith("bestmove")


def test_limits_and_searchmoves_are_kept(talk):
    assert talk.move("startpos moves f2f3 e7e5 g2g4", "go searchmoves a7a6 h7h6 depth 3") in (
        "a7a6",
        "h7h6",
    )
    assert " nodes 5000 " in talk.ask("position startpos", "go nodes 5000")[-2]
    for go in (
        "go movetime 20",
        "go wtime -5 btime 0",
        "go wtime 90 btime 9 movestogo 1",
        "go depth 0",
    ):
        assert talk.move("startpos moves e2e4 e7e5 g1f3 d8h4", go) == "f3h4"


def test_nonsense_is_named_and_survived(talk):
    nonsense = [
        "frobnicate", "position", "position fen 1/2/3", "position fen 8/8/8/8/8/8/8/K7 w",
        "setoption", "setoption name Hash value -1", "setoption name OwnBook value x", "\0\ufffd",
        "setoption name WeightsFile value /no/such.npz", "setoption name BookFile value /no/such",
        "position startpos moves e2e4 e2e4",
    ]  # fmt: skip
    for command in nonsense:
        (answer, _) = talk.ask(command, "", "stop", "ponderhit", "isready", until="readyok")
        assert answer.startswith("info string")
    assert talk.ask("go depth nan")[-1].split()[1][1] in "78"  # Black moves, after 1. e4
    assert talk.move("fen 8/8/8/8/8/8/8/K7 w") == "0000"
    assert talk.move("startpos moves f2f3 e7e5 g2g4", "please\tgo  depth 2") == "d8h4"


def test_a_new_thread_count_waits_for_isready_under_a_clock(talk, monkeypatch):
    counts, real = [], search.minimax

    def spy(*arguments, threads, **options):
        counts.append(threads)
        return real(*arguments, threads=1, **options)

    monkeypatch.setattr(search, "minimax", spy)
    talk.ask("setoption name threads value 3", "go wtime 90000 depth 2")
    talk.ask("isready", until="readyok")
    talk.ask("go wtime 90000 depth 2")
    assert counts == [1, 3, 3]


def test_a_weights_file_changes_the_play(talk, tmp_path):
    giveaway = games.load("chess").default_evaluator()
    search.LinearEvaluator(-giveaway.weights).save(tmp_path / "my weights.npz")
    position = "startpos moves e2e4 e7e5 g1f3 d8h4"
    talk.inbox.put(f"setoption name WeightsFile value {tmp_path / 'my weights.npz'}")
    assert talk.move(position, "go depth 1") != "f3h4"
    talk.inbox.put("setoption name WeightsFile value <empty>")
    assert talk.move(position, "go depth 1") == "f3h4"


def test_a_polyglot_book_is_played_until_it_runs_out(talk, tmp_path):
    entry = struct.pack(
        ">QHHI", chess.polyglot.zobrist_hash(chess.Board()), chess.F2 << 6 | chess.F3, 1, 0
    )
    (tmp_path / "book.bin").write_bytes(entry)
    talk.inbox.put(f"setoption name BookFile value {tmp_path / 'book.bin'}")
    assert talk.move("startpos") == "f2f3"
    assert talk.move("startpos moves f2f3 e7e5 g2g4") == "d8h4"
    talk.inbox.put("setoption name OwnBook value false")
    assert talk.move("startpos") != "f2f3"


@pytest.mark.parametrize(
    ("start", "increment", "period"), [(2, 0.02, None), (60, 0, None), (1, 1, None), (10, 0, 40)]
)
def test_a_clock_lasts_even_if_every_move_takes_its_hard_limit(start, increment, period):
    clock, lag = start, 0.002
    for move in range(500 if increment or period else 100):
        to_go = period and period - move % period
        soft, hard = allow(clock, increment, to_go, overhead=0.02)
        assert 0 < soft <= hard
        clock -= hard + lag
        assert clock > 0
        clock += increment + start * (to_go == 1)
