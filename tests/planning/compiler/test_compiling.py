"""Compiled models do what their Python says, or run interpreted and say why."""

import copy
import enum
import functools
import math
import pickle
import random
import sys
import warnings
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pytest
from support_models import Inventory, Nim

import games
import planning
import search
from planning import InterpretedWarning, Limit
from planning.binding import bind, falls_back
from planning.compiler import kernel, primitives
from planning.randomness import make_rng, uniform

PRIZE = 1.0
PRIZES = [1.0]
TABLE = np.ones(1)


@kernel
def _step(rules, root, after):
    after[0], reward = rules.step(root[0], 0)
    return reward


@kernel
def _actions(rules, state, out):
    return rules.actions(state, out, 0)


@falls_back
def reward_at(model, state=0):
    """The reward of action 0, and whether compiled code gave it."""
    rules = bind(model)
    return _step(
        rules, rules.check_state(state), rules.new_store(rules.state, 1)
    ), not rules.interpreted


class Still(planning.Model):
    """One state, so that the check on first use sees no other."""

    def start(self):
        return 0

    def actions(self, state):
        yield 0

    def step(self, state, action):
        return 0, self.pay(state)


def paying(function):
    return type("Paying", (Still,), {"pay": staticmethod(function)})()


def test_a_class_redefined_in_one_process_runs_its_new_code():
    class Twice(Still):
        def pay(self, state):
            return 1.0

    first = Twice()

    class Twice(Still):
        def pay(self, state):
            return 2.0

    assert [reward_at(model) for model in (first, Twice(), first)] == [
        (1, True),
        (2, True),
        (1, True),
    ]


def test_changes_after_first_use_take_effect(monkeypatch):
    class Changing(Still):
        def __init__(self):
            self.fee, self.fees, self.array = 0.0, [0.0], np.zeros(1)

        def pay(self, state):
            return PRIZE + PRIZES[0] + TABLE[0] + self.fee + self.fees[0] + self.array[0]

    module = sys.modules[__name__]
    monkeypatch.setattr(module, "PRIZES", [1.0])
    monkeypatch.setattr(module, "TABLE", np.ones(1))
    model = Changing()
    changes = [
        lambda: None,
        lambda: monkeypatch.setattr(module, "PRIZE", 2.0),
        lambda: PRIZES.__setitem__(0, 2.0),
        lambda: TABLE.fill(2.0),
        lambda: setattr(model, "fee", 1.0),
        lambda: model.fees.__setitem__(0, 1.0),
        lambda: model.array.fill(1.0),
        lambda: setattr(Changing, "pay", lambda self, state: 10.0),
    ]
    for expected, change in enumerate(changes, 3):
        change()
        assert reward_at(model) == (expected, True)


def test_a_read_out_of_bounds_raises():
    model = paying(lambda state: TABLE[state])
    assert reward_at(model) == (1, True)
    with pytest.raises(IndexError):
        reward_at(model, 5)


@pytest.mark.parametrize(
    "function",
    [
        lambda n: (1 << n) % 1000,
        lambda n: (n + 1) ** 13 % 1000,
        lambda n: n * 6364136223846793005 % 1000,
        lambda n: (n * 6364136223846793005 & 0xFFFFFFFFFFFFFFFF) >> 60,
        lambda n: (3 << n & ~5) >> 68,
        lambda n: math.factorial(n) % 1009,
        lambda n: 2 ** (1 - n // 35),
    ],
)
def test_an_overflow_that_playouts_miss_restarts_interpreted(function):
    model = paying(function)
    assert reward_at(model) == (function(0), True)
    with pytest.warns(InterpretedWarning, match="64-bit") as caught:
        assert [reward_at(model, 70) for _ in range(2)] == [(function(70), False)] * 2
    assert len(caught) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda n: (n * 6364136223846793005 + 1) & 0xFFFF,
        lambda n: (255 << n | 1 << n - 1) & 0xFF if n else 0,
        lambda n: -5 >> n,
    ],
)
def test_bits_that_are_masked_off_may_overflow(function):
    assert reward_at(paying(function), 70) == (function(70), True)


def test_a_compiled_run_that_differs_is_caught_on_first_use():
    model = paying(lambda state: np.float32(1) / np.float32(3) * 3 + np.int8(100) * np.int8(2))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "overflow")
        with pytest.warns(InterpretedWarning, match="differ at state 0, action 0: the reward"):
            assert reward_at(model) == (-55, False)


