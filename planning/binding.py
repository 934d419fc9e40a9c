"""Decides, once for each model, whether it runs compiled, and notices when it has changed."""

import functools
import inspect
import numbers
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from planning.compiler import NeedsInterpreter, View
from planning.compiler.records import is_record
from planning.compiler.snapshot import LONGEST_TUPLE, is_library
from planning.compiler.struct import attributes_of, settle_type
from planning.compiler.watch import contents
from planning.errors import InterpretedWarning, ModelError, warn
from planning.model import Model, require
from planning.playouts import KINDS, Playouts, can_play
from planning.rules import Rules

F = TypeVar("F", bound=Callable[..., Any])

# A first use is checked by this many playouts, of this length, for at most this many seconds.
_FIRST_USE = (4, 48, 0.03)


class _Binding:
    """What is known of one model while its code and attributes stay as they are."""

    def __init__(self, model: Model) -> None:
        self.attributes = attributes_of(model)
        self.copies = {n: contents(v) for n, v in self.attributes.items() if _is_copied(v)}
        self.view = View(model, self.attributes) if model.compilable else None
        self.stores: dict[str, Any] | None = None
        """None if the model is interpreted."""
        self.reason: Exception | None = None
        self.fields: dict[str, Any] | None = None
        trusted = is_library(type(model))
        playouts = Playouts(model, *((1, 2) if trusted else _FIRST_USE))
        self.zero_sum = not any(isinstance(reward, tuple) for reward in playouts.examples("reward"))
        if self.view is not None:
            try:
                self.stores = playouts.stores()
                for store in self.stores.values():
                    for cls in {part.cls for part in store._layout.parts()} - {None}:
                        if is_record(cls):
                            self.view._watch(cls)
                if not trusted:
                    playouts.compare(self.rules(model))
            except NeedsInterpreter as reason:
                self.interpret(model, reason)

    def current(self, model: Model) -> bool:
        now = attributes_of(model)
        return (
            now.keys() == self.attributes.keys()
            and all(map(operator.is_, map(now.get, self.attributes), self.attributes.values()))
            and all(contents(now[name]) == copy for name, copy in self.copies.items())
            and not (self.view is not None and self.view._stale())
        )

    def interpret(self, model: Model, reason: Exception) -> None:
        self.stores, self.reason = None, type(reason)(*reason.args)  # without its frames
        warn(
            f"{type(model).__name__} runs interpreted, about 100 times slower: {reason}",
            InterpretedWarning,
        )

    def rules(self, model: Model, interpreted: bool = False) -> Rules:
        if self.stores is None or interpreted:
            return Rules(model, model, {kind: [None] for kind in KINDS}, self.zero_sum)
        if self.fields is None:
            rules = Rules(model, self.view, self.stores, self.zero_sum)
            settle_type(rules)
            self.fields = {
                **vars(rules),
                "_source": None,
            }  # no cycle, so the model is freed at once
        rules = object.__new__(Rules)
        rules.__dict__ = {**self.fields, "_source": model}
        return rules


def _is_copied(value: object) -> bool:
    """Whether compiled code gets a copy of a mutable value. Arrays it shares."""
    return (
        isinstance(value, (list, set))
        or (isinstance(value, dict) and len(value) <= LONGEST_TUPLE)
        or (is_record(type(value)) and hasattr(value, "__dataclass_fields__"))
        or (isinstance(value, tuple) and any(map(_is_copied, value)))
    )


def check_settings(model: Model) -> None:
    """Refuse a discount or a number of players that makes no sense."""
    discount, players = model.discount, model.players
    if not isinstance(discount, numbers.Real) or not 0 <= discount <= 1:
        raise ModelError(f"discount must be between 0 and 1, not {discount!r}")
    if not isinstance(players, numbers.Integral) or players < 1:
        raise ModelError(f"players must be a positive integer, not {players!r}")


def bind(model: Model, *, interpreted: bool = False) -> Rules:
    """The model in the form that kernels take: compiled if that is faithful to its source."""
    binding: _Binding | None = getattr(model, "__binding__", None)
    if binding is None or not binding.current(model):
        require(model, "start", "planning")
        if not can_play(model):
            require(model, "actions", "planning")
            require(model, "sample", "planning")
        check_settings(model)
        binding = _Binding(model)
        object.__setattr__(model, "__binding__", binding)
    return binding.rules(model, interpreted)


def falls_back(function: F) -> F:
    """Start an algorithm again, interpreted, if its model turns out not to be compilable.

    That shows only when a kernel reaches a hook that Numba refuses, or an integer overflows.
    The model is the function's first argument.
    """
    first = next(iter(inspect.signature(function).parameters))

    @functools.wraps(function)
    def run(*args: Any, **keywords: Any) -> Any:
        try:
            return function(*args, **keywords)
        except NeedsInterpreter as reason:
            model = args[0] if args else keywords[first]
            binding = getattr(model, "__binding__", None)
            if binding is None or binding.stores is None:
                raise
            binding.interpret(model, reason)
        return function(*args, **keywords)

    return cast(F, run)
