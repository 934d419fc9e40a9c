"""Reads an experiment, from TOML or from Python values, and multiplies its grids out."""

import contextlib
import difflib
import itertools
import math
import numbers
import os
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from games.specs import plain_name
from planning import FormatError, Limit, Model
from planning.files import StrPath
from planning.parameters import real, whole
from planning.registry import suggest
from plyward.comparisons.algorithm import UNITS, Algorithm
from plyward.comparisons.catalogue import make_algorithm
from plyward.comparisons.fingerprint import fingerprint
from plyward.comparisons.plan import LARGEST, MAX_CELLS, Entry, Plan, Rules, check_cells
from plyward.models import load_problem

MAX_FILE_BYTES = 1 << 20
MAX_PROBLEMS, MAX_ALGORITHMS = 10_000, 100_000

SETTINGS = (
    "problems", "algorithms", "budget", "seeds", "title", "games", "opening_plies", "horizon",
    "episodes", "max_transitions", "timeout",
)  # fmt: skip
_SEEDS = 10
_LISTS = (list, range, np.ndarray)


class Experiment(NamedTuple):
    """A plan, with the models and algorithms behind its labels."""

    plan: Plan
    models: dict[str, Model]
    algorithms: dict[str, Algorithm]
    timeout: float | None


class _Grid(NamedTuple):
    """An entry as it was written. An option that is a list takes each of its values in turn."""

    source: Any
    label: str | None
    options: dict[str, Any]

    def size(self) -> int:
        return math.prod(len(each) for each in self.options.values() if isinstance(each, _LISTS))

    @property
    def name(self) -> str:
        if isinstance(self.source, (str, os.PathLike)):
            return os.fspath(self.source).strip()
        return str(getattr(self.source, "__name__", type(self.source).__name__))

    def points(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each label with its options. A label that was given is followed only by what varies."""
        axes = {key: _listed(value) for key, value in self.options.items()}
        shown = [key for key in axes if self.label is None or len(axes[key]) > 1]
        base = self.name if self.label is None else self.label
        joint = "," if self.label is None and "=" in base else ":"
        for values in itertools.product(*axes.values()):
            options = dict(zip(axes, values, strict=True))
            added = ",".join(f"{key}={_plain(options[key])}" for key in shown)
            yield base + (added and joint + added), options


def read_toml(path: StrPath) -> dict[str, Any]:
    """The settings in a file."""
    with open(path, "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise FormatError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB, the most that is read")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise FormatError(f"{path} is not UTF-8 text: save it as that") from None
    except RecursionError:
        raise FormatError(f"{path} nests its lists or tables too deeply") from None
    except ValueError as error:
        slash = "; write a path with /, or in 'single quotes'" * (b"\\" in data)
        raise FormatError(f"{path} is not valid TOML: {error}{slash}") from None


def known_keys(table: Mapping[Any, Any], valid: Iterable[str], what: str) -> dict[str, Any]:
    """`table` with its keys as `valid` spells them."""
    spelled: dict[str, Any] = {}
    for key, value in table.items():
        if (name := plain_name(str(key))) not in valid:
            raise ValueError(f"{what} has no key {key!r}: {suggest(name, valid)}")
        if name in spelled:
            raise ValueError(f"{what} gives {name!r} twice")
        spelled[name] = value
    return spelled


def make_experiment(settings: Mapping[str, Any], folder: Path | None) -> Experiment:
    """Check the settings and load what they name. Paths are relative to `folder`."""
    unit, budgets = _budgets(settings.get("budget"))
    seeds = _seeds(settings.get("seeds", _SEEDS))
    problems = _grids(settings, "problems", MAX_PROBLEMS)
    algorithms = _grids(settings, "algorithms", MAX_ALGORITHMS)
    check_cells(_total(problems) * _total(algorithms) * len(budgets))
    counts = {
        name: None if settings.get(name) is None else whole(name, settings[name], least, most)
        for name, least, most in (
            ("games", 2, MAX_CELLS), ("horizon", 1, 10**7), ("episodes", 1, 10**7),
            ("max_transitions", 0, 2**31 - 1), ("opening_plies", 0, 10**4),
        )
    }  # fmt: skip
    games = counts.pop("games") or 2 * len(seeds)
    if games % 2:
        raise ValueError(f"games must be even, so that each bot starts as often, not {games}")
    if (timeout := settings.get("timeout")) is not None:
        timeout = real("timeout", timeout, 0, above=True)
    plan = Plan(
        str(settings.get("title") or ""), [], [], budgets, seeds, games, Rules(unit, **counts)
    )
    experiment = Experiment(plan, {}, {}, timeout)
    with contextlib.nullcontext() if folder is None else contextlib.chdir(folder):
        _load(experiment, problems, algorithms)
    plan.check_size()
    return experiment


def _load(experiment: Experiment, problems: list[_Grid], algorithms: list[_Grid]) -> None:
    plan = experiment.plan
    for grid, label, options in _distinct(problems, "problems"):
        with _explaining(options, ["label", "discount"]):
            model = experiment.models[label] = load_problem(grid.source, **options)
        plan.problems.append(_entry(grid, label, options, fingerprint(model), model.players == 2))
        if not plan.problems[-1].plays:  # at once, since more models may take long to load
            check_cells(_total(algorithms) * len(plan.budgets) * len(plan.seeds))
    for grid, label, options in _distinct(algorithms, "algorithms"):
        with _explaining(options, ["label"]):
            made = experiment.algorithms[label] = make_algorithm(grid.source, options)
        plan.algorithms.append(_entry(grid, label, options, fingerprint(made), made.plays))


def _entry(grid: _Grid, label: str, options: dict[str, Any], digest: str, plays: bool) -> Entry:
    return Entry(label, grid.name, {k: _plain(v) for k, v in options.items()}, digest, plays)


@contextlib.contextmanager
def _explaining(options: dict[str, Any], own_keys: list[str]) -> Iterator[None]:
    """An option that is refused may have been meant for the entry, or for the whole experiment."""
    try:
        yield
    except ValueError as error:
        for key in (key for key in options if repr(key) in str(error)):
            if plain_name(key) in SETTINGS:  # TOML gives a key that follows a [table] to that table
                error.add_note(f"{key!r} is a setting of the experiment: put it above any [table]")
            elif "did you mean" not in str(error) and _resembles(key, own_keys):
                hint = suggest(plain_name(key), own_keys)
                raise ValueError(f"{str(error).rpartition(': ')[0]}: {hint}") from None
        raise


def _resembles(key: str, names: list[str]) -> bool:
    return bool(difflib.get_close_matches(plain_name(key), names))


def _distinct(grids: list[_Grid], kind: str) -> list[tuple[_Grid, str, dict[str, Any]]]:
    points = [(grid, *point) for grid in grids for point in grid.points()]
    label, count = Counter(label for _, label, _ in points).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} {kind} are called {label!r}: give each a label of its own")
    return points


def _total(grids: list[_Grid]) -> int:
    return sum(grid.size() for grid in grids)


def _grids(settings: Mapping[str, Any], kind: str, most: int) -> list[_Grid]:
    given = settings.get(kind)
    if isinstance(given, Mapping) and not any(plain_name(str(key)) == "name" for key in given):
        grids = [_grid(entry, kind, str(label)) for label, entry in given.items()]
    else:
        entries = given if isinstance(given, (list, tuple)) else [given] * (given is not None)
        grids = [_grid(entry, kind, None) for entry in entries]
    if not grids:
        example = "dyna_maze" if kind == "problems" else "vi"
        raise ValueError(
            f'the experiment has no {kind}: give {kind} = ["{example}"], above any [table]'
        )
    check_cells(total := _total(grids))
    if total > most:
        raise ValueError(f"the {kind} multiply out to {total:,}, and the most is {most:,}")
    return grids


def _grid(entry: Any, kind: str, label: str | None) -> _Grid:
    source, options = (label, {}) if isinstance(entry, Mapping) else (entry, {})
    for key, value in entry.items() if isinstance(entry, Mapping) else ():
        if (word := plain_name(str(key))) == "name":
            source = value
        elif word == "label":
            label = str(value)
        elif isinstance(value, _LISTS) and not len(value):
            raise ValueError(f"in the {kind}, the list for {key!r} is empty")
        else:
            options[str(key)] = value
    if source is None:
        near = [key for key in options if _resembles(key, ["name"])]
        found = f"has the key {near[0]!r}: did you mean 'name'?" if near else "needs a 'name'"
        raise ValueError(f"an entry of the {kind} {found}")
    if isinstance(source, (numbers.Number, list)):
        raise ValueError(f"an entry of the {kind} is {source!r:.60}, which is not one name")
    return _Grid(source, label, options)


def _budgets(budget: Any) -> tuple[str | None, list[Any]]:
    if budget is None:
        return None, [None]
    budget = budget.given() if isinstance(budget, Limit) else budget
    if not isinstance(budget, Mapping):
        raise ValueError(f"budget must name its unit, as in {{calls = 1000}}, not {budget!r:.60}")
    for key in budget:
        if plain_name(str(key)) in SETTINGS and plain_name(str(key)) not in UNITS:
            raise ValueError(f"the budget has no key {key!r}: put that setting above any [table]")
    given = known_keys(budget, UNITS, "the budget")
    if len(given) != 1:
        raise ValueError(
            f"the budget takes one of {', '.join(UNITS)}, not {' and '.join(given) or 'none'}"
        )
    ((unit, amounts),) = given.items()
    checked = [
        real(f"the budget of {unit}", each, 0, 1e18, above=True) for each in _listed(amounts)
    ]
    if unit != "seconds":
        if any(each % 1 for each in checked):
            raise ValueError(f"the budget of {unit} must be in whole numbers, not {amounts!r:.60}")
        checked = list(map(int, checked))
    return unit, _without_repeats(checked, f"the budget of {unit}")


def _seeds(seeds: Any) -> list[int]:
    if not isinstance(seeds, (*_LISTS, tuple)):
        return list(range(whole("seeds", seeds, 1, MAX_CELLS)))
    check_cells(len(seeds))
    return _without_repeats([whole("a seed", seed, 0) for seed in seeds], "seeds")


def _without_repeats(values: list[Any], what: str) -> list[Any]:
    if not values or len(set(values)) < len(values):
        raise ValueError(f"{what} must list different values, and at least one: {values!r:.60}")
    return values


def _listed(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        return list(value.tolist())
    return list(value) if isinstance(value, _LISTS) else [value]


def _plain(value: Any) -> Any:
    """An option as a label or a table shows it."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | None) or (isinstance(value, int | float) and abs(value) <= LARGEST):
        return value
    if isinstance(value, (int, float, list, tuple, dict, os.PathLike)):
        return str(value)
    return getattr(value, "__name__", type(value).__name__)
