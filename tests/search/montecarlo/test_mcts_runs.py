"""Reuse, limits, threads, memory, the interpreter and bad input."""

import dataclasses
import gc
import pickle
import signal
import tracemalloc

import networkx
import pytest
from support_mcts import Aim, Dice, Graph, Walk, exact, graph, random_graph

import games
from planning import ConvergenceWarning, Limit, Stop
from search import Tree, mcts

GAME, PIG = games.load("connect_four"), games.load("pig", target=50)
LIMIT = Limit(simulations=3000)
ENDLESS = graph((0, (1, 0.5), (0, 0.4)), (1, (0, 0.1), (1, 0.2)), discount=0.9)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_subtree_keeps_its_visits(threads):
    tree = Tree()
    first = mcts(GAME, None, LIMIT, seed=0, tree=tree, threads=threads)
    second = mcts(GAME, GAME.parse(first.move), LIMIT, seed=1, tree=tree, threads=threads)
    assert (first.reused, second.reused) == (0, first.visits[first.move])
    assert sum(second.visits.values()) == second.reused - threads + 3000
    again = mcts(GAME, GAME.parse(first.move), LIMIT, seed=2, tree=tree, threads=threads)
    assert again.reused == second.reused + 3000 == len(tree) - 3000


def test_a_subtree_is_found_several_moves_and_dice_later():
    tree = Tree()
    mcts(PIG, None, Limit(simulations=30_000), seed=0, tree=tree)
    state = PIG.parse("6 hold 5")
    visits = [
        n["visits"]
        for n in tree.to_networkx(min_visits=5).nodes.values()
        if n.get("state") == state
    ]
    result = mcts(PIG, state, LIMIT, seed=0, tree=tree)
    assert result.reused in visits
    assert tree.to_networkx(depth=0).nodes[0]["state"] == state


@pytest.mark.parametrize("cls", [Graph, Dice])
def test_proofs_stay_exact_in_a_reused_tree(cls):
    for seed in range(20):
        game, tree = random_graph(seed, lambda rng, _: rng.normal(), size=11, cls=cls), Tree()
        state, known = 0, exact(game)
        while not game.terminal(state):
            action = mcts(game, state, Limit(simulations=60), seed=0, tree=tree).action
            state = game.apply(state, action, seed)
            if not game.terminal(state):
                result = mcts(game, state, Limit(simulations=10**6), seed=0, tree=tree)
                assert (result.proven, result.value) == (True, pytest.approx(max(known(state))))


def test_a_tree_is_not_reused_for_another_position_game_or_evaluator():
    tree = Tree()
    for game, text, options in (
        (GAME, "44", {}),
        (GAME, "1", {}),
        (GAME, "1", {"prove": False}),
        (PIG, "", {"prove": False}),
    ):
        assert mcts(game, game.parse(text), LIMIT, tree=tree, **options).reused == 0


def test_the_tree_exports_to_networkx():
    tree = Tree()
    result = mcts(GAME, None, Limit(simulations=500), seed=0, tree=tree)
    drawn = tree.to_networkx()
    assert networkx.is_arborescence(drawn)
    assert len(drawn) == len(tree) == result.nodes
    assert {edge["move"]: edge["visits"] for edge in drawn[0].values()} == result.visits
    for parent, child, action in drawn.edges(data="action"):
        assert GAME.apply(drawn.nodes[parent]["state"], action) == drawn.nodes[child]["state"]


@pytest.mark.parametrize("game", [GAME, PIG, Walk(), Aim(), ENDLESS])
def test_a_full_tree_stops_growing_and_the_search_goes_on(game):
    tree = Tree()
    result = mcts(game, None, Limit(simulations=20_000), seed=0, megabytes=0.05, tree=tree)
    assert (result.simulations, sum(result.visits.values())) == (20_000, 20_000)
    assert 100 < result.nodes < 1100
    later = mcts(game, game.apply(game.start(), result.action, 0), LIMIT, megabytes=0.05, tree=tree)
    assert later.nodes < 1100


@pytest.mark.parametrize("options", [{}, {"megabytes": 0.01}, {"threads": 2}])
def test_a_time_limit_gives_a_legal_move(options):
    result = mcts(GAME, GAME.parse("444444"), Limit(seconds=0.05), **options)
    assert (result.stop, result.move in "123567") == (Stop.SECONDS, True)


def test_threads_draw_different_streams_and_repeat_exactly():
    results = [mcts(GAME, None, LIMIT, seed=5, threads=2) for _ in range(5)]
    assert all(result.moves == results[0].moves for result in results)
    assert results[0].simulations == sum(results[0].visits.values()) == 3000
    assert any(visits % 2 for visits in results[0].visits.values())
    assert mcts(GAME, None, LIMIT, seed=6, threads=2).moves != results[0].moves


@pytest.mark.parametrize(
    ("game", "options"),
    [
        (GAME, {}),
        (GAME, {"rave": True, "selection": "puct"}),
        (games.load("hex", size=7), {}),
        (games.load("kalah"), {}),
        (games.load("othello"), {}),
        (PIG, {}),
        (random_graph(1, lambda rng, _: rng.normal(), size=60), {}),
        (Walk(), {}),
        (Aim(), {}),
    ],
)
def test_the_interpreter_gives_the_same_visits(game, options):
    slow = dataclasses.replace(game)
    object.__setattr__(slow, "compilable", False)
    one, other = (mcts(g, None, Limit(simulations=300), seed=1, **options) for g in (game, slow))
    assert (one.compiled, other.compiled) == (True, False)
    assert (one.moves, one.line, one.nodes) == (other.moves, other.line, other.nodes)


def test_memory_stays_flat_even_if_every_result_is_kept():
    limit = Limit(simulations=300)
    mcts(GAME, None, limit)
    gc.disable()
    tracemalloc.start()
    try:
        results = [mcts(GAME, None, limit) for _ in range(1000)]
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert held < 5000 * len(results)  # a tree takes ten times that


def test_progress_reports_the_best_move_and_can_stop_the_search():
    reports = []
    result = mcts(GAME, None, Limit(seconds=60), progress=lambda p: not reports.append(p))
    assert (result.stop, reports[0].details["move"]) == (Stop.INTERRUPTED, result.move)


def test_ctrl_c_keeps_the_best_move_so_far():
    with pytest.warns(ConvergenceWarning, match="interrupted"):
        result = mcts(GAME, None, Limit(seconds=60), progress=lambda _: signal.raise_signal(2))
    assert (result.stop, sum(result.visits.values())) == (Stop.INTERRUPTED, result.simulations)


def test_a_result_crosses_to_another_process():
    result = mcts(GAME, None, LIMIT)
    assert pickle.loads(pickle.dumps(result)).moves == result.moves


def test_a_finished_game_is_refused():
    with pytest.raises(ValueError, match="already over"):
        mcts(GAME, GAME.parse("1212121"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"state": "4453"}, "not a state"),
        ({"limit": 1000}, "planning.Limit"),
        ({"limit": Limit(episodes=3)}, "cannot be limited by episodes"),
        ({"threads": 0}, "threads"),
        ({"exploration": float("nan")}, "exploration"),
        ({"selection": "ucb"}, "selection"),
        ({"selection": "uct", "noise": 0.25}, "puct"),
        ({"batch": 8}, "needs an evaluator"),
        ({"evaluator": "net"}, "evaluator"),
        ({"megabytes": 0}, "megabytes"),
        ({"widening": 2}, "widening"),
        ({"tree": True}, "search.Tree"),
        ({"seed": -1}, "seed"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mcts(GAME, **options)
