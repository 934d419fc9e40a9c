import json
import subprocess
import sys

import chess
import chess.pgn
import pytest

import games
import search
from games.chess import labelled_positions, read_epd, read_pgn
from planning import FormatError
from plyward.cli import main

CHESS = games.load("chess")
FOOLS = '[White "René"]\n[Result "0-1"]\n\n1. f3 e5 2. g4 Qh4# 0-1\n'
BACK_RANK = "6k1/5ppp/8/8/8/8/8/R3K3 w - -"


@pytest.fixture
def saved(tmp_path):
    def save(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


def test_outside_games_read_as_in_python_chess_or_are_refused_by_variant(shared):
    variants = {"antichess-programfox": "Antichess", "cutechess-fischerrandom": "Chess960"}
    paths = sorted((shared / "chess" / "pgn").glob("*.pgn"))
    assert len(paths) > len(variants)
    for path in paths:
        if path.stem in variants:
            with pytest.raises(FormatError, match=variants[path.stem]):
                list(read_pgn(path))
            continue
        with path.open(encoding="utf-8-sig") as file:
            theirs = list(iter(lambda file=file: chess.pgn.read_game(file), None))
        assert [(game.headers, game.board.move_stack) for game in read_pgn(path)] == [
            (game.headers, list(game.mainline_moves())) for game in theirs
        ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FOOLS.replace("\n", "\r\n"), "utf-8-sig"),
        (FOOLS, "latin-1"),
        (f"My best games\n\n{FOOLS}", "utf-8"),
        (FOOLS.replace("\n\n", "\n").rstrip(), "utf-8"),
        (FOOLS.replace(" 2.", "\n\n\n2."), "utf-8"),
        (FOOLS.replace("e5 2. ", 'e5! {a 1-0\n\n[Note "x"] } (1... Ke2 (1... a6)) $1 2.'), "utf-8"),
        (FOOLS.replace("e5", "1...e5 +- ; e6 {\n"), "utf-8"),
        ("1.f3 e5 2.g4?? Qh4 0-1", "utf-8"),
        (FOOLS.replace("\n", " "), "utf-8"),
        ("[ result “0–1” ]\n1. f3 1… e5 +-- 2. g4 Qh4#\n----------", "utf-8"),
        ("Game\n====\n1. f3 e5 (\n1. e4) 2. g4 Qh4 0–1", "utf-8"),
    ],
)
def test_games_as_people_save_them_read_whole(saved, text, encoding):
    twice = f"{text}\n{text}".encode(encoding).decode("latin-1")
    found = list(read_pgn(saved("games.pgn", twice, "latin-1")))
    assert [(g.number, g.board.is_checkmate(), g.headers["Result"]) for g in found] == [
        (1, True, "0-1"),
        (2, True, "0-1"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("g4", "g5", r"game 2 \(line 6\): White's move 2: illegal san: 'g5'"),
        ("f3", "Sf3", "game 2 .* cannot read 'Sf3'"),
        ("f3", "♘f3", "game 2 .* cannot read '♘f3'"),
        ("g4", "g9", "game 2 .* cannot read 'g9'"),
        ("g4", "{ g4", "line 9: a comment's { is never closed"),
        ("g4 Qh4#", "g3 d6 1. e4", "game 2 .* another game"),
        ("g4", "g4 ( g3", "game 2 .* unclosed"),
        ("White", 'Variant "Bughouse"]\n[White', "game 2 .*Bughouse"),
        ("White", 'FEN "8/8/8/8/8/8/8/K7 w - - 0 1"]\n[White', "game 2 .* impossible"),
    ],
)
def test_a_faulty_game_is_refused_and_not_cut_short(saved, old, new, message):
    with pytest.raises(FormatError, match=message):
        list(read_pgn(saved("games.pgn", f"{FOOLS}\n{FOOLS.replace(old, new)}")))


def test_a_list_of_openings_with_no_tags_or_results_is_not_run_together(saved):
    found = read_pgn(saved("book.pgn", "My book\n1. e4 e5\n\n1. d4 d5\n1.c4\n"))
    assert [game.board.ply() for game in found] == [2, 2, 1]


def test_a_game_with_no_moves_keeps_its_tags_to_itself(saved):
    first, second = read_pgn(saved("games.pgn", f'[White "A"]\n[FEN "{BACK_RANK}"]\n\n{FOOLS}'))
    assert (first.board.epd(), second.board.is_checkmate()) == (BACK_RANK, True)


def test_a_draw_written_with_fractions_is_a_draw(saved):
    text = '[Result "½-½"]\n1. e4 ½-½\n\n1. d4 ½–½'
    assert labelled_positions(saved("games.pgn", text))[1].tolist() == [0] * 4


@pytest.mark.parametrize("read", [read_pgn, read_epd])
def test_empty_files_and_utf_16_are_refused(saved, read):
    with pytest.raises(FormatError, match="there are no"):
        list(read(saved("file", "\n")))
    with pytest.raises(FormatError, match="not UTF-8"):
        list(read(saved("file", FOOLS, "utf-16")))


