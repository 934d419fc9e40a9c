"""The `kernel` decorator: finds, loads or compiles the machine code for each call's types."""

import functools
import gc
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from numba.core.compiler_lock import global_compiler_lock

from planning.compiler import cache
from planning.compiler.marks import NeedsInterpreter
from planning.compiler.routine import Build
from planning.compiler.snapshot import Snapshot
from planning.compiler.struct import fingerprint, numba_type

F = TypeVar("F", bound=Callable[..., Any])

_MANY_OBJECTS = 10_000
_loaded: dict[str, Callable[..., Any]] = {}


class _CompileClock(threading.local):
    """This thread's time in the compiler, which time limits do not count."""

    seconds = 0.0
    running = False


compile_clock = _CompileClock()


class _Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self.py_func: Any = function
        self._entries: dict[Hashable, Callable[..., Any] | str] = {}

    def __call__(self, *args: Any) -> Any:
        if args and getattr(args[0], "interpreted", False):
            return self.py_func(*args)
        return self.entry(*args)(*args)

    def entry(self, *args: Any) -> Callable[..., Any]:
        key = tuple([fingerprint(arg) for arg in args])
        entry = self._entries.get(key)
        if entry is None:
            entry = self._entries[key] = self._prepare(args)
        if isinstance(entry, str):
            raise NeedsInterpreter(entry)
        return entry

    def _prepare(self, args: tuple[Any, ...]) -> Callable[..., Any] | str:
        """The entry point for these arguments, or the reason why there is none."""
        began = time.perf_counter()
        compile_clock.running, collecting = True, gc.isenabled()
        gc.disable()  # Numba makes so many objects that collections take a tenth of its time
        try:
            with global_compiler_lock:
                return self._load(tuple(numba_type(arg) for arg in args))
        except NeedsInterpreter as error:
            if not any(hasattr(arg, "interpreted") for arg in args[:1]):
                raise  # no model is involved, so the fault is the kernel's
            return str(error)
        finally:
            compile_clock.running = False
            if collecting:
                _age_objects()
                gc.enable()
            compile_clock.seconds += time.perf_counter() - began

    def _load(self, kinds: tuple[Any, ...]) -> Callable[..., Any]:
        snapshot = Snapshot.of(self.py_func)
        symbol = cache.symbol_for(f"{snapshot.digest}{[str(kind) for kind in kinds]}")
        if symbol not in _loaded:
            code = cache.read(symbol)
            if code is None:
                from planning.compiler.pipeline import compile_kernel

                code = compile_kernel(Build(snapshot.value, kinds), symbol)
                cache.write(code)
            _loaded[symbol] = cache.load(code)
        return _loaded[symbol]


def _age_objects() -> None:
    """Spare the next few lines, which may be on a clock, a collection of all that Numba made."""
    if gc.get_count()[0] > _MANY_OBJECTS:
        if gc.get_freeze_count():
            gc.collect(1)
        else:  # straight to the oldest generation
            gc.freeze()
            gc.unfreeze()


def kernel(function: F) -> F:
    """Compile a plain function, and all that it calls, on first use with each set of types.

    Arguments are positional: numbers, arrays, tuples, None and `Struct`s. The GIL is released.
    If the first argument is a model's `Rules` that must be interpreted, the source runs as it is.
    """
    return cast(F, _Kernel(function))


def entry_point(function: F, *examples: Any) -> F:
    """A kernel's machine code for arguments just like `examples`, to call without dispatch.

    It checks nothing: a different dtype, rank or memory order is the caller's fault.
    """
    return cast(F, cast(_Kernel, function).entry(*examples))
