import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from support_pomdp import random_dense

import planning
from planning import ParticleBelief, observation_probability, update_belief

TIGER = planning.domains.load("tiger")
SURE = planning.domains.load("tiger", accuracy=1.0)
ACCURACY = 0.9


@dataclass(frozen=True)
class SampledCode(planning.Model):
    """A fixed secret that can only be sampled. Action 0 hints at its parity; 1 shows it."""

    size: int = 2

    def sample_start(self, rng):
        return int(rng.random() * self.size)

    def actions(self, state):
        yield from range(2)

    def sample(self, state, action, rng):
        return state, 0.0

    def sample_observation(self, action, state, rng):
        return state if action else (state + (rng.random() > 0.85)) % 2


@dataclass(frozen=True)
class Drift(planning.Model):
    """A random walk seen through Gaussian noise, for which the Kalman filter is exact."""

    def start(self):
        return 0.0

    def actions(self, state):
        yield 0

    def sample(self, state, action, rng):
        return state + rng.normal(), 0.0

    def sample_observation(self, action, state, rng):
        return state + rng.normal()

    def likelihood(self, action, state, observation):
        return math.exp(-0.5 * (observation - state) ** 2) / math.sqrt(2 * math.pi)


@dataclass(frozen=True)
class Coin(planning.Model):
    compilable = False

    def starts(self):
        return [(0.5, "heads"), (0.5, "tails")]

    def actions(self, state):
        return ["look"]

    def step(self, state, action):
        return state, 0.0

    def observations(self, action, state):
        return [(ACCURACY, state), (1 - ACCURACY, {"heads": "tails", "tails": "heads"}[state])]


@dataclass(frozen=True)
class NumberedCoin(planning.Model):
    def starts(self):
        yield 0.5, 0
        yield 0.5, 1

    def actions(self, state):
        yield 0

    def step(self, state, action):
        return state, 0.0

    def observations(self, action, state):
        yield ACCURACY, state
        yield 1 - ACCURACY, 1 - state


def test_labels_names_and_numbers_all_give_the_textbook_update(shared):
    for model in TIGER, planning.load(shared / "pomdp" / "tiger.95.POMDP"):
        for step in ("listen", "tiger-left"), (0, 0), (np.int8(0), "TIGER_LEFT"):
            assert update_belief(model, [0.5, 0.5], *step) == pytest.approx([0.85, 0.15])
    assert update_belief(model, {"tiger-left": 1}, "open-left", 1) == dict.fromkeys(
        model.state_labels, 0.5
    )
    assert update_belief(TIGER, {0: 0.5, 1: 0.5}, "listen", "tiger-right") == pytest.approx(
        {0: 0.15, 1: 0.85}
    )


def test_any_form_of_array_gives_the_same_update_and_is_left_alone():
    frozen = np.array([0.25, 0.75])
    frozen.setflags(write=False)
    strided, swapped = np.array([0.75, 9, 0.25])[::-2], frozen.astype(">f8")
    for belief in frozen, strided, swapped, frozen.astype(np.float32), (0.25, 0.75):
        assert update_belief(TIGER, belief, 0, 0) == pytest.approx([17 / 26, 9 / 26])
        assert list(belief) == [0.25, 0.75]
    assert update_belief(TIGER, np.array([1, 0]), 0, 0).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("belief", "action", "observation", "message"),
    [
        ([1.0, 0.0], 0, "tiger-right", "'TIGER_RIGHT' has probability 0 after action 'LISTEN'"),
        ({0: 1.0}, 0, "tiger-right", "'tiger-right' has probability 0"),
        ([[0.5, 0.5], [1, 0]], 0, 1, "belief 1: observation"),
        ([0.5, 0.4], 0, 0, "sum to 0.9"),
        ([1.5, -0.5], 0, 0, "negative or NaN"),
        ([math.nan, 1.0], 0, 0, "negative or NaN"),
        ([1.0], 0, 0, "each of the 2 states"),
        ("even", 0, 0, "a belief is"),
        ([0.5, 0.5], 3, 0, "not among the actions"),
        ([0.5, 0.5], 0, -1, "not among the observations"),
        ({0: 1.0}, 7, 0, "not legal"),
        ({5: 1.0}, 0, 0, "not a state of Tiger"),
    ],
)
def test_a_bad_update_names_its_cause(belief, action, observation, message):
    with pytest.raises(ValueError, match=message):
        update_belief(SURE, belief, action, observation)


@pytest.mark.parametrize("seed", range(10))
def test_a_batch_agrees_with_dense_arithmetic(seed):
    dense, rng = random_dense(seed), np.random.default_rng(seed)
    A, S, Z = dense.O.shape
    beliefs = rng.dirichlet(np.ones(S), 20)
    actions, seen = rng.integers(A, size=20), rng.integers(Z, size=20)
    joint = np.einsum("ns,nst->nt", beliefs, dense.T[actions]) * dense.O[actions, :, seen]
    chances, model = joint.sum(axis=1), dense.model()
    assert observation_probability(model, beliefs, actions, seen) == pytest.approx(chances)
    possible = chances > 0
    after = update_belief(model, beliefs[possible], actions[possible], seen[possible].tolist())
    np.testing.assert_allclose(after, joint[possible] / chances[possible, None])


