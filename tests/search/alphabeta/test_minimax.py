import functools
import math
import signal
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
from support_models import Inventory, Nim

import games
import planning
import search
from planning import Limit
from planning.budget import Budget

CONNECT_FOUR = games.load("connect_four")


@dataclass(frozen=True, eq=False)
class Graph(planning.Model):
    """A game given as arrays by (state, action, outcome). A state with no actions is terminal."""

    choices: np.ndarray
    mover: np.ndarray
    after: np.ndarray
    chance: np.ndarray
    reward: np.ndarray
    guess: np.ndarray
    discount: float = 1.0

    def start(self):
        return 0

    def player(self, state):
        return self.mover[state]

    def terminal(self, state):
        return self.choices[state] == 0

    def actions(self, state):
        return range(self.choices[state])

    def evaluate(self, state):
        return self.guess[state]


class Sure(Graph):
    def step(self, state, action):
        return self.after[state, action, 0], self.reward[state, action, 0]


class Finite(Sure):
    value_range = (-1.0, 1.0)

    def plies_left(self, state):
        return 7


class Chancy(Graph):
    def outcomes(self, state, action):
        for k in range(3):
            yield (
                self.chance[state, action, k],
                self.after[state, action, k],
                self.reward[state, action, k],
            )


class Bounded(Chancy):
    value_range = (-1.0, 1.0)


def random_game(kind, seed, scale=1.0, discount=1.0):
    """Seven layers of states, with transpositions, extra turns and early ends."""
    rng, width = np.random.default_rng(seed), 12
    layer = np.arange(8 * width) // width
    choices = (
        rng.integers(1, 5, len(layer))
        * (layer < 7)
        * ((rng.random(len(layer)) > 0.1) | (layer == 0))
    )
    shape = (len(layer), 4, 3)
    after = np.minimum(layer + 1, 7)[:, None, None] * width + rng.integers(width, size=shape)
    chance = rng.integers(0, 4, shape) + np.array([1.0, 0, 0])
    if hasattr(kind, "value_range"):
        reward = rng.choice([-1, -1, 0, 0.5, 1, 1], shape) * (choices[after] == 0)
    else:
        reward = rng.integers(-3, 4, shape) * 0.1 * scale
    mover, guess = rng.integers(2, size=len(layer)), rng.uniform(-0.9, 0.9, len(layer)) * scale
    return kind(
        choices, mover, after, chance / chance.sum(2, keepdims=True), reward, guess, discount
    )


def plain_minimax(game, state, depth, guess=lambda state: 0.0):
    """The value of each action, by the definition."""

    @functools.cache
    def values(state, depth):
        found = {}
        for action in game.actions(state):
            found[action] = 0.0
            for chance, after, reward in game.outcomes(state, action):
                rest = 0.0
                if not game.terminal(after):
                    rest = max(values(after, depth - 1).values()) if depth > 1 else guess(after)
                    rest *= 1 if game.player(after) == game.player(state) else -1
                found[action] += chance * (reward + game.discount * rest)
        return found

    return values(state, depth)


@pytest.mark.parametrize("kind", [Sure, Finite, Chancy, Bounded])
def test_alpha_beta_equals_plain_minimax_on_random_games(kind):
    for seed in range(40):
        plain = hasattr(kind, "value_range")
        scale, discount = (
            (1.0, 1.0) if plain else (10.0 ** (seed % 5 * 6 - 12), (1.0, 0.9)[seed % 2])
        )
        game = random_game(kind, seed, scale, discount)
        truth = max(plain_minimax(game, 0, 7).values())
        for depth in (1, 2, 4, 6, None):
            expected = plain_minimax(game, 0, depth or 7, game.evaluate)
            lines, threads = 1 + seed % 3, 1 + (seed % 4 == 0)
            found = search.minimax(
                game, 0, depth and Limit(depth=depth), lines=lines, threads=threads
            )
            close = functools.partial(pytest.approx, abs=1e-9 * scale)
            assert [line.value for line in found.lines] == close(
                sorted(expected.values())[::-1][:lines]
            )
            assert [expected[line.actions[0]] for line in found.lines] == close(
                [x.value for x in found.lines]
            )
            assert found.proven or depth
            assert not found.proven or found.value == close(truth)


def test_a_proven_line_plays_out_to_its_value_and_distance():
    for seed in range(40):
        game = random_game(Finite, seed)
        for found in search.minimax(game), search.minimax(game, 0, Limit(depth=7)):
            state, total = 0, 0.0
            for action in found.line:
                mover = game.player(state)
                state, reward = game.step(state, action)
                total += reward if mover == game.player(0) else -reward
            assert (game.terminal(state), total) == (True, found.value)
            assert found.distance == (len(found.line) if total else None)


