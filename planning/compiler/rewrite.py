"""Our pass over Numba's intermediate form, before types are inferred.

It settles branches on what is known of a struct's type, and removes generators: Numba's own leak
the arrays passed to them. A generator that feeds `fold` has the reducing step put in place of
each `yield`, which needs no storage at all. Any other generator builds a list.
"""

import operator
from typing import Any

from numba.core import ir, ir_utils
from numba.core.compiler_machinery import FunctionPass, register_pass

from planning.compiler.idioms import evened, replace_field
from planning.compiler.marks import fold, provides
from planning.compiler.routine import Routine, RoutineError
from planning.compiler.snapshot import (
    FrozenDict,
    Property,
    Snapshot,
    Static,
    Unsupported,
    WithDefaults,
)
from planning.compiler.struct import StructType

_UNKNOWN = object()
_COMPARISONS = {
    operator.is_, operator.is_not, operator.eq, operator.ne,
    operator.lt, operator.le, operator.gt, operator.ge,
}  # fmt: skip
_CONSTANTS = (bool, int, float, str, type(None))


@register_pass(mutates_CFG=True, analysis_only=False)
class Specialise(FunctionPass):
    """See the module's docstring."""

    _name = "plyward_specialise"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        routine = state.metadata["build"].routine
        function = _Function(state.func_ir, state.args)
        if routine.settings.generator:
            function.remove_yields(routine.step)
        state.nargs = state.func_ir.arg_count
        function.settle_branches()
        function.rewrite_calls()
        return True


