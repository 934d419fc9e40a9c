"""Machine code on disk: one checksummed file per kernel, named by all that went into it.

There is no index to go stale or to race on. A damaged, missing or unwritable file costs one
compilation and nothing else.
"""

import contextlib
import ctypes
import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
import platformdirs
from llvmlite import binding as llvm
from numba import _dynfunc
from numba.core.environment import Environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from planning.files import atomic_write

MAX_BYTES = 256 << 20
"""Past this size, the files that were used longest ago are deleted."""

_CHECKSUM = hashlib.sha256().digest_size


class MachineCode(NamedTuple):
    """A compiled kernel."""

    symbol: str
    object_file: bytes
    constants: dict[str, list[Any]]
    """The Python objects that the code refers to, by the symbol it finds them through."""
    portable: bool
    """False if the code holds addresses from this process, as it does for very large globals."""


def folder() -> Path:
    """Where kernels are cached: `PLYWARD_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("PLYWARD_CACHE") or platformdirs.user_cache_dir("plyward"))


def symbol_for(description: str) -> str:
    """A name for the kernel described, as this compiler builds it for this machine."""
    return "plyward_" + hashlib.sha256(_toolchain() + description.encode()).hexdigest()[:40]


@functools.cache
def _toolchain() -> bytes:
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    machine = cpu_target.target_context.codegen().magic_tuple()
    switches = sorted(item for item in os.environ.items() if item[0].startswith("NUMBA_"))
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    return hashlib.sha256(repr((versions, machine, switches)).encode() + b"".join(sources)).digest()


def read(symbol: str) -> MachineCode | None:
    """The cached code, if it is there and whole."""
    path = folder() / symbol
    try:
        data = path.read_bytes()
        if hashlib.sha256(symbol.encode() + data[_CHECKSUM:]).digest() != data[:_CHECKSUM]:
            return None
        code = MachineCode(*pickle.loads(data[_CHECKSUM:]))
    except (OSError, ImportError, AttributeError):
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return code


def write(code: MachineCode) -> None:
    """Cache the code, where that is possible."""
    if not code.portable:
        return
    with contextlib.suppress(OSError, pickle.PicklingError):
        data = pickle.dumps(tuple(code))
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(folder() / code.symbol) as file:
            file.write(hashlib.sha256(code.symbol.encode() + data).digest() + data)
        _trim()


def _trim() -> None:
    files = [(path.stat(), path) for path in folder().glob("plyward_*")]
    room = MAX_BYTES
    for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
        room -= status.st_size
        if room < 0:
            path.unlink()


def load(code: MachineCode) -> Callable[..., Any]:
    """Make the code callable in this process."""
    context = cpu_target.target_context
    rtsys.initialize(context)
    engine = context.codegen()._engine
    engine._ee.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    environments = [Environment(globals()) for _ in code.constants]
    for environment, (name, constants) in zip(environments, code.constants.items(), strict=True):
        environment.consts[:] = constants
        ctypes.c_void_p.from_address(engine.get_global_value_address(name)).value = id(environment)
    address = engine.get_function_address(code.symbol)
    entry: Callable[..., Any] = _dynfunc.make_function(
        sys.modules[__name__], code.symbol, "", address, environments[0], tuple(environments)
    )
    return entry
