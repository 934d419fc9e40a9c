"""The compiled rules replay OpenSpiel's random games, move for move."""

import numpy as np
import pyspiel
import pytest

import games
from games.pig import HOLD, ROLL
from planning.binding import bind
from planning.compiler import kernel
from planning.rules import values_in


@kernel
def _replay(rules, root, moves, counts, players, legal):
    """Records what the rules say at each ply. Gives the first player's total and the last state."""
    state, total, at = root[0], 0.0, 0
    for ply in range(len(moves)):
        if rules.terminal(state):
            return np.nan
        end = rules.actions(state, legal, at)
        counts[ply], players[ply], at = end - at, rules.player(state), end
        state, reward = rules.step(state, moves[ply])
        total += rules.reward_to(0, players[ply], reward)
    root[0] = state
    return total if rules.terminal(state) else np.nan


def _random_game(peer, rng):
    state, moves, players, legal = peer.new_initial_state(), [], [], []
    while not state.is_terminal():
        legal.append(state.legal_actions())
        players.append(state.current_player())
        moves.append(legal[-1][int(rng.random() * len(legal[-1]))])
        state.apply_action(moves[-1])
    return moves, players, legal, state.returns()[0]


@pytest.mark.parametrize(
    ("name", "parameters", "peer_name", "count"),
    [
        ("tic_tac_toe", {}, "tic_tac_toe", 2000),
        ("connect_four", {}, "connect_four", 2000),
        ("connect_four", {"rows": 7, "columns": 8}, "connect_four(rows=7,columns=8)", 1000),
        ("connect_four", {"rows": 4, "columns": 5}, "connect_four(rows=4,columns=5)", 1000),
        ("othello", {}, "othello", 2000),
        ("hex", {}, "hex", 1000),
        ("hex", {"size": 19}, "hex(board_size=19)", 50),
        ("kalah", {}, "mancala", 2000),
    ],
)
def test_random_games_have_the_same_moves_turns_and_winner(name, parameters, peer_name, count):
    game, peer = games.load(name, **parameters), pyspiel.load_game(peer_name)
    rules, rng = bind(game), np.random.default_rng(0)
    ours = (lambda a: (np.array(a) - 1) % 7) if name == "kalah" else np.array
    store = rules.new_store(rules.action, 1 << 17)
    for number in range(count):
        moves, players, legal, result = _random_game(peer, rng)
        root, (counts, turns) = rules.check_state(game.start()), np.zeros((2, len(moves)), int)
        assert _replay(rules, root, ours(moves), counts, turns, store) == result
        assert turns.tolist() == players
        assert counts.tolist() == [len(actions) for actions in legal]
        assert np.array_equal(store.words[: counts.sum(), 0], ours(np.concatenate(legal)))
        if number < 10:  # the interpreter reaches the very same state
            state = game.start()
            for move in ours(moves).tolist():
                state = game.apply(state, move)
            assert [state] == values_in(root, 0, 1)


@pytest.mark.parametrize("players", [2, 3])
def test_pig_agrees_apart_from_pointless_moves(players):
    """OpenSpiel lets a player hold with nothing, and makes the winner hold."""
    game = games.load("pig", target=30, players=players)
    peer = pyspiel.load_game("pig", {"winscore": 30, "players": players})
    rng = np.random.default_rng(0)
    for _ in range(1000):
        state, other = game.start(), peer.new_initial_state()
        while not game.terminal(state):
            mover = game.player(state)
            assert (other.current_player(), other.legal_actions()) == (mover, [ROLL, HOLD])
            action = HOLD if state.total and rng.random() < 0.3 else ROLL
            other.apply_action(action)
            outcomes = list(game.outcomes(state, action))
            face = int(rng.random() * len(outcomes))
            if other.is_chance_node():
                assert [p for _, p in other.chance_outcomes()] == [p for p, _, _ in outcomes]
                other.apply_action(face)
            _, state, reward = outcomes[face]
            assert game.terminal(state) or not np.any(reward)
        assert other.legal_actions() == [HOLD]
        other.apply_action(HOLD)
        assert other.returns() == pytest.approx(reward) if players > 2 else reward == 1
        assert other.returns()[mover] == 1