class _Function:
    def __init__(self, func_ir: Any, args: tuple[Any, ...]) -> None:
        self.ir, self.args = func_ir, args
        self.scope = func_ir.blocks[min(func_ir.blocks)].scope
        self._index()

    def _index(self) -> None:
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
            return kind if isinstance(kind, StructType) else _UNKNOWN
        if isinstance(value, (ir.Const, ir.Global, ir.FreeVar)):
            return value.value
        operation = getattr(value, "op", None)
        if operation == "getattr":
            owner = self.known(value.value)
            if not isinstance(owner, StructType):
                return _UNKNOWN
            member = owner.fields.get(value.attr, owner.members.get(value.attr, _UNKNOWN))
            if value.attr in owner.fields and not isinstance(member, StructType):
                return _Present
            return _UNKNOWN if isinstance(member, Property) else member
        if operation == "call":
            return self._known_call(self.known(value.func), [self.known(a) for a in value.args])
        if operation == "unary" and value.fn is operator.not_:
            return self._known_call(operator.not_, [self.known(value.value)])
        if operation == "binop" and value.fn in _COMPARISONS:
            return self._known_call(value.fn, [self.known(value.lhs), self.known(value.rhs)])
        return _UNKNOWN

    @staticmethod
    def _known_call(function: Any, args: list[Any]) -> Any:
        if any(arg is _UNKNOWN for arg in args):
            return _UNKNOWN
        if isinstance(function, Routine) and function is Snapshot.of(provides).value:
            owner, name = args
            member = owner.fields.get(name, owner.members.get(name))
            return member is not None and not (
                isinstance(member, Routine) and member.settings.derived
            )
        if function in (operator.is_, operator.is_not) and any(arg is None for arg in args):
            return function(*args)
        pure = function is bool or function is operator.not_ or function in list(_COMPARISONS)
        return function(*args) if pure and all(type(a) in _CONSTANTS for a in args) else _UNKNOWN

    def assign(self, body: list[Any], value: Any, loc: Any) -> Any:
        """Append a statement that puts `value` in a new variable."""
        variable = self.scope.redefine("$plyward", loc)
        body.append(ir.Assign(value, variable, loc))
        return variable

    def constant(self, body: list[Any], value: object, loc: Any) -> Any:
        return self.assign(body, ir.Global("constant", value, loc), loc)

    def remove_yields(self, step: Routine | None) -> None:
        entry = self.ir.blocks[min(self.ir.blocks)]
        total = self.scope.redefine("_total", entry.loc)
        for block in self.ir.blocks.values():
            body: list[Any] = []
            for statement in block.body:
                value, loc = getattr(statement, "value", None), statement.loc
                if isinstance(value, ir.Arg) and step is not None:
                    value.index += 1
                elif isinstance(value, ir.Yield):
                    self._collect(body, value.value, total, step, loc)
                    statement.value = ir.Const(None, loc)
                elif isinstance(statement, ir.Return):
                    statement.value = self.assign(body, ir.Expr.cast(total, loc), loc)
                body.append(statement)
            block.body = body
        if step is None:
            first = ir.Expr.build_list([], entry.loc)
        else:
            first = ir.Arg("_total", 0, entry.loc)
            self.ir.arg_names = ("_total", *self.ir.arg_names)
            self.ir.arg_count += 1
        entry.body.insert(0, ir.Assign(first, total, entry.loc))
        self.ir.is_generator, self.ir.generator_info = False, None
        self._index()

    def _collect(
        self, body: list[Any], item: Any, total: Any, step: Routine | None, loc: Any
    ) -> None:
        source = self.definition(item)
        many = getattr(source, "op", None) == "getiter"  # `bytecode` marks `yield from` so
        if many:
            item = source.value
            body[:] = [each for each in body if getattr(each, "value", None) is not source]
        if step is None:
            add = self.assign(
                body, ir.Expr.getattr(total, "extend" if many else "append", loc), loc
            )
            self.assign(body, ir.Expr.call(add, [item], (), loc), loc)
            return
        function, args = self.constant(body, step, loc), [total, item]
        if many:
            function, args = (
                self.constant(body, Snapshot.of(fold).value, loc),
                [function, item, total],
            )
        body.append(ir.Assign(ir.Expr.call(function, args, (), loc), total, loc))

    def settle_branches(self) -> None:
        blocks = self.ir.blocks
        settled = True
        while settled:  # removing a branch may leave another variable with one definition
            settled = False
            for block in blocks.values():
                branch = block.terminator
                if isinstance(branch, ir.Branch) and type(truth := self.known(branch.cond)) is bool:
                    block.body[-1] = ir.Jump(branch.truebr if truth else branch.falsebr, branch.loc)
                    settled = True
            for label in ir_utils.compute_cfg_from_blocks(blocks).dead_nodes():
                del blocks[label]
            self._index()

    def rewrite_calls(self) -> None:
        absorbed = set()
        for block in self.ir.blocks.values():
            body: list[Any] = []
            for statement in block.body:
                value = getattr(statement, "value", None)
                if isinstance(value, (ir.Global, ir.FreeVar)):
                    if isinstance(value.value, Unsupported):
                        error = RoutineError(value.value.complaint(value.name))
                        error.loc = statement.loc
                        raise error
                elif isinstance(statement, ir.Assign) and isinstance(value, ir.Expr):
                    if (
                        value.op in ("call", "binop")
                        and type(k := self._settled(statement)) is bool
                    ):
                        statement.value = ir.Const(k, statement.loc)
                    elif value.op == "getiter":
                        self._prepare_loop(body, value)
                    elif value.op == "call":
                        absorbed.add(id(self._rewrite_call(body, statement)))
                body.append(statement)
            block.body = body
        for block in self.ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                if id(assignment.value) in absorbed:
                    assignment.value = ir.Const(None, assignment.loc)
        self._index()

    def _settled(self, statement: Any) -> Any:
        call = statement.value
        if call.op == "binop":
            sides = [self.known(call.lhs), self.known(call.rhs)]
            return self._known_call(call.fn, sides) if call.fn in _COMPARISONS else _UNKNOWN
        return self._known_call(self.known(call.func), [self.known(arg) for arg in call.args])

    def _prepare_loop(self, body: list[Any], loop: Any) -> None:
        """Let a loop run over a dict's keys, or over a tuple that mixes integers and floats."""
        source, items, loc = self.definition(loop.value), self.known(loop.value), loop.loc
        if isinstance(items, FrozenDict):
            loop.value = self.constant(body, items.keys, loc)
        elif (
            isinstance(items, tuple)
            or items is _Present
            or getattr(source, "op", "") == "build_tuple"
        ):
            call = ir.Expr.call(self.constant(body, evened, loc), [loop.value], (), loc)
            loop.value = self.assign(body, call, loc)

    def _rewrite_call(self, body: list[Any], statement: Any) -> Any:
        """Rewrite one call, and give the expression that it makes needless."""
        call, loc = statement.value, statement.loc
        callee = self.definition(call.func)
        if getattr(callee, "op", None) == "getattr" and callee.attr == "_replace":
            record = callee.value
            for name, value in call.kws:
                args = [record, self.assign(body, ir.Const(name, loc), loc), value]
                function = self.constant(body, replace_field, loc)
                record = self.assign(body, ir.Expr.call(function, args, (), loc), loc)
            statement.value = record
            return callee
        made = self.known(call.func)
        if isinstance(made, WithDefaults):
            given = made.cls._fields if call.vararg else made.cls._fields[: len(call.args)]
            for name, default in made.defaults.items():
                if name not in given and name not in dict(call.kws):
                    call.kws = [*call.kws, (name, self.constant(body, default, loc))]
            call.func = self.constant(body, made.cls, loc)
            return callee
        if made is not Snapshot.of(fold).value or len(call.args) != 3:
            return _UNKNOWN
        step, items, total = self.known(call.args[0]), self.definition(call.args[1]), call.args[2]
        source = self.known(items.func) if getattr(items, "op", None) == "call" else None
        generator = source.routine if isinstance(source, Static) else source
        if not (
            isinstance(step, Routine)
            and isinstance(generator, Routine)
            and generator.settings.generator
        ):
            return _UNKNOWN
        method = self.definition(items.func)
        bound = [method.value] if generator is source and isinstance(method, ir.Expr) else []
        function = self.constant(body, generator.folding(step), loc)
        args = [total, *bound, *items.args]
        statement.value = ir.Expr.call(function, args, items.kws, loc, vararg=items.vararg)
        return items


class _Present:
    """A field whose value is unknown, but is not None."""
