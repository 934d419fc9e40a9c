import numpy as np
import pytest

import games
import planning
import plyward
import search
from games.adapters.openspiel import POSITIONAL
from planning import Limit
from planning.randomness import make_rng

pyspiel = pytest.importorskip("pyspiel")

KINDS = ["connect_four", "pig(winscore=10)", "pig(players=3,winscore=10)", "2048", "cliff_walking"]
SMALL = {
    "breakthrough": "(rows=4,columns=3)",
    "clobber": "(rows=3,columns=3)",
    "connect_four": "(rows=4,columns=4)",
    "gomoku": "(size=3,connect=3)",
    "havannah": "(board_size=2,swap=true)",
    "hex": "(board_size=3,swap=true)",
    "mnk": "(m=3,n=3,k=3)",
    "y": "(board_size=4)",
}


@pytest.mark.parametrize("name", KINDS)
def test_rewards_add_up_to_openspiels_returns_and_notation_reads_back(name):
    game, rng = games.from_openspiel(name), make_rng(0)
    for _ in range(5):
        state, totals = game.sample_start(rng), np.zeros(game.players)
        while not game.terminal(state):
            mover = game.player(state)
            state, reward = game.sample(state, game.random_action(state, rng), rng)
            signs = np.where(np.arange(game.players) == mover, 1, -1)
            totals += reward if isinstance(reward, tuple) else signs * reward
        assert totals == pytest.approx(state.returns())
        assert game.parse(game.format(state)).history() == state.history()


@pytest.mark.parametrize("name", ["tic_tac_toe", "pig(players=3,winscore=10)", "catch"])
def test_adapters_pass_the_model_check(name):
    planning.check_model(games.from_openspiel(name))


@pytest.mark.parametrize("name", sorted(POSITIONAL))
def test_states_that_share_a_key_have_the_same_future(name):
    game, rng, futures = games.from_openspiel(name + SMALL.get(name, "")), make_rng(0), {}
    for _ in range(150):
        state = game.start()
        while not game.terminal(state) and state.move_number() < 10:
            state = state.child(game.random_action(state, rng))
            children = [game.key(state.child(action)) for action in state.legal_actions()[:4]]
            future = state.legal_actions(), state.returns(), children
            assert futures.setdefault(game.key(state), future) == future


def test_transpositions_merge_only_where_history_cannot_matter():
    game = games.from_openspiel("connect_four")
    assert game.key(game.parse("0 1 2")) == game.key(game.parse("x2 o1 x0"))
    chess = games.from_openspiel("chess")
    one, other = (chess.parse(f"N{a} Nf6 N{b} Ng8") for a, b in (("f3", "c3"), ("c3", "f3")))
    assert str(one) == str(other)
    assert chess.key(one) != chess.key(other)


def test_random_play_wins_tic_tac_toe_as_often_as_is_known():
    game, rng = games.from_openspiel("tic_tac_toe"), make_rng(0)
    mean = np.mean([game.rollout(game.start(), rng) for _ in range(4000)])
    assert mean == pytest.approx(737 / 1260 - 363 / 1260, abs=0.05)


def test_a_rollout_counts_only_what_is_still_to_come():
    game, rng = games.from_openspiel("cliff_walking(horizon=4,height=8)"), make_rng(0)
    assert game.rollout(game.parse("UP UP UP"), rng) == -1


def test_expectiminimax_agrees_with_openspiels():
    from open_spiel.python.algorithms.minimax import expectiminimax

    game = games.from_openspiel("pig", winscore=5, horizon=5)
    expected, _ = expectiminimax(game.start(), 20, None, 0)
    assert search.minimax(game).value == pytest.approx(expected)


def test_both_searches_take_openspiels_own_states():
    peer = pyspiel.load_game("connect_four")
    state = peer.new_initial_state()
    for column in (0, 1, 0, 1, 0):
        state.apply_action(column)
    game = games.from_openspiel(peer)
    assert search.minimax(game, state, Limit(depth=2)).move == "o0"
    assert search.mcts(game, state, Limit(simulations=500), seed=0).action == 0
    assert state.history() == [0, 1, 0, 1, 0]


def test_mcts_takes_three_players_and_rewards_on_the_way():
    pig = games.from_openspiel("pig", players=3, winscore=10)
    assert search.mcts(pig, pig.parse("0 5 0 2"), Limit(simulations=300), seed=0).value > 0
    cliff = games.from_openspiel("cliff_walking", horizon=5)
    assert search.mcts(cliff, None, Limit(simulations=300), seed=0).move != "RIGHT"


def test_a_match_runs_on_an_openspiel_game():
    result = plyward.match("openspiel:nim:pile_sizes=1;2;4", "minimax", "random", 10, seed=0)
    assert [record.score for record in result.records[::2]] == [1] * 5


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("kuhn_poker", "hidden information"),
        ("goofspiel", "same time"),
        ("mfg_garnet", "mean-field"),
        ("stones_and_gems", "own random numbers"),
        ("morpion_solitaire", "can crash"),
        ("tic_tac_to", "did you mean 'tic_tac_toe'"),
        ("connect_four(rows=0)", "rows must be at least 1"),
        ("hex(size=3)", "no parameter 'size'"),
    ],
)
def test_a_game_that_does_not_fit_is_refused_with_the_reason(name, reason):
    with pytest.raises(ValueError, match=reason):
        games.from_openspiel(name)


def test_a_chance_node_or_another_games_state_is_refused():
    game = games.from_openspiel("backgammon")
    with pytest.raises(ValueError, match="chance is to move"):
        search.minimax(game, game.game.new_initial_state(), Limit(depth=1))
    with pytest.raises(ValueError, match="not a state of"):
        search.minimax(game, games.from_openspiel("hex").start(), Limit(depth=1))
