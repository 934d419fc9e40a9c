"""Dataclass, enum, text and optional states compile, and behave as they do in Python."""

import dataclasses
import enum
import functools
import itertools
import pickle
import sys
from dataclasses import dataclass
from typing import NamedTuple

import pytest
import support_models

import planning
import search
from planning import InterpretedWarning, Limit
from planning.binding import bind, falls_back
from planning.compiler import kernel

BONUS = 1.0


@dataclass(frozen=True)
class Cell:
    x: int
    y: int = 0

    def __post_init__(self):
        if self.x <= -50:
            raise ValueError("too far west")

    def __add__(self, other):
        return Cell(self.x + other.x, self.y + other.y)

    @property
    def inside(self):
        return 0 <= self.x < 3 and 0 <= self.y < 3

    def prize(self):
        return BONUS * self.x


class Move(enum.Enum):
    EAST = Cell(1)
    NORTH = Cell(0, 1)
    WEST = Cell(-1)

    def is_sideways(self):
        return self is not Move.NORTH


@dataclass(frozen=True, slots=True)
class Rover:
    at: Cell
    charge: float = 1
    last: Move | None = None
    weather: str = "dry"

    def moves(self):
        for move in Move:
            if (self.at + move.value).inside and move != self.last:
                yield move


@dataclass(frozen=True)
class Mission(planning.Model):
    first: Rover = Rover(Cell(0))
    goal: Cell = Cell(2, 2)
    discount: float = 0.9

    def start(self):
        return self.first

    def terminal(self, rover):
        return rover.at == self.goal or rover.charge < 0.1 or rover.at in (Cell(0, 2), Cell(9))

    def actions(self, rover):
        yield from rover.moves()

    def outcomes(self, rover, move):
        after = rover
        if move.is_sideways():
            after = dataclasses.replace(rover, last=move, charge=rover.charge / 2)
        after = dataclasses.replace(after, at=rover.at + move.value)
        yield 0.75, after, after.at.prize() - (rover.weather == "stormy")
        yield 0.25, Rover(after.at, weather="stormy" if rover.last is None else "dry"), 0.0


def interpreted(model):
    return type("Interpreted", (type(model),), {"compilable": False})()


def by_state(solution):
    return dict(zip(solution.model.state_labels, solution.values, strict=True))


def test_a_model_made_of_records_solves_as_it_does_interpreted(tmp_path):
    fast, slow = planning.solve(Mission()), planning.solve(interpreted(Mission()))
    assert (fast.compiled, slow.compiled) == (True, False)
    assert by_state(fast) == pytest.approx(by_state(slow))
    assert fast.policy(Rover(Cell(0))) is slow.policy(Rover(Cell(0)))
    fast.save(tmp_path / "mission.npz")
    loaded = planning.load(tmp_path / "mission.npz")
    assert loaded.value_of(Rover(Cell(0))) == fast.value
    assert by_state(pickle.loads(pickle.dumps(fast))) == by_state(fast)


def test_a_search_gives_back_the_users_own_members():
    fast, slow = (
        search.mcts(model, None, Limit(simulations=60), seed=0)
        for model in (Mission(), interpreted(Mission()))
    )
    assert (fast.compiled, fast.line, fast.value) == (True, slow.line, slow.value)
    assert isinstance(fast.action, Move)


@kernel
def _step(rules, states):
    states[0], reward = rules.step(states[0], 0)
    return reward


@falls_back
def stepped(model, state):
    """The state and reward after action 0, and whether compiled code gave them."""
    rules = bind(model)
    states = rules.check_state(state)
    reward = _step(rules, states)
    return states[0], reward, not rules.interpreted


def stepping(start, step, base=planning.Model):
    members = {"start": lambda _: start, "actions": lambda *_: (0,), "step": step}
    return type("Stepping", (base,), members)()


def test_editing_what_a_states_method_reads_takes_effect(monkeypatch):
    model = type("Held", (planning.Model,), {})()
    type(model).start = lambda self: self.first
    type(model).actions = lambda self, cell: (0,)
    type(model).step = lambda self, cell, action: (cell, cell.prize())
    model.first = Cell(2)
    assert stepped(model, Cell(3)) == (Cell(3), 3, True)
    monkeypatch.setattr(sys.modules[__name__], "BONUS", 2.0)
    assert stepped(model, Cell(3)) == (Cell(3), 6, True)


def test_post_init_still_checks_a_new_state():
    model = stepping(Cell(0), lambda self, cell, action: (Cell(cell.x - 1), 0))
    assert stepped(model, Cell(-48)) == (Cell(-49), 0, True)
    with pytest.raises(ValueError, match="too far west"):
        stepped(model, Cell(-49))


