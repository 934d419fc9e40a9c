"""Notation, validation, hooks and known counts of the built-in games."""

import collections

import numpy as np
import pytest

import games
import planning
from planning.randomness import make_rng

VARIANTS = [
    ("tic_tac_toe", {}),
    ("othello", {}),
    ("hex", {}),
    ("hex", {"size": 4}),
    ("kalah", {}),
    ("kalah", {"pits": 7, "seeds": 9}),
    ("kalah", {"pits": 2, "seeds": 9}),
    ("pig", {"target": 25}),
    ("pig", {"target": 25, "players": 4}),
]


def _states(game, seed):
    rng, states = make_rng(seed), [game.start()]
    while not game.terminal(states[-1]):
        states.append(game.sample(states[-1], game.random_action(states[-1], rng), rng)[0])
    return states


@pytest.mark.parametrize(("name", "parameters"), VARIANTS)
def test_every_position_is_valid_and_reads_back(name, parameters):
    game = games.load(name, **parameters)
    for seed in range(4):
        for state in _states(game, seed):
            game.validate(state)
            assert game.parse(game.format(state)) == state
            assert game.parse(f" {game.format(state).lower()}\r\n") == state
            assert "\n" in game.draw(state)


@pytest.mark.parametrize(("name", "parameters"), VARIANTS)
def test_random_action_is_uniform_over_the_legal_ones(name, parameters):
    game, rng = games.load(name, **parameters), make_rng(1)
    states = _states(game, 0)[:-1]
    for state in states[:: len(states) // 3 + 1]:
        legal = list(game.actions(state))
        drawn = collections.Counter(game.random_action(state, rng) for _ in range(60 * len(legal)))
        assert sorted(drawn) == legal
        assert all(25 < count < 100 for count in drawn.values())


@pytest.mark.parametrize("name", ["tic_tac_toe", "othello", "hex", "kalah"])
def test_keys_tell_positions_apart(name):
    game = games.load(name)
    states = {state for seed in range(15) for state in _states(game, seed)}
    assert len({game.key(state) for state in states}) == len(states)


@pytest.mark.parametrize(
    ("name", "parameters", "position"),
    [
        ("hex", {"size": 3}, "b2"),
        ("hex", {"size": 3}, "a1 c2"),
        ("kalah", {"pits": 3, "seeds": 2}, "1"),
        ("kalah", {"pits": 3, "seeds": 2}, "2"),
    ],
)
def test_rollout_has_the_mean_of_random_play(name, parameters, position):
    game = games.load(name, **parameters)

    def mean(state):
        values = []
        for action in game.actions(state):
            after, reward = game.step(state, action)
            sign = 1 if game.player(after) == game.player(state) else -1
            values.append(reward if game.terminal(after) else sign * mean(after))
        return sum(values) / len(values)

    state, rng = game.parse(position), make_rng(0)
    drawn = [game.rollout(state, rng) for _ in range(3000)]
    assert np.mean(drawn) == pytest.approx(mean(state), abs=0.06)


@pytest.mark.parametrize(("name", "parameters"), VARIANTS[4:])
def test_features_stay_within_their_count(name, parameters):
    game = games.load(name, **parameters)
    for state in _states(game, 0):
        indices = [index for index, _ in game.features(state)]
        assert len(set(indices)) == len(indices)
        assert all(0 <= index < game.feature_count for index in indices)


def test_othello_perft_matches_the_published_counts():
    game = games.load("othello")
    counts = [games.perft(game, game.start(), depth) for depth in range(1, 10)]
    assert counts == [4, 12, 56, 244, 1396, 8200, 55092, 390216, 3005288]


def test_tic_tac_toe_perft_matches_the_published_counts():
    game = games.load("tic_tac_toe")
    lengths = [games.perft(game, game.start(), depth) for depth in range(5, 10)]
    assert lengths == [15120, 54720, 148176, 200448, 127872]


def test_pig_is_solved_to_the_published_chance_of_the_first_player():
    solution = planning.solve(games.load("pig"))
    assert (solution.value + 1) / 2 == pytest.approx(0.5306, abs=5e-5)


def test_an_othello_record_may_leave_out_its_passes():
    game = games.load("othello")
    opening = "d3 c3 b3 b2 f5 a3 a1 c1"
    assert list(game.actions(game.parse(opening))) == [64]
    assert game.parse(f"{opening} pass e3") == game.parse(opening.upper().replace(" ", "") + "e3")


def test_move_lists_are_read():
    assert games.load("tic_tac_toe").format(games.load("tic_tac_toe").parse("513")) == "O.X/.X./..."
    kalah, pig, hexagons = games.load("kalah"), games.load("pig"), games.load("hex")
    assert kalah.format(kalah.parse("3")) == "4 4 0 5 5 5 (1) / 4 4 4 4 4 4 (0) / 1"
    assert pig.format(pig.parse("4 6 hold 3 1 5")) == "10+5 0"
    assert hexagons.format(hexagons.parse("k11a10")).endswith("O........../..........X")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("tic_tac_toe", "55", "not legal"),
        ("tic_tac_toe", "XXX/.../...", "no game"),
        ("tic_tac_toe", "XO/..", "not a board"),
        ("othello", "a1", "not legal"),
        ("othello", "/".join(["........"] * 8), "the one to move"),
        ("hex", "l1", "not legal"),
        ("kalah", "7", "not legal"),
        ("kalah", "4 4 4 4 4 4 (0) / 4 4 4 4 4 400 (0) / 1", "444 seeds"),
        ("kalah", "4 4 / 4 4", "not a position"),
        ("pig", "hold", "not legal"),
        ("pig", "7", "neither a die"),
        ("pig", "100+0 3", "no game"),
        ("pig", "1+1 2+2", "not a position"),
    ],
)
def test_a_bad_position_is_refused(name, text, message):
    with pytest.raises(ValueError, match=message):
        games.load(name).parse(text)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("tic_tac_toe", {"mine": 1 << 9}),
        ("othello", {"moves": 1}),
        ("hex", {"theirs": (1 << 11, 0, 0, 0, 0, 0), "turn": 1}),
        ("kalah", {"mine": -1}),
        ("pig", {"turn": 2}),
    ],
)
def test_a_malformed_state_is_refused(name, change):
    game = games.load(name)
    with pytest.raises(ValueError, match=r"no game|do not match|it needs"):
        game.validate(game.start()._replace(**change))


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("hex", {"size": 20}),
        ("kalah", {"pits": 8}),
        ("kalah", {"seeds": 11}),
        ("pig", {"players": 1}),
    ],
)
def test_unsupported_parameters_are_refused(name, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        games.load(name, **parameters)
