"""How far a walk over a model may go before its state space is taken to be endless."""

import numbers
import sys
from typing import Any, NamedTuple

from planning.compiler import identity
from planning.mdp.rows import MAX_ENTRIES
from planning.rules import MAX_OUTCOMES, Rules


class Size(NamedTuple):
    """How far a walk may go."""

    states: int
    transitions: int
    state_bytes: int

    def passed(self, states: int, transitions: int, latest: Any) -> str | None:
        """The limit that is passed, if any. `latest` stands for the size of all states."""
        if states > self.states:
            return f"{self.states:,} states"
        if transitions > self.transitions:
            return f"{self.transitions:,} transitions"
        if self.state_bytes and states * _bytes_in(identity(latest)) > self.state_bytes:
            return f"{self.state_bytes >> 30} GiB of states"
        return None


COMPILED_SIZE = Size(16_000_000, 160_000_000, 2 << 30)
INTERPRETED_SIZE = Size(1_000_000, 5_000_000, 1 << 30)

_MOST = MAX_ENTRIES - 4 * MAX_OUTCOMES


def size_limit(rules: Rules, max_states: int | None, max_transitions: int | None) -> Size:
    """The limits that apply to a model."""
    for name, given in ("max_states", max_states), ("max_transitions", max_transitions):
        if given is not None and not (isinstance(given, numbers.Real) and float(given) >= 1):
            raise ValueError(f"{name} must be a positive number, not {given!r}")
    if max_states or max_transitions:
        most = [int(min(given or _MOST, _MOST)) for given in (max_states, max_transitions)]
        return Size(most[0], most[1], 0)
    if rules.interpreted:
        return INTERPRETED_SIZE
    fitting = COMPILED_SIZE.state_bytes // (8 * rules.state.width)
    return Size(min(COMPILED_SIZE.states, fitting), COMPILED_SIZE.transitions, 0)


def _bytes_in(value: Any) -> int:
    parts = value if isinstance(value, tuple | frozenset) else ()
    return sys.getsizeof(value) + sum(map(_bytes_in, parts))
