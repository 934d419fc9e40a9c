"""A function in Numba's intermediate form, and what is known of its values before it runs."""

import operator
from types import ModuleType
from typing import Any

from numba.core import ir, ir_utils, types

from planning.compiler.frozen import Property
from planning.compiler.marks import provides
from planning.compiler.records import record_in
from planning.compiler.routine import Routine
from planning.compiler.snapshot import Snapshot
from planning.compiler.struct import StructType

UNKNOWN = object()
COMPARISONS = {
    operator.is_, operator.is_not, operator.eq, operator.ne,
    operator.lt, operator.le, operator.gt, operator.ge,
}  # fmt: skip
_CONSTANTS = (bool, int, float, str, type(None))


class Present:
    """A field whose value is unknown, but is not None."""


class Body:
    """One function's blocks, with the types of its arguments."""

    def __init__(self, func_ir: Any, args: tuple[Any, ...]) -> None:
        self.ir, self.args = func_ir, args
        self.scope = func_ir.blocks[min(func_ir.blocks)].scope
        self.reindex()

    def reindex(self) -> None:
        """After an edit: drop unreachable blocks, and find the definitions again."""
        for label in ir_utils.compute_cfg_from_blocks(self.ir.blocks).dead_nodes():
            del self.ir.blocks[label]
        self.ir._definitions = ir_utils.build_definitions(self.ir.blocks)

    def definition(self, variable: Any) -> Any:
        """What a variable that is assigned once holds."""
        value = variable
        while isinstance(value, ir.Var):
            found = self.ir._definitions.get(value.name, ())
            value = found[0] if len(found) == 1 else None
        return value

    def known(self, variable: Any) -> Any:
        """A variable's value (for a struct, its type) if that is settled before the code runs."""
        value = self.definition(variable)
        if isinstance(value, ir.Arg):
            kind = self.args[value.index]
            if isinstance(kind, types.NamedTupleClass):
                return kind.instance_class
            return kind if isinstance(kind, StructType) or record_in(kind) else UNKNOWN
        if isinstance(value, (ir.Const, ir.Global, ir.FreeVar)):
            return value.value
        operation = getattr(value, "op", None)
        if operation == "getattr":
            owner = self.known(value.value)
            if not isinstance(owner, StructType):
                return _function_in(owner, value.attr)
            member = owner.fields.get(value.attr, owner.members.get(value.attr, UNKNOWN))
            if value.attr in owner.fields and not isinstance(member, StructType):
                return Present
            return UNKNOWN if isinstance(member, Property) else member
        if operation == "call":
            return self.known_call(self.known(value.func), [self.known(a) for a in value.args])
        if operation == "unary" and value.fn is operator.not_:
            return self.known_call(operator.not_, [self.known(value.value)])
        if operation == "binop" and value.fn in COMPARISONS:
            return self.known_call(value.fn, [self.known(value.lhs), self.known(value.rhs)])
        return UNKNOWN

    @staticmethod
    def known_call(function: Any, args: list[Any]) -> Any:
        if any(arg is UNKNOWN for arg in args):
            return UNKNOWN
        if isinstance(function, Routine) and function is Snapshot.of(provides).value:
            owner, name = args
            member = owner.fields.get(name, owner.members.get(name))
            return member is not None and not (
                isinstance(member, Routine) and member.settings.derived
            )
        if function in (operator.is_, operator.is_not) and any(arg is None for arg in args):
            return function(*args)
        pure = function is bool or function is operator.not_ or function in list(COMPARISONS)
        return function(*args) if pure and all(type(a) in _CONSTANTS for a in args) else UNKNOWN

    def assign(self, body: list[Any], value: Any, loc: Any) -> Any:
        """Append a statement that puts `value` in a new variable."""
        variable = self.scope.redefine("$plyward", loc)
        body.append(ir.Assign(value, variable, loc))
        return variable

    def constant(self, body: list[Any], value: object, loc: Any) -> Any:
        return self.assign(body, ir.Global("constant", value, loc), loc)


def _function_in(owner: Any, name: str) -> Any:
    """A function of a module or a record."""
    if isinstance(owner, ModuleType):
        member = vars(owner).get(name)
    else:
        member = record.members.get(name) if (record := record_in(owner)) else None
    return member if callable(member) or isinstance(member, Routine) else UNKNOWN
