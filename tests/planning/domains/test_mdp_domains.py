import numpy as np
import pytest
from support_tables import value_iteration

import planning
from planning.domains import load


def values_of(model):
    table = planning.tabulate(model)
    return dict(zip(table.state_labels, planning.solve(table).values, strict=True))


def test_sutton_and_bartos_gridworld():
    top = [values_of(load("gridworld"))[0, column] for column in range(5)]
    assert top == pytest.approx([21.9775, 24.4194, 21.9775, 19.4194, 17.4775], abs=1e-4)


def test_russell_and_norvigs_world():
    values = [value for value in values_of(load("four_by_three")).values() if value]
    book = [0.812, 0.868, 0.918, 0.762, 0.660, 0.705, 0.655, 0.611, 0.388]
    assert values == pytest.approx(book, abs=6e-4)


def test_the_gambler():
    values = planning.solve(load("gambler")).values
    assert values[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64], abs=1e-6)


def test_jacks_car_rental():
    values = values_of(load("jacks_car_rental"))
    assert (values[0, 0], values[20, 20]) == pytest.approx((421.414, 636.990), abs=1e-3)


def test_the_quiz_show_contestant_quits_before_the_last_question():
    solution = planning.solve(load("quiz_show"))
    assert solution.values[:4] == pytest.approx([3746.25, 4162.5, 5550, 11100])
    assert [solution.policy(question).name for question in range(4)] == [*["ANSWER"] * 3, "QUIT"]


def test_the_forest_has_the_values_of_always_waiting():
    waiting = np.array([[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]])
    expected = np.linalg.solve(np.eye(3) - 0.9 * waiting, [0, 0, 4])
    assert planning.solve(load("forest")).values == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["golf", "inventory", "thermostat"])
def test_the_solver_agrees_with_plain_value_iteration(name):
    assert values_of(load(name)) == pytest.approx(value_iteration(load(name)), abs=1e-6)


def test_a_putt_from_four_yards_takes_a_second_three_times_in_four():
    assert planning.solve(load("golf", length=4)).value == pytest.approx(-1.75)


def test_a_maze_costs_the_length_of_its_one_path():
    networkx = pytest.importorskip("networkx")
    maze = load("maze", rows=6, columns=9, seed=3)
    floor = networkx.grid_2d_graph(11, 17)
    drawn = [row.split() for row in maze.draw((0, 0)).splitlines()]
    floor.remove_nodes_from([cell for cell in floor if drawn[cell[0]][cell[1]] == "#"])
    assert networkx.is_tree(floor)
    steps = networkx.shortest_path_length(floor, (0, 0), (10, 16))
    assert planning.solve(maze).value == pytest.approx(-steps)


def test_a_map_may_be_typed_on_one_line_with_several_starts():
    world = load("gridworld", map="S.G/#SX", discount=0.5)
    assert planning.solve(world).value == pytest.approx(0.5)
    assert world.move((0, 0), 0) == ((0, 0), 0.0)


def test_a_seed_fixes_a_random_table():
    one, same, other = (load("random_sparse", states=50, seed=seed) for seed in (1, 1, 2))
    assert (one.matrix() != same.matrix()).nnz == 0 < (one.matrix() != other.matrix()).nnz


@pytest.mark.parametrize(
    ("name", "parameters", "fault"),
    [
        ("gridworld", {"map": "S../.G"}, "row 2 of the map has 2 cells"),
        ("gridworld", {"map": "S?G"}, "the map has '\\?'"),
        ("gridworld", {"map": "S A:1"}, "needs one cell marked a"),
        ("gridworld", {"map": ""}, "nowhere to start"),
        ("gridworld", {"slip": 2}, "slip must be"),
        ("gambler", {"capital": 100}, "capital must be"),
        ("quiz_show", {"chances": [0.5]}, "one number for each question"),
        ("jacks_car_rental", {"requests": 3}, "two numbers"),
        ("inventory", {"capacity": 2.5}, "whole number"),
        ("forest", {"fire": float("nan")}, "fire must be"),
        ("random_sparse", {"states": 10**8, "actions": 100}, "states \\* actions"),
    ],
)
def test_bad_parameters_are_named(name, parameters, fault):
    with pytest.raises(ValueError, match=fault):
        load(name, **parameters)
