"""Saves tables and their solutions as `.npz` archives, with their labels and without pickle."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.errors import FormatError
from planning.files import StrPath, load_archive, save_archive
from planning.mdp import MDP
from planning.tables.label_codec import decode_labels, encode_labels

VERSION = 1

Arrays = dict[str, NDArray[Any]]

_STRUCTURE = ("first_row", "row_action", "first_entry", "successor", "probability")
_REST = ("reward", "transition_reward", "mover", "start_state", "start_probability")
_MAX_HEADER_BYTES = 1 << 28
_MAX_UNUSED_ACTIONS = 1 << 24


def save_model(model: MDP, path: StrPath) -> None:
    """Write a table."""
    save_archive(path, "model", VERSION, *table_parts(model))


def load_model(path: StrPath) -> MDP:
    """Read a table, checking it as if it were new."""
    meta, arrays = load_archive(path, {"model": VERSION})
    with refusing_damage(path):
        return table_from(meta, arrays)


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


@contextmanager
def refusing_damage(path: StrPath) -> Iterator[None]:
    """Turn whatever goes wrong in rebuilding a saved object into a `FormatError`."""
    try:
        yield
    except (
        ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError,
    ) as error:  # fmt: skip
        why = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FormatError(f"{path} is damaged: {why}") from error


def kind_of(path: StrPath) -> str:
    """What an archive says that it holds, found without reading its arrays."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        if archive.getinfo("plyward.npy").file_size < _MAX_HEADER_BYTES:
            header = np.lib.format.read_array(archive.open("plyward.npy"), allow_pickle=False)
            return str(json.loads(header.tobytes())["kind"])
    return str(load_archive(path, {})[0]["kind"])  # which says what is wrong with the file
