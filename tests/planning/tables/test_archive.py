import enum
import json
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support_models import Inventory, Nim
from support_tables import transitions

import planning
from planning import MDP, FormatError

SAVED = Path(__file__).parents[2] / "stored"


class Colour(enum.Enum):
    RED = "r"
    GREEN = (0, 1)


class Point(NamedTuple):
    x: int
    y: float


@dataclass(frozen=True)
class Crate:
    contents: tuple


def again(saved, folder):
    saved.save(folder / "saved.npz")
    return planning.load(folder / "saved.npz")


@pytest.mark.parametrize("model", [Inventory(), Nim(), planning.domains.load("four_by_three")])
def test_a_table_comes_back_whole(model, tmp_path):
    table = planning.tabulate(model)
    loaded = again(table, tmp_path)
    assert transitions(loaded) == transitions(table)
    assert list(loaded.starts()) == list(table.starts())
    assert (loaded.discount, loaded.mover.tolist()) == (table.discount, table.mover.tolist())
    assert repr(loaded.action_labels) == repr(table.action_labels)
    assert planning.load(tmp_path / "saved.npz", discount=0.5).discount == 0.5


def test_labels_of_many_kinds_still_find_their_states(tmp_path):
    labels = [
        "=é", None, 2**70, -0.5, (1, ("a", False)), [7], {"k": 1}, frozenset({1, 2}), b"\0",
        Colour.GREEN, Point(1, 2.5), Crate((Point(0, 0.0),)), np.eye(2, dtype=np.int8),
        Fraction(1, 3), date(2020, 2, 29),
    ]  # fmt: skip
    loaded = again(MDP(np.eye(len(labels)), np.zeros(len(labels)), states=labels), tmp_path)
    assert [loaded.state_labels.index(label) for label in labels] == list(range(len(labels)))
    assert list(map(repr, loaded.state_labels)) == list(map(repr, labels))


def test_a_label_that_cannot_be_saved_leaves_the_old_file(tmp_path):
    (tmp_path / "saved.npz").write_text("old")
    with pytest.raises(ValueError, match="cannot save the label 1j"):
        again(MDP([[1.0]], [0.0], states=[1j]), tmp_path)
    assert (tmp_path / "saved.npz").read_text() == "old"


@pytest.mark.parametrize(
    "options",
    [{}, {"horizon": 3}, {"criterion": "average"}, {"constraints": [(np.arange(7.0), 3.0)]}],
)
def test_a_solution_comes_back_whole(options, tmp_path):
    solution = planning.solve(Inventory(), **options)
    loaded = again(solution, tmp_path)
    for name, value in vars(solution).items():
        assert name == "model" or np.array_equal(getattr(loaded, name), value), name
    assert loaded.policy(2) == solution.policy(2)


def header(**changes):
    def change(arrays):
        meta = json.loads(arrays["plyward"].tobytes()) | changes
        arrays["plyward"] = np.frombuffer(json.dumps(meta).encode(), np.uint8)

    return change


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda arrays: arrays.pop("reward"), "damaged: it lacks 'reward'"),
        (lambda arrays: arrays.pop("plyward"), "not a file that Plyward saved"),
        (lambda arrays: arrays["successor"].fill(99), "damaged: .*next state 99"),
        (lambda arrays: arrays["start_state"].fill(99), "damaged"),
        (lambda arrays: arrays["solution_policy"].fill(4), "damaged: its policy"),
        (lambda arrays: arrays["state_labels"].fill(0), "damaged"),
        (lambda arrays: arrays.update(solution_values=np.zeros(3)), "damaged: its values"),
        (lambda arrays: arrays.update(state_labels_words=np.zeros((11, 1), int)), "damaged"),
        (lambda arrays: arrays.update(mover=np.array([object()])), "damaged"),
        (header(version=2), "upgrade Plyward"),
        (header(kind="poem"), "holds a saved poem"),
    ],
)
def test_a_damaged_archive_is_refused(change, fault, tmp_path):
    with np.load(SAVED / "solution_1.npz") as archive:
        arrays = dict(archive)
    change(arrays)
    np.savez(tmp_path / "damaged.npz", **arrays)
    with pytest.raises(FormatError, match=fault):
        planning.load(tmp_path / "damaged.npz")


def test_a_truncated_archive_is_refused(tmp_path):
    whole = (SAVED / "model_1.npz").read_bytes()
    for length in range(0, len(whole), 199):
        (tmp_path / "cut.npz").write_bytes(whole[:length])
        with pytest.raises(FormatError, match="damaged"):
            planning.load(tmp_path / "cut.npz")


@dataclass(frozen=True)
class Stock:
    items: int
    price: float


@dataclass(frozen=True)
class Shop(planning.Model):
    def start(self):
        return Stock(3, 1.0)

    def terminal(self, stock):
        return stock.items == 0

    def actions(self, stock):
        yield 0

    def step(self, stock, action):
        return Stock(stock.items - 1, stock.price / 2), stock.price


def test_compiled_dataclass_states_are_saved_as_words_and_found_again(tmp_path):
    planning.solve(Shop()).save(tmp_path / "shop.npz")
    with np.load(tmp_path / "shop.npz") as archive:
        assert archive["state_labels_words"].shape == (4, 2)
    loaded = planning.load(tmp_path / "shop.npz")
    assert loaded.value_of(Stock(2, 0.5)) == pytest.approx(0.75)
    assert sorted(label.price for label in loaded.model.state_labels) == [0.125, 0.25, 0.5, 1]
