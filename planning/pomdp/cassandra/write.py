"""Writes `.pomdp` and `.mdp` files, within the grammar that pomdp-solve and SARSOP accept."""

import re
from collections.abc import Iterator

import numpy as np

from planning.display import name_of
from planning.errors import ModelError
from planning.files import StrPath, atomic_write
from planning.mdp.labels import Labels
from planning.mdp.table import MDP
from planning.model import Model, supports
from planning.pomdp.table import POMDP
from planning.pomdp.tabulation import tabulate_pomdp
from planning.tables.reachable import tabulate

_RESERVED = frozenset({
    "discount", "values", "states", "actions", "observations", "T", "O", "R", "uniform", "identity",
    "reward", "cost", "start", "include", "exclude", "reset",
})  # fmt: skip


def save_cassandra(model: Model, path: StrPath) -> None:
    """Write a model as text: a `.pomdp` if it has observations, or else an `.mdp`.

    The format has no terminal states and no barred actions. A terminal state stays put for nothing,
    and a barred action stays put at a cost that no policy would pay. Labels are kept if they are
    all legal names, and are otherwise replaced by numbers.
    """
    table = tabulate_pomdp(model) if supports(model, "sample_observation") else tabulate(model)
    if table.players != 1:
        raise ModelError("Cassandra's format has one player, and this model has two")
    with atomic_write(path) as file:
        file.writelines(f"{line}\n".encode() for line in _lines(table))


def _lines(table: MDP) -> Iterator[str]:
    hidden = isinstance(table, POMDP)
    states, actions = _names(table.state_labels), _names(table.action_labels)
    yield f"discount: {table.discount!r}"
    yield f"values: {'cost' if table.costs else 'reward'}"
    yield _declaration("states", states)
    yield _declaration("actions", actions)
    if isinstance(table, POMDP):
        observations = _names(table.observation_labels)
        yield _declaration("observations", observations)
    if len(table.start_state) == 1 and not hidden:
        yield f"start: {states[table.start()]}"
    elif np.ptp(table.start_probability) == 0:
        yield f"start include: {' '.join(states[state] for state in table.start_state)}"
    else:
        yield f"start: {' '.join(map(repr, table.start_distribution().tolist()))}"
    sign, tail, penalty = -1 if table.costs else 1, " : *" * hidden, _penalty(table)
    for state, name in enumerate(states):
        legal = set(table.actions(state))
        for action, verb in enumerate(actions):
            if action in legal:
                outcomes = _merged(table, state, action)
            else:
                outcomes = {state: (1.0, penalty if legal else 0.0)}
            for after, (chance, _) in outcomes.items():
                yield f"T: {verb} : {name} : {states[after]} {min(chance, 1.0)!r}"
            rewards = {states[after]: reward for after, (_, reward) in outcomes.items()}
            if len(set(rewards.values())) == 1:
                rewards = {"*": rewards.popitem()[1]}
            for target, reward in rewards.items():
                if reward or state == action == 0:  # both programs abort on a file with no R
                    yield f"R: {verb} : {name} : {target}{tail} {sign * reward + 0.0!r}"
            if isinstance(table, POMDP):
                for chance, seen in list(table.observations(action, state)) or [(1.0, 0)]:
                    yield f"O: {verb} : {name} : {observations[seen]} {min(chance, 1.0)!r}"


def _merged(table: MDP, state: int, action: int) -> dict[int, tuple[float, float]]:
    """Probability and mean reward by next state, as a second statement would replace the first."""
    merged: dict[int, tuple[float, float]] = {}
    for chance, after, reward in table.outcomes(state, action):
        before, mean = merged.get(after, (0.0, reward))
        merged[after] = before + chance, mean + (reward - mean) * chance / (before + chance)
    return merged


def _penalty(table: MDP) -> float:
    """A reward that makes one step of a barred action worse than any run of legal ones."""
    if np.isin(np.diff(table.first_row), (0, table.n_actions)).all():
        return 0.0
    if table.discount == 1:
        raise ModelError(
            "this model bars some actions, which Cassandra's format can express only by a large "
            "cost, and only with a discount below 1: save it as .npz instead"
        )
    return -1.0 - 2 * float(np.abs(table.reward).max()) / (1 - table.discount)


def _names(labels: Labels) -> list[str]:
    names = [name_of(label) for label in labels]
    legal = all(re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII) for name in names)
    if legal and len(set(names) - _RESERVED) == len(names):
        return names
    return [str(number) for number in range(len(names))]


def _declaration(kind: str, names: list[str]) -> str:
    return f"{kind}: {len(names) if names[0] == '0' else ' '.join(names)}"
