"""What compiled code can do with a struct or a record: use its fields, and call its methods."""

import operator
from typing import Any

from numba.core import cgutils, imputils, types
from numba.core.typing import templates
from numba.extending import register_model

from planning.compiler.frozen import Property, Static, Unsupported
from planning.compiler.routine import Routine, RoutineError, RoutineType
from planning.compiler.struct import StructType


class MethodType(RoutineType):
    """A method bound to a struct or a record. Its value is its owner's."""

    def __init__(self, routine: Routine, owner: Any) -> None:
        self.routine, self.owner = routine, owner
        types.Dummy.__init__(self, f"{owner.name}.{routine.name}")

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return self.routine.signature((self.owner, *args), kws).as_method()


@register_model(MethodType)
def _method_model(manager: Any, kind: MethodType) -> Any:
    return manager[kind.owner]


def member_type(context: Any, owner: Any, name: str, member: Any) -> Any:
    """The type of something that `owner`'s class holds."""
    if isinstance(member, Unsupported):
        raise RoutineError(member.complaint(name))
    if isinstance(member, Routine):
        return MethodType(member, owner)
    if isinstance(member, Property):
        return member.getter.signature((owner,)).return_type
    kind = context.resolve_value_type(getattr(member, "routine", member))
    return kind.copy(readonly=True) if isinstance(kind, types.Array) else kind


def member_value(context: Any, builder: Any, owner: Any, value: Any, member: Any, kind: Any) -> Any:
    """The same thing's value, as a new reference."""
    if isinstance(member, Routine):
        return imputils.impl_ret_borrowed(context, builder, owner, value)
    if isinstance(member, Property):
        return member.getter.call(context, builder, (owner,), [value])
    if isinstance(member, Static):
        return context.get_dummy_value()
    return context.get_constant_generic(builder, kind, member)


@imputils.lower_cast(types.BaseNamedTuple, types.BaseNamedTuple)
def _widen_fields(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    fields = zip(cgutils.unpack_tuple(builder, value, len(source)), source, target, strict=True)
    return context.make_tuple(builder, target, [context.cast(builder, *each) for each in fields])


@templates.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = StructType

    def generic_resolve(self, owner: StructType, name: str) -> Any:
        if name in owner.fields:
            return owner.fields[name]
        if name not in owner.members:
            raise RoutineError(
                f"{owner.title} has no attribute {name!r} that compiled code can use"
            )
        return member_type(self.context, owner, name, owner.members[name])


@imputils.lower_getattr_generic(StructType)
def _read(context: Any, builder: Any, owner: StructType, pointer: Any, name: str) -> Any:
    kind = context.typing_context.resolve_getattr(owner, name)
    if name not in owner.fields:
        return member_value(context, builder, owner, pointer, owner.members[name], kind)
    value = builder.load(owner.record(context, builder, pointer)._get_ptr_by_name(f"now_{name}"))
    if name not in owner.numbers:
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
    if isinstance(kind, (types.Array, types.NumPyRandomGeneratorType)):
        # A constant null owner lets LLVM delete every reference count on the borrowed value.
        borrowed = cgutils.create_struct_proxy(kind)(context, builder, value=value)
        borrowed.meminfo = cgutils.get_null_value(borrowed.meminfo.type)
        return borrowed._getvalue()
    return imputils.impl_ret_borrowed(context, builder, kind, value)


@imputils.lower_setattr_generic(StructType)
def _write(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    owner = sig.args[0]
    if name not in owner.numbers:
        raise RoutineError(f"compiled code cannot assign to {owner.title}.{name}")
    setattr(owner.record(context, builder, args[0]), f"now_{name}", args[1])


def _forward(operation: Any, method: str, arity: int) -> None:
    """Have `operation` on a struct call its special method."""

    class Template(templates.AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            if isinstance(args[0], StructType) and method in args[0].members:
                return args[0].members[method].signature(args).replace(pysig=None)
            return None

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return sig.args[0].members[method].call(context, builder, sig.args, args)

    templates.infer_global(operation)(Template)
    imputils.lower_builtin(operation, StructType, *[types.Any] * arity)(lower)


_forward(operator.getitem, "__getitem__", 1)
_forward(operator.setitem, "__setitem__", 2)
_forward(operator.contains, "__contains__", 1)
_forward(len, "__len__", 0)


@imputils.lower_constant(StructType)
def _fieldless(context: Any, builder: Any, owner: StructType, value: Any) -> Any:
    return context.get_dummy_value()
