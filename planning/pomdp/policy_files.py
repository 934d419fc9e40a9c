"""Reads and writes pomdp-solve's `.alpha` and SARSOP's `.policy`."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from planning.errors import FormatError
from planning.files import StrPath, atomic_write, check_file_size
from planning.mdp.rows import Floats
from planning.model import Model
from planning.pomdp.policy import AlphaPolicy

MAX_CELLS = 1 << 27
"""The most numbers that a file's sparse vectors may spread out to."""


def load_policy(path: StrPath, model: Model | None = None) -> AlphaPolicy:
    """The vectors in a `.alpha` or `.policy` file. `model` gives them labels."""
    extension = Path(path).suffix.lower()
    if extension not in (".alpha", ".policy"):
        raise FormatError(f"cannot tell what {path} holds: name it .alpha or .policy")
    check_file_size(path)
    actions, vectors = _read_alpha(path) if extension == ".alpha" else _read_xml(path)
    if not actions:
        raise FormatError(f"{path} holds no vectors")
    try:
        policy = AlphaPolicy(vectors, actions)
        return policy if model is None else policy.for_model(model)
    except ValueError as error:
        raise FormatError(f"{path}: {error}") from None


def write_policy(policy: AlphaPolicy, path: StrPath) -> None:
    """Write the vectors in full. Neither format has a horizon, so these are the first step's."""
    vectors = policy.vectors
    rows = zip(
        policy.actions.tolist(), (" ".join(map(repr, v.tolist())) for v in vectors), strict=True
    )
    with atomic_write(path) as file:
        if Path(path).suffix.lower() == ".alpha":
            file.writelines(f"{action}\n{values}\n\n".encode() for action, values in rows)
            return
        file.write(
            '<?xml version="1.0" encoding="ISO-8859-1"?>\n<Policy version="0.1" type="value" '
            f'model="">\n<AlphaVector vectorLength="{vectors.shape[1]}" numObsValue="1" '
            f'numVectors="{len(vectors)}">\n'.encode()
        )
        file.writelines(
            f'<Vector action="{action}" obsValue="0">{values} </Vector>\n'.encode()
            for action, values in rows
        )
        file.write(b"</AlphaVector> </Policy>\n")


def _values(tokens: list[str], length: int) -> Floats:
    values = np.array(tokens, float)
    if len(values) != length:
        raise ValueError(f"expected {length} values, not {len(values)}")
    if not np.isfinite(values).all():
        raise ValueError("a value is not finite")
    return values


def _action(text: str) -> int:
    if not text.strip().isdecimal() or len(text) > 9:
        raise ValueError(f"expected the number of an action, not {text!r:.60}")
    return int(text)


def _read_alpha(path: StrPath) -> tuple[list[int], list[Floats]]:
    actions: list[int] = []
    vectors: list[Floats] = []
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.split("\n"), 1):
        if tokens := line.partition("#")[0].split():
            try:
                if len(actions) == len(vectors):
                    actions.append(_action(" ".join(tokens)))
                else:
                    vectors.append(_values(tokens, len(vectors[0] if vectors else tokens)))
            except ValueError as error:
                raise FormatError(f"{path}, line {number}: {error!s:.200}") from None
    if len(actions) != len(vectors):
        raise FormatError(f"{path} ends with an action that has no vector")
    return actions, vectors


def _read_xml(path: StrPath) -> tuple[list[int], list[Floats]]:
    actions, vectors, place = [], [], ""
    try:
        holder = ElementTree.parse(path).getroot().find("AlphaVector")
        if holder is None:
            raise ValueError("it has no AlphaVector element")
        if int(holder.get("numObsValue", "1")) != 1:
            raise ValueError(
                "it is for a .pomdpx model with fully observed variables; have SARSOP solve the "
                ".pomdp form instead"
            )
        length = int(holder.get("vectorLength", "0"))
        if len(holder) and not 0 < length * (len(holder) + 4) <= MAX_CELLS:  # 4 for indices
            raise ValueError(f"{len(holder):,} vectors of length {length:,} cannot be held")
        if int(holder.get("numVectors", len(holder))) != len(holder):
            raise ValueError(
                f"it declares {holder.get('numVectors')} vectors, and has {len(holder)}"
            )
        for number, element in enumerate(holder):
            place = f", vector {number}"
            actions.append(_action(element.get("action", "")))
            if element.tag != "SparseVector":
                vectors.append(_values((element.text or "").split(), length))
                continue
            vectors.append(np.zeros(length))
            for entry in element:
                state, value = _values((entry.text or "").split(), 2)
                if not 0 <= state < length or state % 1:
                    raise ValueError(f"there is no state {state:g}")
                vectors[-1][int(state)] = value
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise FormatError(f"{path}{place}: not a SARSOP policy: {error!s:.200}") from None
    return actions, vectors
