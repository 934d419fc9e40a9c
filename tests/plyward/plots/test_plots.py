import io
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import games
import planning
import search
from planning import Limit

matplotlib = pytest.importorskip("matplotlib")
plots = pytest.importorskip("plyward.plots")

AWKWARD = ["_$\\oops$", "<b>&$x^$"]


def words(figure):
    """The texts of a figure, as its SVG holds them."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer := io.BytesIO(), format="svg")
    texts = ElementTree.fromstring(buffer.getvalue()).iter("{http://www.w3.org/2000/svg}text")
    return [text.text for text in texts]


def arrows(figure):
    (quiver,) = figure.axes[0].collections
    signs = {(0, -1): "^", (0, 1): "v", (1, 0): ">", (-1, 0): "<"}
    drawn = zip(quiver.X, quiver.Y, quiver.U, quiver.V, strict=True)
    return {(round(y), round(x)): signs[u, v] for x, y, u, v in drawn}


@pytest.fixture(scope="module")
def tiger():
    return planning.solve(planning.domains.load("tiger"))


def test_the_grid_shows_russell_and_norvigs_values_and_policy():
    figure = plots.grid(planning.solve(planning.domains.load("four_by_three")))
    drawn = arrows(figure)
    rows = ["".join(drawn.get((row, column), " ") for column in range(4)) for row in range(3)]
    assert rows == [">>> ", "^ ^ ", "^<<<"]
    assert figure.axes[0].images[0].get_array()[2].tolist() == pytest.approx(
        [0.705, 0.655, 0.611, 0.388], abs=1e-3
    )
    assert words(figure).count("end") == 2


def test_arrows_follow_gymnasiums_numbering_on_a_slippery_lake():
    lake = pytest.importorskip("gymnasium").make("FrozenLake8x8-v1")
    solution = planning.solve(planning.from_gymnasium(lake, discount=0.99))
    drawn = arrows(plots.grid(solution, shape=(8, 8)))
    assert len(drawn) == 64 - 11
    assert drawn == {(r, c): "<v>^"[solution.policy[8 * r + c]] for r, c in drawn}
    with pytest.raises(ValueError, match="shape="):
        plots.grid(solution)
    with pytest.raises(ValueError, match="share a cell"):
        plots.grid(solution, cell=lambda state: (0, state % 8))


def test_after_one_episode_q_learning_has_one_arrow():
    maze = planning.domains.load("dyna_maze")
    run = planning.q_learning(maze, Limit(episodes=1), seed=0)
    assert arrows(plots.grid(run, maze)) == {(1, 8): "^"}


def test_the_band_is_students_interval_up_to_the_shortest_run():
    runs = np.random.default_rng(0).normal(size=(5, 6))
    ax = plots.learning_curves([*runs[:4], [*runs[4], 9.0]], confidence=0.9).axes[0]
    assert ax.lines[0].get_ydata() == pytest.approx(runs.mean(axis=0))
    outline = ax.collections[0].get_paths()[0].vertices
    interval = stats.ttest_1samp(runs[:, 2], 0).confidence_interval(0.9)
    assert sorted(outline[outline[:, 0] == 3, 1]) == pytest.approx(list(interval))


def test_curves_can_be_summed_and_averaged_over_windows():
    line = plots.learning_curves([1, 2, 3, 4, 5], cumulative=True, window=2).axes[0].lines[0]
    assert line.get_xydata().tolist() == [[1.5, 2], [3.5, 8], [5, 15]]


def test_the_drawn_bounds_hold_the_tigers_value_and_close(tiger):
    lower, upper, _ = (line.get_ydata() for line in plots.bounds(tiger.model).axes[0].lines)
    assert len(lower) > 5
    assert lower.max() < 19.3721
    assert upper.min() > 19.3711
    assert upper[-1] - lower[-1] < 0.01 < upper[0] - lower[0]


def test_the_drawn_error_stays_under_its_bound():
    figure = plots.convergence(planning.domains.load("gridworld"), ["vi", "pi"])
    bound, error = (line.get_ydata() for line in figure.axes[0].lines[:2])
    assert bound[-1] <= 1e-6 < bound[0]
    assert (error[:-1] <= bound[:-1] + 1e-6).all()


def test_the_envelope_is_the_policys_value(tiger):
    lines = plots.alpha_vectors(tiger).axes[0].lines
    envelope = np.nanmax([line.get_ydata() for line in lines if len(line.get_ydata()) > 2], axis=0)
    assert envelope[250] == pytest.approx(19.37, abs=0.01)
    assert envelope[0] == pytest.approx(10 + 0.95 * 19.37, abs=0.01)


def test_the_tigers_graph_listens_twice_before_it_opens(tiger):
    drawn = words(plots.policy_graph(tiger))
    assert [drawn.count(word) for word in ("LISTEN", "OPEN_LEFT", "OPEN_RIGHT")] == [3, 1, 1]
    assert "The 3 nodes nearest to the start, of 5" in words(plots.policy_graph(tiger, nodes=3))


def test_unlikely_states_are_pooled():
    belief = {"likely": 0.5} | dict.fromkeys(range(100), 0.005)
    ax = plots.beliefs(planning.domains.load("tiger"), belief).axes[0]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0.5, *[0.005] * 19, 0.405])


def test_the_tree_gives_values_for_the_player_at_the_root():
    game, tree = games.load("tic_tac_toe"), search.Tree()
    result = search.mcts(game, game.parse("12"), tree=tree, seed=0)  # X wins from here
    drawn = words(plots.search_tree(tree, nodes=12))
    assert len(drawn) == 12 + 2
    assert "+1.00" in drawn[1]
    assert "+1.00" in drawn[2]  # O's best reply still loses
    assert len(words(plots.search_tree(result))) == 7 + 2


def test_a_weight_shows_on_its_own_square():
    chess = games.load("chess")
    bare, placed = (chess.parse(f"4k3/p7/8/{rank}/8/8/P7/4K3 w - - 0 1") for rank in ("N7", "5N2"))
    evaluator = chess.untrained_evaluator()
    new = {index for index, _ in chess.features(placed)} - {i for i, _ in chess.features(bare)}
    evaluator.weights[min(new) + 1] = 1
    board = plots.piece_squares(evaluator).axes[7].images[0].get_array()  # knights, endgame
    assert np.unravel_index(board.argmax(), (8, 8)) == (4, 5)  # f5


def test_labels_stay_text_in_every_plot():
    P, R = [[[0.5, 0.5]] * 2] * 2, [[1, 0], [0, 1]]
    names = {"states": AWKWARD, "actions": AWKWARD, "layout": "SAS"}
    hidden = planning.POMDP(P, [[0.9, 0.1], [0.1, 0.9]], R, 0.5, observations=AWKWARD, **names)
    table, tree = hidden.underlying(), search.Tree()
    search.mcts(table, 0, Limit(simulations=50), tree=tree, seed=0)
    for figure in (
        plots.learning_curves({label: [1, 2] for label in AWKWARD}),
        plots.grid(planning.solve(table), cell=lambda state: (0, AWKWARD.index(state))),
        plots.alpha_vectors(planning.solve(hidden)),
        plots.beliefs(hidden, [0.5, 0.5]),
        plots.beliefs(hidden, [[0.5, 0.5], [0.1, 0.9]]),
        plots.policy_graph(planning.solve(hidden)),
        plots.policy_graph(planning.solve(table)),
        plots.search_tree(tree),
    ):
        drawn = " ".join(filter(None, words(figure)))
        assert all(label in drawn for label in AWKWARD)


def test_a_plot_uses_the_callers_axes_and_shows_itself_in_a_notebook():
    figure = plots.learning_curves([1, 2])
    assert plots.learning_curves([3, 4], ax=figure.axes[0]) is figure
    assert len(figure.axes[0].lines) == 2
    assert figure._repr_png_().startswith(b"\x89PNG")
