import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support_models import Nim

import games
import planning
import search
from planning import Limit
from plyward.cli import main
from search import LinearEvaluator

STORED = Path(__file__).parents[2] / "stored" / "linear_evaluator_1_checkpoint.npz"


@dataclass(frozen=True)
class TabularNim(Nim):
    value_range = (-1.0, 1.0)
    feature_count = 22

    def features(self, state):
        yield state[0], 1.0


@dataclass(frozen=True)
class Walk(planning.Model):
    """Sutton and Barto's five-state random walk, whose values are 1/6 to 5/6."""

    feature_count = 7

    def start(self):
        return 3

    def terminal(self, state):
        return state in (0, 6)

    def actions(self, state):
        yield 0

    def outcomes(self, state, action):
        yield 0.5, state - 1, 0.0
        yield 0.5, state + 1, float(state == 5)

    def features(self, state):
        yield state, 40.0  # the step size must not depend on this


@pytest.mark.parametrize("lam", [0.0, 0.7])
@pytest.mark.parametrize("method", ["td", "td_leaf", "treestrap"])
def test_self_play_learns_the_theory_of_nim(method, lam):
    game = TabularNim(21)
    learned = search.train(game, Limit(episodes=3000), method=method, lam=lam, epsilon=0.3, seed=0)
    lost = [n for n in range(1, 17) if learned.evaluator.value(game, (n, 0)) < -0.8]
    assert lost == [4, 8, 12, 16]


@pytest.mark.parametrize("method", ["td", "td_leaf", "treestrap"])
def test_self_play_with_chance_learns_the_random_walk(method):
    learned = search.train(
        Walk(), Limit(episodes=20_000), method=method, alpha=0.05, settling=100, seed=0
    )
    values = [learned.evaluator.value(Walk(), state) for state in range(1, 6)]
    if method == "td_leaf":  # it only ever sees the leaves, two steps on
        values = [
            search.minimax(Walk(), s, Limit(depth=2), evaluator=learned.evaluator).value
            for s in range(1, 6)
        ]
    assert values == pytest.approx(np.arange(1, 6) / 6, abs=0.05)


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    game, settings = games.load("connect_four"), {"method": "td_leaf", "seed": 3}
    whole = search.train(game, Limit(episodes=300), **settings)
    for episodes in (70, 200, 300, 300):
        resumed = search.train(
            game, Limit(episodes=episodes), checkpoint=tmp_path / "c", **settings
        )
    assert (resumed.episodes, resumed.steps, resumed.curve) == (300, whole.steps, whole.curve)
    assert whole.evaluator.weights.any()
    assert np.array_equal(LinearEvaluator.load(tmp_path / "c").weights, whole.evaluator.weights)


def test_a_file_that_is_not_this_runs_checkpoint_is_left_alone(tmp_path):
    files = {name: tmp_path / name for name in ("checkpoint", "weights", "notes")}
    shutil.copy(STORED, files["checkpoint"])
    LinearEvaluator.load(STORED).save(files["weights"])
    files["notes"].write_text("not an archive")
    before = {name: path.read_bytes() for name, path in files.items()}
    for game, name, settings, message in (
        (TabularNim(21), "checkpoint", {"alpha": 0.5}, "alpha=0.2, not 0.5"),
        (TabularNim(20), "checkpoint", {}, r"for TabularNim\(stones=21\)"),
        (TabularNim(21), "weights", {}, "no checkpoint"),
        (TabularNim(21), "notes", {}, "damaged"),
    ):
        with pytest.raises(ValueError, match=message):
            search.train(game, Limit(episodes=200), checkpoint=files[name], **settings)
    assert {name: path.read_bytes() for name, path in files.items()} == before


def test_every_truncation_of_a_weights_file_is_refused(tmp_path):
    data = STORED.read_bytes()
    for size in range(0, len(data) - 1, 13):
        (tmp_path / "cut.npz").write_bytes(data[:size])
        with pytest.raises(planning.FormatError, match=r"cut\.npz"):
            LinearEvaluator.load(tmp_path / "cut.npz")


