"""Turns plain Python into cached machine code. All use of Numba's internals lives here.

A `kernel` is a plain function. It is compiled with every function it reaches, users' model
methods included, and the same source runs in the interpreter when a model cannot be compiled.
`docs/architecture.md` explains how to write one.
"""

from numba.core import event as compile_events

from planning.compiler.kernel import compile_clock, entry_point, kernel
from planning.compiler.layout import Layout, identity
from planning.compiler.marks import NeedsInterpreter, derived, fold, in_python, options, provides
from planning.compiler.store import Packed
from planning.compiler.struct import Struct, View

__all__ = [
    "Layout",
    "NeedsInterpreter",
    "Packed",
    "Struct",
    "View",
    "compile_clock",
    "compile_events",
    "derived",
    "entry_point",
    "fold",
    "identity",
    "in_python",
    "kernel",
    "options",
    "provides",
]
