"""Gives each call its arguments in every wrong way: `python tests/support_wrong.py GROUP`."""

import dataclasses
import faulthandler
import math
import sys
import warnings

import numpy as np
from scipy import sparse
from support_calls import GROUPS

import planning
import search
from planning.compiler import NeedsInterpreter

ODD = (None, -1, 0, 1 << 40, 1 << 70, 0.5, math.nan, math.inf, "x", (), [[1, 2], [3]], {"x": 1})


def disguises(value):
    """The same array held in other ways. Each must give the same result, or be refused."""
    if isinstance(value, np.ndarray):
        frozen = value.copy()
        frozen.setflags(write=False)
        yield "read-only", frozen
        yield "strided", np.repeat(value, 2, axis=-1)[..., ::2]
        yield "reversed", value[::-1].copy()[::-1]
        yield "by column", np.asfortranarray(value)
        yield "big-endian", value.astype(value.dtype.newbyteorder(">"))
        yield (
            "unaligned",
            np.frombuffer(b"\0" + value.tobytes(), value.dtype, -1, 1).reshape(value.shape),
        )
        yield "list", value.tolist()
        for dtype in "i1", "u8", "f2", "f4", "g", "O":
            with np.errstate(all="ignore"):
                if np.array_equal(other := value.astype(dtype), value):
                    yield np.dtype(dtype).name, other


def corruptions(value):
    """Values like this one, but for a fault that may be hard to see."""
    if isinstance(value, np.ndarray):
        yield from (value[:-1], value[..., :0], value[None], value + 1j, value.astype(str))
        for item in -7, 1 << 20, 1 << 40, 0.3, math.nan, math.inf:
            wrong = value.astype(np.result_type(value, np.array(item)))
            wrong.flat[-1] = item
            yield wrong
    elif sparse.issparse(value):
        for form, part in ("csr", "indices"), ("csr", "indptr"), ("csc", "indices"), ("coo", "row"):
            for at, item in (1, -7), (1, 1 << 28), (-1, 0):
                wrong = value.asformat(form, copy=True)
                getattr(wrong, part)[at] = item
                yield wrong
    elif isinstance(value, tuple | list) and value:
        rebuild = getattr(value, "_make", type(value))
        yield from (value[:-1], (*value, value[-1]))
        for at in range(len(value)):
            for item in corruptions(value[at]):
                yield rebuild([*value[:at], item, *value[at + 1 :]])
    elif isinstance(value, int | float):
        yield from (-7, 99, 1 << 40, -(1 << 63), 1 << 64, value + 0.5, math.nan)
        if isinstance(value, int):
            yield from (value ^ 1, value ^ 1 << 20)


def gist(result):
    """What a result says, as plain data."""
    if isinstance(result, planning.MDP):
        seen = result.observation_matrix() if isinstance(result, planning.POMDP) else None
        return gist([result.matrix(), result.reward, result.start_distribution(), seen])
    if sparse.issparse(result):
        return gist(result.toarray())
    if isinstance(result, np.ndarray):
        return result.astype(float).round(6).tolist()
    if isinstance(result, tuple | list):
        return [gist(item) for item in result]
    if dataclasses.is_dataclass(result) or isinstance(result, search.LinearEvaluator):
        names = ("value", "values", "returns", "rewards", "weights", "action")
        found = [getattr(result, name, None) for name in names]
        return [gist(each) for each in found if not callable(each)]
    return result


def faults(calls):
    """Try every wrong argument. A crash ends the process, and so does a hang."""
    for name, function, arguments in calls:
        expected = gist(function(**arguments))
        for key, value in arguments.items():
            for how, other in *disguises(value), *[("", v) for v in (*ODD, *corruptions(value))]:
                case = f"{name}: {key}={how or other!r:.80}"
                print(case, file=sys.stderr, flush=True)
                faulthandler.dump_traceback_later(90, exit=True)
                try:
                    result = function(**arguments | {key: other})
                except (MemoryError, NeedsInterpreter, SystemError) as error:
                    yield f"{case} raised {error!r:.80}"
                except Exception as error:
                    if str(error) == "index is out of bounds":  # only under NUMBA_BOUNDSCHECK
                        yield f"{case} left an array in compiled code"
                else:
                    if how and gist(result) != expected:
                        yield f"{case} changed the result"


if __name__ == "__main__":
    faulthandler.enable()
    warnings.simplefilter("ignore")
    print(*faults(GROUPS[sys.argv[1]]()), "done", sep="\n")
