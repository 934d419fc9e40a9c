"""Turns the matrices that other libraries use into state-action rows."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.compiler import kernel
from planning.errors import ModelError
from planning.mdp.labels import Labels
from planning.mdp.rows import FULL_ROW, Floats, Ints, Rows, as_floats, as_indices
from planning.mdp.threads import even_cuts, in_parts, thread_count


class Transitions(NamedTuple):
    """A CSR or dense matrix with a row for each state-action pair, and the layout it came in."""

    matrix: Any
    layout: str | None


def is_sparse(matrix: Any) -> bool:
    """Whether this is a SciPy sparse matrix or array, found without importing SciPy."""
    return hasattr(matrix, "tocsr")


def _is_sparse_list(given: Any) -> bool:
    listed = isinstance(given, list | tuple) or getattr(given, "dtype", None) == np.dtype(object)
    return listed and getattr(given, "ndim", 1) == 1 and any(map(is_sparse, given))


def stack(name: str, given: Any, layout: str | None) -> Transitions:
    """Any accepted form of P, or of rewards by transition, with row `s * A + a`."""
    plain = is_sparse(given) and given.ndim == 2 and layout != "ASS"
    if plain and given.format == "csr":  # its rows are checked as they are copied
        return Transitions(given, layout)
    check_sparse(name, given)
    if plain:
        return Transitions(given.tocsr(), layout)
    if _is_sparse_list(given):
        from scipy import sparse

        shapes = {np.shape(matrix) for matrix in given}
        if len(shapes) > 1 or len(next(iter(shapes))) != 2:
            raise ModelError(f"the matrices in {name} must have one shape, not {sorted(shapes)}")
        shape = (len(given), *shapes.pop())
        layout = _layout(name, shape, layout or "ASS")
        matrix = sparse.vstack([sparse.csr_array(part) for part in given], format="csr")
    else:
        if getattr(given, "dtype", None) == np.dtype(object):
            given = given.tolist()
        array: Any = given if is_sparse(given) else as_floats(name, given)
        shape = array.shape
        if len(shape) not in (2, 3) or 0 in shape:
            raise ModelError(f"{name} must be (S*A, S), (S, A, S) or (A, S, S), not {shape}")
        layout = _layout(name, shape, layout) if len(shape) == 3 else layout
        array = array.reshape((-1, shape[-1]))
        matrix = array.tocsr() if is_sparse(array) else array
    if layout == "ASS" and matrix.shape[0] % shape[-1] == 0:
        matrix = matrix[np.arange(matrix.shape[0]).reshape(-1, shape[-1]).T.ravel()]
    return Transitions(matrix, layout)


def _compress(dense: Floats) -> Any:
    """As `csr_array(dense)`, which goes by way of coordinates and is twenty times slower."""
    from scipy import sparse

    dense = dense.view()
    dense.setflags(write=False)
    counts = np.zeros(len(dense) + 1, np.int64)
    cuts = even_cuts(len(dense), thread_count(dense.size))
    nothing = np.empty(0), np.empty(0, np.int32)
    in_parts(lambda begin, end: _scan(dense, counts, nothing, begin, end), cuts)
    first = as_indices("P", counts.cumsum(out=counts))
    parts = np.empty(first[-1]), np.empty(first[-1], np.int32)
    if first[-1]:
        in_parts(lambda begin, end: _scan(dense, counts, parts, begin, end), cuts)
    return sparse.csr_array((*parts, first), shape=dense.shape)


@kernel
def _scan(
    dense: Floats, first: NDArray[np.int64], parts: tuple[Floats, Ints], begin: int, end: int
) -> None:
    """Write the nonzeros of some rows to `parts`. If those are empty, count them in `first`."""
    for row in range(begin, end):
        line, count = dense[row], 0
        if not len(parts[0]):
            for column in range(len(line)):
                count += line[column] != 0
            first[row + 1] = count
            continue
        values, columns = parts[0][first[row] : first[row + 1]], parts[1][first[row] :]
        if len(values) == len(line):
            for column in range(len(line)):
                values[column], columns[column] = line[column], column
            continue
        for column in range(len(line)):
            if line[column] != 0 and count < len(values):
                values[count], columns[count] = line[column], column
                count += 1


def _layout(name: str, shape: tuple[int, ...], layout: str | None) -> str:
    fits = [form for form, axis in (("SAS", 0), ("ASS", 1)) if shape[axis] == shape[2]]
    if layout is None and len(fits) == 2 and shape[2] > 1:
        raise ModelError(
            f"{name} has shape {shape}, which could be (S, A, S) or (A, S, S): "
            "say which with layout='SAS' or layout='ASS'"
        )
    if not fits or layout not in (None, *fits):
        wanted = f"({', '.join(layout)})" if layout else "(S, A, S) or (A, S, S)"
        raise ModelError(f"{name} has shape {shape}, which is not {wanted}")
    return layout or fits[0]


def parse_layout(layout: str | None) -> str | None:
    """'SAS' or 'ASS', however it was punctuated."""
    if layout is None:
        return None
    letters = "".join(filter(str.isalpha, str(layout))).upper()
    if letters not in ("SAS", "ASS"):
        raise ModelError(f"layout must be 'SAS' or 'ASS', not {layout!r}")
    return letters


class Pairs:
    """Which state and action each row of P belongs to."""

    def __init__(self, shape: tuple[int, int], s_indices: Any, a_indices: Any, actions: Any):
        self.count, self.states = shape
        self.listed = s_indices is not None or a_indices is not None
        if not self.listed:
            if 0 in shape or self.count % self.states:
                raise ModelError(
                    f"P has shape {shape}, which is not (S*A, S): for other rows, give s_indices= "
                    "and a_indices="
                )
            self.actions = self.count // self.states
            self.action = (
                np.arange(self.actions, dtype=np.int32)[None].repeat(self.states, 0).ravel()
            )
            return
        self.state = as_indices("s_indices", s_indices)
        self.action = as_indices("a_indices", a_indices).copy()
        self.actions = int(self.action.max(initial=0)) + 1 if actions is None else len(actions)
        for name, given, count in ("s", self.state, self.states), ("a", self.action, self.actions):
            if len(given) != self.count:
                raise ModelError(f"P has {self.count} rows, but {name}_indices has {len(given)}")
            if given.min(initial=0) < 0 or given.max(initial=0) >= count:
                raise ModelError(f"{name}_indices must lie in 0 to {count - 1}")

    @functools.cached_property
    def state(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(self.states, dtype=np.int32), self.actions)

    def by_row(self, name: str, table: NDArray[Any]) -> NDArray[Any]:
        """One value for each row, from one for each row, pair or state, or one for all."""
        if table.shape == (self.count,):
            return table
        if table.shape == (self.states, self.actions):
            return table[self.state, self.action] if self.listed else table.ravel()
        if table.shape == (self.states,):
            return table[self.state]
        if table.shape == ():
            return np.full(self.count, table)
        raise ModelError(
            f"{name} has shape {table.shape}, but with {self.states} states and {self.actions} "
            f"actions it must be ({self.states}, {self.actions}), ({self.states},), "
            f"({self.count},){' or shaped like P' * (name == 'R')}"
        )


def to_rows(
    transitions: Transitions, R: Any, pairs: Pairs, allowed: Any, ends: list[int], states: Labels
) -> tuple[Rows, bool]:
    """Unchecked rows, in order of state, without those of barred actions and terminal states.

    Also says whether the successors and probabilities may be the caller's arrays. No others are.
    """
    matrix = transitions.matrix
    reward, by_transition = _rewards(transitions, R, pairs)
    action, kept = pairs.action, None
    if allowed is not None or ends or (pairs.count and not reward.min() > -np.inf):
        kept = _open_rows(reward, pairs, allowed, ends, states)
    if pairs.listed and (pairs.state[1:] < pairs.state[:-1]).any():
        kept = np.arange(pairs.count) if kept is None else kept
        kept = kept[np.argsort(pairs.state[kept], kind="stable")]
    full = not is_sparse(matrix) and kept is None and by_transition is None and _looks_full(matrix)
    shared = full or (is_sparse(matrix) and kept is None)
    if not is_sparse(matrix) and not full:
        matrix = _compress(matrix)
    elif kept is not None or by_transition is not None:
        check_sparse("P", matrix)
    if kept is not None:
        matrix, reward, action = matrix[kept], reward[kept], action[kept]
        by_transition = None if by_transition is None else by_transition[kept]
    if kept is None and not pairs.listed:
        first_row: NDArray[Any] = np.arange(0, pairs.count + 1, pairs.actions, dtype=np.int32)
    else:
        state = pairs.state if kept is None else pairs.state[kept]
        first_row = np.searchsorted(state, np.arange(pairs.states + 1, dtype=np.int32))
    parts: tuple[Any, Any, Any]
    if full:
        parts = np.arange(len(matrix) + 1) * pairs.states, np.empty(0, np.int32), matrix.ravel()
    else:
        entries = matrix.indptr[-1]
        parts = matrix.indptr.copy(), matrix.indices[:entries], matrix.data[:entries]
    transition_reward = np.empty(0)
    if by_transition is not None and len(parts[1]):
        row = np.repeat(np.arange(len(action)), np.diff(parts[0]))
        transition_reward = as_floats("R", by_transition[row, parts[1]]).ravel()
    rows = Rows(
        as_indices("P", first_row),
        action,
        as_indices("P", parts[0]),
        as_indices("P", parts[1]),
        as_floats("P", parts[2]),
        reward,
        transition_reward,
        full=full,
    )
    return rows, shared


def _looks_full(dense: Floats) -> bool:
    """Whether a sample of long rows has no zero, so that listing the successors would be waste."""
    return dense.shape[1] >= FULL_ROW and bool(dense[:: len(dense) // 16 | 1].all())


def check_sparse(name: str, given: Any) -> None:
    """SciPy trusts a matrix that was put together by hand, and reads wherever it points."""
    for matrix in filter(is_sparse, given if _is_sparse_list(given) else [given]):
        try:
            if hasattr(matrix, "indptr"):
                matrix.check_format(full_check=True)
                if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # missed if there is no entry
                    raise ValueError("indptr must never fall")
            elif hasattr(matrix, "coords"):
                type(matrix)((matrix.data, matrix.coords), shape=matrix.shape)
        except ValueError as error:
            form = matrix.format.upper()
            raise ModelError(f"{name} is not a sound {form} matrix: {error}") from None


def _rewards(transitions: Transitions, R: Any, pairs: Pairs) -> tuple[Floats, Any]:
    """Rewards by row, or else zeros and a matrix of rewards by transition."""
    shape = transitions.matrix.shape
    check_sparse("R", R)
    if is_sparse(R) and R.ndim < 3 and R.shape != shape:
        R = R.toarray()
    if not is_sparse(R) and not _is_sparse_list(R):
        R = as_floats("R", R)
        if R.ndim < 3 and (R.shape != shape or R.shape == (pairs.states, pairs.actions)):
            return pairs.by_row("R", R).copy(), None
    matrix = stack("R", R, transitions.layout).matrix
    if matrix.shape != shape:
        raise ModelError(f"rewards by transition must be shaped like P: {matrix.shape}, {shape}")
    return np.zeros(pairs.count), matrix


def _open_rows(
    reward: Floats, pairs: Pairs, allowed: Any, ends: list[int], states: Labels
) -> NDArray[np.intp]:
    offered = ~np.isin(pairs.state, ends)
    if allowed is not None:
        mask = as_floats("allowed", allowed)
        if not np.isin(mask, (0, 1)).all():
            raise ModelError("allowed must hold True or False for each state and action")
        offered &= pairs.by_row("allowed", mask) != 0
    kept = offered & (reward != -np.inf)
    stuck = np.setdiff1d(pairs.state[offered & ~kept], pairs.state[kept])
    if len(stuck):
        raise ModelError(
            f"{states.describe(stuck[0])}: every action has reward -inf, which bars it; "
            "if the episode ends there, list the state in terminal="
        )
    return np.flatnonzero(kept)
