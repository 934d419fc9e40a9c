import networkx as nx
import numpy as np
import pytest
from support_models import Inventory, Nim
from support_tables import transitions

import planning
from planning import ModelError, from_networkx

WORLD = planning.domains.load("four_by_three")


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("seed", range(3))
def test_a_weighted_graph_is_a_shortest_path_problem(kind, seed):
    rng, graph = np.random.default_rng(seed), kind()
    ends = [*rng.integers(30, size=(120, 2)).tolist(), *nx.cycle_graph(30, nx.DiGraph).edges]
    graph.add_edges_from((one, other, {"length": 0.1 + rng.random()}) for one, other in ends)
    solution = planning.solve(from_networkx(graph, terminal=[7], weight="length"))
    distances = nx.shortest_path_length(graph, target=7, weight="length")
    assert -solution.values == pytest.approx([distances[node] for node in range(30)], abs=1e-6)


def test_the_policy_of_a_plain_graph_names_the_next_node():
    solution = planning.solve(from_networkx(nx.path_graph("abc"), start="c", terminal=["a"]))
    assert (solution.value, solution.policy("c")) == (pytest.approx(-2), "b")


def test_probabilities_without_actions_are_a_markov_chain():
    graph = nx.DiGraph(discount=0.5)
    graph.add_edge("on", "on", probability=0.5, reward=3)
    graph.add_edge("on", "off", probability=0.5)
    assert planning.solve(from_networkx(graph)).value == pytest.approx(1.5 / 0.75)


@pytest.mark.parametrize("model", [Inventory(), Nim(), WORLD])
def test_a_table_survives_a_trip_through_networkx(model):
    table = planning.tabulate(model)
    back = from_networkx(table.to_networkx())
    assert transitions(back) == transitions(table)
    assert planning.solve(back).value == pytest.approx(planning.solve(table).value, abs=2e-6)


def test_a_faulty_graph_is_named():
    graph = nx.DiGraph([("a", "b", {"action": "go", "probability": 0.5})])
    with pytest.raises(ModelError, match=r"state 'a', action 'go': probabilities sum to 0\.5"):
        from_networkx(graph)
    with pytest.raises(ModelError, match="'z' is not a node"):
        from_networkx(graph, terminal=["z"])
    with pytest.raises(ModelError, match="no edge has the attribute 'miles'"):
        from_networkx(graph, weight="miles")


def test_a_solutions_graph_holds_only_the_policys_transitions():
    graph = planning.solve(WORLD).to_networkx()
    assert graph.nodes[2, 0]["value"] == pytest.approx(0.705, abs=5e-4)
    assert graph.nodes[0, 3] == {"value": 0, "action": None, "terminal": True}
    assert {after: chance for _, after, chance in graph.out_edges((2, 0), "probability")} == {
        (1, 0): pytest.approx(0.8),
        (2, 1): pytest.approx(0.1),
        (2, 0): pytest.approx(0.1),
    }


def test_a_models_frame_lists_its_transitions_by_label():
    frame = planning.tabulate(planning.domains.load("quiz_show")).to_pandas()
    assert list(frame) == ["state", "action", "next_state", "probability", "reward"]
    quitting = frame[[action.name == "QUIT" for action in frame.action]]
    assert quitting.reward.tolist() == [0, 100, 1100, 11100]


def test_a_solutions_frame_has_a_row_for_each_state():
    frame = planning.solve(WORLD).to_pandas()
    rows = dict(zip(frame.state, frame.itertuples(), strict=True))
    assert (rows[2, 3].action.name, rows[2, 3].value) == ("LEFT", pytest.approx(0.388, abs=5e-4))
    assert rows[0, 3].action is None


def test_a_solutions_frame_shows_stages_gains_and_randomness():
    staged = planning.solve(Inventory(), horizon=2).to_pandas()
    assert staged.stage.tolist() == [0] * 7 + [1] * 7
    assert staged.value.iloc[-1] == pytest.approx(4 * 2)  # the mean demand, from a full stock
    assert list(planning.solve(Inventory(), criterion="average").to_pandas())[1:3] == [
        "gain",
        "bias",
    ]
    coin = planning.MDP([[1.0], [1.0]], [[0.0, 1.0]], discount=0.5)
    mixed = planning.evaluate_policy(coin, [[0.25, 0.75]]).to_pandas()
    assert (mixed.action.tolist(), mixed.probability.tolist()) == ([0, 1], [0.25, 0.75])
