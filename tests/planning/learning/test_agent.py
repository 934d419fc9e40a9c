import copy
import pickle
from dataclasses import dataclass

import gymnasium
import numpy as np
import pytest
from support_learning import AGENTS, MAZE, InterpretedMaze, make, own_loop, random_table

import planning
from planning import Limit


class MazeEnv(gymnasium.Env):
    """The maze, in one array that every step reuses."""

    observation_space = gymnasium.spaces.MultiDiscrete([6, 9])
    action_space = gymnasium.spaces.Discrete(4, start=10)

    def reset(self, *, seed=None, options=None):
        self.cell = np.array(MAZE.start())
        return self.cell, {}

    def step(self, action):
        self.cell[:], reward = MAZE.step(tuple(self.cell.tolist()), action - 10)
        return self.cell, reward, MAZE.terminal(self.cell), False, {}


@pytest.mark.parametrize("name", AGENTS)
def test_compiled_interpreted_live_and_by_hand_all_learn_the_same(name):
    options = {"discount": 0.95} | ({"known_after": 1} if name == "r_max" else {})
    compiled = make(name, MAZE, **options).train(MAZE, Limit(steps=2500))
    assert compiled.compiled
    assert compiled.agent.values.any()
    for problem in InterpretedMaze(MAZE.cells, MAZE.origin), MazeEnv():
        run = make(name, problem, **options).train(problem, Limit(steps=2500))
        assert run.rewards.tolist() == compiled.rewards.tolist()
        assert run.agent.values.tolist() == compiled.agent.values.tolist()
        assert run.agent.states == compiled.agent.states
    by_hand = make(name, 4, **options)
    own_loop(by_hand, MAZE, 2500)
    assert by_hand.values.tolist() == compiled.agent.values.tolist()


def test_an_agent_moves_freely_between_training_and_a_users_loop():
    mixed, by_hand = make("dyna_q", MAZE), make("dyna_q", MAZE)
    for _ in range(3):
        own_loop(mixed, MAZE, 40)
        mixed.train(MAZE, Limit(steps=300))
        own_loop(by_hand, MAZE, 40)
        by_hand.train(InterpretedMaze(MAZE.cells, MAZE.origin), Limit(steps=300))
    assert mixed.states == by_hand.states
    assert mixed.values.tolist() == by_hand.values.tolist()


class OneStep(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, terminated, truncated):
        self.flags = terminated, truncated

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, *self.flags, {}


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize(("flags", "value"), [((1, 0), 1), ((0, 1), 2), ((1, 1), 1)])
def test_truncation_keeps_the_next_value_and_termination_does_not(name, flags, value):
    env = OneStep(*flags)
    agent = make(name, env, discount=0.5, **({"kappa": 0} if name == "dyna_q_plus" else {}))
    run = agent.train(env, Limit(episodes=400))
    assert agent.value(0) == pytest.approx(value, abs=1e-4)
    assert run.episode_terminated.tolist() == [bool(flags[0])] * 400


def test_learning_slippery_frozen_lake_live_gives_a_near_optimal_policy():
    env = gymnasium.make("FrozenLake-v1")
    run = planning.prioritized_sweeping(env, Limit(steps=40_000), epsilon=0.3, seed=0)
    assert run.agent.value(0) == pytest.approx(0.542, abs=0.06)
    again = planning.prioritized_sweeping(env, Limit(steps=500), epsilon=0.3, seed=0)
    assert again.step_regret.tolist() == run.step_regret[:500].tolist()


def test_an_environment_with_no_table_has_no_regret():
    run = planning.q_learning(gymnasium.make("Blackjack-v1"), Limit(episodes=200), seed=0)
    assert (run.regret, run.episode_regret, run.episodes) == (None, None, 200)


def test_regret_sums_the_exact_gaps_of_the_actions_taken():
    table, Q = random_table()
    gaps = Q.max(axis=1, keepdims=True) - Q
    run = planning.q_learning(table, Limit(steps=5000), max_episode_steps=10, history=1005, seed=0)
    # Every pair of this table has a reward of its own, which tells what was taken.
    taken = np.abs(run.rewards[:, None] - table.reward).argmin(axis=1)
    np.testing.assert_allclose(run.step_regret, gaps.ravel()[taken], atol=1e-6)
    by_episode = gaps.ravel()[taken[:1000]].reshape(100, 10).sum(axis=1)
    np.testing.assert_allclose(run.episode_regret, by_episode, atol=1e-6)
    whole = planning.q_learning(table, Limit(steps=5000), max_episode_steps=10, seed=0)
    assert run.regret == pytest.approx(whole.step_regret.sum())


