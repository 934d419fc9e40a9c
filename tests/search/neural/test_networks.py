"""Networks against NumPy and finite differences, and their files."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest

import games
import planning
import search
from planning.binding import bind
from planning.budget import Budget
from planning.compiler.lanes import aligned_zeros
from planning.files import save_archive
from search import NeuralEvaluator
from search.neural.self_play import fit

BACKGAMMON, PIG = games.load("backgammon"), games.load("pig", target=20)


@dataclass(frozen=True)
class Stray(planning.Model):
    feature_count = 3

    def start(self):
        return 3

    def actions(self, state):
        yield 0

    def step(self, state, action):
        return state, 0.0

    def features(self, state):
        yield state, 1.0


def sums(layers, activation, features):
    signal = np.zeros(len(layers[0]) - 1)
    for index, value in features:
        signal[index] += value
    for layer in layers[:-1]:
        signal = np.append(signal, 1) @ layer
        signal = np.maximum(signal, 0) if activation == "relu" else 1 / (1 + np.exp(-signal))
    return np.append(signal, 1) @ layers[-1]


def softmax(logits):
    odds = np.exp(logits - logits.max())
    return odds / odds.sum()


@pytest.mark.parametrize(("hidden", "activation"), [((150, 20), "relu"), ((40, 7), "sigmoid")])
def test_values_and_gradients_are_those_of_the_formula(hidden, activation):
    network = NeuralEvaluator.random(PIG, hidden, activation=activation, seed=1)
    state, layers = PIG.parse("4+7 11"), [layer.astype(float) for layer in network.layers]

    def output():
        return sums(layers, activation, PIG.features(state))[0]

    assert network.value(PIG, state) == pytest.approx(np.tanh(output()), abs=1e-4)
    changes, rules = aligned_zeros(len(network.weights)), bind(PIG)
    target = np.zeros(8, np.float32)
    target[0] = 0.5
    learner, positions = network.new_network(PIG, changes), rules.check_state(state)
    fit(rules, learner, positions, target, np.arange(1), 1.0, Budget("fit", None, "steps"))
    error = 0.5 - np.tanh(output())
    for layer, change in zip(layers, network.split(changes), strict=True):
        way = np.random.default_rng(0).standard_normal(layer.shape)
        before = output()
        layer += 1e-7 * way
        assert (change * way).sum() == pytest.approx(error * (output() - before) / 1e-7, rel=5e-3)


def test_incremental_forecasts_are_those_of_the_formula_through_whole_games():
    network, rng = BACKGAMMON.default_evaluator(), np.random.default_rng(0)
    state = BACKGAMMON.sample_start(rng)
    while not BACKGAMMON.terminal(state):
        found = search.minimax(BACKGAMMON, state, planning.Limit(depth=1))
        values = []
        for action in BACKGAMMON.actions(state):
            after, reward = BACKGAMMON.afterstate(state, action)
            forecast = softmax(sums(network.layers, "relu", BACKGAMMON.features(after)))
            values.append(reward or -forecast @ BACKGAMMON.results)
        assert found.value == pytest.approx(
            max(values), abs=0.01 if abs(found.value) > 2.9 else 1e-4
        )
        state = BACKGAMMON.sample(state, found.action, rng)[0]


def test_a_saved_or_pickled_network_is_the_same(tmp_path):
    network = NeuralEvaluator.random(PIG, (24, 5), activation="sigmoid", seed=0)
    network.save(tmp_path / "pig.npz")
    for other in search.load_evaluator(tmp_path / "pig.npz"), pickle.loads(pickle.dumps(network)):
        assert (repr(other), other.weights.tobytes()) == (repr(network), network.weights.tobytes())


def test_a_network_for_another_game_is_refused_by_name():
    network = NeuralEvaluator.random(PIG, 8)
    with pytest.raises(ValueError, match=r"for Pig\(target=20.*not Backgammon"):
        search.evaluate(BACKGAMMON, None, network)
    network.game = ""
    with pytest.raises(ValueError, match="needs 455 inputs and 6 outputs"):
        search.evaluate(BACKGAMMON, None, network)


@pytest.mark.parametrize(
    "damage",
    [
        {"layer0": np.full((105, 8), np.nan)},
        {"layer1": np.zeros((8, 1))},
        {"layer1": np.zeros(9)},
        {"layer1": np.zeros((9, 1), complex)},
        {"layer3": np.zeros((2, 1))},
        {"inputs": "__class__"},
        {"activation": None},
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused_by_name(tmp_path, damage):
    network, path = NeuralEvaluator.random(PIG, 8), tmp_path / "broken.npz"
    meta = network.settings() | {k: v for k, v in damage.items() if "layer" not in k}
    arrays = network.arrays() | {k: v for k, v in damage.items() if "layer" in k}
    save_archive(path, "neural evaluator", 1, meta, arrays)
    with pytest.raises(planning.FormatError, match=r"broken\.npz is damaged"):
        search.load_evaluator(path)


@pytest.mark.parametrize("hidden", [(), (0,), (5000,), (8,) * 9, (2.5,), "80"])
def test_a_senseless_shape_is_refused(hidden):
    with pytest.raises(ValueError, match="hidden"):
        NeuralEvaluator.random(PIG, hidden)


def test_a_feature_out_of_range_is_an_error():
    with pytest.raises(planning.ModelError, match="outside 0 to feature_count"):
        search.evaluate(Stray(), 3, NeuralEvaluator.random(Stray(), 8))
