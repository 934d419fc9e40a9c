"""What MCTS answers, against hand-made cases and brute force."""

import math

import numpy as np
import pytest
from support_mcts import (
    END,
    Aim,
    Dice,
    Gamble,
    Graph,
    Table,
    Walk,
    exact,
    graph,
    random_graph,
    scores,
)

import games
from planning import Limit, Stop
from search import Tree, mcts

WINS = {"value_range": (-1.0, 1.0)}
CONNECT_FOUR = games.load("connect_four")


def run(game, state=None, simulations=2000, **options):
    return mcts(game, state, Limit(simulations=simulations), **{"seed": 0, **options})


@pytest.mark.parametrize("options", [{}, WINS])
def test_an_extra_turn_that_wins_beats_a_draw(options):
    result = run(graph((0, (END, 0), (1, 0)), (0, (END, -1), (END, 1)), **options))
    assert (result.action, result.value, result.proven, result.line) == (1, 1, True, (1, 1))
    assert (result.distance, result.stop) == (2, Stop.PROVEN)


def test_a_sure_half_beats_a_one_in_ten_chance_of_one():
    class Listed(Gamble):
        def outcomes(self, state, action):
            yield 0.1, END, 1.0 if action else 0.5
            yield 0.9, END, 0.0 if action else 0.5

    result = run(Listed())
    assert (result.action, result.proven) == (0, True)
    assert result.values == pytest.approx({"0": 0.5, "1": 0.1})
    sampled = run(Gamble(), simulations=50_000)
    assert (sampled.action, sampled.value, sampled.proven) == (0, 0.5, False)
    assert sampled.values["1"] == pytest.approx(0.1, abs=0.06)


def test_a_long_shot_that_pays_is_found():
    assert all(run(Gamble(10.0), simulations=10_000, seed=s).action == 1 for s in range(40))


def test_connect_four_blocks_a_column_of_three():
    result = run(CONNECT_FOUR, CONNECT_FOUR.parse("12121"))
    assert (result.move, result.simulations, sum(result.visits.values())) == ("1", 2000, 2000)
    assert result.policy == dict.fromkeys("234567", 0.0) | {"1": 1.0}
    assert [move.value for move in result.moves[1:] if move.proven] == [-1.0] * 6


@pytest.mark.parametrize("options", [{}, WINS])
@pytest.mark.parametrize("seed", range(4))
def test_the_fastest_win_and_the_slowest_loss(options, seed):
    corridor = [(ply % 2, (ply + 1, 0)) for ply in range(1, 4)]
    win = run(graph((0, (1, 0), (END, 1)), *corridor, (0, (END, 1)), **options), seed=seed)
    assert (win.action, win.value, win.distance) == (1, 1, 1)
    loss = graph((0, (5, 0), (1, 0)), *corridor, (0, (5, 0)), (1, (END, 1)), **options)
    result = run(loss, seed=seed)
    assert (result.action, result.value, result.distance, len(result.line)) == (1, -1, 6, 6)


@pytest.mark.parametrize("options", [{}, {"threads": 2}, {"rave": True}])
def test_proven_distances_are_those_of_brute_force(options):
    for seed in range(150):
        game = random_graph(seed, lambda rng, ends: ends * rng.integers(-1, 2), size=24, **WINS)
        result, known = run(game, seed=seed, simulations=20_000, **options), scores(game)
        best = max(known(0).values())
        assert (result.proven, result.value) == (True, np.sign(best))
        assert result.distance == (100 - abs(best) if best else None)
        state = 0
        for action in result.line if best else result.line[:1]:
            assert known(state)[action] == max(known(state).values())
            state = game.step(state, action)[0]
        assert not best or state == END


@pytest.mark.parametrize("cls", [Graph, Dice])
@pytest.mark.parametrize(("players", "discount"), [(1, 1.0), (2, 1.0), (2, 0.8)])
def test_values_with_rewards_on_the_way_are_those_of_brute_force(cls, players, discount):
    for seed in range(30):
        options = {"players": players, "discount": discount, "cls": cls}
        game = random_graph(seed, lambda rng, _: 50 * rng.normal(), size=9, **options)
        result, known = run(game, simulations=10**6), exact(game)(0)
        assert (result.proven, result.action) == (True, np.argmax(known))
        assert [result.values[str(a)] for a in range(len(known))] == pytest.approx(known)