def test_undiscounted_regret_is_the_shortfall_from_the_best_return():
    run = planning.sarsa(planning.domains.load("cliff_walking"), Limit(episodes=20), seed=0)
    np.testing.assert_allclose(run.episode_regret, -13 - run.episode_returns, atol=1e-4)


def test_regret_follows_a_maze_that_changes_even_around_the_agent():
    for changes_at in range(1, 400, 13):
        maze = planning.domains.load("blocking_maze", changes_at=changes_at)
        run = planning.dyna_q(maze, Limit(steps=500), seed=1)
        assert run.regret == pytest.approx(run.step_regret.sum())


def test_a_change_comes_at_the_agents_own_step_count():
    maze = planning.domains.load("shortcut_maze", changes_at=4000)
    agent = planning.PrioritizedSweeping(maze, planning_steps=1000, epsilon=1, seed=0)
    agent.train(maze, Limit(steps=2000))
    agent.train(maze, Limit(steps=2000))
    assert (3, 8) not in agent.states
    agent.train(maze, Limit(steps=4000))
    assert (3, 8) in agent.states


@dataclass(frozen=True)
class Stairs(planning.Model):
    """A different number of actions in each state, and states that are arrays."""

    top: int = 300

    def start(self):
        return np.zeros(2, np.int16)

    def terminal(self, state):
        return state[0] >= self.top

    def actions(self, state):
        yield from range(1, 2 + state[0] % 9)

    def step(self, state, action):
        after = state.copy()
        after[0] += action
        return after, -1.0


def test_states_and_their_actions_are_discovered_as_they_come():
    fewest = [0] * 320
    for stair in reversed(range(300)):
        fewest[stair] = 1 + min(fewest[stair + 1 : stair + 2 + stair % 9])
    run = planning.dyna_q(Stairs(), Limit(episodes=300), planning_steps=50, alpha=1, seed=0)
    assert run.compiled
    assert run.agent.value(Stairs().start()) == -fewest[0]


def test_states_and_actions_may_be_anything():
    agent = planning.QLearning(["wait", "go"], alpha=1, discount=0.5)
    agent.observe({"at": "work"}, "go", 8, "home", terminated=True)
    agent.observe(["a", 1], "wait", np.float32(1), {"at": "work"})
    assert agent.action_values(["a", 1]) == [("wait", 5.0), ("go", 0.0)]
    assert (agent.greedy({"at": "work"}), agent.value("never seen")) == ("go", 0)
    assert len(agent.states) == 2


def test_a_refused_observation_leaves_the_agent_as_it_was():
    agent, twin = make("sarsa", MAZE), make("sarsa", MAZE)
    (_, state), _ = own_loop(agent, MAZE, 5), own_loop(twin, MAZE, 5)
    with pytest.raises(planning.IllegalActionError, match="9 is not legal"):
        agent.observe(state, 9, 0.0, state)
    with pytest.raises(ValueError, match="reward must be a finite number"):
        agent.observe(state, 0, np.nan, state)
    assert own_loop(agent, MAZE, 50, state) == own_loop(twin, MAZE, 50, state)


