import gymnasium
import numpy as np
import pytest

import planning
from planning.domains import load


@pytest.mark.parametrize(
    ("domain", "name"), [("mountain_car", "MountainCar-v0"), ("cart_pole", "CartPole-v1")]
)
def test_dynamics_match_gymnasium_step_for_step(domain, name):
    model, env, rng = load(domain), gymnasium.make(name).unwrapped, np.random.default_rng(0)
    for seed in range(20):
        env.reset(seed=seed)
        state, terminated = tuple(map(float, env.state)), False
        while not terminated:
            # Pushing with the motion takes the car into the wall, and to the goal.
            action = int(rng.integers(env.action_space.n))
            if domain == "mountain_car" and rng.random() < 0.8:
                action = 2 * (state[1] > 0)
            _, expected, terminated, _, _ = env.step(action)
            state, reward = model.step(state, action)
            np.testing.assert_allclose(state, env.state, rtol=1e-12, atol=1e-15)
            assert (reward, model.terminal(state)) == (expected, terminated)


@pytest.mark.parametrize(
    ("domain", "low", "high"),
    [("mountain_car", [-0.6, 0], [-0.4, 0]), ("cart_pole", [-0.05] * 4, [0.05] * 4)],
)
def test_starts_fill_gymnasiums_range(domain, low, high):
    rng = np.random.default_rng(0)
    starts = np.array([load(domain).sample_start(rng) for _ in range(2000)])
    np.testing.assert_allclose([starts.min(axis=0), starts.max(axis=0)], [low, high], atol=1e-3)


def test_cliff_walking_has_gymnasiums_table():
    cliff, P = load("cliff_walking"), gymnasium.make("CliffWalking-v1").unwrapped.P
    for state in range(37):
        for action in range(4):
            after, reward = cliff.step(divmod(state, 12), action)
            assert P[state][action] == [
                (1, after[0] * 12 + after[1], reward, cliff.terminal(after))
            ]


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [("dyna_maze", 14, 14), ("blocking_maze", 10, 16), ("shortcut_maze", 16, 10)],
)
def test_mazes_have_the_textbook_shortest_paths(name, before, after):
    maze = load(name)
    values = [planning.solve(layout).value for layout in (maze, maze.changed())]
    assert values == pytest.approx([0.95 ** (before - 1), 0.95 ** (after - 1)], abs=1e-6)


def test_the_dyna_maze_has_47_cells_which_scale_splits():
    assert planning.tabulate(load("dyna_maze")).n_states == 47
    assert (load("dyna_maze", scale=3).cells != ord("#")).sum() == 47 * 9


def test_the_five_state_walk_has_the_textbook_values():
    values = planning.solve(load("random_walk", states=5, left_reward=0)).values
    assert values[1:6] == pytest.approx(np.arange(1, 6) / 6, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("dyna_maze", (6, 0)),
        ("cliff_walking", 3),
        ("random_walk", 21),
        ("mountain_car", (1.0, 0.0)),
    ],
)
def test_malformed_states_are_refused(name, state):
    with pytest.raises(ValueError, match=r"must be|a state is"):
        load(name).validate(state)
