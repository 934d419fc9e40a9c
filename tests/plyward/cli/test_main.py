import io
import json
import math
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
import typer

from planning import Stop
from plyward.cli import main
from plyward.cli.output import format_table, report

OWN = """
from dataclasses import dataclass
from support_bots import Pile

@dataclass(frozen=True)
class Small(Pile):
    size: int = 4

class Broken(Pile):
    def actions(self, state):
        return [1 / 0]

def chatty(game, state, take=1):
    print("thinking")
    return min(take, state[0])

def wild(game, state):
    return 99
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "games.py").write_text(OWN)  # the name of one of Plyward's packages
    return tmp_path / "games.py"


@pytest.fixture
def run(capfd):
    def command(*arguments):
        status = main(arguments)
        return status, *capfd.readouterr()

    return command


def strict(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "plyward", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "analyse" in done.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "numba", "rich", "planning"}


def test_version(run):
    assert run("--version") == (0, f"plyward {version('plyward')}\n", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("analyze", "No such command"),
        ("analyse conect_four", "did you mean 'connect_four'"),
        ("analyse connect_four:rose=5", "did you mean 'rows'"),
        ("analyse connect_four 448", "'8' is not legal"),
        ("analyse connect_four 1212121", "already over"),
        ("analyse connect_four --bot mcts:1000", "should read key=value"),
        ("analyse connect_four --bot mcts:simulations=many", "positive number"),
        ("analyse connect_four --bot minimax:evaluator=nowhere.npz", "nowhere.npz"),
        ("analyse nowhere.py:Game", "no file nowhere.py"),
        ("analyse openspiel:kuhn_poker", "hidden information"),
        ("analyse tiger", "hides its state"),
        ("match hex random", "Missing argument"),
        ("match hex random random --games many", "--games"),
        ("match hex random random --sprt 5", "ELO0,ELO1"),
        ("match hex random random --clock 1 --move-time 1", "either"),
        ("match hex random random --openings nowhere.txt", "nowhere.txt"),
    ],
)
def test_a_mistake_is_one_line_and_status_2(run, line, message):
    status, out, err = run(*line.split())
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_a_fault_in_the_users_code_is_given_with_its_line(run, own):
    for line in (["analyse", f"{own}:Broken"], ["match", f"{own}:Broken", "random", "random"]):
        status, _, err = run(*line)
        assert (status, err.count("\n")) == (2, 1)
        assert "games.py, line 11: ZeroDivisionError" in err


def test_a_file_that_starts_a_match_on_import_is_stopped(run, own):
    own.write_text(  # the lock cannot be sent, so workers must import the file
        f"{OWN}import plyward, threading\nlock = threading.Lock()\n"
        "def locked(game, state): return lock and 1\nplyward.match(Small(), locked, 'random', 2)"
    )
    status, _, err = run("analyse", f"{own}:Small")
    assert status == 2
    assert "starts a match or a comparison itself" in err


@pytest.mark.parametrize("bot", ["minimax", "mcts:simulations=3000"])
def test_analyse_gives_the_results_attributes(run, bot):
    status, out, err = run("analyse", "tic_tac_toe", "14", "25", "--bot", bot, "--json")
    found = strict(out)
    assert (status, err) == (0, "")
    expected = {"move": "3", "value": 1, "proven": True, "distance": 1, "line_moves": ["3"]}
    assert found.items() >= expected.items()
    assert found.keys() >= {"action", "line", "simulations", "nodes", "seconds", "compiled", "stop"}


def test_analyse_draws_the_position_and_names_the_move(run, own):
    _, out, _ = run("analyse", f"{own}:Small:size=5")
    assert out.startswith("(5, 0)\n")
    assert ["move", "2"] in [line.split() for line in out.splitlines()]


def test_what_a_bot_prints_stays_out_of_the_result(run, own):
    _, out, err = run("analyse", f"{own}:Small", "--bot", f"{own}:chatty:take=2", "--json")
    assert (strict(out)["action"], err) == (2, "thinking\n")
    _, out, err = run("match", f"{own}:Small", f"{own}:chatty", "random", "--games", "2", "--json")
    assert strict(out)["games"] == 2
    assert "thinking" in err


def test_a_sweep_by_forfeits_is_valid_json_with_a_warning_line(run, own):
    status, out, err = run("match", f"{own}:Small", "random", f"{own}:wild", "--games=4", "--json")
    result = strict(out)
    assert (status, result["wins"], result["draws"], result["losses"]) == (0, 4, 0, 0)
    assert result["elo"] > 0
    assert result["elo_upper"] is None
    assert [forfeit["ending"] for forfeit in result["forfeits"]] == ["illegal move"] * 4
    assert err.startswith("plyward: warning: ")
    assert err.count("\n") == 1


def test_a_match_in_text_gives_the_verdict_and_the_games(run):
    line = "match tic_tac_toe minimax random --sprt 0,200 --seed 1 --records"
    _, out, _ = run(*line.split())
    assert "H1 accepted" in out
    assert " 0 lost" in out
    assert "game 1, score" in out


def test_an_interrupted_result_is_printed_before_the_exit(capsys):
    with pytest.raises(typer.Exit) as raised:
        report({"values": np.array([1.5, math.nan]), "stop": Stop.INTERRUPTED}, True)
    assert raised.value.exit_code == 130
    assert strict(capsys.readouterr().out) == {"values": [1.5, None], "stop": "interrupted"}


def test_a_label_cannot_break_a_table_or_command_the_terminal():
    assert format_table([("a\nb\x1b[2J", 1.0)]) == "a b\\x1b[2J  1"


def test_a_label_that_the_locale_lacks_is_escaped(tmp_path, monkeypatch):
    table = tmp_path / "model.csv"
    table.write_text("state,action,next_state,probability,reward\ncafé,go,end,1,1\n", "utf-8")
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(written := io.BytesIO(), "ascii"))
    assert main(["solve", str(table)]) == 0
    assert b"caf\\xe9" in written.getvalue()