def test_ctrl_c_in_the_middle_of_observe_leaves_a_sound_agent(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    agent = planning.DynaQ(2, alpha=1, discount=0.5)
    agent.act("a")
    with monkeypatch.context() as patch:
        patch.setattr(planning.Agent, "_take", interrupt)
        with pytest.raises(KeyboardInterrupt):
            agent.observe("a", 0, 0.0, "b")
    agent.observe("c", 0, 4.0, None, terminated=True)
    agent.observe("b", 1, 0.0, "c")
    assert (agent.states, agent.values.tolist()) == (["a", "b", "c"], [0, 2, 4])


def test_acting_again_draws_again():
    agent = planning.QLearning(4, seed=0)
    assert {agent.act("stuck") for _ in range(50)} == {0, 1, 2, 3}


def test_epsilon_can_be_turned_down_but_other_settings_are_fixed():
    agent = planning.dyna_q(MAZE, Limit(episodes=200), epsilon=0.5, seed=0).agent
    agent.epsilon = 0
    assert agent.train(MAZE, Limit(episodes=3)).episode_steps.tolist() == [14] * 3
    with pytest.raises(ValueError, match="epsilon"):
        agent.epsilon = 2
    with pytest.raises(AttributeError, match="planning_steps"):
        agent.planning_steps = 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_a_copy_of_an_agent_goes_its_own_way(clone):
    car = planning.domains.load("mountain_car")
    for model, options in (MAZE, {}), (car, {"features": "tiles"}):
        agent = planning.sarsa(model, Limit(episodes=3), lam=0.9, seed=0, **options).agent
        own_loop(agent, model, 3)
        twin = clone(agent)
        assert own_loop(twin, model, 200) == own_loop(agent, model, 200)
        one, other = (each.train(model, Limit(episodes=5)) for each in (twin, agent))
        assert one.episode_steps.tolist() == other.episode_steps.tolist()


def test_an_agent_refuses_a_problem_whose_actions_differ():
    agent = planning.q_learning(random_table(actions=3)[0], Limit(steps=100)).agent
    with pytest.raises(planning.ModelError, match="not those that the agent has learned"):
        agent.train(random_table(actions=2)[0], Limit(steps=100))


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("alpha", 0), ("alpha", 1.5), ("alpha", np.nan), ("epsilon", -0.1), ("epsilon", "0.1"),
        ("lam", 1.01), ("discount", 2), ("traces", "thick"), ("initial", np.inf),
        ("max_episode_steps", 0),
    ],
)  # fmt: skip
def test_a_setting_out_of_range_is_named(option, value):
    with pytest.raises(ValueError, match=f"^{option}.* must be"):
        planning.sarsa(MAZE, Limit(steps=1), **{option: value})


def test_mistaken_calls_are_explained():
    with pytest.raises(TypeError, match="did you mean 'lam'"):
        planning.sarsa(MAZE, Limit(steps=1), lamb=0.9)
    with pytest.raises(ValueError, match="needs a limit"):
        planning.dyna_q(MAZE, Limit())
    with pytest.raises(ValueError, match="cannot be limited by depth"):
        planning.dyna_q(MAZE, Limit(depth=3))
    with pytest.raises(TypeError, match="Gymnasium environment"):
        planning.dyna_q("dyna_maze", Limit(steps=1))
    with pytest.raises(planning.ModelError, match="has observations"):
        planning.dyna_q(planning.domains.load("tiger"), Limit(steps=1))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("CartPole-v1", {}, "observation space Box.* is not supported"),
        ("CartPole-v1", {"features": "tiles"}, "no finite bounds"),
        ("Pendulum-v1", {"features": "tiles"}, "action space Box.* is not supported"),
    ],
)
def test_unsupported_spaces_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        planning.q_learning(gymnasium.make(name), Limit(steps=1), **options)


@dataclass(frozen=True)
class Forever(planning.Model):
    def start(self):
        return 0

    def actions(self, state):
        yield 0

    def step(self, state, action):
        return state, 0.0


def test_an_episode_that_cannot_end_is_an_error_unless_something_else_ends_the_run():
    with pytest.raises(planning.ModelError, match=r"cannot end, as it has no terminal\(\)"):
        planning.dyna_q(Forever(), Limit(episodes=1))
    walled = type(MAZE)(np.where(np.arange(9) == 7, ord("#"), MAZE.cells).astype("u1"), (2, 0))
    with pytest.raises(planning.ModelError, match="seems unable to end"):
        planning.dyna_q(walled, Limit(episodes=1))
    run = planning.dyna_q(walled, Limit(episodes=2), max_episode_steps=5)
    assert (run.episode_steps.tolist(), run.episode_terminated.any()) == ([5, 5], False)


def test_a_model_that_is_over_before_it_starts_does_not_hang():
    over = type(MAZE)(MAZE.cells, (0, 8))
    assert planning.dyna_q(over, Limit(episodes=2)).episode_steps.tolist() == [0, 0]
    with pytest.raises(planning.ModelError, match="every start state is terminal"):
        planning.dyna_q(over, Limit(steps=1))


@dataclass(frozen=True)
class Overflowing(Forever):
    def start(self):
        return 1

    def terminal(self, state):
        return state > 100

    def step(self, state, action):
        return state + 1, float((1 << state) > 0)


def test_training_goes_on_interpreted_when_integers_overflow():
    with pytest.warns(planning.InterpretedWarning):
        run = planning.q_learning(Overflowing(), Limit(episodes=3))
    assert (run.episode_returns[-1], run.compiled) == (100, False)


def test_a_progress_callback_can_stop_a_run():
    run = planning.dyna_q(MAZE, Limit(seconds=60), progress=lambda now: now.details["episodes"] > 0)
    assert run.stop == "interrupted"
