import json
import random

import pytest

import planning
import plyward
from plyward.cli import main
from plyward.comparisons.experiment import SETTINGS, known_keys, make_experiment, read_toml

OWN = """
from support_comparisons import Corridor, dithers

def plan(model, K=1):
    return lambda place: "walk"
"""
CLEAN = """title = "Café"
seeds = 2

[[problems]]
name = "modèles/mine.py:Corridor"
length = [2, 3]

[[algorithms]]
name = "modèles/mine.py:plan"
label = "Pressé"
K = 2

[[algorithms]]
name = "dyna_q:alpha=0.5"
planning_steps = [0, 5]

[budget]
calls = [1e3, 20]
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "modèles").mkdir()
    (tmp_path / "modèles" / "mine.py").write_text(OWN)
    return tmp_path


def plan_of(path, text):
    path.write_bytes(text.encode())
    return make_experiment(known_keys(read_toml(path), SETTINGS, "it"), path.parent).plan


def test_lists_multiply_out_into_labelled_entries(folder):
    plan = plan_of(folder / "e.toml", CLEAN)
    assert [each.label for each in plan.problems] == [
        f"modèles/mine.py:Corridor:length={length}" for length in (2, 3)
    ]
    assert [each.label for each in plan.algorithms] == [
        "Pressé",
        "dyna_q:alpha=0.5,planning_steps=0",
        "dyna_q:alpha=0.5,planning_steps=5",
    ]
    assert (plan.budgets, plan.size(), len(set(plan.cells()))) == ([1000, 20], 24, 24)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("seeds", "Seeds").replace("[[problems]]", "[[PROBLEMS]]"),
        CLEAN.replace("name =", "Name =").replace("calls", "Calls").replace("K =", "k ="),
        CLEAN.replace("planning_steps", "Planning-Steps").replace("dyna_q", "Dyna-Q"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_experiment(folder, saved):
    plans = plan_of(folder / "clean.toml", CLEAN), plan_of(folder / "ÉTÉ.TOML", saved)
    clean, other = (
        [
            plan.title,
            plan.budgets,
            plan.seeds,
            *(e.fingerprint for e in plan.problems + plan.algorithms),
        ]
        for plan in plans
    )
    assert other == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds", "seds", "no key 'seds': did you mean 'seeds'?"),
        ("[[problems]]", "[[problem]]", "no key 'problem': did you mean 'problems'?"),
        ("calls", "cals", "no key 'cals': did you mean 'calls'?"),
        ("planning_steps", "planing_steps", "'planing_steps': did you mean 'planning_steps'?"),
        ("length", "lenght", "no parameter 'lenght': did you mean 'length'?"),
        ("K = 2", "KK = 2", "no parameter 'KK': did you mean 'K'?"),
        ("label", "lable", "'lable': did you mean 'label'?"),
        ("dyna_q:", "dynaq:", "no algorithm called 'dynaq': did you mean 'dyna_q'?"),
        ('name = "dyna', 'nmae = "dyna', "'nmae': did you mean 'name'?"),
        ("[budget]", "seeds = 3\n[budget]", "put it above any [table]"),
        ("20]", "20]\nseeds = 3", "put that setting above any [table]"),
        ("20]", "20]\nseconds = 3", "not calls and seconds"),
        ("[0, 5]", "[]", "the list for 'planning_steps' is empty"),
        ("[0, 5]", "[5, 5]", "2 algorithms are called"),
        ("[1e3, 20]", "0.5", "whole numbers"),
        ("seeds = 2", "seeds = 2\nSeeds = 3", "gives 'seeds' twice"),
        ("seeds = 2", "seeds = 2\ngames = 3", "games must be even"),
        ("seeds = 2", "seeds = ", "is not valid TOML"),
        ("seeds = 2", "seeds = 900000", "cells, and the most is 1,000,000"),
        ("K = 2", "".join(f"k{n} = {list(range(100))}\n" for n in range(6)), "the most is"),
    ],
)
def test_a_slip_is_named_with_its_remedy_before_anything_is_written(
    folder, capsys, old, new, message
):
    (folder / "e.toml").write_bytes(CLEAN.replace(old, new).encode())
    assert main(["compare", str(folder / "e.toml")]) == 2
    assert message in (error := capsys.readouterr().err)
    assert error.count("\n") == 1
    assert not (folder / "e.results.jsonl").exists()


def test_a_mutated_file_is_read_or_refused(folder):
    rng, refused = random.Random(0), 0
    scraps = ["[]", "{}", "[[1]]", "true", "nan", "-1", "1979-05-27", '""', "{a=1}", '"vi"', "[{}]"]
    for _ in range(300):
        lines = CLEAN.splitlines()
        at = rng.randrange(len(lines))
        lines[at] = f"{lines[at].partition('=')[0].strip('[] ') or 'x'} = {rng.choice(scraps)}"
        try:
            plan_of(folder / "e.toml", "\n".join(lines))
        except (ValueError, TypeError):
            refused += 1
    assert 100 < refused < 300


def test_other_encodings_and_huge_files_are_refused(tmp_path):
    for data, message in (CLEAN.encode("utf-16"), "not UTF-8"), (b"#" * (2 << 20), "over 1 MiB"):
        (tmp_path / "e.toml").write_bytes(data)
        with pytest.raises(planning.FormatError, match=message):
            plyward.compare(tmp_path / "e.toml")


def test_the_command_saves_resumes_and_shows_its_results_again(folder, capsys):
    path = folder / "e.toml"
    path.write_bytes((CLEAN.partition('[[algorithms]]\nname = "dyna')[0]).encode())

    def printed(*arguments):
        assert main(["compare", *map(str, arguments)]) == 0
        return capsys.readouterr().out

    first = json.loads(printed(path, "--json", "--csv", folder / "t.csv"))
    assert (first["cells"], first["resumed"], first["rows"][0]["value"]) == (4, 0, 0.5)
    assert len((folder / "t.csv").read_text("utf-8").splitlines()) == 5
    assert json.loads(printed(path, "--json"))["rows"] == first["rows"]
    assert "4 cells, 4 resumed" in printed(folder / "e.results.jsonl")
    assert main(["compare", str(path), "--report", str(folder / "e.results.jsonl")]) == 2
    assert "already in use" in capsys.readouterr().err