def test_filtering_and_smoothing_match_the_umbrella_example():
    # Russell and Norvig: rain, with an umbrella seen on two days.
    weather = planning.POMDP(
        [[[0.7, 0.3], [0.3, 0.7]]], [[0.9, 0.1], [0.2, 0.8]], 0.0, observations=["umbrella", "none"]
    )
    days = ["umbrella", "umbrella"]
    assert planning.filter_beliefs(weather, days).beliefs[:, 0] == pytest.approx(
        [0.818, 0.883], abs=1e-3
    )
    assert planning.smooth_beliefs(weather, days).beliefs[:, 0] == pytest.approx(
        [0.883, 0.883], abs=1e-3
    )
    long = planning.smooth_beliefs(weather, np.arange(100_000) % 2)
    assert -1e5 < long.log_likelihood < -5e4
    np.testing.assert_allclose(long.beliefs.sum(axis=1), 1)


@pytest.mark.parametrize("seed", range(10))
def test_smoothing_agrees_with_summing_over_every_path(seed):
    dense, rng = random_dense(seed), np.random.default_rng(seed)
    model, S = dense.model(), len(dense.start)
    state, actions, seen = model.sample_start(rng), rng.integers(len(dense.T), size=3).tolist(), []
    for action in actions:
        state = model.sample(state, action, rng)[0]
        seen.append(model.sample_observation(action, state, rng))
    marginals = np.zeros((3, S))
    for path in itertools.product(range(S), repeat=4):
        steps = zip(actions, path, path[1:], seen, strict=False)
        weight = math.prod(dense.T[a, s, t] * dense.O[a, t, o] for a, s, t, o in steps)
        marginals[range(3), path[1:]] += dense.start[path[0]] * weight
    history = planning.smooth_beliefs(model, seen, actions)
    np.testing.assert_allclose(history.beliefs, marginals / marginals[0].sum(), atol=1e-12)
    assert history.log_likelihood == pytest.approx(math.log(marginals[0].sum()))


def test_an_impossible_history_names_its_step():
    with pytest.raises(ValueError, match="step 2: observation 'TIGER_RIGHT'"):
        planning.filter_beliefs(SURE, [0, 0, 1], "listen")
    with pytest.raises(ValueError, match="actions="):
        planning.filter_beliefs(SURE, [0])


@pytest.mark.parametrize(("kind", "step"), [(Coin, ("look", "heads")), (NumberedCoin, (0, 0))])
def test_an_update_follows_a_change_in_the_models_code(monkeypatch, kind, step):
    model = kind()
    assert update_belief(model, [0.5, 0.5], *step)[0] == pytest.approx(0.9)
    monkeypatch.setitem(globals(), "ACCURACY", 0.6)
    assert update_belief(model, [0.5, 0.5], *step)[0] == pytest.approx(0.6)


def test_an_update_follows_a_change_in_the_models_arrays():
    @dataclass(frozen=True)
    class Tuned(NumberedCoin):
        chances: np.ndarray

        def observations(self, action, state):
            yield self.chances[0], state
            yield self.chances[1], 1 - state

    model = Tuned(np.array([0.9, 0.1]))
    assert update_belief(model, [0.5, 0.5], 0, 0)[0] == pytest.approx(0.9)
    model.chances[:] = 0.6, 0.4
    assert update_belief(model, [0.5, 0.5], 0, 0)[0] == pytest.approx(0.6)


def test_particles_are_exact_where_the_model_lists_its_probabilities():
    belief = ParticleBelief(Coin()).update("look", "heads").update("look", "heads")
    assert belief.exact
    assert dict(belief) == pytest.approx({"heads": 81 / 82, "tails": 1 / 82})
    assert belief.probability_of("look", "tails") == pytest.approx((8.1 + 0.9) / 82)


def test_a_model_that_only_samples_is_filtered_by_rejection():
    model = SampledCode()
    belief = update_belief(model, ParticleBelief(model, seed=0), 0, 1)
    assert not belief.exact
    assert belief[1] == pytest.approx(0.85, abs=0.01)


def test_a_state_that_no_particle_held_is_found_again():
    belief = ParticleBelief(SampledCode(size=500), particles=100, seed=0).update(0, 1)
    missing = next(secret for secret in range(500) if secret not in belief)
    assert dict(belief.update(1, missing)) == {missing: 1.0}
    with pytest.raises(ValueError, match="observation 500 has probability 0"):
        belief.update(1, 500)


def test_continuous_observations_agree_with_the_kalman_filter():
    belief, mean, variance = ParticleBelief(Drift(), particles=20_000, seed=0), 0.0, 0.0
    for seen in (1.0, 2.5, -1.0, 0.5):
        belief = belief.update(0, seen)
        gain = (variance + 1) / (variance + 2)
        mean, variance = mean + gain * (seen - mean), gain
        assert belief.weights @ belief.states == pytest.approx(mean, abs=0.05)
        assert len(belief) <= 20_000
