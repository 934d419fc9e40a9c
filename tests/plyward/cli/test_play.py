import io
import json

import pytest

import games
from plyward.cli import main

FIRST_LEGAL = "def bot(game, state):\n    return next(iter(game.actions(state)))\n"


@pytest.fixture
def play(monkeypatch, capsys, tmp_path):
    """Play against a bot that takes its first legal move. Gives the result and the dialogue."""
    (tmp_path / "first.py").write_text(FIRST_LEGAL)

    def run(arguments, *typed):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        bot = ["--bot", f"{tmp_path / 'first.py'}:bot"]
        assert main(["play", *arguments, *bot, "--seed", "3", "--json"]) == 0
        out, dialogue = capsys.readouterr()
        return json.loads(out), dialogue

    return run


@pytest.mark.parametrize(
    ("player", "typed", "result", "rewards"),
    [
        ("1", "4 5 6", "win", [1, -1]),
        ("1", "9 8 6", "loss", [-1, 1]),
        ("2", "2 5 8", "win", [-1, 1]),
        ("1", "2 5 4 7 9", "draw", [0, 0]),
        ("1", "5 quit 9", "unfinished", [0, 0]),
    ],
)
def test_the_result_is_the_persons(play, player, typed, result, rewards):
    fields, _ = play(["tic_tac_toe", "--player", player], *typed.split())
    assert (fields["result"], fields["rewards"]) == (result, rewards)


def test_a_mistyped_move_asks_again(play):
    fields, dialogue = play(["tic_tac_toe"], "x", "", "10", "\x1b[2J", " 5 ", "5")
    assert fields["moves"] == ["5", "1"]
    assert "'5' is not legal here: try 2, 3, 4, 6, 7, 8, 9" in dialogue
    assert "\x1b" not in dialogue


def test_undo_takes_back_a_move_and_its_reply(play):
    fields, dialogue = play(["tic_tac_toe"], "undo", "5", "9", "UNDO", "7")
    assert fields["moves"] == ["5", "1", "7", "2"]
    assert "no move to take back" in dialogue


def test_a_hint_finds_the_win_and_plays_nothing(play):
    fields, dialogue = play(["tic_tac_toe", "1425"], "hint")
    assert "Hint: 3, worth +1.00" in dialogue
    assert fields["moves"] == []


def test_a_forced_roll_is_made_and_undo_gives_no_new_dice(play):
    _, dialogue = play(["pig", "0+2", "0"], *["roll", "undo"] * 6)
    rolls = [before.split("\n")[0] for before in dialogue.split("Your move: roll\n")[1:]]
    assert len(rolls) == 6
    assert len(set(rolls)) == 1
    assert rolls[0].startswith("You: roll; a ")
    assert play(["pig"])[0]["moves"][0] == "roll"


def test_a_forced_pass_is_made_for_the_person(play):
    fields, _ = play(["othello", "OX....../" + "......../" * 6 + "OX...... X"])
    assert fields["moves"] == ["pass", "c1", "pass", "c8"]
    assert fields["result"] == "loss"


def test_a_third_repetition_draws_counting_the_moves_before_the_start(play):
    fields, _ = play(["chess", "Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 Ng1"], "Ng8")
    assert (fields["result"], fields["moves"]) == ("draw", ["f6g8"])


@pytest.mark.parametrize("name", games.names())
def test_every_game_takes_a_move_that_it_lists(play, name):
    before, dialogue = play([name], "moves")
    move = dialogue.split("Your move: moves\n")[1].split(",")[0]
    after, _ = play([name], move)
    assert after["moves"][: len(before["moves"]) + 1] == [*before["moves"], move]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["tic_tac_toe", "--player", "3"], "from 1 to 2"),
        (["tic_tac_toe", "14253"], "already over"),
        (["tic_tac_toe", "--bot", "mcst"], "did you mean 'mcts'"),
        (["tiger"], "hides its state"),
    ],
)
def test_a_mistake_in_the_command_is_one_line(capsys, arguments, cause):
    assert main(["play", *arguments]) == 2
    out, error = capsys.readouterr()
    assert not out
    assert cause in error
