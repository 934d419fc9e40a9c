"""A digest of a model or an algorithm that changes when the user edits it, and is otherwise stable.

It follows the user's code through globals, closures and classes. Libraries' code counts by name.
A pickle will not do: its bytes differ from one process to the next.
"""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from planning.remote import is_users_file, users_source

_PLAIN = (bool, int, float, complex, str, bytes, type(None), range, np.generic, np.dtype)
_SPECIAL = ("__call__", "__init__", "__post_init__", "__getitem__", "__eq__", "__hash__")


def fingerprint(value: object) -> str:
    """Sixteen hexadecimal digits."""
    digest, pending = hashlib.sha256(), [value]
    seen: dict[int, tuple[int, object]] = {}  # holds the values, so that no id is used twice
    count = 0
    while pending:
        item, count = pending.pop(), count + 1
        if isinstance(item, _PLAIN):
            digest.update(f"{item!r},".encode())
        elif isinstance(item, np.ndarray) and not item.dtype.hasobject:
            digest.update(f"{item.dtype}{item.shape}".encode())
            digest.update(np.ascontiguousarray(item).reshape(-1).view(np.uint8))  # type: ignore[arg-type]
        elif id(item) in seen and not isinstance(item, tuple):
            digest.update(f"#{seen[id(item)][0]}".encode())
        else:
            seen[id(item)] = count, item
            parts = list(_parts(item))
            digest.update(f"{len(parts)}:".encode())
            pending += parts
    return digest.hexdigest()[:16]


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple, np.ndarray)):
        yield from value.tolist() if isinstance(value, np.ndarray) else value
    elif isinstance(value, (set, frozenset)):
        yield from sorted(value, key=repr)
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names, value.co_varnames)
    elif isinstance(value, FunctionType):
        yield from _function(value)
    elif isinstance(value, ModuleType):
        yield from _members(vars(value)) if users_source(value) else [value.__name__]
    elif isinstance(value, type):
        yield value.__qualname__
        if _is_users(value):
            yield from (*value.__bases__, *_members(vars(value)))
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, functools.cached_property):
        yield value.func
    elif inner := next((n for n in ("py_func", "__wrapped__") if n in dir(value)), None):
        yield getattr(value, inner)
    else:
        yield from _instance(value)


def _function(function: FunctionType) -> Iterator[Any]:
    yield function.__qualname__
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # it is empty
            yield cell.cell_contents
    if function.__module__ == "__main__" or is_users_file(function.__code__.co_filename):
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        names: set[str] = set()
        codes = [function.__code__]
        for code in codes:
            names.update(code.co_names)
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        yield from _members({name: function.__globals__.get(name) for name in names})


def _members(scope: Mapping[str, Any]) -> list[tuple[str, Any]]:
    kept = (name for name in scope if not name.startswith("__") or name in _SPECIAL)
    return [(name, scope[name]) for name in sorted(kept)]


def _is_users(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    return module is None or cls.__module__ == "__main__" or users_source(module) is not None


def _instance(value: Any) -> Iterator[Any]:
    """What pickle would send, without what is only worked out on first use."""
    yield (cls := type(value))
    with contextlib.suppress(Exception):  # a lock, say, counts by its type alone
        reduced = value.__reduce_ex__(4)
        _, arguments, state, items, pairs, *_ = (
            (None, reduced, *[None] * 3) if isinstance(reduced, str) else (*reduced, *[None] * 3)
        )
        if isinstance(state, dict):
            lazy = functools.cached_property
            state = [
                (name, part)
                for name, part in state.items()
                if name != "_numbers" and not isinstance(getattr(cls, str(name), None), lazy)
            ]
        yield from (arguments, state, list(items or ()), list(pairs or ()))
