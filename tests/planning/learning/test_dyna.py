import time

import numpy as np
import pytest
from support_learning import MAZE, make, own_loop, random_table

import planning
from planning import Limit


@pytest.mark.parametrize(("planning_steps", "episodes"), [(0, 26), (5, 5), (50, 3)])
def test_dyna_maze_is_learned_in_the_textbook_number_of_episodes(planning_steps, episodes):
    curves = [
        planning.dyna_q(
            MAZE, Limit(episodes=50), planning_steps=planning_steps, alpha=0.1, epsilon=0.1, seed=s
        ).episode_steps
        for s in range(200)
    ]
    assert np.argmax(np.mean(curves, axis=0) < 25) + 1 == pytest.approx(episodes, rel=0.12, abs=0.5)


@pytest.mark.parametrize(
    ("name", "steps", "planning_steps", "kappa", "mean", "spread"),
    [
        ("blocking_maze", 3000, 10, None, 74, 37),
        ("blocking_maze", 3000, 10, 1e-4, 132, 14),
        ("shortcut_maze", 6000, 50, None, 286, 29),
        ("shortcut_maze", 6000, 50, 1e-3, 364, 8),
    ],
)
def test_changing_mazes_earn_the_known_reward(name, steps, planning_steps, kappa, mean, spread):
    maze, options = planning.domains.load(name), {"planning_steps": planning_steps, "alpha": 1}
    learn = planning.dyna_q if kappa is None else planning.dyna_q_plus
    options |= {} if kappa is None else {"kappa": kappa}
    totals = [learn(maze, Limit(steps=steps), seed=s, **options).total_reward for s in range(100)]
    assert np.mean(totals) == pytest.approx(mean, abs=spread / 2)
    assert np.std(totals) == pytest.approx(spread, rel=0.5)


def test_q_learning_is_dyna_q_with_no_planning():
    dyna = planning.dyna_q(MAZE, Limit(episodes=30), planning_steps=0, seed=3)
    plain = planning.q_learning(MAZE, Limit(episodes=30), seed=3)
    assert dyna.episode_steps.tolist() == plain.episode_steps.tolist()
    assert dyna.agent.values.tolist() == plain.agent.values.tolist()


def test_a_run_counts_real_and_simulated_steps():
    run = planning.dyna_q(MAZE, Limit(episodes=7), planning_steps=9, seed=0)
    assert run.steps == run.episode_steps.sum() == len(run.rewards)
    assert run.simulated_steps == 9 * run.steps
    assert (run.episodes, run.total_reward, run.stop, run.compiled) == (7, 7, "episodes", True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dyna_q", {"alpha": 0.002, "planning_steps": 20, "epsilon": 1}),
        ("dyna_q_plus", {"alpha": 0.002, "planning_steps": 20, "epsilon": 1, "kappa": 0}),
        ("prioritized_sweeping", {"epsilon": 1}),
        ("trajectory_sampling", {"alpha": 0.001, "epsilon": 1}),
        ("r_max", {"known_after": 4000}),
    ],
)
def test_planners_find_the_optimal_values_of_a_stochastic_model(name, options):
    table, Q = random_table()
    agent = make(name, table, **options)
    agent.train(table, Limit(steps=200_000))
    learned = [[value for _, value in agent.action_values(state)] for state in range(len(Q))]
    np.testing.assert_allclose(learned, Q, atol=0.05)


def test_sweeping_until_quiet_solves_its_own_model_exactly():
    table, _ = random_table(1)
    agent = planning.PrioritizedSweeping(
        table, planning_steps=10**6, theta=1e-12, epsilon=1, seed=0
    )
    agent.train(table, Limit(steps=300))
    model = agent.learned_model()
    exact = planning.solve(model, tol=1e-10).values
    np.testing.assert_allclose([agent.value(s) for s in model.state_labels], exact, atol=1e-8)


def test_sweeping_follows_a_world_that_changes():
    maze = planning.domains.load("blocking_maze")
    options = {"planning_steps": 10**5, "epsilon": 1, "seed": 0}
    agent = planning.prioritized_sweeping(maze, Limit(steps=50_000), **options).agent
    assert agent.value(maze.start()) == pytest.approx(0.95**15)


def test_r_max_stops_paying_regret_once_it_knows_the_maze():
    run = planning.r_max(MAZE, Limit(episodes=30), max_reward=1, seed=0)
    assert run.episode_steps[-10:].tolist() == [14] * 10
    assert run.episode_regret[-10:] == pytest.approx(0, abs=1e-7)
    assert run.agent.learned_model().unseen == []


def test_r_max_swims_up_the_river_where_q_learning_does_not(shared):
    river = planning.load(shared / "mdp" / "riverswim_mdp.csv", discount=0.95)
    optimist = planning.r_max(river, Limit(steps=20_000), max_reward=10_000, known_after=30, seed=0)
    dithering = planning.q_learning(river, Limit(steps=20_000), seed=0)
    assert optimist.regret < dithering.regret / 10


def test_r_max_refuses_what_would_void_its_optimism():
    with pytest.raises(planning.ModelError, match="above max_reward"):
        planning.r_max(MAZE, Limit(episodes=2), max_reward=0.5, seed=0)
    with pytest.raises(ValueError, match="discount below 1"):
        planning.RMax(4, max_reward=1, discount=1)


def test_dyna_q_plus_finds_the_shortcut_in_a_world_it_knows_nothing_about():
    maze = planning.domains.load("shortcut_maze")
    agent = planning.DynaQPlus(4, planning_steps=50, alpha=1, discount=0.95, seed=0)
    own_loop(agent, maze, 3000)
    own_loop(agent, maze.changed(), 3000)
    assert planning.solve(agent.learned_model()).value == pytest.approx(0.95**9, abs=1e-6)


def test_one_very_long_bout_of_planning_heeds_the_clock():
    planning.dyna_q(MAZE, Limit(steps=1))
    began = time.perf_counter()
    run = planning.dyna_q(MAZE, Limit(seconds=0.05), planning_steps=10**15)
    assert (run.stop, run.steps) == ("seconds", 1)
    assert time.perf_counter() - began < 30  # against days, were the limit ignored


def test_memory_follows_the_transitions_seen_not_the_states_there_are():
    vast = planning.domains.load("cliff_walking", rows=1 << 20, columns=1 << 20)
    learner = planning.dyna_q(vast, Limit(steps=20_000), seed=0).agent._learner
    parts = learner.values, learner.planner.experience
    arrays = [a for part in parts for a in vars(part).values() if isinstance(a, np.ndarray)]
    assert sum(array.nbytes for array in arrays) < 300 * 20_000
