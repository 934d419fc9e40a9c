"""Files that earlier code saved still open whole. Never rewrite one: add the new version's."""

import ast
import json
import re
import shutil

import numpy as np
import pytest
from support_models import ROOT
from support_readers import TabularNim, written
from support_tables import transitions

import games
import planning
import plyward
import search
from planning.files import load_archive

STORED = ROOT / "tests" / "stored"
CHECKS = {}


def checks(*names):
    """Name the stored files whose contents a function checks."""
    return lambda check: CHECKS.update(dict.fromkeys(names, check))


@checks("model_1.npz")
def _(path):
    table = planning.load(path)
    assert transitions(table) == {
        ("low", "wait"): {"low": (1, -1)},
        ("low", "charge"): {"low": (0.25, -4), "high": (0.75, -2)},
        ("high", "wait"): {"high": (0.5, 0), "low": (0.5, 0)},
    }
    assert (table.discount, table.costs, table.start()) == (0.9, True, 0)


@checks("robot.mdp")
def _(path):
    table = planning.load(path)
    assert transitions(table).items() >= transitions(planning.load(STORED / "model_1.npz")).items()
    assert (table.discount, table.costs, table.start()) == (0.9, True, 0)


@checks("solution_1.npz")
def _(path):
    solution, world = planning.load(path), planning.domains.load("four_by_three")
    assert transitions(solution.model) == transitions(planning.tabulate(world))
    assert (solution.converged, solution.criterion) == (True, "total")
    assert solution.value == solution.value_of((2, 0)) == pytest.approx(0.705, abs=5e-4)
    assert solution.policy((2, 3)).name == "LEFT"


def check_tiger(table):
    assert list(table.state_labels) == ["tiger-left", "tiger-right"]
    assert list(table.action_labels) == ["listen", "open-left", "open-right"]
    assert (table.discount, table.reward.tolist()) == (0.95, [-1, -100, 10, -1, 10, -100])
    assert table.matrix().toarray()[:, 0].tolist() == [1, 0.5, 0.5, 0, 0.5, 0.5]
    heard = planning.update_belief(table, planning.start_belief(table), "listen", "hear-left")
    assert heard == pytest.approx([0.85, 0.15])


@checks("pomdp_1.npz", "tiger.pomdp")
def _(path):
    check_tiger(planning.load(path))


@checks("pomdp_policy_1.npz", "tiger.alpha", "tiger.policy")
def _(path):
    policy = planning.load(path)
    assert policy.vectors.tolist() == [[-1, -1], [-100, 10], [10, -100]]
    assert policy.actions.tolist() == [0, 1, 2]
    if path.suffix == ".npz":
        check_tiger(policy.model)


@checks("pomdp_solution_1.npz")
def _(path):
    solution = planning.load(path)
    check_tiger(solution.model)
    # Listen twice, then open a door if both reports agree, or else listen again.
    value = -1 - 0.95 + 0.95**2 * (10 * 0.85**2 - 100 * 0.15**2 - 2 * 0.85 * 0.15)
    assert [solution.value, solution.policy.value([0.5, 0.5])] == pytest.approx([value, value])
    assert (solution.horizon, solution.converged, solution.action()) == (3, True, "listen")
    assert solution.action([0.97, 0.03], step=2) == "open-right"


@checks("agent_1.npz")
def _(path):
    agent = planning.load(path)
    assert (type(agent), agent.steps, agent.discount) == (planning.PrioritizedSweeping, 2, 0.5)
    assert agent.states == ["a", ("b", 1)]
    assert agent.action_values("a") == [("stay", 0.0), ("go", 3.0)]
    assert agent.learned_model().unseen == [("a", "stay"), (("b", 1), "stay")]
    agent.observe("a", "stay", 0.0, "a")
    assert agent.action_values("a") == [("stay", 1.5), ("go", 3.0)]


@checks("agent_1_tiles.npz")
def _(path):
    agent = planning.load(path)
    assert (type(agent), agent.steps, agent.alpha, agent.lam) == (planning.Sarsa, 1, 0.5, 0.5)
    assert agent.action_values([0.1]) == [(0, 0.0), (1, 2.0)]
    assert agent.value([0.9]) == 0


@checks("learned_model_1.npz")
def _(path):
    model = planning.load(path)
    assert (model.unseen, model.count("a", "x"), model.discount) == ([("b", "y")], 2, 0.5)
    np.testing.assert_allclose(planning.solve(model).values, [2.4, 3.2], atol=1e-6)


@checks("linear_evaluator_1.npz")
def _(path):
    evaluator, game = search.LinearEvaluator.load(path), games.load("chess", evaluation="material")
    assert (evaluator.weights.tolist(), evaluator.squash) == ([1, 3, 3.25, 5, 9], False)
    assert evaluator.value(game, game.parse("4k3/8/8/8/8/8/P7/R3K3 w - -")) == 6


