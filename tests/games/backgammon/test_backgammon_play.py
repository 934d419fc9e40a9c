"""Search with the shipped network, against plain recursion and GNU Backgammon."""

import json
import subprocess
import sys
from pathlib import Path

import gnubg_nn
import numpy as np
import pytest

import games
import search
from games.backgammon.board import counts
from planning import Limit

GAME = games.load("backgammon")


def positions(number, seed, every=7):
    rng, found = np.random.default_rng(seed), []
    state = GAME.sample_start(rng)
    while len(found) < number * every:
        found.append(state)
        state = GAME.sample(state, search.minimax(GAME, state, Limit(depth=1)).action, rng)[0]
        state = GAME.sample_start(rng) if GAME.terminal(state) else state
    return found[::every]


def plain(state, action, depth, value):
    after, reward = GAME.afterstate(state, action)
    if GAME.terminal(after):
        return reward
    if depth == 1:
        return -value(after)
    return -sum(
        chance * max(plain(rolled, reply, depth - 1, value) for reply in GAME.actions(rolled))
        for chance, rolled, _ in GAME.outcomes(state, action)
    )


def ours(state):
    return search.evaluate(GAME, state)


def gnubg(state):
    mine, theirs = counts(state)
    win, gammon, backgammon, *lost = gnubg_nn.probabilities([theirs[1:], mine[1:]], 0)
    return 2 * win - 1 + gammon + backgammon - sum(lost)


@pytest.mark.parametrize(("depth", "number"), [(1, 30), (2, 3)])
def test_search_equals_plain_expectiminimax(depth, number):
    for state in positions(number, depth, every=11):
        values = sorted((plain(state, a, depth, ours) for a in GAME.actions(state)), reverse=True)
        found = search.minimax(GAME, state, Limit(depth=depth), width=0, lines=3)
        assert [line.value for line in found.lines] == pytest.approx(values[:3], abs=1e-4)
        assert search.minimax(GAME, state, Limit(depth=depth)).value == pytest.approx(
            values[0], abs=1e-4
        )


def test_a_width_of_one_searches_the_greedy_move_alone():
    for state in positions(5, 3):
        greedy = search.minimax(GAME, state, Limit(depth=1)).action
        assert search.minimax(GAME, state, Limit(depth=2), width=1).action == greedy
        assert search.minimax(GAME, state, Limit(depth=2), margin=0).action == greedy


def test_a_wider_filter_below_the_root_finds_the_opponent_better_replies():
    gains = []
    for state in positions(4, 7):
        narrow = search.minimax(GAME, state, Limit(depth=3), width=1)
        gains.append(
            narrow.value - search.minimax(GAME, state, Limit(depth=3), width=1, inner_width=4).value
        )
    assert min(gains) > -1e-5
    assert max(gains) > 1e-4


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_opening_4_1_splits_rather_than_slots(depth):
    state = GAME.parse("4HPwATDgc/ABMA 41")
    found = search.minimax(GAME, state, Limit(depth=depth), actions=["13/9 6/5", "13/9 24/23"])
    assert (found.move, found.proven) == ("13/9 24/23", False)


def test_threads_do_not_share_a_networks_scratch_space():
    for state in positions(4, 4):
        alone = search.minimax(GAME, state, Limit(depth=2))
        together = search.minimax(GAME, state, Limit(depth=2), threads=2)
        assert together.value == pytest.approx(alone.value, abs=1e-4)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_mean_of_the_chances_is_the_searchs_value(depth):
    for state in *positions(2, 5, every=9), GAME.parse("MAAAUAEAAAAAAA 21"):
        found = search.minimax(GAME, state, Limit(depth=depth))
        chances = search.chances(GAME, state, found.action, depth=depth)
        assert sum(chances.values()) == pytest.approx(1)
        assert sum(r * p for r, p in chances.items()) == pytest.approx(found.value, abs=1e-3)


def test_the_shipped_network_is_small_and_agrees_with_gnubg():
    assert (Path(games.__file__).parent / "weights" / "backgammon.npz").stat().st_size < 2_000_000
    lost, errors = [], []
    for state in positions(300, 6, every=3):
        judged = {action: plain(state, action, 1, gnubg) for action in GAME.actions(state)}
        found = search.minimax(GAME, state, Limit(depth=1))
        lost.append(max(judged.values()) - judged[found.action])
        errors.append(abs(found.value - judged[found.action]))
    assert np.mean(lost) < 0.007  # pubeval loses 0.036
    assert np.mean(errors) < 0.04


def test_rollouts_of_a_short_bear_off_find_its_exact_value():
    state = GAME.parse("XGID=---AAA-------------aa-----:0:0:1:21:0:0:0:0:10")
    exact = search.minimax(GAME, state, lines=9)
    assert exact.proven
    found = search.rollouts(GAME, state, Limit(episodes=300), seed=0)
    for row in found.moves:
        value = next(line.value for line in exact.lines if line.move == row.move)
        assert abs(row.value - value) < 4 * row.standard_error + 0.005
        assert row.standard_error < 0.01  # without the luck taken off, it would be 0.05
        assert row.chances[1] == pytest.approx((1 + row.value) / 2, abs=0.01)
    again = search.rollouts(GAME, state, Limit(episodes=300), seed=0, threads=2)
    assert (again.episodes, again.value) == (300, pytest.approx(found.value))


def test_a_rollouts_standard_error_is_the_spread_of_its_repeats():
    state = GAME.parse("XGID=--BBBCC-----------cccbb---:0:0:1:21:0:0:0:0:10")
    runs = [search.rollouts(GAME, state, Limit(episodes=12), actions=1, seed=s) for s in range(40)]
    claimed = np.sqrt(np.mean([run.standard_error**2 for run in runs]))
    assert np.std([run.value for run in runs]) == pytest.approx(claimed, rel=0.35)


def test_mcts_takes_the_network_for_its_leaves():
    state = GAME.parse("31")
    found = search.mcts(
        GAME, state, Limit(simulations=4000), evaluator=GAME.default_evaluator(), seed=0, threads=2
    )
    assert found.move == "8/5 6/5"


def test_analyse_ranks_the_moves_with_their_chances():
    command = [sys.executable, "-m", "plyward", "analyse", "backgammon", "4HPwATDgc/ABMA", "31"]
    found = json.loads(subprocess.check_output([*command, "--json"]))
    values = [line["value"] for line in found["lines"]]
    assert (found["move"], len(values), values) == ("8/5 6/5", 10, sorted(values, reverse=True))
    assert found["chances"]["win"] == pytest.approx(0.55, abs=0.02)
    assert found["chances"]["gammon"] == pytest.approx(0.17, abs=0.02)
    assert "standard_error" in subprocess.check_output([*command, "--rollouts", "2"], text=True)