def test_three_players_each_look_after_themselves():
    for seed in range(30):
        game = random_graph(seed, lambda rng, _: rng.normal(size=3), players=3, cls=Table)
        known = exact(game)(0)
        assert run(game, simulations=10**5).value == pytest.approx(max(known))


def test_a_reward_at_the_top_of_the_range_proves_nothing_if_more_is_to_come():
    game = graph((0, (1, 1), (2, 0)), (1, (END, 1)), (1, (END, -0.5)), **WINS)
    assert {(r.action, r.value) for r in (run(game, seed=s) for s in range(8))} == {(1, 0.5)}


def test_an_unfinished_search_claims_only_what_is_true():
    game = games.load("tic_tac_toe")
    known = scores(game)
    for seed, text in enumerate(["5", "52", "12", "19", "195", "1524"] * 8):
        state = game.parse(text)
        for move in run(game, state, 20 + 30 * seed, seed=seed).moves:
            assert not move.proven or move.value == np.sign(known(state)[move.action])


def test_without_proofs_the_means_approach_the_values():
    game = random_graph(3, lambda rng, _: rng.normal(), size=9, cls=Dice)
    result, known = run(game, simulations=200_000, prove=False), exact(game)(0)
    assert (result.proven, result.simulations, result.action) == (False, 200_000, np.argmax(known))
    assert result.value == pytest.approx(max(known), abs=0.05)


def test_rewards_may_have_any_scale_and_offset():
    plain = run(Walk())
    assert plain.action == 1.0
    assert run(Walk(scale=2.0**-30)).visits == run(Walk(scale=2.0**40)).visits == plain.visits
    assert run(Walk(offset=1000.0)).action == run(Walk(offset=-1000.0)).action == 1.0


def test_an_endless_model_without_a_discount_looks_as_far_as_the_limit():
    game = Walk(discount=1.0, scale=0.0, offset=1.0)
    assert run(game).value == 100
    assert mcts(game, limit=Limit(depth=7)).value == 7
    assert run(Walk(scale=0.0, offset=1.0)).value == pytest.approx(10, abs=0.011)


def test_widening_lets_a_tree_of_continuous_outcomes_grow_deep():
    tree = Tree()
    run(Walk(), simulations=5000, tree=tree, widening=(1.0, 0.4))
    drawn = tree.to_networkx()
    for node, facts in drawn.nodes(data=True):
        if facts["kind"] == "chance":
            assert drawn.out_degree(node) <= math.ceil(facts["visits"] ** 0.4)
    assert len(tree.to_networkx(depth=3)) < len(drawn)


def test_continuous_actions_are_drawn_and_refined():
    result = run(Aim(), simulations=100_000)
    assert result.line == pytest.approx((0.3, 0.3), abs=0.2)
    assert len(result.moves) == math.ceil(2 * 100_000**0.5)


def test_pig_holds_a_large_total_and_rolls_a_small_one():
    game = games.load("pig", target=50)
    assert run(game, game.parse("0+4 10"), 20_000).move == "roll"
    assert run(game, game.parse("0+32 0"), 20_000).move == "hold"


def test_rave_wins_at_hex_on_few_simulations():
    game, wins = games.load("hex", size=7), 0
    for number in range(20):
        state = game.start()
        while not game.terminal(state):
            rave = game.player(state) == number % 2
            state = game.step(state, run(game, state, 300, seed=number, rave=rave).action)[0]
        wins += rave
    assert wins >= 16


def test_one_simulation_gives_a_legal_move():
    for seed in range(10):
        result = run(CONNECT_FOUR, simulations=1, seed=seed, threads=2)
        assert (result.simulations, len(result.moves), len(result.values)) == (1, 7, 1)
        assert result.action in range(7)


def test_an_untried_move_beats_a_proven_loss():
    game = graph((0, (END, -1), (END, 1)), **WINS)
    assert {run(game, simulations=1, seed=seed).action for seed in range(10)} == {1}
