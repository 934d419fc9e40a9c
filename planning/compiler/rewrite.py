"""Our pass over Numba's intermediate form, before types are inferred.

It settles branches on what is known of a struct's type, removes generators, and fills in calls that
Numba does not understand.
"""

import dataclasses
from typing import Any

from numba.core import ir, types

from planning.compiler.body import COMPARISONS, UNKNOWN, Body
from planning.compiler.frozen import OnClass, Static, Unsupported, WithDefaults
from planning.compiler.generators import remove_yields, yield_what_is_returned
from planning.compiler.idioms import (
    enum_member,
    evened,
    finished,
    first_of,
    in_order,
    replace_field,
)
from planning.compiler.marks import fold
from planning.compiler.records import Record, record_in
from planning.compiler.routine import Routine, RoutineError
from planning.compiler.snapshot import Snapshot


def specialise(state: Any) -> None:
    """Rewrite the routine that a pipeline is compiling."""
    routine = state.metadata["build"].routine
    code = Body(state.func_ir, state.args)
    if routine.step is not None and not routine.settings.generator:
        yield_what_is_returned(code)
    if routine.step is not None or routine.settings.generator:
        remove_yields(code, routine.step)
    state.nargs = state.func_ir.arg_count
    settle_branches(code)
    rewrite_calls(code)


def settle_branches(code: Body) -> None:
    blocks = code.ir.blocks
    settled = True
    while settled:  # removing a branch may leave another variable with one definition
        settled = False
        for block in blocks.values():
            branch = block.terminator
            if isinstance(branch, ir.Branch) and type(truth := code.known(branch.cond)) is bool:
                block.body[-1] = ir.Jump(branch.truebr if truth else branch.falsebr, branch.loc)
                settled = True
        code.reindex()


def rewrite_calls(code: Body) -> None:
    absorbed = set()
    for block in code.ir.blocks.values():
        body: list[Any] = []
        for statement in block.body:
            value = getattr(statement, "value", None)
            if isinstance(value, (ir.Global, ir.FreeVar)):
                if isinstance(value.value, Unsupported):
                    error = RoutineError(value.value.complaint(value.name))
                    error.loc = statement.loc
                    raise error
            elif isinstance(statement, ir.Assign) and isinstance(value, ir.Expr):
                if value.op in ("call", "binop") and type(k := _settled(code, statement)) is bool:
                    statement.value = ir.Const(k, statement.loc)
                elif value.op == "getattr" and isinstance(cls := code.known(value.value), type):
                    _read_from_class(code, statement, record_in(cls))
                elif value.op == "getiter":
                    _prepare_loop(code, body, value)
                elif value.op == "call":
                    absorbed.add(id(_rewrite_call(code, body, statement)))
            body.append(statement)
        block.body = body
    for block in code.ir.blocks.values():
        for assignment in block.find_insts(ir.Assign):
            if id(assignment.value) in absorbed:
                assignment.value = ir.Const(None, assignment.loc)
    code.reindex()


def _settled(code: Body, statement: Any) -> Any:
    call = statement.value
    if call.op == "binop":
        sides = [code.known(call.lhs), code.known(call.rhs)]
        return code.known_call(call.fn, sides) if call.fn in COMPARISONS else UNKNOWN
    return code.known_call(code.known(call.func), [code.known(arg) for arg in call.args])


def _read_from_class(code: Body, statement: Any, record: Any) -> None:
    """Settle `State.name`, for a record's constant, default, or static or class method."""
    name = statement.value.attr
    member = (record.members | record.defaults).get(name, UNKNOWN) if record else UNKNOWN
    for block in code.ir.blocks.values() if isinstance(member, OnClass) else ():
        for call in block.find_exprs("call"):
            if call.func is statement.target:
                call.args = [statement.value.value, *call.args]
    if member is not UNKNOWN:
        statement.value = ir.Global(name, getattr(member, "routine", member), statement.loc)


def _prepare_loop(code: Body, body: list[Any], loop: Any) -> None:
    """Let a loop run over a dict's keys, or over a tuple that mixes integers and floats."""
    source = code.definition(loop.value)
    if (
        getattr(source, "op", None) != "call"
        or getattr(code.definition(source.func), "value", None) is not range
    ):
        loop.value = _call(code, body, evened, loop.value)


def _call(code: Body, body: list[Any], function: Any, *args: Any) -> Any:
    loc = args[0].loc
    return code.assign(body, ir.Expr.call(code.constant(body, function, loc), args, (), loc), loc)


def _rewrite_call(code: Body, body: list[Any], statement: Any) -> Any:
    """Rewrite one call, and give the expression that it makes needless."""
    call, loc = statement.value, statement.loc
    callee = code.definition(call.func)
    made = code.known(call.func)
    is_enum = isinstance(made, tuple) and not isinstance(made, WithDefaults)  # as its members
    if is_enum and len(call.args) == 1:
        statement.value = _call(code, body, enum_member, call.func, *call.args)
        return UNKNOWN
    if made is sorted and len(call.args) == 1 and not call.kws:
        statement.value = _call(code, body, in_order, *call.args)
        return callee
    if made is next and call.args and call.args[0].is_temp:  # an iterator that is used only once
        statement.value = _call(code, body, first_of, *call.args)
        return callee
    copying = made is dataclasses.replace and len(call.args) == 1
    if copying or (getattr(callee, "op", None) == "getattr" and callee.attr == "_replace"):
        record = call.args[0] if copying else callee.value
        for name, value in call.kws:
            label = code.assign(body, ir.Const(name, loc), loc)
            record = _call(code, body, replace_field, record, label, value)
        statement.value = _call(code, body, finished, record)
        return callee
    if made is UNKNOWN and getattr(callee, "op", None) == "getattr" and callee.attr == "integers":
        if len(call.args) == 1 and "high" not in dict(call.kws):  # Numba needs the lower bound
            call.args = [code.assign(body, ir.Const(0, loc), loc), *call.args]
        return UNKNOWN
    maker = record_in(made) if isinstance(made, type) else made
    if isinstance(maker, (WithDefaults, Record)):
        given = maker.cls._fields if call.vararg else maker.cls._fields[: len(call.args)]
        for name, default in maker.defaults.items():
            if name not in given and name not in dict(call.kws):
                call.kws = [*call.kws, (name, code.constant(body, default, loc))]
        call.func = code.constant(body, maker.cls, loc)
        statement.value = _call(code, body, finished, code.assign(body, call, loc))
        return callee if isinstance(maker, WithDefaults) else UNKNOWN
    if made is not Snapshot.of(fold).value or len(call.args) != 3:
        return UNKNOWN
    step, items, total = code.known(call.args[0]), code.definition(call.args[1]), call.args[2]
    source = code.known(items.func) if getattr(items, "op", None) == "call" else None
    generator = source.routine if isinstance(source, Static) else source
    if not (isinstance(step, Routine) and isinstance(generator, Routine)):
        return UNKNOWN
    method = code.definition(items.func)
    owner = code.known(method.value) if isinstance(method, ir.Expr) else None
    bound = [method.value] if generator is source and isinstance(owner, types.Type) else []
    function = code.constant(body, generator.folding(step), loc)
    args = [total, *bound, *items.args]
    statement.value = ir.Expr.call(function, args, items.kws, loc, vararg=items.vararg)
    return items
