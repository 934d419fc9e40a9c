"""Makes users' integer arithmetic behave like Python's, or say that it cannot.

Compiled integers have 64 bits. In users' code an operation that overflows raises
`NeedsInterpreter`, and the algorithm starts again in the interpreter. The exception is a result
that only ever meets an `&` mask, as in `(stones << 8) & board`: its low bits are right regardless.
"""

import operator
from typing import Any

from numba.core import cgutils, ir, lowering, types

from planning.compiler.marks import NeedsInterpreter

_OVERFLOWING = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
_KEEP_LOW_BITS = {*_OVERFLOWING, operator.or_, operator.xor, operator.and_}
_HANDLED = {*_KEEP_LOW_BITS, operator.lshift, operator.rshift, operator.pow}


def _operator(expression: Any) -> Any:
    if isinstance(expression, ir.Expr) and expression.op in ("binop", "inplace_binop"):
        return expression.immutable_fn if expression.op == "inplace_binop" else expression.fn
    return None


class CheckedLower(lowering.Lower):
    """Numba's lowering, with the checks where the routine asks for them."""

    def pre_lower(self) -> None:
        super().pre_lower()
        self.checked = self.metadata["build"].routine.settings.checked
        if self.checked:
            self._find_masked()
            self.wrapped = cgutils.alloca_once(self.builder, cgutils.bool_t, zfill=True)

    def _find_masked(self) -> None:
        """Find the operations that may wrap unseen, and the variables that may then be inexact."""
        statements = [statement for block in self.blocks.values() for statement in block.body]
        assignments = [each for each in statements if isinstance(each, ir.Assign)]
        exact: set[str] = set()  # variables whose every bit is needed
        size = -1
        while size != len(exact):
            size = len(exact)
            for statement in statements:
                exact.update(variable.name for variable in self._needs_exact(statement, exact))
        self.masked = {id(each.value) for each in assignments if each.target.name not in exact}
        self.inexact: set[str] = set()
        size = -1
        while size != len(self.inexact):
            size = len(self.inexact)
            for each in assignments:
                operation = _operator(each.value)
                wraps = operation in _OVERFLOWING or operation is operator.lshift
                inherits = any(v.name in self.inexact for v in each.list_vars())
                if (
                    id(each.value) in self.masked
                    and operation is not operator.and_
                    and (wraps or inherits)
                ):
                    self.inexact.add(each.target.name)

    def _needs_exact(self, statement: Any, exact: set[str]) -> list[Any]:
        if isinstance(statement, ir.Del):
            return []
        if not isinstance(statement, ir.Assign):
            return list(statement.list_vars())
        value, operation = statement.value, _operator(statement.value)
        whole = self.typeof(statement.target.name) == types.int64
        loose = whole and statement.target.name not in exact
        if whole and operation is operator.and_:
            return []
        if loose and (isinstance(value, ir.Var) or operation in _KEEP_LOW_BITS):
            return []
        if loose and operation is operator.lshift:
            return [value.rhs]
        return [value] if isinstance(value, ir.Var) else getattr(value, "list_vars", list)()

    def lower_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        operation = _operator(expr)
        kinds = [types.unliteral(self.typeof(side.name)) for side in (expr.lhs, expr.rhs)]
        integers = all(isinstance(kind, (types.Integer, types.Boolean)) for kind in kinds)
        result_type = self.fndesc.calltypes[expr].return_type
        if not (self.checked and integers and operation in _HANDLED and result_type == types.int64):
            return self.plain_binop(resty, expr, op)
        builder = self.builder
        left, right = (self._cast_var(side, types.int64) for side in (expr.lhs, expr.rhs))
        if operation is operator.pow:
            result = self.context.cast(
                builder, self.plain_binop(resty, expr, op), resty, types.int64
            )
            overflow = self._power_overflows(left, right)
        else:
            result, overflow = self._operate(operation, left, right)
        negative = [builder.icmp_signed("<", side, side.type(0)) for side in (left, right)]
        # An unsigned operand with its top bit set is a number that Python holds as positive.
        huge = [
            n if k == types.uint64 else cgutils.false_bit
            for n, k in zip(negative, kinds, strict=True)
        ]
        if operation is operator.and_:
            wrapped = builder.load(self.wrapped)
            spoilt = [
                builder.or_(too_big, wrapped) if side.name in self.inexact else too_big
                for too_big, side in zip(huge, (expr.lhs, expr.rhs), strict=True)
            ]
            # One exact, non-negative operand cuts off whatever the other has above bit 62.
            open_ended = [builder.or_(*pair) for pair in zip(spoilt, negative, strict=True)]
            self._refuse_if(builder.and_(builder.or_(*spoilt), builder.and_(*open_ended)))
        else:
            overflow = builder.or_(overflow, builder.or_(*huge))
            if id(expr) in self.masked and (
                operation in _OVERFLOWING or operation is operator.lshift
            ):
                builder.store(builder.or_(builder.load(self.wrapped), overflow), self.wrapped)
            else:
                self._refuse_if(overflow)
        return self.context.cast(builder, result, types.int64, resty)

    def plain_binop(self, resty: Any, expr: Any, op: Any) -> Any:
        """An operation with no check."""
        return super().lower_binop(resty, expr, op)

    def _operate(self, operation: Any, left: Any, right: Any) -> tuple[Any, Any]:
        """The low 64 bits of the result, and whether there were more."""
        builder, word = self.builder, left.type
        if operation in _OVERFLOWING:
            pair = getattr(builder, f"{_OVERFLOWING[operation]}_with_overflow")(left, right)
            return builder.extract_value(pair, 0), builder.extract_value(pair, 1)
        if operation not in (operator.lshift, operator.rshift):
            return getattr(builder, operation.__name__)(left, right), cgutils.false_bit
        with cgutils.if_unlikely(builder, builder.icmp_signed("<", right, word(0))):
            self.return_exception(ValueError, ("negative shift count",), self.loc)
        beyond = builder.icmp_signed(">", right, word(63))
        count = builder.select(beyond, word(63), right)
        if operation is operator.rshift:
            return builder.ashr(left, count), cgutils.false_bit
        result = builder.select(beyond, word(0), builder.shl(left, count))
        return result, builder.icmp_signed("!=", builder.ashr(result, count), left)

    def _power_overflows(self, base: Any, exponent: Any) -> Any:
        """True too for a negative exponent, which in Python gives a float."""
        builder = self.builder
        real = self.context.get_value_type(types.float64)
        power = builder.module.declare_intrinsic("llvm.pow", [real])
        size = builder.call(power, [builder.sitofp(side, real) for side in (base, exponent)])
        size = builder.call(builder.module.declare_intrinsic("llvm.fabs", [real]), [size])
        too_large = builder.fcmp_ordered(">=", size, real(2.0**63 - 2.0**20))
        return builder.or_(too_large, builder.icmp_signed("<", exponent, exponent.type(0)))

    def _refuse_if(self, condition: Any) -> None:
        place = f"{self.loc.filename}, line {self.loc.line}"
        with cgutils.if_unlikely(self.builder, condition):
            reason = f"{place}: the result does not fit a 64-bit integer"
            self.return_exception(NeedsInterpreter, (reason,), self.loc)