@pytest.mark.parametrize(
    "settings", [{"alpha": 0}, {"lam": 1.5}, {"epsilon": -1}, {"depth": 0}, {"method": "sarsa"}]
)
def test_a_setting_out_of_range_is_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        search.train(TabularNim(), Limit(episodes=1), **settings)


def test_a_game_without_features_or_with_bad_ones_is_refused():
    with pytest.raises(planning.MissingMethodError, match="features"):
        search.train(Nim(), Limit(episodes=1))
    with pytest.raises(planning.ModelError, match="index"):
        search.train(TabularNim(30), Limit(episodes=1))
    with pytest.raises(planning.ModelError, match="indices from 0 to 21"):
        search.fit_evaluator(TabularNim(), [(30, 0)], [1.0])


def kalah_positions(count):
    game, rng, states = games.load("kalah"), np.random.default_rng(0), []
    state = game.start()
    while len(states) < count:
        state = game.apply(state, int(rng.choice(list(game.actions(state)))))
        state = game.start() if game.terminal(state) else state
        states.append(state)
    matrix = np.zeros((count, game.feature_count))
    for row, state in zip(matrix, states, strict=True):
        for index, value in game.features(state):
            row[index] += value
    return game, states, matrix, rng


def test_least_squares_matches_the_normal_equations():
    game, states, matrix, rng = kalah_positions(400)
    values = rng.normal(size=len(states))
    expected = np.linalg.solve(matrix.T @ matrix + 0.5 * np.eye(matrix.shape[1]), matrix.T @ values)
    fitted = search.fit_evaluator(game, states, values, ridge=0.5)
    assert fitted.weights == pytest.approx(expected, abs=1e-4)
    assert fitted.value(game, states[7]) == pytest.approx(matrix[7] @ expected, abs=1e-4)


def test_a_logistic_fit_gives_each_position_its_mean_result():
    results = {1: [1, 1, 1, -1], 2: [-1, 0], 3: [1, -1]}
    states = [(stones, 0) for stones, seen in results.items() for _ in seen]
    values = [value for seen in results.values() for value in seen]
    fitted = search.fit_evaluator(TabularNim(), states, values, method="logistic", ridge=0)
    assert [fitted.value(TabularNim(), (n, 0)) for n in results] == pytest.approx(
        [0.5, -0.5, 0], abs=1e-3
    )


def test_othello_features_are_the_same_under_every_symmetry():
    game = games.load("othello")
    rows = np.array(
        [list(row) for row in game.format(game.parse("f5 d6 c3 d3 c4 f4 f6 b4 f3"))[:-2].split("/")]
    )
    seen = set()
    for board in [np.rot90(side, turns) for side in (rows, rows.T) for turns in range(4)]:
        state = game.parse("/".join(map("".join, board)) + " X")
        seen.add((state, tuple(sorted(game.features(state)))))
    assert len(seen) == 8
    assert len({features for _, features in seen}) == 1


@pytest.mark.parametrize("name", ["connect_four", "othello"])
def test_shipped_weights_beat_a_search_without_them(name):
    game, rng, total = games.load(name), np.random.default_rng(0), 0.0
    blind = LinearEvaluator.zeros(game)
    for number in range(30):
        state = game.start()
        for _ in range(4):
            state = game.apply(state, int(rng.choice(list(game.actions(state)))))
        while not game.terminal(state):
            ours = game.player(state) == number % 2
            found = search.minimax(game, state, Limit(depth=3), evaluator=None if ours else blind)
            state, reward = game.step(state, found.action)
        total += reward if ours else -reward
    assert total >= 10


def test_the_command_trains_and_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for episodes in ("40", "100"):
        assert main(["train", "kalah", "--episodes", episodes, "--seed", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["episodes"] == 100
    whole = search.train(games.load("kalah"), Limit(episodes=100), seed=1)
    assert np.array_equal(LinearEvaluator.load("kalah.npz").weights, whole.evaluator.weights)
    assert main(["train", "hex"]) == 2
    assert "features" in capsys.readouterr().err
