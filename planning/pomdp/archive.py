"""Saves POMDPs, their policies and their solutions as `.npz` archives."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from planning.files import StrPath, load_archive, refusing_damage, save_archive
from planning.limit import Stop
from planning.mdp.rows import as_floats, as_indices
from planning.pomdp.lookup import as_beliefs
from planning.pomdp.policy import AlphaPolicy
from planning.pomdp.solution import POMDPSolution
from planning.pomdp.table import POMDP
from planning.pomdp.vectors import Group
from planning.tables.archive import Arrays, table_from, table_parts
from planning.tables.label_codec import decode_labels, encode_labels

VERSION = 1

Parts = tuple[dict[str, Any], Arrays]

_SIGNALS = ("signal_probability", "signal", "first_signal")
_FIGURES = {
    "value": float, "lower": float, "upper": float, "error_bound": float, "converged": bool,
    "method": str, "iterations": int, "stop": Stop, "seconds": float, "compiled": bool,
}  # fmt: skip


def save_model(model: POMDP, path: StrPath) -> None:
    """Write a table."""
    save_archive(path, "POMDP", VERSION, *_model_parts(model))


def save_policy(policy: AlphaPolicy, path: StrPath) -> None:
    """Write a policy, with its model if it has one."""
    save_archive(path, "POMDP policy", VERSION, *_policy_parts(policy))


def save_solution(solution: POMDPSolution, path: StrPath) -> None:
    """Write a solution, with its policy and model."""
    meta, arrays = _policy_parts(solution.policy)
    meta["figures"] = {name: kind(getattr(solution, name)) for name, kind in _FIGURES.items()}
    save_archive(path, "POMDP solution", VERSION, meta, {**arrays, "belief": solution.belief})


def load(path: StrPath) -> POMDP | AlphaPolicy | POMDPSolution:
    """Read any of the three, checking it as if it were new."""
    kinds = dict.fromkeys(("POMDP", "POMDP policy", "POMDP solution"), VERSION)
    meta, arrays = load_archive(path, kinds)
    with refusing_damage(path):
        if meta["kind"] == "POMDP":
            return _model_from(meta, arrays)
        policy = _policy_from(meta, arrays)
        if meta["kind"] == "POMDP policy":
            return policy
        figures = {name: kind(meta["figures"][name]) for name, kind in _FIGURES.items()}
        belief = as_beliefs(policy.table().state_labels, arrays["belief"])
        return POMDPSolution(policy=policy, belief=belief, **figures)


def _model_parts(model: POMDP) -> Parts:
    meta, arrays = table_parts(model)
    arrays |= {name: getattr(model, name) for name in _SIGNALS}
    arrays |= encode_labels("observation_labels", model.observation_labels)
    return {**meta, "n_observations": model.n_observations}, arrays


def _model_from(meta: Mapping[str, Any], arrays: Arrays) -> POMDP:
    from scipy.sparse import csr_array

    table = table_from(meta, arrays)
    shape = table.n_actions * table.n_states, meta["n_observations"]
    chances, seen, first = (arrays[name] for name in _SIGNALS)
    parts = as_floats("O", chances), as_indices("O", seen), as_indices("O", first)
    signals = csr_array(parts, shape)
    return POMDP.from_mdp(table, signals, decode_labels("observation_labels", arrays))


def _policy_parts(policy: AlphaPolicy) -> Parts:
    meta, arrays = ({}, {}) if policy.model is None else _model_parts(policy.model)
    groups, packed = list(policy.packed.groups()), policy.packed
    arrays |= {
        "floor": packed.floor,
        "group_sizes": np.array([(group.step, *group.values.shape) for group in groups]),
        "group_states": np.concatenate([group.states for group in groups]),
        "vector_values": packed.values,
        "vector_actions": packed.action,
    }
    return {**meta, "horizon": policy.horizon}, arrays


def _policy_from(meta: Mapping[str, Any], arrays: Arrays) -> AlphaPolicy:
    floor, values = (as_floats(name, arrays[name]).ravel() for name in ("floor", "vector_values"))
    states, actions = (
        as_indices(name, arrays[name]) for name in ("group_states", "vector_actions")
    )
    steps, heights, widths = (as_indices("sizes", column) for column in arrays["group_sizes"].T)
    horizon = meta["horizon"] and int(meta["horizon"])
    sound = (
        np.isfinite(floor).all()
        and np.isfinite(values).all()
        and min(heights.min(), widths.min()) > 0
        and (heights.sum(), widths.sum()) == (len(states), len(actions))
        and actions.min() >= 0
        and 0 <= states.min() <= states.max() < len(floor)
        and (horizon or 1) <= len(steps)
        and np.array_equal(np.unique(steps), np.arange(horizon or 1))
    )
    if not sound:
        raise ValueError("its vectors do not fit together")
    parts = zip(
        steps.tolist(),
        np.split(states.astype(np.int64), heights.cumsum()[:-1]),
        np.split(values, (heights.astype(np.int64) * widths).cumsum()[:-1]),
        np.split(actions, widths.cumsum()[:-1]),
        strict=True,
    )
    groups = [
        Group(step, own, flat.reshape(len(own), len(acts)), acts) for step, own, flat, acts in parts
    ]
    policy = AlphaPolicy.from_groups(groups, floor, None, horizon)
    return policy.for_model(_model_from(meta, arrays)) if "first_row" in arrays else policy
