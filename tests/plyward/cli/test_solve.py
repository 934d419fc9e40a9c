import csv
import json
import sys
from pathlib import Path

import pytest

import planning
from plyward.cli import main

COSTS = (
    "state,action,next_state,probability,cost\n=a,slow,b,1,5\n=a,-fast,b,.5,2\n=a,-fast,=a,.5,2\n"
)
HIDDEN_COSTS = """discount: 0.5
values: cost
states: 2
actions: pay
observations: 1
T: * identity
O: * uniform
R: * : * : * : * 3
"""


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("costs.csv").write_text(COSTS)


@pytest.fixture
def solve(capsys):
    def solve(*arguments):
        assert main(["solve", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return solve


@pytest.mark.parametrize("method", ["auto", "vi", "PI", "mpi", "lp"])
def test_a_published_file_has_its_known_value(solve, shared, method):
    path = shared / "mdp" / "machine_replacement_mdp.csv"
    result = solve(path, "--discount", 0.99, "--method", method)
    assert result["value"] == result["values"][0] == pytest.approx(-69.564175, abs=2e-6)
    assert result["converged"]
    assert result["lower"] <= result["value"] <= result["upper"]


def test_a_domain_takes_parameters_and_options(solve):
    result = solve("gambler:goal=4,p=0.25")
    assert result["values"] == pytest.approx([0, 0.0625, 0.25, 0.4375, 0], abs=1e-6)
    assert solve("gambler:goal=4,p=0.25", "--discount", 0.5)["values"][1] == pytest.approx(1 / 32)
    assert solve("quiz_show", "--horizon", 2)["value"] == pytest.approx(90)
    assert solve("forest", "--criterion", "average")["gain"] == pytest.approx(4 * 0.81)


def test_a_users_class_is_solved_under_the_discount_given(solve):
    Path("tap.py").write_text(
        "import planning\n"
        "class Tap(planning.Model):\n"
        "    compilable = False\n"
        "    def start(self): return print('chatter') or 0\n"
        "    def actions(self, state): return ['drip']\n"
        "    def step(self, state, action): return 0, 1.0\n"
    )
    assert solve("tap.py:Tap", "--discount", 0.75)["value"] == pytest.approx(4)


def test_costs_are_printed_as_costs(solve, capsys):
    result = solve("costs.csv")
    assert result["lower"] <= result["value"] == pytest.approx(4)
    assert result["value"] <= result["upper"]
    assert (result["values"][0], result["actions"][result["policy"][0]]) == (
        result["value"],
        "-fast",
    )
    assert main(["solve", "costs.csv"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert (lines[0][0], float(lines[0][1])) == ("cost", pytest.approx(4))
    assert ["b", "0", "-"] in lines


def test_output_is_an_archive_or_a_sheet_in_which_labels_stay_text(solve):
    solve("costs.csv", "--output", "answer.npz")
    assert planning.load("answer.npz").policy("=a") == "-fast"
    solve("costs.csv", "--output", "answer.csv")
    header, first, last = csv.reader(Path("answer.csv").read_text().splitlines())
    assert (header, last) == (["state", "cost", "action"], ["b", "0.0", ""])
    assert (first[0], float(first[1]), first[2]) == ("'=a", pytest.approx(4), "'-fast")


def test_a_log_says_which_pairs_it_never_saw(solve, capsys):
    Path("log.csv").write_text("state,action,next_state,reward\na,x,b,1\na,y,a,0\nb,x,a,1\n")
    assert solve("log.csv", "--discount", 0.5)["unseen"] == [["b", "y"]]
    hopeful = solve("log.csv", "--discount", 0.5, "--unseen-value", 10)
    assert hopeful["value"] == pytest.approx(1 + 0.5 * 10)
    main(["solve", "log.csv", "--discount", "0.5"])
    assert "never tried (1): ('b', 'y')" in capsys.readouterr().out


def test_a_pomdps_bounds_are_printed_as_costs(solve):
    Path("pay.pomdp").write_text(HIDDEN_COSTS)
    result = solve("pay.pomdp")
    assert 6 - 1e-3 <= result["lower"] <= 6 <= result["upper"] <= 6 + 1e-3
    assert result["action"] == "pay"


@pytest.mark.filterwarnings("default::planning.ConvergenceWarning")
@pytest.mark.parametrize("terminal", [True, False])
def test_a_pomdps_bounds_are_shown_closing_only_on_a_terminal(
    shared, capsys, monkeypatch, terminal
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    assert main(["solve", str(shared / "pomdp" / "Hallway.pomdp"), "--seconds", "0.6"]) == 0
    printed = capsys.readouterr()
    assert (", gap " in printed.err) == terminal
    assert ", gap " not in printed.out


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        (["gamblr"], "did you mean 'gambler'"),
        (["missing.csv"], "missing.csv: No such file"),
        (["costs.txt"], "cannot tell what"),
        (["costs.csv", "--discount", "1.5"], "discount must be between 0 and 1"),
        (["costs.csv", "--output", "costs.csv"], "would overwrite the problem"),
        (["costs.csv", "--output", "answer.xlsx"], "--output must end in"),
        (["costs.csv", "--unseen-value", "0"], "for a CSV log"),
        (["forest", "--discount", "1"], "use --discount below 1"),
        (["forest", "--max-states", "2"], "pass --max-states"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, fault, capsys):
    assert main(["solve", *arguments]) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert fault in printed.err


def test_discount_serves_for_a_cassandra_file_that_has_none(tmp_path, capsys):
    (tmp_path / "one.mdp").write_text("states: 1 actions: 1\nT: 0 identity\nR: 0 : 0 : 0 3")
    assert main(["solve", str(tmp_path / "one.mdp"), "--discount", "0.5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(6)


def test_unseen_value_serves_for_a_log_that_cannot_be_solved_without_it(tmp_path, capsys):
    (tmp_path / "log.csv").write_text("state,action,next_state,cost,done\na,x,b,1,no")
    assert main(["solve", str(tmp_path / "log.csv"), "--unseen-value", "4", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["value"] == pytest.approx(5)
