import copy
import time

import chess
import chess.pgn
import pytest
from support_models import run_script
from support_uci import Scripted, installed

import games
import plyward
from games import Turn
from plyward.matches.openings import read_positions

CHESS = games.load("chess")
SHUFFLE = {"g1": "g1f3", "f3": "f3g1", "g8": "g8f6", "f6": "f6g8"}


def shuffles(game, state):
    legal = [game.format_action(state, action) for action in game.actions(state)]
    return next(move for move in SHUFFLE.values() if move in legal)


def ends(engine):
    for _ in range(500):
        if not engine.running():
            return True
        time.sleep(0.01)
    return False


@pytest.mark.parametrize(
    ("name", "options"),
    [("stockfish", "Skill_Level=20,depth=6"), ("glaurung", "Threads=1,OwnBook=false,seconds=0.05")],
)
def test_real_engines_find_a_mate(name, options):
    bot = games.bot(f"uci:{installed(name)}:{options}")
    assert bot.choose(CHESS, CHESS.parse("f3 e5 g4"), Turn(None)) == "d8h4"
    bot.close()


def test_an_engine_is_told_its_options_its_limits_and_the_whole_game(tmp_path):
    engine = Scripted(tmp_path)
    bot = games.bot(f"{engine.spec}:skill level=3,depth=4,nodes=500")
    moves = [
        "e2e4",
        "a7a6",
        "e4e5",
        "d7d5",
        "e5d6",
        "g8f6",
        "d6c7",
        "e7e6",
        "c7b8n",
        "f8e7",
        "g1f3",
        "e8g8",
    ]
    states = [CHESS.parse(" ".join(moves[:count])) for count in range(len(moves) + 1)]
    for count in 4, 12, 2:
        bot.choose(CHESS, states[count], Turn(None, states[:count]))
        assert engine.heard("position")[-1].split() == [
            "position",
            "startpos",
            "moves",
            *moves[:count],
        ]
    assert engine.heard("setoption") == ["setoption name Skill Level value 3"]
    assert engine.heard("go")[-1] == "go depth 4 nodes 500"
    assert len(engine.heard("ucinewgame")) == 1


def test_an_engine_gets_both_clocks_or_a_move_time(tmp_path):
    engine = Scripted(tmp_path)
    bot, after = games.bot(engine.spec), CHESS.parse("e4")
    bot.choose(CHESS, after, Turn(None, (), 0.3, 5.0, increment=0.1, opponents_clock=7.0))
    bot.choose(CHESS, after, Turn(None, (), 0.3, 0.3))
    assert engine.heard("go")[1:] == [
        "go wtime 7000 btime 5000 winc 100 binc 100",
        "go movetime 300",
    ]


def test_an_engine_ends_with_its_bot_and_a_copy_has_its_own(tmp_path):
    engine = Scripted(tmp_path)
    bot = games.bot(engine.spec)
    bot.new_game(CHESS)
    twin = copy.copy(bot)
    twin.new_game(CHESS)
    assert len(engine.running()) == 2
    del bot, twin
    assert ends(engine)


def test_a_script_that_leaves_its_engine_open_still_exits(tmp_path):
    engine = Scripted(tmp_path)
    run_script(
        tmp_path, f"import games; b = games.bot({engine.spec!r}); b.new_game(games.load('chess'))"
    )
    assert engine.heard("quit")
    assert ends(engine)


@pytest.mark.parametrize(
    ("fault", "ending"), [("crash", "crash"), ("hang", "time"), ("illegal", "illegal move")]
)
def test_a_faulty_engine_forfeits_that_game_only(tmp_path, fault, ending):
    engine = Scripted(tmp_path, fault)
    with pytest.warns(plyward.MatchWarning):
        result = plyward.match(
            CHESS, engine.spec, "random", 2, clock="1+0.5", max_plies=6, pgn=tmp_path / "out.pgn"
        )
    assert [record.ending for record in result.records] == [ending, "too long"]
    assert "winc 500" in engine.heard("go")[-1]
    written = list(games.chess.read_pgn(tmp_path / "out.pgn"))
    assert [game.headers["Result"] for game in written] == ["0-1", "1/2-1/2"]
    assert ends(engine)


