import pickle

import numpy as np
import pytest
from support_pomdp import OneStep, half_seen

import planning
from planning import AlphaPolicy, BeliefAgent, FormatError, Limit, ModelError

TIGER = planning.domains.load("tiger")


@pytest.fixture(scope="module")
def solution():
    return planning.solve(TIGER, tol=1e-5)


def test_the_tiger_graph_opens_a_door_after_two_hints_that_agree(solution):
    graph = solution.to_networkx()

    def after(*hints):
        node = 0
        for hint in hints:
            (node,) = (to for _, to, seen in graph.out_edges(node, "observation") if seen == hint)
        return graph.nodes[node]["action"].name

    assert len(graph) == 5
    assert [after(), after(0), after(0, 1), after(0, 0, 1)] == ["LISTEN"] * 4
    assert [after(0, 0), after(1, 0, 1, 1)] == ["OPEN_RIGHT", "OPEN_LEFT"]


@pytest.mark.parametrize("name", ["policy.alpha", "POLICY.POLICY", "policy.npz"])
def test_a_policy_is_the_same_when_saved_and_read(tmp_path, name):
    model = half_seen(0).model()
    policy, path = planning.solve(model).policy, tmp_path / name
    policy.save(path)
    again = planning.load(path) if name.endswith("npz") else planning.load_policy(path, model)
    np.testing.assert_array_equal(again.vectors, policy.vectors)
    np.testing.assert_array_equal(again.actions, policy.actions)


def test_a_solution_keeps_its_horizon_and_labels_when_saved_or_pickled(tmp_path):
    solution = planning.solve(TIGER, horizon=3)
    solution.save(tmp_path / "tiger.npz")
    for again in planning.load(tmp_path / "tiger.npz"), pickle.loads(pickle.dumps(solution)):
        assert (again.value, again.stop, again.horizon) == (solution.value, solution.stop, 3)
        assert again.action([0.95, 0.05], step=2).name == "OPEN_RIGHT"
        assert again.action([0.95, 0.05], step=1).name == "LISTEN"


def test_a_damaged_archive_is_refused(solution, tmp_path):
    solution.save(tmp_path / "tiger.npz")
    arrays = dict(np.load(tmp_path / "tiger.npz"))
    for name in ("group_states", "vector_actions", "signal", "group_sizes"):
        np.savez(tmp_path / "bad.npz", **{**arrays, name: arrays[name] + 5})
        with pytest.raises(FormatError, match="damaged"):
            planning.load(tmp_path / "bad.npz")


def test_pomdp_solves_own_vectors_give_sarsops_value(shared):
    model = planning.load(shared / "pomdp" / "zmdp_three_state.pomdp")
    policy = planning.load_policy(shared / "pomdp" / "zmdp_three_state.alpha", model)
    assert 20.8263 <= policy.value(planning.start_belief(model)) <= 20.8271


def test_both_forms_of_sarsop_vector_are_read(tmp_path):
    (tmp_path / "out.policy").write_text(
        '<?xml version="1.0" encoding="ISO-8859-1"?><Policy version="0.1" type="value">'
        '<AlphaVector vectorLength="2" numObsValue="1" numVectors="2">'
        '<Vector action="2" obsValue="0">28.4 -81.6 </Vector>'
        '<SparseVector action="0" obsValue="0"><Entry>1 3.5</Entry></SparseVector>'
        "</AlphaVector> </Policy>"
    )
    policy = planning.load_policy(tmp_path / "out.policy", TIGER)
    assert policy.vectors.tolist() == [[28.4, -81.6], [0, 3.5]]
    assert [action.name for action in policy.action(np.eye(2))] == ["OPEN_RIGHT", "LISTEN"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.alpha", "0\n1 2\n\n1\n1 2 3\n", "line 5: expected 2 values, not 3"),
        ("a.alpha", "0\n1 2\n\n1\n", "no vector"),
        ("a.alpha", "0\n1 nan\n", "line 2: a value is not finite"),
        ("a.alpha", "0\n1 2 3\n", "was not made for"),
        ("a.alpha", "3\n1 2\n", "was not made for"),
        ("a.alpha", "", "holds no vectors"),
        ("a.policy", "<Policy>", "not a SARSOP policy"),
        ("a.policy", '<Policy><AlphaVector numObsValue="50"/></Policy>', "pomdpx"),
    ],
)
def test_a_broken_policy_file_names_its_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(FormatError, match=message):
        planning.load_policy(tmp_path / name, TIGER)


def test_simulation_finds_the_textbook_value_on_any_number_of_threads(solution):
    for threads in (1, 2):
        limit = Limit(episodes=10_000)
        run = planning.simulate(TIGER, solution, limit, seed=0, threads=threads, confidence=0.999)
        assert run.episodes == 10_000
        assert run.lower < 19.3714 < run.upper < run.lower + 3


def test_a_horizons_policy_is_simulated_step_by_step():
    solution = planning.solve(TIGER, horizon=3)
    for policy, episodes in (solution, 20_000), (BeliefAgent(TIGER, solution), 1000):
        run = policy.simulate(limit=Limit(episodes=episodes), seed=0, confidence=0.999)
        assert run.lower < 2.3098 < run.upper
        assert run.steps == 3 * episodes


def test_a_function_of_the_belief_can_be_simulated():
    run = planning.simulate(TIGER, lambda belief: "listen", Limit(episodes=3), horizon=2, seed=0)
    assert run.returns.tolist() == [-1.95] * 3


def test_simulation_stops_at_a_terminal_state():
    assert planning.simulate(OneStep(), planning.solve(OneStep()), seed=0).mean == 1


def test_an_agent_tracks_its_belief_and_starts_afresh(solution):
    agent = BeliefAgent(TIGER, solution)
    for _ in range(2):
        assert agent.act().name == "LISTEN"
        agent.observe("tiger-left")
    assert agent.belief[0] == pytest.approx(0.85**2 / (0.85**2 + 0.15**2))
    assert agent.act().name == "OPEN_RIGHT"
    agent.reset()
    assert agent.belief.tolist() == [0.5, 0.5]
    with pytest.raises(ValueError, match="act"):
        agent.observe("tiger-left")


def test_vectors_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="span 3 states"):
        AlphaPolicy([[1, 2, 3]], ["listen"], TIGER)
    with pytest.raises(ValueError, match="not among the actions"):
        AlphaPolicy([[1, 2]], ["shout"], TIGER)


def test_a_table_names_the_observations_that_do_not_sum_to_one():
    with pytest.raises(ModelError, match=r"state 'b' after action 0: probabilities sum to 0.9,"):
        planning.POMDP(np.eye(2), [[1, 0], [0.5, 0.4]], 0.0, states="ab")
    with pytest.raises(ModelError, match="O has shape"):
        planning.POMDP(np.eye(2), np.eye(3), 0.0)
