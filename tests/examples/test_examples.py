"""Each example runs as a script, without warnings, and prints what it should."""

import re
import subprocess
import sys

import pytest
from support_models import ROOT

import plyward


@pytest.fixture
def run(tmp_path):
    def output(name):
        command = [sys.executable, str(ROOT / "examples" / f"{name}.py")]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return output


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text)]


def test_a_dearer_machine_is_kept_longer_and_simulation_agrees(run):
    printed = run("your_own_mdp")
    first, second, third = map(int, re.findall(r"at wear (\d+)", printed))
    *_, value, low, high = numbers(printed)
    assert first < second < third
    assert low < value < high


def test_boutons_strategy_splits_its_games_with_minimax(run):
    printed = run("your_own_game")
    assert "opens with a2" in printed  # 1 ^ 4 ^ 5 == 0
    assert "Against minimax, xor wins 20 and loses 20" in printed


def test_the_robot_finds_itself(run, tmp_path):
    pytest.importorskip("matplotlib")
    assert "at cell 5" in run("tracking_a_belief").splitlines()[-1]
    assert (tmp_path / "belief.png").read_bytes().startswith(b"\x89PNG")


def test_training_beats_no_training(run):
    assert int(re.search(r"scores (\d+)%", run("training_an_evaluator"))[1]) > 70


def test_four_planners_come_close_to_one_value(run):
    regrets = {line.split()[0]: numbers(line)[1] for line in run("four_planners").splitlines()[1:]}
    assert regrets["DP"] == regrets["LP"] == 0
    assert 0 <= regrets["Dyna"] < 0.05
    assert 0 <= regrets["MCTS"] < 0.05


def test_the_gallery_is_drawn(run, tmp_path):
    pytest.importorskip("matplotlib")
    run("gallery")
    assert (tmp_path / "gallery.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_ends_with_a_report(run, tmp_path):
    pytest.importorskip("matplotlib")
    printed = run("demo")
    assert printed.count("start value 0.7053") == 2
    assert "wins." in printed or "draw." in printed
    assert "report.html" in printed.splitlines()[-1]
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_experiment_runs_every_cell(tmp_path):
    result = plyward.compare(ROOT / "examples" / "experiment.toml", results=tmp_path / "out.jsonl")
    assert {row["status"] for row in result.rows} == {"ok"}
    assert len(result.rows) == 2 * 5 * 4 * 10