def tiny(kind, *states):
    """A game from (mover, [[(chance, after, reward), ...] for each action]) for each state."""
    table = np.zeros((len(states), 4, 3, 3))
    for state, (_, actions) in enumerate(states):
        for action, outcomes in enumerate(actions):
            table[state, action, : len(outcomes)] = outcomes
    choices, mover = np.array([len(a) for _, a in states]), np.array([m for m, _ in states])
    parts = [np.ascontiguousarray(table[..., k]) for k in range(3)]
    return kind(choices, mover, parts[1].astype(int), parts[0], parts[2], np.zeros(len(states)))


def test_an_extra_turn_that_wins_beats_a_draw():
    found = search.minimax(tiny(Sure, (0, [[(1, 2, 0)], [(1, 1, 0)]]), (0, [[(1, 2, 1)]]), (1, [])))
    assert (found.action, found.value) == (1, 1)


def test_a_sure_half_beats_a_tenth_of_a_chance():
    game = tiny(Chancy, (0, [[(0.1, 1, 1), (0.9, 1, 0)], [(1, 1, 0.5)]]), (1, []))
    assert [(line.move, line.value) for line in search.minimax(game, lines=2).lines] == [
        ("1", 0.5),
        ("0", 0.1),
    ]


@pytest.mark.parametrize("kind", [Sure, Finite])
def test_the_fastest_win_and_the_slowest_loss(kind):
    for mover, expected in (0, (1, 1, 1)), (1, (0, -1, 6)):
        # A corridor whose last mover wins. The root enters it at its start, or near its end.
        length = 4 + mover
        corridor = [((n + 1) % 2, [[(1, n + 2, float(n == length - 1))]]) for n in range(length)]
        short = (1, length, 0) if mover else (1, length + 1, 1)
        found = search.minimax(tiny(kind, (0, [[(1, 1, 0)], [short]]), *corridor, (0, [])))
        assert (found.action, found.value, found.distance) == expected


def test_connect_four_blocks_the_column():
    assert search.minimax(CONNECT_FOUR, CONNECT_FOUR.parse("12121"), Limit(depth=4)).move == "1"


def test_connect_four_hooks_keep_the_fixed_depth_value():
    rng = np.random.default_rng(0)
    guess = functools.partial(search.evaluate, CONNECT_FOUR)
    for plies in range(4, 30):
        state = CONNECT_FOUR.start()
        for _ in range(plies):
            after = CONNECT_FOUR.apply(state, int(rng.choice(list(CONNECT_FOUR.actions(state)))))
            state = state if CONNECT_FOUR.terminal(after) else after
        depth = 1 + plies % 4
        expected = max(plain_minimax(CONNECT_FOUR, state, depth, guess).values())
        assert search.minimax(CONNECT_FOUR, state, Limit(depth=depth)).value == pytest.approx(
            expected, abs=2e-3
        )


