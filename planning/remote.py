"""Runs a function on any `concurrent.futures.Executor`, with the user's own classes as arguments.

Plain pickle sends a class by name, which another process or machine cannot look up if it comes
from a script, a notebook or a file beside them. Here all such code travels by value.
"""

import contextlib
import functools
import io
import marshal
import os
import pickle
import secrets
import sys
import sysconfig
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future, InvalidStateError, ThreadPoolExecutor
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

import cloudpickle

from planning.errors import in_library

T = TypeVar("T")

_UNPICKLABLE = (TypeError, ValueError, AttributeError, RuntimeError, pickle.PicklingError)
_registering = threading.RLock()
_sent: dict[tuple[int, str], tuple[Any, list[type]]] = {}


def submit(executor: Executor, function: Callable[..., T], *args: Any) -> "Future[T]":
    """`executor.submit(function, *args)`, for any function and arguments that cloudpickle takes.

    Threads share the arguments and processes get copies, so `function` should not change them.
    Equal calls are each run, although Dask would merge them.
    """
    executor = as_executor(executor)
    if isinstance(executor, ThreadPoolExecutor):
        return executor.submit(function, *args)
    data, classes = _pack((function, args), f"the call of {getattr(function, '__name__', '')}")
    key = os.getpid(), secrets.token_hex(16)
    _sent[key] = (function, args), classes
    outer: Future[T] = Future()
    try:
        inner = executor.submit(_plyward_task, key[1], data)
    except BaseException:
        del _sent[key]
        raise

    def deliver(_: object) -> None:
        del _sent[key]
        with contextlib.suppress(InvalidStateError):  # it was cancelled meanwhile
            if inner.cancelled():
                outer.cancel()
                outer.set_running_or_notify_cancel()
                return
            try:
                worked, value = _ReplyReader(inner.result(), classes).load()
            except BaseException as error:
                worked, value = False, error
            (outer.set_result if worked else outer.set_exception)(value)

    outer.add_done_callback(lambda _: outer.cancelled() and inner.cancel())
    inner.add_done_callback(deliver)
    return outer


def as_executor(executor: Any) -> Executor:
    """`executor` itself, or that of a Dask `Client`."""
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    if not callable(getattr(executor, "submit", None)):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r:.60}"
        )
    return executor  # type: ignore[no-any-return]


def capacity(executor: Executor) -> int:
    """How many calls an executor runs at once, if it tells, or else this machine's cores."""
    executor = as_executor(executor)
    if client := getattr(executor, "_client", None):
        return max(1, sum(client.nthreads().values()))
    return int(getattr(executor, "_max_workers", None) or os.cpu_count() or 1)


def pack(value: object, what: str) -> bytes:
    """`value` for `pickle.loads` in another process. `what` names it in an error."""
    return _pack(value, what)[0]


@functools.cache
def is_users_file(file: str) -> bool:
    """Whether a source file is the user's: not Plyward's, Python's or an installed package's."""
    installed = "site-packages" in file or "dist-packages" in file
    python = file.startswith((sysconfig.get_path("stdlib"), "<frozen", "<string>"))
    return not (installed or python or in_library(file))


def users_source(module: object) -> str | None:
    """The file of a module that the user wrote in Python."""
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    mine = isinstance(file, str) and file.lower().endswith(".py") and is_users_file(file)
    return file if mine else None


class _Writer(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the classes that it meets, and can send the user's modules by value."""

    def __init__(self, file: io.BytesIO, by_value: bool) -> None:
        super().__init__(file)
        self.by_value = by_value
        self.classes: list[type] = []
        self.registered: list[ModuleType] = []

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the file's name
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, (type, FunctionType, ModuleType)):
            module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
            if isinstance(value, type) and (users_source(module) or _is_dynamic(value)):
                self.classes.append(value)
            if module is not None and self.by_value and users_source(module):
                self._register(module)
        return super().reducer_override(value)

    def _register(self, module: ModuleType) -> None:
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self.registered.append(module)


def _is_dynamic(cls: type) -> bool:
    return cls.__module__ == "__main__" or "<locals>" in cls.__qualname__


def _pack(value: object, what: str) -> tuple[bytes, list[type]]:
    """Two pickles, one after the other: the value, and the user's classes within it."""
    for by_value in (True, False):  # a module that holds a lock, say, can only be imported afresh
        file = io.BytesIO()
        writer = _Writer(file, by_value)
        with _registering:
            try:
                writer.dump(value)
                writer.dump(classes := list(writer.classes))
                return file.getvalue(), classes
            except _UNPICKLABLE as error:
                cause = error
            finally:
                for module in writer.registered:
                    cloudpickle.unregister_pickle_by_value(module)
    raise ValueError(
        f"{what} cannot be sent to a worker process: {cause}. "
        "Open files, locks and connections on first use, or in a bot's new_game()"
    ) from cause


class _ReplyWriter(cloudpickle.Pickler):  # type: ignore[misc]
    """Names the caller's classes by number. Sent back whole, they would overwrite the originals."""

    def __init__(self, file: io.BytesIO, classes: Sequence[type]) -> None:
        super().__init__(file)
        self.numbers = {id(cls): number for number, cls in enumerate(classes)}

    def persistent_id(self, value: Any) -> int | None:
        return self.numbers.get(id(value))


class _ReplyReader(pickle.Unpickler):
    def __init__(self, data: bytes, classes: Sequence[type]) -> None:
        super().__init__(io.BytesIO(data))
        self.classes = classes

    def persistent_load(self, number: Any) -> type:
        return self.classes[int(number)]


def _plyward_task(token: str, data: bytes) -> bytes:
    if here := _sent.get((os.getpid(), token)):  # the executor is a thread of the caller's
        (function, args), classes = here
    else:
        reader = pickle.Unpickler(io.BytesIO(data))
        (function, args), classes = reader.load(), reader.load()
    try:
        reply = True, function(*args)
    except Exception as error:
        frames = "".join(traceback.format_tb(error.__traceback__))
        vars(error)["remote_traceback"] = f"in a worker process:\n{frames}"
        reply = False, error
    file = io.BytesIO()
    _ReplyWriter(file, classes).dump(reply)
    return file.getvalue()
