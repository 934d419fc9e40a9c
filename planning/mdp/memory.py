"""Allocates large arrays so that they are quick to touch for the first time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_HUGE_PAGE = 1 << 21
_FEW_ITEMS = 1 << 17


def room(count: int, dtype: Any = np.float64) -> NDArray[Any]:
    """As `np.empty`, but aligned so that huge pages can back all of it.

    NumPy asks for those, yet an array's ragged ends take up to 1,000 small page faults, which cost
    more than a pass over a table of a million entries.
    """
    if count < _FEW_ITEMS:
        return np.empty(count, dtype)
    size = int(count) * np.dtype(dtype).itemsize
    block = np.empty(size + 2 * _HUGE_PAGE, np.uint8)
    start = -block.ctypes.data % _HUGE_PAGE
    return np.frombuffer(block[start : start + size], dtype)
