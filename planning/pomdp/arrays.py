"""The array types and index casts that the POMDP kernels share."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Longs = NDArray[np.int64]
Unsigned = NDArray[np.uint32]

signed = cast(Callable[[Any], int], np.int64)
"""Widens an array's element, so that a helper is compiled for one type of integer only."""
unsigned = cast(Callable[[Any], int], np.uint64)
"""An unsigned index needs no test for being negative."""

ONE = unsigned(1)
"""Adding this keeps an index unsigned."""
NONE = -1
