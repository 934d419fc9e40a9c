"""Saves an agent whole, in mid-episode if need be, and without pickle."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from planning.compiler import Struct, identity
from planning.files import StrPath, load_archive, refusing_damage, save_archive
from planning.learning.agent import NOWHERE, Agent
from planning.learning.dyna import DynaQ, DynaQPlus
from planning.learning.model_free import ExpectedSarsa, QLearning, Sarsa, TDLambda
from planning.learning.parts import Array, Part
from planning.learning.sweeping import PrioritizedSweeping, RMax
from planning.learning.table import Table
from planning.learning.tiles import TileCoder
from planning.learning.traces import Traces
from planning.learning.trajectory import TrajectorySampling
from planning.learning.worlds import listed_actions
from planning.mdp import Labels
from planning.model import Model
from planning.randomness import Dice
from planning.tables.label_codec import decode_labels, encode_labels

KIND, VERSION = "agent", 1

_COMPILED_IN = ("by_state", "direct")
_AGENTS = (
    DynaQ, DynaQPlus, ExpectedSarsa, PrioritizedSweeping, QLearning, RMax, Sarsa, TDLambda,
    TrajectorySampling,
)  # fmt: skip


def save_agent(agent: Agent, path: StrPath) -> None:
    """See `Agent.save`."""
    settings, problem = agent.settings(), agent._around.problem
    lists = {
        "every_action": settings.pop("actions", None),
        "own_actions": None if isinstance(problem, Model | None) else listed_actions(problem),
        "at": None if agent._key is NOWHERE else [agent._at],
    }
    meta = {"agent": agent.name, "has_policy": settings.pop("policy", None) is not None}
    if isinstance(settings.get("features"), TileCoder):
        settings["features"] = dataclasses.asdict(settings["features"])
    arrays: dict[str, Array] = {}
    if isinstance(agent._learner.values, Table):
        lists["states"], lists["actions"], arrays["first_action"] = agent._around.coder().listed()
    for name, items in lists.items():
        arrays |= {} if items is None else encode_labels(name, Labels(name, len(items), items))
    numbers = {}
    for owner, field, key, used in _fields(agent):
        value = getattr(owner, field)
        if isinstance(value, np.ndarray):
            arrays[key] = value[:used]
        else:
            numbers[key] = _native(value)
    settings = {name: _native(value) for name, value in settings.items()}
    meta |= {"settings": settings, "numbers": numbers, "answered": agent._answered}
    save_archive(path, KIND, VERSION, meta, arrays)


def load_agent(path: StrPath, model: Any = None, *, policy: Any = None) -> Any:
    """The agent that `save` wrote, which continues exactly as it would have.

    A model and a policy are code, and are not saved. An agent that was made for a model needs it
    again, here or in `train`, and a `TDLambda` that had a policy needs it here.
    """
    meta, arrays = load_archive(path, {KIND: VERSION})
    if bool(meta.get("has_policy")) != (policy is not None):
        had = "a policy" if policy is None else "no policy"
        raise ValueError(f"the agent in {path} had {had}: pass the same to load_agent as policy=")
    with refusing_damage(path):
        settings = dict(meta["settings"])
    if settings.get("features") == "model" and model is None:
        raise ValueError(f"the agent in {path} uses a model's features: load_agent(path, model)")
    with refusing_damage(path):
        if isinstance(settings.get("features"), dict):
            settings["features"] = TileCoder(**settings["features"])
        for name, given in ("actions", decode_labels("every_action", arrays)), ("policy", policy):
            settings |= {} if given is None else {name: given}
        kind = {each.name: each for each in _AGENTS}[meta["agent"]]
        own = decode_labels("own_actions", arrays)
        agent = kind(model if settings.get("features") == "model" else own, **settings)
        _restore(agent, meta["numbers"], arrays)
        at = decode_labels("at", arrays)
    if model is not None:
        agent._around.attach(model)
    if at is not None and agent._around.problem is not None:
        agent._show(agent._around.coder(), at[0])
        agent._key, agent._answered = identity(agent._at), bool(meta.get("answered"))
        with refusing_damage(path):
            _check_position(agent)
    return agent


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _parts(struct: Any, name: str) -> Iterator[tuple[Any, str]]:
    yield struct, name
    for field, inner in vars(struct).items():
        if isinstance(inner, Part | Dice | Traces):
            yield from _parts(inner, f"{name}.{field}")


def _fields(agent: Agent) -> Iterator[tuple[Any, str, str, int | None]]:
    """Each number and array of an agent: its owner, field, name in the file, and length in use.

    The length is asked for when its turn comes, so that in loading the counts are already back.
    """
    values = agent._learner.values
    parts = [
        *_parts(agent._learner, "learner"),
        *_parts(agent._step, "step"),
        *_parts(agent._worlds, "worlds"),
    ]
    for owner, name in parts:
        fields = {f: v for f, v in vars(owner).items() if f not in _COMPILED_IN}
        if isinstance(owner, Traces):
            fields = {field: fields[field] for field in ("count", "indices", "amounts")}
        for field, value in fields.items():
            if not isinstance(value, np.ndarray | Struct | None):
                yield owner, field, f"{name}.{field}", None
        for field, value in fields.items():
            if isinstance(value, np.ndarray):
                used = owner.count if isinstance(owner, Traces) else owner.filled(values).get(field)
                yield owner, field, f"{name}.{field}", used


def _restore(agent: Agent, numbers: dict[str, Any], arrays: dict[str, Array]) -> None:
    """Kernels trust their indices, so nothing from the file reaches one unchecked."""
    learner, values = agent._learner, agent._learner.values
    if isinstance(values, Table):  # the other lengths are read from this
        values.first = arrays["learner.values.first"].astype(np.uint32, casting="no")
    for owner, field, key, used in _fields(agent):
        fresh = getattr(owner, field)
        if not isinstance(fresh, np.ndarray):
            if type(fresh) is int and not -(1 << 63) <= numbers[key] < 1 << 64:
                raise ValueError(f"{key} is out of range")
            setattr(owner, field, type(fresh)(numbers[key]))
            continue
        saved = arrays[key]
        shape = fresh.shape if used is None else (used,)
        if saved.dtype != fresh.dtype or (saved.shape != shape and key != "learner.before"):
            raise ValueError(f"{key} has the wrong type or shape")
        setattr(owner, field, np.array(saved, order="C"))
    for part, name in _parts(learner, "learner"):
        if isinstance(part, Part) and not part.sound(values):
            raise ValueError(f"the indices of {name} do not agree")
    if learner.traces is not None:
        learner.traces.grow(values.weights)
    if isinstance(values, Table):
        states, actions = (list(decode_labels(n, arrays) or ()) for n in ("states", "actions"))
        first = arrays["first_action"].astype(np.int64, casting="no")
        widths = np.diff(first)
        agreed = values.by_state or np.array_equal(widths, values.widths[1:-1])
        if not (agreed and first[0] == 0 and first[-1] == len(actions) and widths.all()):
            raise ValueError("its actions do not match its values")
        coder = agent._around.coder()
        coder.catch_up(states, actions, first)
        if not coder.index.count == len(widths) == values.states - 1:
            raise ValueError("its states do not match its values")
    learner.fit(0)


def _check_position(agent: Agent) -> None:
    step, learner = agent._step, agent._learner
    values = learner.values
    placed = step.number == learner.here or not isinstance(values, Table)
    fits = values.by_state or step.width == values.widths[learner.here]
    if not (placed and fits and 0 <= step.choice == learner.chosen < step.width):
        raise ValueError("the state that it was in does not match its values")
