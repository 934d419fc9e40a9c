import random
import warnings

import numpy as np
import pytest
from support_models import Inventory, Nim

import planning
import search
from planning import ModelError, check_model


class Chain(planning.Model):
    compilable = False

    def start(self):
        return 0

    def terminal(self, state):
        return state == 5

    def actions(self, state):
        return [0, 1]

    def outcomes(self, state, action):
        yield 0.7, state + 1, 1.0
        yield 0.3, state, 0.0


def at_3_1(outcomes):
    return lambda self, s, a: outcomes if (s, a) == (3, 1) else Chain.outcomes(self, s, a)


def sampler(chance, reward=1.0):
    def sample(self, state, action, rng):
        odd = (state, action) == (3, 1)
        moved = rng.random() < (chance if odd else 0.7)
        return state + moved, moved * (reward if odd else 1.0)

    return sample


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        (
            {"outcomes": at_3_1([(0.9, 4, 0.0)])},
            "state 3, action 1: probabilities sum to 0.9, not 1",
        ),
        (
            {"outcomes": at_3_1([(1.5, 4, 0), (-0.5, 3, 0)])},
            "state 3, action 1: a probability is -0.5",
        ),
        ({"outcomes": at_3_1([(1.0, 4, np.nan)])}, "state 3, action 1: the reward is nan"),
        ({"outcomes": at_3_1([(4, 1.0)])}, "state 3, action 1: expected a tuple of 3"),
        ({"sample": sampler(0.4)}, r"state 3, action 1: sample\(\) disagrees with outcomes"),
        ({"sample": sampler(0.7, 2.0)}, "state 3, action 1: .* the mean reward"),
        ({"actions": lambda self, s: [0] * (s != 3)}, "state 3 is a dead end"),
        ({"actions": lambda self, s: [0, 0]}, "state 0, action 0: .* more than once"),
        ({"random_action": lambda self, s, rng: 7}, "state 0, action 7: .* not legal"),
        ({"player": lambda self, s: s}, r"state 2: player\(\) gave 2"),
        ({"outcomes": lambda self, s, a: [(1.0, s + 1, random.random())]}, "asked twice"),
        ({"observations": lambda self, a, s: [(0.5, 0)]}, "observations of state 1 .* sum to 0.5"),
        ({"discount": 1.5}, "discount must be between 0 and 1"),
        ({"players": 3}, "tuple of 3 numbers"),
    ],
)
def test_a_fault_is_named(methods, message):
    with pytest.raises(ModelError, match=message):
        check_model(type("Faulty", (Chain,), methods)())


@pytest.mark.parametrize(
    "model", [Chain(), type("Fast", (Chain,), {"sample": sampler(0.7)})(), Nim(), Inventory()]
)
def test_a_sound_model_passes_on_any_seed(model):
    assert [check_model(model, states=20, seed=seed) for seed in range(3)] == [None] * 3


@pytest.mark.parametrize("use", [check_model, search.minimax])
def test_a_state_changed_in_place_is_found(use):
    class Careless(planning.Model):
        def start(self):
            return np.zeros(2, int)

        def actions(self, board):
            yield 1

        def step(self, board, cell):
            board[cell] += 1
            return board, 0.0

    with pytest.raises(
        ModelError, match=r"state \[0, 0\], action 1: the state was changed in place"
    ):
        use(Careless())


def test_runs_that_differ_are_found_beyond_the_first_use_check():
    class Late(planning.Model):
        def start(self):
            return 0

        def actions(self, state):
            yield 0

        def step(self, state, action):
            return state + 1, float(np.int8(min(state, 127)) + np.int8(28))

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "overflow")
        with pytest.raises(ModelError, match="differ at state 100, action 0"):
            check_model(Late())


def test_a_missing_method_is_named_at_once():
    class Sampled(planning.Model):
        def start(self):
            return 0

        def actions(self, state):
            yield 0

        def sample(self, state, action, rng):
            return 0, rng.random()

    with pytest.raises(planning.MissingMethodError, match=r"minimax needs outcomes\(\) or step"):
        search.minimax(Sampled())
    with pytest.raises(planning.MissingMethodError, match=r"needs start\(\)"):
        check_model(planning.Model())
    with pytest.raises(TypeError, match="pass an instance"):
        check_model(Sampled)


def test_lower_levels_are_derived():
    assert list(Nim().outcomes((3, 0), 3)) == [(1.0, (0, 1), 1.0)]
    rng = np.random.default_rng(0)
    moved = [Chain().sample(0, 0, rng)[0] for _ in range(4000)]
    assert np.mean(moved) == pytest.approx(0.7, abs=0.03)


@pytest.mark.parametrize(("state", "action"), [((2, 0), 3), ((2, 0), "x"), ((0, 1), 1)])
def test_apply_refuses_an_illegal_action(state, action):
    with pytest.raises(planning.IllegalActionError, match=repr(action)):
        Nim().apply(state, action)