def test_an_uncompilable_model_warns_once_with_the_line_and_gives_the_same_answer():
    class Chatty(Nim):
        def terminal(self, state):
            return random.Random(0).choice([state[0] == 0])

    line = Chatty.terminal.__code__.co_firstlineno + 1
    model = Chatty()
    with pytest.warns(InterpretedWarning, match=f"test_compiling.py, line {line}") as caught:
        slow = [search.minimax(model) for _ in range(2)][-1]
    fast = search.minimax(Nim())
    assert [warning.filename for warning in caught] == [__file__]
    assert (slow.compiled, fast.compiled) == (False, True)
    assert (slow.line, slow.value, slow.nodes) == (fast.line, fast.value, fast.nodes)


def test_states_of_any_type_run_interpreted():
    class Words(planning.Model):
        def start(self):
            return {"said": ""}

        def terminal(self, state):
            return len(state["said"]) == 3

        def actions(self, state):
            return "ab"

        def step(self, state, letter):
            return {"said": state["said"] + letter}, float(state["said"] + letter == "bab")

    with pytest.warns(InterpretedWarning, match="dict"):
        assert search.minimax(Words()).line == ("b", "a", "b")


def test_a_model_without_source_compiles():
    scope = {"Still": Still}
    methods = "def actions(self, s): yield from (0, 1)\n def pay(self, s): return 4"
    exec(f"class Typed(Still):\n {methods}", scope)
    assert reward_at(scope["Typed"]()) == (4, True)


class Side(enum.IntEnum):
    LEFT = 0
    RIGHT = 1


class Spot(NamedTuple):
    x: int
    y: float = 0.5


LINES = [(0, 1), (1, 2)]
MOVES = {0: (0, 1), 1: (1, 0), 2: (2, 2)}
REWARDS = {(0, 1): 1.0, (2, 1): -1}
WALLS = {(x, y) for x in range(10) for y in range(10) if x != 1}
MIXED = [0.5, 1, 0.25]


def triangle(n) -> int:
    return n and n + triangle(n - 1)


def evens(limit):
    for n in range(limit):
        if n > 4:
            return
        if n % 2 == 0:
            yield n


def sequences(n):
    board = (0, 1, n)
    changed = board[:n] + (7,) + board[n + 1 :]  # noqa: RUF005
    return (
        sum(changed) + changed.count(7) + board.count(0) + (changed == board)
        + any(all(board[i] for i in line) for line in LINES)
        + tuple(x + 1 for x in board)[n] + sum(x for x in reversed(range(n))) + ((3,) * (n + 1))[n]
    )  # fmt: skip


def lookups(n):
    total = MOVES[n][0] + REWARDS.get((n, 1), 0.0) + ((n, 1) in WALLS) + MIXED[n] + (n in {0, 2})
    for key in MOVES:
        total += key
    for chance, gain in ((0.5, n), (1, 2)):
        total += chance * gain
    return total


def numbers(n):
    counted = math.comb(4, n) + math.factorial(n) + n.bit_count() + n.bit_length() + triangle(n)
    return counted + float(n > 0) + np.clip(n, 0, 1) + math.isclose(n, 1) + sum(evens(3 * n))


def records(n):
    return (
        Spot(n)._replace(y=2.0).y + Spot(x=n).y + (n == Side.RIGHT) + Side.RIGHT.value + len(Side)
    )


@pytest.mark.parametrize("function", [sequences, lookups, numbers, records])
def test_everyday_python_compiles(function):
    model = paying(function)
    assert [reward_at(model, n) for n in range(3)] == [(function(n), True) for n in range(3)]


def appended(self, n):
    found = [9]
    for k in range(n):
        found.append(k)
    return found


def abandoned(self, n):
    found = [7]
    found.append(8)
    if n == 1:
        return [n]
    return found if n else [3, 4]


def inspected(self, n):
    found = [1]
    for _ in range(n):
        found.append(len(found) + 5)
    return found


def edited(self, n):
    found = [1, 2]
    found[0] = n + 3
    return found


def restarted(self, n):
    for k in range(3):
        found = [k]
        found.append(k + 5)
        if k == n:
            break
    return found


def varied(self, n):
    if n > 2:
        return ()
    if n == 0:
        return [5]
    if n == 1:
        return n, 7, 8
    return range(2)


