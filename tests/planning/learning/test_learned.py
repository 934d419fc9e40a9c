import gymnasium
import numpy as np
import pytest
from support_learning import MAZE, own_loop, random_table

import planning
import search
from planning import Limit

LOG = """state,action,reward,next_state,done
home,walk,-1,park,0
park,walk,-3,work,1
home,walk,-2,home,0
home,walk,-1,park,0
park,walk,-5,work,1
home,bus,-9,work,1
"""
# From home by foot: v = 2/3 (-1 - 4) + 1/3 (-2 + v), so v = -6.


def _outcomes(model, state, action):
    pair = model.state_labels.index(state), model.action_labels.index(action)
    return sorted((model.state_labels[s], p, r) for p, s, r in model.outcomes(*pair))


def test_a_fitted_model_holds_frequencies_and_mean_rewards():
    rng = np.random.default_rng(0)
    (states, afters), actions = rng.integers(5, size=(2, 2000)), rng.integers(2, size=2000)
    rewards = rng.normal(size=2000)
    model = planning.fit_model(states, actions, rewards, afters, discount=0.9)
    tried = (states == 3) & (actions == 1)
    expected = [
        (s, (afters[tried] == s).mean(), rewards[tried & (afters == s)].mean()) for s in range(5)
    ]
    np.testing.assert_allclose(_outcomes(model, 3, 1), expected)
    assert (model.count(3, 1), model.count(3, 7), model.unseen) == (tried.sum(), 0, [])


def test_a_deterministic_model_keeps_the_latest_outcome():
    model = planning.fit_model("aaab", "xxxx", [1, 2, 3, 0], "aaba", stochastic=False, discount=0.5)
    assert _outcomes(model, "a", "x") == [("b", 1, 3)]


def test_an_agents_model_is_the_one_fitted_to_its_log():
    env, agent, log = gymnasium.make("FrozenLake-v1"), planning.DynaQ(4, epsilon=1, seed=0), []
    state, _ = env.reset(seed=0)
    for _ in range(3000):
        after, reward, terminated, truncated, _ = env.step(action := agent.act(state))
        log.append((state, action, reward, after, terminated, truncated))
        agent.observe(*log[-1])
        state = env.reset()[0] if terminated or truncated else after
    own, fitted = agent.learned_model(), planning.fit_model(*zip(*log, strict=True), discount=0.99)
    assert own.unseen == fitted.unseen
    assert own.count(0, 2) == sum(step[:2] == (0, 2) for step in log)
    assert planning.solve(own).value == pytest.approx(planning.solve(fitted).value, abs=1e-5)
    assert planning.solve(own).value > 0.1


def test_solve_and_mcts_run_on_a_learned_model():
    table, Q = random_table(2)
    model = planning.dyna_q(table, Limit(steps=100_000), epsilon=1, seed=0).agent.learned_model()
    planning.check_model(model)
    np.testing.assert_allclose(planning.solve(model).values, Q.max(axis=1), atol=0.03)
    maze = planning.r_max(MAZE, Limit(episodes=20), max_reward=1, seed=0).agent.learned_model()
    assert planning.solve(maze).value == pytest.approx(0.95**13, abs=1e-6)
    found = search.mcts(maze, maze.state_labels.index((2, 8)), Limit(simulations=2000), seed=0)
    assert (found.action, found.compiled) == (0, True)


