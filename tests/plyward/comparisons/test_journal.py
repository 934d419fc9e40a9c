import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support_comparisons import Corridor, dithers, timeless, walks

import planning
import plyward
from plyward.comparisons.fingerprint import fingerprint
from plyward.comparisons.journal import Journal

STORED = Path(__file__).parents[2] / "stored" / "comparison_1.jsonl"


def run(path, **changes):
    settings = {"problems": {"hall": Corridor()}, "algorithms": {"mine": dithers}, "seeds": 3}
    return plyward.compare(settings | changes, results=path)


def test_a_torn_line_costs_one_cell_and_an_experiment_may_grow(tmp_path):
    whole = run(path := tmp_path / "r.jsonl")
    path.write_bytes(path.read_bytes()[:-20])
    assert plyward.load_comparison(path).stop == "interrupted"
    grown = run(path, seeds=4, algorithms={"mine": dithers, "other": walks})
    assert (grown.resumed, grown.cells) == (2, 8)
    assert timeless(grown)[:3] == timeless(whole)
    assert plyward.load_comparison(path).rows == grown.rows


def test_a_whole_last_line_without_its_line_end_is_kept(tmp_path):
    (path := tmp_path / "r.jsonl").write_bytes(STORED.read_bytes().replace(b"\n", b"\r\n")[:-2])
    with Journal.open(path) as journal:
        journal.add(machine={"cores": "1"})
    result = plyward.load_comparison(path)
    assert (result.cells, len(result.machines)) == (6, 2)


def test_results_of_another_experiment_are_neither_reused_nor_overwritten(tmp_path):
    run(path := tmp_path / "r.jsonl", algorithms={"mine": dithers, "kept": walks})
    before = path.read_bytes()
    edited = {"algorithms": {"mine": walks, "kept": walks}}
    for changes, message in (
        (edited, "the algorithm 'mine' has changed"),
        ({"problems": {"hall": Corridor(4)}}, "the problem 'hall' has changed"),
        ({}, "the algorithm 'kept' is gone"),
        ({"horizon": 5}, "horizon was not set and is 5"),
    ):
        with pytest.raises(ValueError, match=message):
            run(path, **changes)
    assert path.read_bytes() == before
    redone = plyward.compare(
        edited, problems={"hall": Corridor()}, seeds=3, results=path, redo=True
    )
    assert (redone.resumed, {row["value"] for row in redone.rows}) == (3, {0.25})
    assert path.read_bytes().startswith(before)
    assert plyward.load_comparison(path).rows == redone.rows


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"my notes", "is left alone"),
        (b'{"kind": "comparison", "version": 2}\n', "upgrade Plyward"),
        (STORED.read_bytes().replace(b'"status"', b"status", 1), "line [0-9]+ is damaged"),
    ],
)
def test_a_foreign_newer_or_damaged_file_is_refused_untouched(tmp_path, data, message):
    (path := tmp_path / "r.jsonl").write_bytes(data)
    with pytest.raises(planning.FormatError, match=message):
        run(path)
    assert path.read_bytes() == data


def test_a_mutated_results_file_is_shown_or_refused(tmp_path):
    rng, whole, refused = random.Random(0), STORED.read_bytes(), 0
    for _ in range(300):
        at = rng.choice([n for n, byte in enumerate(whole) if byte == ord(":")])
        end = min(whole.find(stop, at) % len(whole) for stop in (b",", b"}"))
        scrap = rng.choice(
            [b"null", b'"x"', b"[]", b"-1", b"1e999", b"NaN", b"{}", b"true", b"0.5"]
        )
        (path := tmp_path / "r.jsonl").write_bytes(whole[: at + 1] + scrap + whole[end:])
        try:
            result = plyward.load_comparison(path)
        except planning.FormatError:
            refused += 1
        else:
            assert str(result)
            result.to_json(tmp_path / "r.json")
    assert 50 < refused < 300


def test_two_runs_cannot_share_a_file(tmp_path):
    with Journal.open(tmp_path / "r.jsonl"), pytest.raises(OSError, match="another run"):
        run(tmp_path / "r.jsonl")


def test_a_fingerprint_follows_helpers_and_data_but_not_use_or_line_numbers(tmp_path):
    def digest(source):
        scope = {}
        exec(compile(source, str(tmp_path / "mine.py"), "exec"), scope)
        return fingerprint(scope["plan"])

    source = (
        "SCALE = {'a': [1]}\ndef helper(): return SCALE\ndef plan(m): return lambda s: helper()"
    )
    assert digest(source) == digest(f"# a comment\n{source}\nunused = 1")
    assert digest(source) != digest(source.replace("[1]", "[2]"))
    assert digest(source) != digest(source.replace("return SCALE", "return [SCALE]"))
    table = planning.MDP([[0.5, 0.5]] * 2, [1.0, 0.0], 0.5, states=["a", "b"])
    before = fingerprint(table)
    assert len(table.successor) + table.state_labels.index("b") == 5
    assert before == fingerprint(table) != fingerprint(table.replace(discount=0.6))


SCRIPT = """
import pathlib, sys, time
import plyward
from support_comparisons import Corridor, dithers

def mine(model, seed, rng):
    with open("started", "a") as file:
        file.write(f"{seed} ")
    if seed == 3 and not pathlib.Path("go").exists():
        time.sleep(60)
    return dithers(model, rng) if {"a", "b", "c"} else None

result = plyward.compare(problems=[Corridor()], algorithms=[mine], seeds=5, results="r.jsonl")
print(result.stop, result.resumed, result.cells)
"""


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_or_interrupted_run_resumes_with_the_cell_that_was_running(tmp_path, how):
    (tmp_path / "script.py").write_text(SCRIPT)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}}
    command, saved = [sys.executable, "script.py"], tmp_path / "r.jsonl"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as script:
        while script.poll() is None and not (
            saved.exists()
            and saved.read_bytes().count(b'"rows"') == 3
            and "3" in (tmp_path / "started").read_text()
        ):
            time.sleep(0.02)
        script.send_signal(how)
        assert script.communicate(timeout=20)[0] == "interrupted 0 3\n" * (how == signal.SIGINT)
    (tmp_path / "go").touch()
    assert subprocess.check_output(command, text=True, **options) == "finished 3 5\n"
    assert (tmp_path / "started").read_text().split() == list("012334")
