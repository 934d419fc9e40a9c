"""Removes generators, since Numba's own leak the arrays that are passed to them.

A function that feeds `fold` has the folding step put in place of each `yield`, which needs no
storage at all. If it returns its items instead, it is first turned into a generator. A generator
that is used in any other way builds a list.
"""

from typing import Any

from numba.core import ir

from planning.compiler.body import Body
from planning.compiler.marks import fold
from planning.compiler.routine import Routine
from planning.compiler.snapshot import (
    Snapshot,
)


def remove_yields(code: Body, step: Routine | None) -> None:
    entry = code.ir.blocks[min(code.ir.blocks)]
    total = code.scope.redefine("_total", entry.loc)
    for block in code.ir.blocks.values():
        body: list[Any] = []
        for statement in block.body:
            value, loc = getattr(statement, "value", None), statement.loc
            if isinstance(value, ir.Arg) and step is not None:
                value.index += 1
            elif isinstance(value, ir.Yield):
                _collect(code, body, value.value, total, step, loc)
                statement.value = ir.Const(None, loc)
            elif isinstance(statement, ir.Return):
                statement.value = code.assign(body, ir.Expr.cast(total, loc), loc)
            body.append(statement)
        block.body = body
    if step is None:
        first = ir.Expr.build_list([], entry.loc)
    else:
        first = ir.Arg("_total", 0, entry.loc)
        code.ir.arg_names = ("_total", *code.ir.arg_names)
        code.ir.arg_count += 1
    entry.body.insert(0, ir.Assign(first, total, entry.loc))
    code.ir.is_generator, code.ir.generator_info = False, None
    code.reindex()


def _collect(
    code: Body, body: list[Any], item: Any, total: Any, step: Routine | None, loc: Any
) -> None:
    source = code.definition(item)
    many = getattr(source, "op", None) == "getiter"  # `bytecode` marks `yield from` so
    if many:
        item = source.value
        body[:] = [each for each in body if getattr(each, "value", None) is not source]
    if step is None:
        add = code.assign(body, ir.Expr.getattr(total, "extend" if many else "append", loc), loc)
        code.assign(body, ir.Expr.call(add, [item], (), loc), loc)
        return
    function, args = code.constant(body, step, loc), [total, item]
    if many:
        function, args = (
            code.constant(body, Snapshot.of(fold).value, loc),
            [function, item, total],
        )
    body.append(ir.Assign(ir.Expr.call(function, args, (), loc), total, loc))


def yield_what_is_returned(code: Body) -> None:
    """Turn a function that returns its items into one that yields them."""
    returns = [b.terminator for b in code.ir.blocks.values() if isinstance(b.terminator, ir.Return)]
    sources = [_origin(code, statement.value) for statement in returns]
    lists = {id(source): _appends(code, source) for source in sources}
    for block in code.ir.blocks.values():
        body: list[Any] = []
        for statement in block.body:
            value, loc = getattr(statement, "value", None), statement.loc
            items: list[Any] = []
            if isinstance(statement, ir.Return):
                source = _origin(code, value)
                if getattr(source, "op", None) == "build_tuple":
                    items = source.items
                elif isinstance(source, ir.Const) and source.value == ():
                    items = []
                elif lists[id(source)] is None:
                    items = [code.assign(body, ir.Expr.getiter(value, loc), loc)]
                statement.value = code.assign(body, ir.Const(None, loc), loc)
            elif isinstance(statement, ir.Assign) and isinstance(value, ir.Expr):
                if lists.get(id(value)) is not None:
                    items, statement.value = value.items, ir.Const(None, loc)
                elif any(value is part for parts in lists.values() for part in parts or ()):
                    items, statement.value = (
                        value.args if value.op == "call" else [],
                        ir.Const(None, loc),
                    )
            for item in items:
                code.assign(body, ir.Yield(item, loc, None), loc)
            body.append(statement)
        block.body = body
    code.reindex()


def _origin(code: Body, variable: Any) -> Any:
    """What a variable holds, through copies and casts."""
    value = code.definition(variable)
    return _origin(code, value.value) if getattr(value, "op", None) == "cast" else value


def _appends(code: Body, source: Any) -> list[Any] | None:
    """For a list that is only made, appended to and returned: the expressions that append."""
    if getattr(source, "op", None) != "build_list":
        return None
    placed = [(label, each) for label, block in code.ir.blocks.items() for each in block.body]
    home = next(label for label, each in placed if getattr(each, "value", None) is source)
    onward = [home]
    for label in onward:  # it must be made once, and every way on must return this very list
        last = code.ir.blocks[label].terminator
        if home in last.get_targets():
            return None
        if isinstance(last, ir.Return) and _origin(code, last.value) is not source:
            return None
        onward += [target for target in last.get_targets() if target not in onward]
    parts: list[Any] = []
    for _, statement in placed:
        value: Any = getattr(statement, "value", None)
        assigned = statement.target if isinstance(statement, ir.Assign) else None
        used = [variable for variable in statement.list_vars() if variable is not assigned]
        operation = getattr(value, "op", None)
        called = code.definition(value.func) if operation == "call" else None
        if _is_append(code, called, source) or _is_append(code, value, source):
            parts.append(value)
        elif any(_is_append(code, code.definition(v), source) for v in used):
            return None
        elif any(_origin(code, v) is source for v in used) and not isinstance(statement, ir.Return):
            copied = isinstance(statement, ir.Assign) and _origin(code, statement.target) is source
            if not copied:
                return None
    return parts


def _is_append(code: Body, value: Any, source: Any) -> bool:
    looked_up = getattr(value, "op", None) == "getattr" and value.attr == "append"
    return looked_up and _origin(code, value.value) is source