@pytest.mark.parametrize(
    ("name", "count"),
    [("L3_R1", 500), ("L2_R1", 500), ("L2_R2", 150), ("L1_R1", 150), ("L1_R2", 10)],
)
def test_connect_four_positions_are_scored_exactly(shared, name, count):
    for row in (shared / "connect4" / f"Test_{name}").read_text().splitlines()[:count]:
        moves, score = row.split()
        found = search.minimax(CONNECT_FOUR, CONNECT_FOUR.parse(moves))
        assert found.proven
        assert found.value * (22 - (len(moves) + (found.distance or 0) + 1) // 2) == int(score)
        assert not found.value or len(found.line) == found.distance


@pytest.mark.parametrize(
    ("rows", "columns", "value"), [(4, 4, 0), (5, 4, 0), (4, 6, -1), (5, 5, 0)]
)
def test_small_connect_four_boards_have_tromps_values(rows, columns, value):
    assert search.minimax(games.load("connect_four", rows=rows, columns=columns)).value == value


def test_nim_is_lost_on_multiples_of_four():
    for stones in (1, 4, 7, 12, 401):
        found = search.minimax(Nim(stones))
        assert (found.value, found.stop) == (1 if stones % 4 else -1, "proven")
        assert stones % 4 in (0, found.action)


def test_a_one_player_model_gives_its_finite_horizon_value():
    expected = plain_minimax(Inventory(), 0, 30)
    found = search.minimax(Inventory(), 0, Limit(depth=30))
    assert found.value == pytest.approx(max(expected.values()))
    assert (found.proven, found.stop) == (False, "depth")


class Cycle(Sure):
    repetition_limit = 3


def test_repetition_is_a_draw_and_counts_the_history():
    escape = tiny(Cycle, (0, [[(1, 2, -1)], [(1, 1, 0)]]), (1, [[(1, 0, 0)]]), (1, []))
    found = search.minimax(escape)
    assert (found.action, found.value, found.proven) == (1, 0, True)
    win = tiny(Cycle, (0, [[(1, 2, 0.5)], [(1, 1, 0)]]), (0, [[(1, 2, 1)]]), (1, []))
    assert [search.minimax(win, history=[1] * seen).value for seen in range(3)] == [1, 1, 0.5]


class Trades(Sure):
    def noisy_actions(self, state):
        for action in range(self.choices[state]):
            if self.reward[state, action, 0] > 0:
                yield action


def test_quiescence_sees_the_recapture_beyond_the_horizon():
    states = (0, [[(1, 1, 1)], [(1, 2, 0.2)]]), (1, [[(1, 2, 3)], [(1, 2, 0)]]), (0, [])
    assert search.minimax(tiny(Sure, *states), 0, Limit(depth=1)).value == 1
    assert search.minimax(tiny(Trades, *states), 0, Limit(depth=1)).value == 0.2


class Selective(Nim):
    """Passing would be a great help in Nim, so null-move pruning is at its most unsound."""

    value_range = (-1.0, 1.0)
    reductions = True
    futility_margin = 0.05

    def null_move(self, state):
        return True, (state[0], 1 - state[1])

    def evaluate(self, state):
        return math.sin(state[0] * 7 + state[1]) / 2


def test_unsound_pruning_saves_nodes_and_never_proves_a_wrong_value():
    class Sound(Selective):
        reductions = futility_margin = null_move = None

    limit = Limit(depth=14)
    assert (
        search.minimax(Selective(200), None, limit).nodes
        < search.minimax(Sound(200), None, limit).nodes
    )
    found = {stones: search.minimax(Selective(stones), None, limit) for stones in range(1, 40)}
    proven = {stones: result.value for stones, result in found.items() if result.proven}
    assert len(proven) > 5
    assert proven == {stones: 1 if stones % 4 else -1 for stones in proven}
    assert search.minimax(Selective(36)).value == -1


@pytest.mark.parametrize("limit", [Limit(nodes=1), Limit(nodes=5000), Limit(seconds=0.05)])
def test_any_limit_and_a_full_table_give_a_legal_move(limit):
    found = search.minimax(CONNECT_FOUR, None, limit, megabytes=0.001)
    assert found.action in range(7)
    assert found.stop in limit.given()
    assert found.nodes <= (limit.nodes or math.inf)


def test_a_kept_table_saves_work_and_is_emptied_for_another_game():
    table, state = search.TranspositionTable(4), CONNECT_FOUR.parse("5455174361263362")
    first, second = (search.minimax(CONNECT_FOUR, state, table=table) for _ in range(2))
    assert (second.value, second.distance) == (first.value, first.distance)
    assert second.nodes < first.nodes / 3
    for seed in range(5):
        game = random_game(Finite, seed)
        assert search.minimax(game, table=table).value == max(plain_minimax(game, 0, 7).values())


def test_ctrl_c_during_a_proof_gives_a_searched_move(monkeypatch):
    monkeypatch.setattr(Budget, "_last_press", -math.inf)
    with pytest.warns(planning.ConvergenceWarning, match="interrupted"):
        found = search.minimax(CONNECT_FOUR, progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert (found.stop, found.proven) == ("interrupted", False)
    assert found.depth >= 1


def test_an_evaluator_on_a_larger_scale_does_not_outbid_a_win():
    found = search.minimax(
        CONNECT_FOUR, CONNECT_FOUR.parse("121212"), Limit(depth=1), evaluator=lambda s: -500.0
    )
    assert (found.move, found.proven) == ("1", True)


def test_an_uncompilable_evaluator_leaves_the_game_compiled():
    with pytest.warns(planning.InterpretedWarning, match="evaluator"):
        found = search.minimax(
            CONNECT_FOUR,
            None,
            Limit(depth=1),
            evaluator=lambda s: -float(Fraction(s.both == 128, 2)),
        )
    assert (found.move, found.value, found.compiled) == ("2", 0.5, False)
    assert search.minimax(CONNECT_FOUR, None, Limit(depth=1)).compiled


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: search.minimax(Nim(), (0, 1)), "already over"),
        (lambda: search.minimax(CONNECT_FOUR, (1, 2, False)), "not a state of ConnectFour"),
        (
            lambda: search.minimax(Nim(), None, Limit(simulations=5)),
            "cannot be limited by simulations",
        ),
        (lambda: search.minimax(Nim(), lines=0), "lines"),
        (lambda: search.minimax(games.load("pig", players=3)), "one or two players"),
        (lambda: search.minimax(planning.domains.load("tiger")), "hidden state"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_clock_that_has_already_run_out_still_gives_a_searched_move():
    game = games.load("connect_four")
    found = search.minimax(game, game.parse("676767"), Limit(seconds=1e-9))
    assert (found.move, found.stop) == ("6", "seconds")
