"""Turns a typed routine into LLVM code, with as few instructions as it can.

Every instruction is built, printed, parsed and then optimised, so their number is what compilation
costs. Most of Numba's are reference counts and copies that the optimiser would only delete.
"""

import functools
import operator
from typing import Any

from numba.core import ir, typed_passes, types
from numba.core.compiler_machinery import register_pass
from numba.core.errors import NumbaError
from numba.np.arrayobj import load_item, store_item

from planning.compiler import equality, shortcuts
from planning.compiler.checked import CheckedLower
from planning.compiler.inference import Inference, own_operator
from planning.compiler.members import member_value
from planning.compiler.records import record_in
from planning.compiler.struct import StructType

_HINTS = {None: "inlinehint", True: "alwaysinline", False: "noinline"}
_SHORTENED = ("getitem", "static_getitem", "getiter", "iternext", "pair_first", "pair_second")
_SPECIAL = (operator.pow, operator.is_, operator.is_not)  # Numba looks at their constant operands
_BORROWED = (types.Array, types.NumPyRandomGeneratorType)


class _Lower(CheckedLower):
    def setup_function(self, fndesc: Any) -> None:
        fndesc.mangled_name = self.metadata["build"].symbol
        super().setup_function(fndesc)

    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add(_HINTS[self.metadata["build"].routine.settings.inline])
        self.owners = self._find_owners()

    def _find_owners(self) -> set[str]:
        """The variables that hold a reference of their own, and so must count it.

        An argument is kept alive by the caller, and a struct's array by the struct.
        """
        assignments = [
            each
            for block in self.blocks.values()
            for each in block.find_insts(ir.Assign)
            if self._counts(self.typeof(each.target.name))
        ]
        owners: set[str] = set()
        size = -1
        while size != len(owners):
            size = len(owners)
            owners.update(each.target.name for each in assignments if self._owns(each, owners))
        return owners

    def _owns(self, assignment: Any, owners: set[str]) -> bool:
        value, kind = assignment.value, self.typeof(assignment.target.name)
        if isinstance(value, ir.Arg):
            return bool(self.typeof(f"arg.{value.name}") != kind)
        if isinstance(value, ir.Var):
            return value.name in owners or self.typeof(value.name) != kind
        owner = self.typeof(value.value.name) if getattr(value, "op", "") == "getattr" else None
        return not (
            isinstance(owner, StructType) and isinstance(owner.fields.get(value.attr), _BORROWED)
        )

    def _counts(self, kind: Any) -> bool:
        return _holds_reference(self.context.data_model_manager[kind])

    def incref(self, typ: Any, val: Any) -> None:
        if self._counts(typ):
            super().incref(typ, val)

    def decref(self, typ: Any, val: Any) -> None:
        if self._counts(typ):
            super().decref(typ, val)

    def lower_block(self, block: Any) -> None:
        self.pre_block(block)
        for statement in block.body:
            self.loc = statement.loc
            try:
                if isinstance(statement, ir.Assign):
                    self._assign(statement)
                elif not isinstance(statement, ir.Del):
                    self.lower_inst(statement)
                elif statement.value in self.owners:
                    self.delvar(statement.value)
            except NumbaError as error:
                error.loc = getattr(error, "loc", None) or statement.loc
                raise
        self.post_block(block)

    def _assign(self, statement: Any) -> None:
        name, value = statement.target.name, statement.value
        kind = self.typeof(name)
        if name in self.owners:
            self.storevar(self.lower_assign(kind, statement), name)
            return
        if self._counts(kind) and isinstance(value, ir.Arg):
            result = self.fnargs[value.index]
        elif self._counts(kind) and isinstance(value, ir.Var):
            result = self.loadvar(value.name)
        else:
            result = self.lower_assign(kind, statement)
        if name in self._singly_assigned_vars:
            self._blk_local_varmap[name] = result
        else:
            self.builder.store(result, self.getvar(name))

    def lower_expr(self, resty: Any, expr: Any) -> Any:
        result = self._shortcut(expr)
        if result is None:
            return super().lower_expr(resty, expr)
        return self.context.cast(self.builder, *result, resty)

    def _shortcut(self, expr: Any) -> tuple[Any, Any] | None:
        """An expression's value and type, if there is a short way to them."""
        context, builder, operation = self.context, self.builder, expr.op
        if operation == "call":
            return None if expr.kws or expr.vararg else self._short_call(expr)
        if operation == "getattr":
            return self._record_attribute(expr.value.name, expr.attr)
        if operation not in _SHORTENED:
            return None
        name = expr.value.name
        kind = self.typeof(name)
        if operation in ("pair_first", "pair_second"):
            if not shortcuts.are_numbers([kind.first_type]):
                return None
            second = operation == "pair_second"
            part = builder.extract_value(self.loadvar(name), int(second))
            return part, kind.second_type if second else kind.first_type
        if operation == "iternext" and isinstance(kind, types.RangeIteratorType):
            pair = types.Pair(kind.yield_type, types.boolean)
            return shortcuts.next_in_range(context, builder, pair, self.loadvar(name)), pair
        if operation == "getiter" and self._is_unit_range(name):
            iterator, span = kind.iterator_type, self.loadvar(name)
            return shortcuts.unit_range_iterator(context, builder, iterator, span), iterator
        index = expr.index if operation == "getitem" else expr._kws.get("index_var")
        if index is not None and (address := self._element(expr.value, index)):
            return load_item(context, builder, kind, address), kind.dtype
        return None

    def _record_attribute(self, name: str, attribute: str) -> tuple[Any, Any] | None:
        owner = self.typeof(name)
        record = record_in(owner) if isinstance(owner, types.BaseTuple) else None
        if record is None or attribute not in (*owner.fields, *record.members):
            return None
        kind, value = Inference.shared().resolve_getattr(owner, attribute), self.loadvar(name)
        if attribute not in owner.fields:
            member = record.members[attribute]
            return member_value(self.context, self.builder, owner, value, member, kind), kind
        field = self.builder.extract_value(value, owner.fields.index(attribute))
        self.incref(kind, field)
        return field, kind

    def _short_call(self, expr: Any) -> tuple[Any, Any] | None:
        callee, sig = self.typeof(expr.func.name), self.fndesc.calltypes[expr]
        context, builder = self.context, self.builder
        builtin = shortcuts.builtin_call(callee, [self.typeof(arg.name) for arg in expr.args])
        key = callee.typing_key if type(callee) is types.Function else None
        if not (builtin or key is range or (key is len and type(sig.args[0]) is types.Array)):
            return None
        values = [self._cast_var(*pair) for pair in zip(expr.args, sig.args, strict=True)]
        if builtin:
            value = shortcuts.emit_builtin(context, builder, builtin, sig, values)
        elif key is len:
            if not sig.args[0].ndim:
                return None
            value = shortcuts.array_part(context, builder, sig.args[0], values[0], "shape", 0)
        else:
            number = values[0].type
            parts = [number(0)] * (len(values) == 1) + values + [number(1)] * (len(values) < 3)
            value = shortcuts.packed(builder, context.get_value_type(sig.return_type), *parts)
        return value, sig.return_type

    def _is_unit_range(self, name: str) -> bool:
        made = self.func_ir._definitions.get(name, ())
        if len(made) != 1 or getattr(made[0], "op", None) != "call" or made[0].vararg:
            return False
        callee = self.typeof(made[0].func.name)
        return getattr(callee, "typing_key", None) is range and len(made[0].args) < 3

    def _element(self, array: Any, index: Any) -> Any:
        """The address of `array[index]`, if that is a single number."""
        kind, index_type = self.typeof(array.name), self.typeof(index.name)
        if not shortcuts.is_element(kind, index_type):
            return None
        values = kind, self.loadvar(array.name), index_type, self.loadvar(index.name)
        return shortcuts.element(self.context, self.builder, *values)

    def lower_setitem(self, target_var: Any, index_var: Any, value_var: Any, signature: Any) -> Any:
        numbers = shortcuts.are_numbers([self.typeof(value_var.name)])
        if not numbers or not (address := self._element(target_var, index_var)):
            return super().lower_setitem(target_var, index_var, value_var, signature)
        kind = self.typeof(target_var.name)
        value = self._cast_var(value_var, signature.args[2])
        value = self.context.cast(self.builder, value, signature.args[2], kind.dtype)
        return store_item(self.context, self.builder, kind, value, address)

    def plain_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        sig = self.fndesc.calltypes[expr]
        context, builder, numbers = self.context, self.builder, shortcuts.are_numbers(sig.args)
        method = own_operator(op, sig.args[0])
        if not (op not in _SPECIAL if numbers else method or equality.covers(op, sig.args)):
            return super().plain_binop(resty, expr, op)
        sides = zip((expr.lhs, expr.rhs), sig.args, strict=True)
        values = [self._cast_var(*side) for side in sides]
        if method:
            result = method.call(context, builder, sig.args, values)
        elif numbers:
            function = context.typing_context.resolve_value_type(op)
            exact = Inference.shared().resolve_function_type(function, sig.args, {})
            result = context.get_function(function, exact)(builder, values)
        else:
            result = equality.compare(context, builder, op, *zip(sig.args, values, strict=True))
        return context.cast(builder, result, sig.return_type, resty)


@functools.cache
def _holds_reference(model: Any) -> bool:
    return bool(model.contains_nrt_meminfo())


@register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed_passes.NativeLowering):
    """The pass that runs `_Lower`."""

    _name = "plyward_lowering"
    lowering_class = _Lower