def test_a_wrong_spec_is_an_error_and_not_a_forfeit(tmp_path):
    engine = Scripted(tmp_path)
    with pytest.raises(ValueError, match="'no-such-engine' was not found"):
        games.bot("uci:no-such-engine")
    with pytest.raises(ValueError, match="did you mean 'Skill_Level'"):
        plyward.match(CHESS, f"{engine.spec}:Skil_Level=2", "random", 2)
    with pytest.raises(ValueError, match="does not answer as a UCI engine"):
        games.bot("uci:true").new_game(CHESS)
    with pytest.raises(ValueError, match="plays chess, not TicTacToe"):
        games.bot(engine.spec).new_game(games.load("tic_tac_toe"))


def test_openings_may_be_lines_of_moves_or_fens(tmp_path):
    lines = ["1. e4 c5", "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"]
    (tmp_path / "book.txt").write_text("\n".join(lines))
    found = read_positions(CHESS, tmp_path / "book.txt", 9)
    assert [position.state for position in found] == [CHESS.parse(line) for line in lines]


def test_a_match_counts_repetitions_from_the_opening_and_writes_it_to_pgn(tmp_path):
    book, out = tmp_path / "book.PGN", tmp_path / "out.pgn"
    book.write_text("1. Nf3 Nf6 2. Ng1 *\n")
    bot = games.bot(shuffles)
    bot.name = 'a "name"]\n[Result "1-0"] \\'
    result = plyward.match(CHESS, bot, shuffles, 2, openings=book, pgn=out)
    assert [(r.ending, len(r.moves), r.score) for r in result.records] == [("finished", 5, 0.5)] * 2
    with out.open() as file:
        first, second = chess.pgn.read_game(file), chess.pgn.read_game(file)
    assert first.end().board().is_repetition(3)
    assert len(list(first.mainline_moves())) == 8
    assert first.headers["White"] == second.headers["Black"] == bot.name.replace("\n", " ")
    assert first.headers["Result"] == "1/2-1/2"


def test_pgn_results_agree_with_the_mates_on_the_board(tmp_path):
    (tmp_path / "book.epd").write_text('6k1/5ppp/8/8/8/8/8/R3K3 w - - id "back rank";\n')
    out = tmp_path / "out.pgn"
    plyward.match(CHESS, *["minimax:depth=2"] * 2, 2, openings=tmp_path / "book.epd", pgn=out)
    written = games.chess.read_pgn(out)
    assert [(game.headers["Result"], game.board.result()) for game in written] == [
        ("1-0", "1-0")
    ] * 2


def test_a_pgn_file_that_cannot_be_written_is_refused_before_the_match(tmp_path):
    book = tmp_path / "book.pgn"
    book.write_text("1. e4 *")
    for game, pgn, message in [
        ("chess", book, "holds the openings"),
        ("chess", tmp_path / "no" / "out.pgn", "cannot write"),
        ("hex", tmp_path / "out.pgn", "PGN is for chess"),
    ]:
        with pytest.raises(ValueError, match=message):
            plyward.match(
                game, "random", "random", openings=book if game == "chess" else None, pgn=pgn
            )


def test_minimax_keeps_its_table_through_a_timed_game_only():
    def nodes(spec):
        bot, counts = games.bot(spec), []
        for _ in range(2):
            bot.new_game(CHESS)
            counts += [bot.choose(CHESS, CHESS.start(), Turn(None)).nodes for _ in range(2)]
        return counts

    fresh, warm, next_game, _ = nodes("minimax:depth=6,seconds=60,megabytes=4")
    assert warm < fresh == next_game
    assert len(set(nodes("minimax:depth=6"))) == 1