def test_an_unseen_pair_is_barred_and_not_a_free_way_out(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    model = planning.load(tmp_path / "log.csv")
    assert (model.unseen, model.n_unseen) == ([("park", "bus")], 1)
    assert planning.solve(model).value == pytest.approx(-6, abs=1e-6)


def test_unseen_pairs_can_be_given_a_value(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    hopeful = planning.load_log(tmp_path / "log.csv", unseen_value=5)
    assert planning.solve(hopeful).value == pytest.approx(3, abs=1e-6)


def test_a_log_that_is_cut_off_does_not_make_its_last_state_free(tmp_path):
    (tmp_path / "log.csv").write_text(LOG + "home,taxi,-1,road,0\nroad,walk,-1,field,0\n")
    model = planning.load(tmp_path / "log.csv")
    assert (sorted(model.unexplored), model.dropped) == (["field", "road"], 2)
    assert "field" not in model.state_labels
    assert ("field", "walk") in model.unseen
    assert planning.solve(model).value == pytest.approx(-6, abs=1e-6)


def test_experience_that_leads_only_into_the_unknown_is_an_error():
    with pytest.raises(planning.ModelError, match="such as state 'c'"):
        planning.fit_model("ab", "xx", [1, 1], "bc")
    with pytest.raises(planning.ModelError, match="no experience"):
        planning.DynaQ(2).learned_model()


def test_without_a_done_column_states_never_left_are_terminal_and_it_says_so():
    with pytest.warns(UserWarning, match="taken to be terminal: 'c'"):
        model = planning.fit_model("abab", "xxxx", [1, 2, 1, 2], "bcbc")
    assert planning.solve(model).value == pytest.approx(3)


def test_a_terminating_step_ends_there_even_if_its_state_goes_on_elsewhere():
    model = planning.fit_model([0, 1], [0, 0], [1, 5], [1, 1], [True, False], discount=0.5)
    values = planning.solve(model).values
    assert values[:2] == pytest.approx([1, 10], abs=1e-5)


def test_pairs_that_dyna_q_plus_only_imagined_are_unseen():
    agent = planning.DynaQPlus(MAZE, seed=0)
    steps, _ = own_loop(agent, MAZE, 60)
    everything = {(state, action) for state in agent.states for action in range(4)}
    assert set(agent.learned_model().unseen) == everything - {step[:2] for step in steps}


def test_a_learned_model_is_saved_with_what_it_has_not_seen(tmp_path):
    model = planning.dyna_q(MAZE, Limit(steps=150), seed=0).agent.learned_model()
    model.save(tmp_path / "model.npz")
    back = planning.load(tmp_path / "model.npz")
    assert (back.unseen, list(back.state_labels)) == (model.unseen, list(model.state_labels))
    assert back.probability.tolist() == model.probability.tolist()


def test_a_mistyped_action_in_a_log_is_named(tmp_path):
    (tmp_path / "log.csv").write_text(LOG + "home,Walk,-1,park,0\n")
    with pytest.raises(planning.FormatError, match="line 8: action 'Walk' looks like 'walk'"):
        planning.load(tmp_path / "log.csv")


def test_a_log_may_have_costs_counts_and_semicolons(tmp_path):
    (tmp_path / "log.csv").write_text(
        "State;Action;Next state;Cost;Count;Terminated\na;x;a;1,5;3;no\na;x;b;2;1;yes\n"
    )
    model = planning.load(tmp_path / "log.csv")
    assert (model.costs, model.count("a", "x")) == (True, 4)
    assert planning.solve(model).value == pytest.approx(-6.5, abs=1e-6)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"actions": [0]}, "actions has 1 items"),
        ({"rewards": [0, np.nan]}, "step 1: the reward is nan"),
        ({"states": [0, np.nan]}, "state in the log is missing"),
        ({"terminated": [0, 2]}, "terminated must hold true or false"),
    ],
)
def test_a_malformed_log_is_explained(changed, message):
    log = {"states": [0, 1], "actions": [0, 0], "rewards": [0, 0], "next_states": [1, 0]}
    with pytest.raises(ValueError, match=message):
        planning.fit_model(**log | changed)


@pytest.mark.parametrize("spread", [3, 10**6, 2**61])
def test_integer_labels_of_any_spread_are_counted_alike(spread):
    names = np.array([-spread, 1, spread])
    log = np.random.default_rng(0).integers(3, size=(3, 200))
    model = planning.fit_model(names[log[0]], log[1], np.ones(200), names[log[2]], discount=0.5)
    assert list(model.state_labels) == names.tolist()
    assert model.count(spread, 1) == ((log[0] == 2) & (log[1] == 1)).sum()
