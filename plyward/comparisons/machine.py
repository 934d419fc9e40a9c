"""The hardware and the versions that results came from."""

import contextlib
import functools
import os
import platform
from importlib.metadata import version
from pathlib import Path


@functools.cache
def this_machine() -> dict[str, str]:
    """This machine, without its name or address, since reports get passed around."""
    processor = platform.machine()
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text("utf-8").splitlines()
        processor = next(n for n in lines if n.startswith("model name")).partition(":")[2].strip()
    memory = ""
    with contextlib.suppress(AttributeError, ValueError, OSError):
        memory = f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB"
    return {
        "processor": processor,
        "cores": str(os.cpu_count()),
        "memory": memory,
        "system": f"{platform.system()} {platform.release()}",
        "python": platform.python_version(),
        **{name: version(name) for name in ("plyward", "numba", "numpy", "scipy")},
    }
