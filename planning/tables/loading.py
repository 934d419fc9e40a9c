"""Opens a file by its extension, or a saved archive by its kind."""

import pkgutil
from pathlib import Path
from typing import Any

from planning.errors import FormatError
from planning.files import StrPath, kind_of
from planning.mdp import MDP
from planning.tables.csv_model import (
    check_discount,
    check_log,
    open_transitions,
    read_transitions,
)

KINDS = {
    "model": "planning.tables.archive:load_model",
    "solution": "planning.tables.archive:load_solution",
    "POMDP": "planning.pomdp.archive:load",
    "POMDP policy": "planning.pomdp.archive:load",
    "POMDP solution": "planning.pomdp.archive:load",
    "agent": "planning.learning.saving:load_agent",
    "learned_model": "planning.learning.learned:load_learned_model",
}
"""For each kind of archive, the function that takes its path."""

EXTENSIONS = (".csv", ".tsv", ".npz", ".pomdp", ".mdp", ".alpha", ".policy")


def load(path: StrPath, discount: float | None = None) -> Any:
    """The model, or other saved object, in a file. `discount` sets or overrides a model's.

    - `.csv` or `.tsv`: transitions, or a log of them if there is no probability column.
    - `.pomdp` or `.mdp`: Cassandra's format.
    - `.alpha` or `.policy`: a POMDP's alpha vectors.
    - `.npz`: whatever a `save` method wrote.
    """
    extension = Path(path).suffix.lower()
    if extension not in EXTENSIONS:
        raise FormatError(f"cannot tell what {path} holds: name it {', '.join(EXTENSIONS)}")
    if extension in (".pomdp", ".mdp"):
        read = pkgutil.resolve_name("planning.pomdp.cassandra:read_cassandra")
        return read(path, discount=discount)
    if extension in (".npz", ".alpha", ".policy"):
        return _load_saved(path, extension, discount)
    return load_csv(path, discount)


def load_csv(path: StrPath, discount: float | None = None, unseen: float | None = None) -> Any:
    """A model or a log. `unseen` is a log's `unseen_value`, as a cost if the file has costs."""
    table = open_transitions(path)
    check_discount(table, discount)
    if "probability" in table:
        if unseen is not None:
            raise ValueError(f"an unseen value is for a CSV log, and {path} has probabilities")
        return read_transitions(table, discount)
    check_log(table)
    read = pkgutil.resolve_name("planning.learning.log:load_log")
    unseen = unseen if unseen is None or "reward" in table else -unseen
    return read(path, 1.0 if discount is None else discount, unseen)


def _load_saved(path: StrPath, extension: str, discount: float | None) -> Any:
    kind, reader = "policy", "planning.pomdp.policy_files:load_policy"
    if extension == ".npz":
        if (kind := kind_of(path)) not in KINDS:
            raise FormatError(f"{path} holds a saved {kind}, not a {' or a '.join(KINDS)}")
        reader = KINDS[kind]
    saved = pkgutil.resolve_name(reader)(path)
    if discount is None:
        return saved
    if not isinstance(saved, MDP):
        raise ValueError(f"{path} holds a saved {kind}, whose discount cannot be changed")
    return saved.replace(discount=discount)