@checks("linear_evaluator_1_checkpoint.npz")
def _(path):
    stored = search.LinearEvaluator.load(path)
    assert (stored.game, stored.squash, len(stored.weights)) == ("TabularNim(stones=21)", True, 22)
    resumed = search.train(TabularNim(21), planning.Limit(episodes=100), checkpoint=path)
    assert (resumed.episodes, resumed.curve[0][0]) == (100, 64)
    assert stored.weights[1] > 0
    assert np.array_equal(resumed.evaluator.weights, stored.weights)


@checks("neural_evaluator_1.npz")
def _(path):
    network = search.load_evaluator(path)
    assert repr(network) == "NeuralEvaluator(22-2-1 relu for TabularNim(stones=21))"
    assert network.layers[1].tolist() == [[0.5], [-1], [0.25]]
    assert network.layers[0][:, 0].tolist() == [stones / 8 for stones in range(23)]


@checks("neural_evaluator_1_checkpoint.npz")
def _(path):
    stored, options = search.load_evaluator(path), {"hidden": 3, "batch": 32, "checkpoint": path}
    resumed = search.train_network(TabularNim(21), planning.Limit(episodes=100), **options)
    assert (resumed.episodes, resumed.curve[0][0], stored.sizes) == (100, 64, (22, 3, 1))
    assert np.array_equal(resumed.evaluator.weights, stored.weights)
    assert load_archive(path, {"neural evaluator": 1})[1]["square0"].any()


@checks("comparison_1.jsonl")
def _(path):
    result = plyward.load_comparison(path)
    assert (result.stop, result.cells, result.skipped, result.plan.seeds) == ("finished", 6, 1, [7])
    solved, learned = result.rows[0], result.rows[2]
    assert (solved["algorithm"], solved["value"], solved["regret"]) == ("vi", -13, 0)
    assert (learned["algorithm"], learned["calls"], learned["alpha"]) == ("sarsa:alpha=0.5", 5, 0.5)
    assert [(bot["algorithm"], bot["games"]) for bot in result.ratings()] == [
        ("vi", 2),
        ("random", 2),
    ]
    assert result.machines[0]["plyward"] == "0.1.0"


@pytest.mark.parametrize("name", sorted({path.name for path in STORED.iterdir()} | CHECKS.keys()))
def test_a_stored_file_opens_whole(name, tmp_path):
    shutil.copy(STORED / name, tmp_path)
    CHECKS[name](tmp_path / name)


def saved_formats():
    """Each kind of file that the source writes, with each version up to its newest."""
    found = set()
    for path in [p for top in ("planning", "search", "games", "plyward") for p in sources(top)]:
        text = path.read_text(encoding="utf-8")
        declared = re.findall(r"^\w*KIND, \w*VERSION = (.*)", text, re.MULTILINE)
        newest = [ast.literal_eval(pair) for pair in declared]
        for kind in re.findall(r'save_archive\(\s*[^,]+,\s*"(.*?)"', text):
            newest.append((kind, int(re.search(r"^VERSION = (\d+)", text, re.MULTILINE)[1])))
        writes = re.search(r"(?<!def )save_archive\(", text)
        assert newest or not writes or re.search(r"import .*KIND", text), f"what does {path} save?"
        found |= {(kind, n) for kind, version in newest for n in range(1, version + 1)}
    return found


def sources(package):
    return (ROOT / package).rglob("*.py")


def format_of(path):
    if path.suffix == ".npz":
        with np.load(path) as archive:
            header = json.loads(archive["plyward"].tobytes())
    else:
        header = json.loads(path.read_bytes().splitlines()[0])
    return header["kind"], header["version"]


def test_each_format_and_version_has_a_stored_file():
    versioned = [path for path in STORED.iterdir() if re.search(r"_\d", path.stem)]
    assert saved_formats() == set(map(format_of, versioned))


def test_the_manual_lists_each_format_with_its_newest_version():
    page = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `(.*?)` \| (\d+) \|", page, re.MULTILINE)
    assert {kind: int(version) for kind, version in listed} == dict(sorted(saved_formats()))


def test_a_changed_byte_is_noticed_or_harmless(tmp_path):
    whole = (STORED / "linear_evaluator_1.npz").read_bytes()

    def contents(data):
        path = written(tmp_path, "changed.npz", data)
        meta, arrays = load_archive(path, {"linear evaluator": 1})
        return meta, {name: (array.dtype, array.tolist()) for name, array in arrays.items()}

    expected, refused = contents(whole), 0
    for at in range(len(whole)):
        try:
            assert contents(whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :]) == expected
        except planning.FormatError:
            refused += 1
    assert refused > len(whole) / 2