def test_text_that_outgrows_its_room_carries_on_interpreted():
    model = stepping("a", lambda self, text, action: (text if text == "a" else text + "b", 0))
    assert stepped(model, "xyz") == ("xyzb", 0, True)
    with pytest.warns(InterpretedWarning, match="text"):
        assert stepped(model, "x" * 14) == ("x" * 14 + "b", 0, False)


def test_a_field_that_playouts_saw_only_as_none_is_not_lost():
    model = stepping((0, None), lambda self, s, a: ((s[0], 1 if s[0] else None), 0))
    assert stepped(model, (0, None)) == ((0, None), 0, True)
    with pytest.warns(InterpretedWarning, match="None"):
        assert stepped(model, (5, None)) == ((5, 1), 0, False)


def test_a_dataclass_with_its_own_equality_runs_interpreted():
    @dataclass(frozen=True)
    class Loose:
        x: int

        def __eq__(self, other):
            return self.x % 2 == other.x % 2

    model = stepping(Loose(0), lambda self, state, action: (state, float(state == Loose(0))))
    with pytest.warns(InterpretedWarning, match="Loose"):
        assert stepped(model, Loose(2))[1:] == (1, False)


class Pair(NamedTuple):
    low: int
    high: int

    def width(self):
        return self.high - self.low


class Colour(enum.StrEnum):
    RED = "red"
    BLUE = "blue"


PRICES = {"red": 1, "blue": 5}


def equalities(n):
    maybe = Cell(n) if n else None
    colour = Colour.RED if n else Colour.BLUE
    return (
        (maybe == Cell(1)) + 2 * (maybe != Cell(2)) + 4 * (Cell(1, n) == (1, n))
        + 8 * (Pair(1, n) == (1, 2)) + 16 * Pair(0, n).width() + 64 * PRICES[colour]
        + 512 * ("é█"[n % 2] == "é")
    )  # fmt: skip


def selections(n):
    total = 0
    for a, b in itertools.product(range(n + 1), (1, 0.5)):
        total = 2 * total + a + b
    for a, b, c in itertools.product((1, 2), repeat=3):
        total = (2 * total + a * b - c) % 1009
    for a, b in itertools.combinations(range(n + 1), 2):
        total = 3 * total + a - 2 * b
    for a, b in itertools.combinations_with_replacement(range(n), 2):
        total = 3 * total + a - 2 * b
    for a, b, c in itertools.permutations((n, 5, 7)):
        total = (3 * total + a - b * c) % 1009
    for a, b in itertools.pairwise(itertools.chain(range(n), (8, 9))):
        total = 2 * total + a * b
    return total


def walruses(n):
    done = 0
    while (left := 9 * n - done) > 0:
        done += 1 + left // 2
    return done + sum([twice for k in range(n + 2) if (twice := 2 * k) > 2])


@dataclass(frozen=True)
class Hand:
    cards: tuple

    @classmethod
    def dealt(cls, card):
        return cls((card, 5, 1))

    @functools.cached_property
    def middle(self):
        return sorted(self.cards)[1]


@functools.cache
def doubled(n):
    return 2 * n


def conveniences(n):
    total = Hand.dealt(3 * n).middle + doubled(n) + (Colour("red") is Colour.RED)
    total += next(k for k in range(9) if k > n) + next((k for k in range(n) if k), -7)
    for name in PRICES:
        total = 2 * total + PRICES[name]
    return total + sorted([(7 * k + n) % 31 for k in range(31)])[9 + n] + len(list(PRICES))


@pytest.mark.parametrize("function", [equalities, selections, walruses, conveniences])
def test_more_everyday_python_compiles(function):
    model = stepping(0, lambda self, n, action: (n, function(n)))
    assert [stepped(model, n)[1:] for n in range(3)] == [(function(n), True) for n in range(3)]


def test_super_follows_the_method_order_of_the_model():
    class Base(planning.Model):
        def start(self):
            return 0

        def actions(self, n):
            yield 0

        def step(self, n, action):
            return n, 1.0

    class Doubled(Base):
        def step(self, n, action):
            return n, 2 * super().step(n, action=action)[1]

    class Raised(Base):
        def actions(self, n):
            yield from super().actions(n)

        def step(self, n, action):
            after, reward = super().step(n, action)
            return after, reward + sum([self.discount for _ in range(3)])

    class Both(Doubled, Raised):
        pass

    assert [stepped(model, 0)[1:] for model in (Doubled(), Both())] == [(2, True), (8, True)]


def test_a_generator_reached_through_its_module_compiles():
    class Borrowing(support_models.Inventory):
        def actions(self, stock):
            yield from support_models.Inventory.actions(self, stock)

    assert planning.tabulate(Borrowing()).n_actions == support_models.Inventory().capacity + 1