@pytest.mark.parametrize(
    "line",
    [
        f'{BACK_RANK} bm Ra8#; id "a; b"; c9 "1-0";',
        f'\ufeffMy suite\r\n\r\n{BACK_RANK} 0 1 bm Ra8!;id "a; b"; c9 1-0\r\n',
        f'{BACK_RANK.replace("-", "–")}\xa0BM Ra8#;\xa0ID\xa0"a; b"; c9 “1-0”',
        f'# note\n{BACK_RANK}\tbm "a1a8" ; id "a; b" ; c9 "1-0"',
    ],
)
def test_suites_as_people_save_them_read_alike(saved, line):
    (record,) = read_epd(saved("suite.epd", line))
    assert record.board.epd() == BACK_RANK
    assert record.operations == {"bm": [chess.Move.from_uci("a1a8")], "id": "a; b", "c9": "1-0"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{BACK_RANK} bm Qh5;", "illegal"),
        (f'{BACK_RANK} dm "two";', "dm takes a number"),
        ("8/8/8/8/8/8/8/K7 w - -", "impossible"),
        ("8/8/8 w", "four fields"),
    ],
)
def test_a_faulty_record_is_refused_with_its_line(saved, line, message):
    with pytest.raises(FormatError, match=f"line 2: .*{message}"):
        list(read_epd(saved("suite.epd", f"{BACK_RANK}\n{line}")))


def test_labels_are_for_the_player_to_move_in_quiet_positions_of_finished_games(saved):
    text = '1. e4 d5 2. f3 Bg4 3. Bb5+ c6 0-1\n\n1. d4 *\n\n[Termination "time forfeit"]\n1. c4 1-0'
    states, values = labelled_positions(saved("games.pgn", text))
    # Left out: a bishop that hangs, a check, and then a bishop that still hangs.
    quiet = ["", "e4", "e4 d5", "e4 d5 f3"]
    assert states == [CHESS.parse(moves) for moves in quiet]
    assert values.tolist() == [-1, 1, -1, 1]


def test_an_epd_line_without_a_result_is_refused(saved):
    with pytest.raises(FormatError, match="line 2 needs a result"):
        labelled_positions(saved("set.epd", f'{BACK_RANK} c9 "1-0";\n{BACK_RANK}'))


def test_training_on_positions_learns_that_a_rook_wins_and_overwrites_nothing(saved, capfd):
    lines = f'{BACK_RANK} c9 "1-0";\n6k1/5ppp/8/8/8/8/8/4K3 w - - c9 "0-1";\n' * 20
    path = saved("set.epd", lines)
    command = [
        "train",
        "chess:evaluation=material",
        "--positions",
        str(path),
        "--output",
        f"{path}.npz",
    ]
    assert main(command) == 0
    pawn, knight, _, rook, _ = search.LinearEvaluator.load(f"{path}.npz").weights
    assert rook > 3 * pawn > knight == 0
    assert main(command) == 2
    assert "already exists" in capfd.readouterr().err


def analysed(capfd, *arguments):
    assert (
        main(["analyse", "chess", *map(str, arguments), "--bot", "minimax:depth=4", "--json"]) == 0
    )
    return json.loads(capfd.readouterr().out)


def test_analysing_a_game_shows_the_blunder_and_a_better_move(saved, capfd):
    path = saved("games.PGN", f"1. e4 *\n\n{FOOLS}")
    *_, blunder, mate = analysed(capfd, path, "--game", 2)["moves"]
    assert (blunder["move"], blunder["value"], blunder["score"]["mate"]) == ("g4", -1, -1)
    assert blunder["better"] not in (None, "g4")
    assert blunder["best_value"] > -1
    assert (mate["move"], mate["better"], mate["score"]["mate"]) == ("Qh4#", None, 1)
    assert main(["analyse", "chess", str(path), "--game", "3"]) == 2


def test_analysing_a_suite_counts_what_is_solved(saved, capfd):
    demands = ["bm Ra8#", "bm Ra7", "am Ra8#", "am Ra7", "dm 1", "id unjudged"]
    lines = [f"{BACK_RANK} {demand};" for demand in demands] + [f"{chess.Board().epd()} dm 3;"]
    found = analysed(capfd, saved("suite.epd", "\n".join(lines)))
    assert [row["solved"] for row in found["positions"]] == [
        True,
        False,
        False,
        True,
        True,
        None,
        False,
    ]
    assert (found["solved"], found["total"]) == (3, 6)


def test_analysing_a_fen_gives_a_chess_score(capfd):
    found = analysed(capfd, BACK_RANK)
    assert (found["move"], found["mate"], found["centipawns"]) == ("a1a8", 1, None)


def test_only_chess_imports_python_chess():
    code = (
        "import sys, games, plyward.matches; games.chess.is_chess(1); print('chess' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
