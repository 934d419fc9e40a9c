import numpy as np
import pytest
from support_pomdp import dense_of

import planning
from planning import Limit
from planning.domains import load


def test_tiger_is_the_published_model(shared):
    ours = dense_of(planning.tabulate_pomdp(load("tiger")))
    theirs = dense_of(planning.load(shared / "pomdp" / "tiger.95.POMDP"))
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other)


def test_rock_sample_has_the_published_size_and_sarsops_value():
    assert planning.tabulate_pomdp(load("rock_sample")).n_states == 12_545
    assert planning.solve(load("rock_sample", n=4, k=4)).value == pytest.approx(17.9245, abs=1.1e-3)


def test_rock_sample_five_is_the_published_model(shared):
    ours, theirs = (
        load("rock_sample", n=5, k=5),
        planning.load(shared / "pomdp" / "RockSample_5_5.POMDP"),
    )
    values = [planning.solve(m, method="sarsop", horizon=9, tol=1e-5).value for m in (ours, theirs)]
    assert values[0] == pytest.approx(values[1], abs=1e-4)


def test_tag_has_the_published_size_and_moves(shared):
    ours, theirs = load("tag"), planning.load(shared / "pomdp" / "TagAvoid.pomdp")
    table = planning.tabulate_pomdp(ours)
    assert (table.n_states, table.n_actions, table.n_observations) == (870, 5, 30)
    order = [30 * robot + opponent % 30 for robot, opponent in table.state_labels]
    differing = []
    for state, chase in enumerate(table.state_labels):
        for action in table.actions(state):
            gap = np.zeros(870)
            for chance, after, _ in table.outcomes(state, action):
                gap[order[after]] += chance
            for chance, after, _ in theirs.outcomes(order[state], action):
                gap[after] -= chance
            differing += [chase] * bool(np.abs(gap).max() > 1e-5)
    # In these four states the file departs from the rule that it follows in the other 866.
    assert set(differing) == {(19, 19), (25, 23), (27, 24), (27, 27)}


def test_a_policy_for_a_model_with_barred_actions_plays_only_legal_ones():
    model = load("rock_sample", n=4, k=3)
    for method in ("sarsop", "qmdp", "blind"):
        solution = planning.solve(model, method=method, limit=Limit(iterations=5))
        run = solution.simulate(limit=Limit(episodes=300), seed=0, confidence=0.9999)
        assert run.lower <= solution.upper
        assert method == "qmdp" or run.upper >= solution.lower - 1e-6


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("tiger", {"accuracy": 2}),
        ("rock_sample", {"n": 2, "k": 5}),
        ("rock_sample", {"half_distance": 0}),
        ("tag", {"floor": "..x"}),
        ("tag", {"flight": -1}),
    ],
)
def test_bad_parameters_are_refused(name, options):
    with pytest.raises(ValueError, match=r"must be|not supported"):
        load(name, **options)
