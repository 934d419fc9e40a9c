"""Marks that tell the compiler how to treat a plain function. They leave it a plain function."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


class NeedsInterpreter(Exception):  # noqa: N818
    """Compiled code cannot do what the Python source says. The message gives the reason."""


def options(*, inline: bool | None = None, fastmath: bool = False) -> Callable[[F], F]:
    """Force or forbid inlining, or let sums be reordered and fused so that they vectorise."""

    def mark(function: F) -> F:
        vars(function).update(plyward_inline=inline, plyward_fastmath=fastmath)
        return function

    return mark


def compiles_as(replacement: object) -> Callable[[F], F]:
    """Give a primitive its compiled form: a Numba intrinsic or another plain function."""

    def mark(function: F) -> F:
        vars(function)["plyward_native"] = replacement
        return function

    return mark


def in_python(method: F) -> F:
    """Let kernels call a `Struct` method that runs in the interpreter, holding the GIL.

    The method takes no arguments and returns a truth value. It sees and may change the struct's
    numbers and the contents of its arrays, but must not replace an array.
    """
    from planning.compiler.crossing import call_python

    name = method.__name__

    @options(inline=False)
    def call(self: Any) -> Any:
        return call_python(self, name)

    return compiles_as(call)(method)


def derived(method: F) -> F:
    """Mark a base class's fallback, which `provides` does not count."""
    vars(method)["plyward_derived"] = True
    return method


def fold(step: Callable[[T, Any], T], items: Iterable[Any], total: T) -> T:
    """Reduce `items`. In a kernel, a generator that is called in this call is fused with `step`."""
    for item in items:
        total = step(total, item)
    return total


def provides(model: object, name: str) -> bool:
    """Whether `model` has its own `name`. In a kernel, the untaken branch is never compiled."""
    member = getattr(model, name, None)
    return member is not None and not hasattr(member, "plyward_derived")
