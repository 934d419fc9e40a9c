import pytest

import games
import planning
import plyward
import search
from planning import Limit
from planning.randomness import make_rng

pettingzoo = pytest.importorskip("pettingzoo")


def make(name, **parameters):
    env = pettingzoo.make("aec", f"classic/{name}", **parameters)
    env.reset()
    return env


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("tictactoe", {}), ("connect_four", {}), ("chess", {}), ("go", {"board_size": 5})],
)
def test_the_model_keeps_in_step_with_the_environment(name, parameters):
    env, rng = make(name, **parameters), make_rng(3)
    game = games.from_pettingzoo(env)
    state = game.start()
    while not game.terminal(state):
        agent = env.agent_selection
        assert env.possible_agents[game.player(state)] == agent
        assert game.actions(state) == list(env.last()[0]["action_mask"].nonzero()[0])
        action = rng.choice(game.actions(state))
        env.step(action)
        state, reward = game.step(state, action)
        assert reward == env.rewards[agent]
    assert all(env.terminations.values())
    assert game.parse(game.format(state)) == state


def test_a_search_from_a_running_environment_leaves_it_alone():
    env = make("connect_four")
    for column in (0, 1, 0, 1, 0):
        env.step(column)
    game, board = games.from_pettingzoo(env), list(env.unwrapped.board)
    assert search.minimax(game, game.state_of(env), Limit(depth=2)).action == 0
    assert search.mcts(game, game.state_of(env), Limit(simulations=200), seed=0).action == 0
    assert env.unwrapped.board == board


def test_tic_tac_toe_is_a_draw_over_its_5478_positions():
    game = games.from_pettingzoo("tictactoe_v3")
    planning.check_model(game)
    assert search.minimax(game).value == 0
    assert planning.tabulate(game).n_states == 5478


def test_go_boards_of_two_sizes_do_not_disturb_each_other():
    small, large = (games.from_pettingzoo("go", board_size=size) for size in (3, 5))
    assert [len(game.actions(game.parse("4"))) for game in (small, large)] == [9, 25]


def test_chess_can_be_played_in_a_worker():
    result = plyward.match("pettingzoo:chess", "random", "random", 2, max_plies=4)
    assert [len(record.moves) for record in result.records] == [4, 4]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("rps_v2", "same time"),
        ("texas_holdem_v4", "hidden information"),
        ("pong_v3", "not one of"),
        ("chess_v1", "has chess_v"),
    ],
)
def test_a_game_that_does_not_fit_is_refused_with_the_reason(name, reason):
    with pytest.raises(ValueError, match=reason):
        games.from_pettingzoo(name)
