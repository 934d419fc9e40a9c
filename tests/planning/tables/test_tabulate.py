import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pytest
from support_models import Inventory, Nim
from support_tables import transitions

import planning
from planning import Limit, ModelError, tabulate
from planning.tables import walk_limits


@dataclass(frozen=True)
class Listed(planning.Model):
    """Whatever its arrays say. Action `a` is `3 * a - 2`, and state `s` is `(s % 5, s // 5)`."""

    chance: np.ndarray
    after: np.ndarray
    reward: np.ndarray

    def starts(self):
        yield 0.25, (1, 0)
        yield 0.5, (0, 0)
        yield 0.25, (1, 0)

    def actions(self, state):
        for action in range(self.chance.shape[1] - state[0] % 2):
            yield 3 * action - 2

    def outcomes(self, state, action):
        at = state[0] + 5 * state[1], (action + 2) // 3
        for branch in range(self.chance.shape[2]):
            after = int(self.after[at][branch])
            yield self.chance[at][branch], (after % 5, after // 5), self.reward[at][branch]


@dataclass(frozen=True)
class InterpretedListed(Listed):
    compilable = False


@dataclass(frozen=True)
class Counter(planning.Model):
    end: int = -1

    def start(self):
        return 0

    def terminal(self, count):
        return count == self.end

    def actions(self, count):
        yield 0

    def step(self, count, action):
        return count + 1, 1.0


@dataclass(frozen=True)
class Scripted(planning.Model):
    """A chain of named states whose far end, beyond the first playouts, does as it is told."""

    compilable = False
    last: Callable

    def start(self):
        return "s0"

    def actions(self, state):
        return ["go"]

    def outcomes(self, state, action):
        return self.last() if state == "s99" else [(1.0, f"s{int(state[1:]) + 1}", 0.0)]


def random_arrays(seed, states, actions, branches):
    rng = np.random.default_rng(seed)
    shape = states, actions, branches
    chance = rng.random(shape) * (rng.random(shape) < 0.8)
    chance[..., 0] += 0.1
    reward = rng.integers(3, size=shape).astype(float)
    reward[: states // 2] = reward[: states // 2, :, :1]
    return chance / chance.sum(axis=2, keepdims=True), rng.integers(states, size=shape), reward


def by_brute_force(model):
    found, seen, pending = {}, set(), [state for _, state in model.starts()]
    while pending:
        if (state := pending.pop()) in seen:
            continue
        seen.add(state)
        for action in model.actions(state):
            rows = [row for row in model.outcomes(state, action) if row[0] > 0]
            pending += [after for _, after, _ in rows]
            found[state, action] = {}
            for after in {after for _, after, _ in rows}:
                chance = sum(p for p, s, _ in rows if s == after)
                paid = sum(p * r for p, s, r in rows if s == after)
                found[state, action][after] = pytest.approx((chance, paid / chance), abs=1e-9)
    return found


@pytest.mark.parametrize("kind", [Listed, InterpretedListed])
@pytest.mark.parametrize("shape", [(7, 2, 3), (30, 3, 50), (20, 70, 2), (600, 4, 3)])
def test_the_table_holds_what_a_brute_force_walk_finds(kind, shape):
    model = kind(*random_arrays(sum(shape), *shape))
    table = tabulate(model)
    expected = by_brute_force(model)
    assert transitions(table) == expected
    assert len(table.successor) == sum(map(len, expected.values()))
    assert list(table.state_labels) == sorted({state for state, _ in expected})
    assert {table.state_labels[s]: p for p, s in table.starts()} == {(0, 0): 0.5, (1, 0): 0.5}


def test_a_large_table_keeps_every_state_and_finds_each_by_its_label():
    chance, after, reward = random_arrays(0, 100_000, 2, 3)
    table = tabulate(Listed(chance, after, reward))
    labels = pickle.loads(pickle.dumps(table)).state_labels
    for number in range(0, table.n_states, 997):
        assert labels.index(labels[number]) == number
        at = labels[number][0] + 5 * labels[number][1]
        reached = {labels[s] for _, s, _ in table.outcomes(number, 0)}
        assert reached == {(s % 5, s // 5) for s in after[at, 0][chance[at, 0] > 0]}
    assert (7, 0) not in labels
    assert "text" not in labels


def test_states_and_actions_that_are_natural_numbers_keep_them():
    table = tabulate(planning.domains.load("gambler", goal=10))
    assert list(table.state_labels) == list(range(11))
    assert list(table.actions(3)) == [1, 2, 3]
    assert table.start() == 5


def test_a_table_comes_back_as_it_is():
    table = tabulate(Inventory())
    assert tabulate(table) is table


def test_a_game_keeps_whose_turn_it_is():
    table = tabulate(Nim())
    assert table.players == 2
    for number, (left, mover) in enumerate(table.state_labels):
        assert left == 0 or table.player(number) == mover
    assert planning.solve(table).value == pytest.approx(1.0)
    assert planning.solve(Nim(8)).value == pytest.approx(-1.0)


@dataclass(frozen=True)
class PaidNim(Nim):
    loser_gets: float = -1.0

    def step(self, state, taken):
        left, mover = state
        won, lost = (1.0, self.loser_gets) if left == taken else (0.0, 0.0)
        return (left - taken, 1 - mover), (lost, won) if mover else (won, lost)


def test_rewards_by_player_are_taken_only_if_they_cancel():
    assert transitions(tabulate(PaidNim())) == transitions(tabulate(Nim()))
    with pytest.raises(ModelError, match=r"state \(3, 1\), action 3: .*zero-sum"):
        tabulate(PaidNim(4, loser_gets=0.5))


def test_array_states_are_labels_too():
    @dataclass(frozen=True)
    class Lights(planning.Model):
        def start(self):
            return np.zeros(3, np.int8)

        def actions(self, lights):
            yield from range(3)

        def step(self, lights, switch):
            after = lights.copy()
            after[switch] ^= 1
            return after, 0.0

    table = tabulate(Lights())
    assert table.n_states == 8
    number = table.state_labels.index(np.array([1, 0, 1]))
    assert table.state_labels[number].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("outcomes", "fault"),
    [
        ([(0.9, "s0", 0.0)], "sum to 0.9"),
        ([(1.5, "s0", 0.0), (-0.5, "s0", 0.0)], "probability"),
        ([(float("nan"), "s0", 0.0)], "probability"),
        ([(1.0, "s0", float("inf"))], "reward"),
        ([], "sum to 0"),
    ],
)
def test_a_fault_names_its_state_and_action(outcomes, fault):
    with pytest.raises(ModelError, match=f"state s99, action 'go': .*{fault}"):
        tabulate(Scripted(lambda: outcomes))


def test_an_exception_in_the_model_says_where_it_arose():
    with pytest.raises(ZeroDivisionError) as caught:
        tabulate(Scripted(lambda: 1 / 0))
    assert "state s99, action 'go'" in caught.value.__notes__[-1]


def test_a_compiled_fault_names_its_state_and_action():
    chance, after, reward = random_arrays(0, 300, 2, 1)
    after[:] = np.arange(1, 301)[:, None, None] % 300
    chance[292, 1] = 0.5
    with pytest.raises(ModelError, match=r"state \(2, 58\), action 1: .*sum to 0.5"):
        tabulate(Listed(chance, after, reward))


def test_an_outcome_that_cannot_happen_is_not_followed():
    assert tabulate(Scripted(lambda: [(1.0, "s0", 0.0), (0.0, "nowhere", 0.0)])).n_states == 100


def test_an_endless_state_space_is_refused(monkeypatch):
    monkeypatch.setattr(walk_limits, "COMPILED_SIZE", walk_limits.Size(50_000, 10**6, 1 << 30))
    with pytest.raises(ModelError, match=r"over 50,000 states.*endless.*max_states="):
        tabulate(Counter())
    assert tabulate(Counter(60_000), max_states=60_001).n_states == 60_001
    with pytest.raises(ModelError, match="over 60,000 states"):
        tabulate(Counter(60_000), max_states=60_000)
    with pytest.raises(ModelError, match=r"over 10 transitions.*max_transitions="):
        tabulate(Counter(), max_transitions=10)


def test_a_count_that_grows_is_refused_long_before_the_limit_is_walked(monkeypatch):
    monkeypatch.setattr(walk_limits, "COMPILED_SIZE", walk_limits.Size(500_000, 99_999, 1 << 30))
    with pytest.raises(ModelError, match="over 500,000 states"):  # not "99,999 transitions"
        tabulate(Counter())
    monkeypatch.setattr(walk_limits, "COMPILED_SIZE", walk_limits.Size(60_001, 10**6, 1 << 30))
    table = tabulate(Counter(60_000))
    assert table.successor.tolist() == list(range(1, 60_001))


def test_states_that_grow_without_end_are_refused_before_memory_runs_out():
    @dataclass(frozen=True)
    class History(Counter):
        compilable = False

        def start(self):
            return ""

        def step(self, past, action):
            return past + "x" * 5000, 0.0

    with pytest.raises(ModelError, match="GiB of states"):
        tabulate(History())


def test_part_of_a_table_is_never_returned():
    with pytest.raises(TimeoutError, match="time ran out"):
        tabulate(Counter(), limit=Limit(seconds=0.01))
    with pytest.raises(KeyboardInterrupt):
        # A limit so high that the model cannot be refused before the first progress report.
        tabulate(Counter(), max_states=10**9, progress=lambda report: report.details["states"] > 0)


def test_a_model_that_only_samples_is_told_what_it_lacks():
    with pytest.raises(planning.MissingMethodError, match="tabulating needs"):
        tabulate(planning.domains.load("cart_pole"))


def test_a_model_with_observations_gives_its_underlying_table():
    @dataclass(frozen=True)
    class Foggy(Inventory):
        def observations(self, order, stock):
            yield 1.0, stock // 2

    hidden = replace(Foggy(), capacity=3)
    assert transitions(tabulate(hidden)) == transitions(tabulate(Inventory(3)))
