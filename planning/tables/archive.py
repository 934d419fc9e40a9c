"""Saves tables and their solutions as `.npz` archives, with their labels and without pickle."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.files import StrPath, load_archive, refusing_damage, save_archive
from planning.limit import Stop
from planning.mdp import MDP
from planning.solvers.solution import Solution
from planning.tables.label_codec import decode_labels, encode_labels

VERSION = 1

Arrays = dict[str, NDArray[Any]]

_STRUCTURE = ("first_row", "row_action", "first_entry", "successor", "probability")
_REST = ("reward", "transition_reward", "mover", "start_state", "start_probability")
_FACTS = {
    "criterion": str, "method": str, "error_bound": float, "iterations": int, "stop": Stop,
    "seconds": float, "compiled": bool,
}  # fmt: skip
_FIGURES = ("values", "policy", "gains", "stage_values", "row_weights", "costs", "shadow_prices")
_MAX_UNUSED_ACTIONS = 1 << 24


def save_model(model: MDP, path: StrPath) -> None:
    """Write a table."""
    save_archive(path, "model", VERSION, *table_parts(model))


def load_model(path: StrPath) -> MDP:
    """Read a table, checking it as if it were new."""
    meta, arrays = load_archive(path, {"model": VERSION})
    with refusing_damage(path):
        return table_from(meta, arrays)


def save_solution(solution: Solution, path: StrPath) -> None:
    """Write a solution with its table."""
    meta, arrays = table_parts(solution.model)
    meta["solution"] = {name: kind(getattr(solution, name)) for name, kind in _FACTS.items()}
    for name in _FIGURES:
        if (figure := getattr(solution, name)) is not None:
            arrays[f"solution_{name}"] = np.asarray(figure)
    save_archive(path, "solution", VERSION, meta, arrays)


def load_solution(path: StrPath) -> Solution:
    """Read a solution, checking that it fits its table."""
    meta, arrays = load_archive(path, {"solution": VERSION})
    with refusing_damage(path):
        table = table_from(meta, arrays)
        figures: dict[str, Any] = {name: arrays.get(f"solution_{name}") for name in _FIGURES}
        _check_figures(table, figures)
        facts: dict[str, Any] = {n: kind(meta["solution"][n]) for n, kind in _FACTS.items()}
        return Solution(model=table, **facts, **figures)


def _check_figures(table: MDP, figures: dict[str, Any]) -> None:
    by_state, stages = (table.n_states,), figures["stage_values"]
    shapes = {"values": by_state, "policy": by_state, "gains": by_state}
    shapes["row_weights"] = table.reward.shape
    if stages is not None:
        shapes["policy"] = (len(stages) - 1, *by_state)  # type: ignore[assignment]
        shapes["stage_values"] = (len(stages), *by_state)  # type: ignore[assignment]
    for name, figure in figures.items():
        if figure is not None or name in ("values", "policy"):
            kind, shape = "i" if name == "policy" else "f", shapes.get(name, (np.size(figure),))
            if np.shape(figure) != shape or figure.dtype.kind != kind:
                raise ValueError(f"its {name} do not fit its table")
    if not ((figures["policy"] >= -1) & (figures["policy"] < table.n_actions)).all():
        raise ValueError("its policy has actions that its table lacks")


def table_parts(table: MDP) -> tuple[dict[str, Any], Arrays]:
    """A table as an archive's meta and arrays, for whatever is saved with one."""
    meta = {"discount": table.discount, "costs": table.costs, "n_actions": table.n_actions}
    arrays = {name: getattr(table, name) for name in (*_STRUCTURE, *_REST)}
    arrays |= encode_labels("state_labels", table.state_labels)
    return meta, arrays | encode_labels("action_labels", table.action_labels)


def table_from(meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> MDP:
    """The table that `table_parts` took apart. Call it inside `refusing_damage`."""
    start = np.zeros(len(arrays["first_row"]) - 1)
    if (arrays["start_state"] < 0).any():
        raise ValueError("a start state is negative")
    np.add.at(start, arrays["start_state"], arrays["start_probability"])
    if not 0 <= meta["n_actions"] <= len(arrays["row_action"]) + _MAX_UNUSED_ACTIONS:
        raise ValueError(f"it claims {meta['n_actions']} actions")
    return MDP.from_rows(
        *[arrays[name] for name in _STRUCTURE],
        reward=arrays["reward"],
        transition_reward=arrays["transition_reward"],
        discount=meta["discount"],
        n_actions=meta["n_actions"],
        start=start,
        states=decode_labels("state_labels", arrays),
        actions=decode_labels("action_labels", arrays),
        player=arrays["mover"],
        costs=meta["costs"],
        copy=False,
    )