def filtered(self, n):
    return [10 * j + k for j in range(2) for k in range(4) if k != n]


@pytest.mark.parametrize(
    "actions", [appended, abandoned, inspected, edited, restarted, varied, filtered]
)
def test_actions_may_be_returned_in_any_container(actions):
    model = type("Listing", (Still,), {"actions": actions, "pay": lambda self, n: 0})()
    rules = bind(model)
    out = rules.new_store(rules.action, 10)
    for n in range(3):
        assert out.tolist(0, _actions(rules, n, out)) == list(model.actions(n))


def test_sampling_follows_numpys_stream():
    class Dice(Still):
        def sample(self, state, action, rng):
            die = rng.choice(3, p=[0.5, 0, 0.5]) + rng.choice((4, 5)) + rng.integers(6)
            return die, rng.choice(MIXED, p=np.array([0.2, 0.3, 0.5])) + rng.choice(2)

    planning.check_model(Dice(), states=5)
    assert not bind(Dice()).interpreted


def test_fields_of_many_kinds_compile():
    @dataclass(frozen=True)
    class Prices:
        high: float = 4.0

    @dataclass(frozen=True)
    class Shop(Still):
        curve: object = lambda n: n * n
        costs: list = field(default_factory=lambda: [1, 2.5])
        by_name: dict = field(default_factory=lambda: {1: 8.0})
        prices: Prices = field(default_factory=Prices)
        unused: object = random
        cap: float | None = None

        @functools.cached_property
        def total(self):
            return random.Random(0).choice([16.0])

        def pay(self, n):
            if self.cap is not None:
                return self.cap
            return (
                self.curve(n)
                + self.costs[n]
                + self.by_name.get(n, 0.0)
                + self.prices.high
                + self.total
            )

    assert reward_at(Shop(), 1) == (31.5, True)
    assert reward_at(Shop(cap=3.0), 1) == (3, True)
    assert reward_at(Shop(curve=lambda n: -n), 1) == (29.5, True)


def test_actions_come_back_as_the_users_own_values():
    class Walk(planning.Model):
        def start(self):
            return Spot(0, 0)

        def terminal(self, spot):
            return spot.x == 2

        def actions(self, spot):
            yield from Side

        def step(self, spot, side):
            return Spot(spot.x + 1, spot.y + side / 2), spot.y

    found = search.minimax(Walk())
    assert (found.action, found.move, found.value, found.compiled) == (
        Side.RIGHT,
        "RIGHT",
        0.5,
        True,
    )
    assert found.action is Side.RIGHT


def test_a_stored_state_and_a_new_one_have_the_same_type():
    class Looping(planning.Model):
        def start(self):
            return Spot(0)

        def actions(self, spot):
            yield 0

        def step(self, spot, action):
            for _ in range(3):
                spot = Spot(spot.x + 1)
            return spot, spot.x

    assert reward_at(Looping(), Spot(4)) == (7, True)


def test_a_variant_does_not_inherit_shortcuts_that_assume_the_old_rules():
    base = type(games.load("connect_four"))

    class Misere(base):
        def step(self, state, action):
            after, reward = base.step(self, state, action)
            return after, -reward

    game = Misere()
    assert search.minimax(game, game.parse("121212"), Limit(depth=2)).move != "1"


@pytest.mark.parametrize("state", [(1,), (1.5, 0), "ab", (2**70, 0), None])
def test_a_malformed_state_is_refused(state):
    with pytest.raises(ValueError, match="not a state of Nim"):
        bind(Nim()).check_state(state)


def test_a_used_model_still_copies_pickles_and_compares():
    model = Inventory(capacity=3)
    bind(model)
    assert pickle.loads(pickle.dumps(model)) == copy.deepcopy(model) == Inventory(**vars(model))


@kernel
def _primitives(x, rng):
    p = primitives
    shifted = p.shift_right(x, 3), p.float_bits(float(x)), p.swap_bytes(x), p.mix(x)
    return shifted, p.popcount(x), p.lowest_bit(x), p.highest_bit(x), uniform(rng), rng.normal()


def test_primitives_agree_compiled_and_interpreted():
    one, other = make_rng(1), make_rng(1)
    for x in [0, 1, -1, -(2**63), *make_rng(0).integers(-(2**63), 2**63, 50).tolist()]:
        assert _primitives(x, one) == _primitives.py_func(x, other)
