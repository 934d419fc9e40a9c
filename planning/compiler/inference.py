"""What type inference knows beyond Numba's rules: records, equality, and earlier answers."""

import functools
import operator
from typing import Any

from numba.core import types
from numba.core.registry import cpu_target
from numba.core.typeconv import Conversion
from numba.core.typing import Context, signature

from planning.compiler import equality, shortcuts
from planning.compiler.members import member_type
from planning.compiler.records import OPERATORS, record_in

_IN_PLACE = {operator.iadd: operator.add, operator.isub: operator.sub, operator.imul: operator.mul}
_resolved: dict[Any, Any] = {}


class Inference(Context):
    """Numba's typing context, as our routines see it. Other users of Numba are not affected."""

    @staticmethod
    @functools.cache
    def shared() -> "Inference":
        inference = object.__new__(Inference)
        inference.__dict__ = cpu_target.typing_context.__dict__
        return inference

    def resolve_function_type(self, func: Any, args: Any, kws: Any) -> Any:
        if kws:
            return super().resolve_function_type(func, args, kws)
        if builtin := shortcuts.builtin_call(func, args):
            return shortcuts.builtin_signature(self, builtin, args)
        key = func.typing_key if type(func) is types.Function else func
        is_operator = getattr(key, "__module__", None) == "_operator"
        if shortcuts.are_numbers(args) or (len(args) > 1 and shortcuts.is_element(*args[:2])):
            if is_operator or isinstance(func, types.NumberClass) or key in (range, bool, abs):
                if (func, *args) not in _resolved:
                    _resolved[func, *args] = super().resolve_function_type(func, args, kws)
                return _resolved[func, *args]
        elif is_operator and equality.covers(key, args):
            return signature(types.boolean, *args)
        elif is_operator and (method := own_operator(key, args[0])):
            return method.signature(tuple(args)).replace(pysig=None)
        return super().resolve_function_type(func, args, kws)

    def resolve_getattr(self, typ: Any, attr: str) -> Any:
        record = record_in(typ) if isinstance(typ, types.BaseTuple) else None
        if record and attr in typ.fields:
            return typ[typ.fields.index(attr)]
        if record and attr in record.members:
            return member_type(self, typ, attr, record.members[attr])
        return super().resolve_getattr(typ, attr)

    def unify_pairs(self, first: Any, second: Any) -> Any:
        if not _one_class(first, second):
            return super().unify_pairs(first, second)
        fields = [self.unify_pairs(*pair) for pair in zip(first, second, strict=True)]
        return None if None in fields else types.BaseTuple.from_types(fields, first.instance_class)

    def can_convert(self, fromty: Any, toty: Any) -> Any:
        if not _one_class(fromty, toty):
            return super().can_convert(fromty, toty)
        ways = [self.can_convert(*pair) for pair in zip(fromty, toty, strict=True)]
        return None if None in ways else max(ways, default=Conversion.exact)


def own_operator(operation: Any, kind: Any) -> Any:
    """The routine with which a record defines an operator, if it does."""
    record = record_in(kind) if isinstance(kind, types.BaseTuple) else None
    return record and record.members.get(OPERATORS.get(_IN_PLACE.get(operation, operation), ""))


def _one_class(one: Any, other: Any) -> bool:
    """Whether these are one class of named tuple, though perhaps with other types of field."""
    named = isinstance(one, types.BaseNamedTuple) and isinstance(other, types.BaseNamedTuple)
    return bool(named and one.instance_class == other.instance_class)
