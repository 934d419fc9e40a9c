"""Numba's memory management, in a form that inlines. It halves the cost of array states.

Numba counts references atomically, in case threads share an array's record. A kernel's threads
never do: each call makes its own records, also for the arrays that it is given.
"""

import functools
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils

_WORD, _POINTER, _VOID = ir.IntType(64), cgutils.voidptr_t, ir.VoidType()
# A record's words. Ours have no destructor, and point to themselves in place of its argument.
_REFERENCES, _DESTRUCTOR, _ARGUMENT, _DATA, _SIZE, _ALLOCATOR, _WORDS = range(7)


def inline_memory(module: Any) -> None:
    """Define the allocation and counting that `module` calls. Prune the calls first."""
    ours = llvm.parse_assembly(_definitions())
    ours.triple, ours.data_layout = module.triple, module.data_layout
    names = [function.name for function in ours.functions if not function.is_declaration]
    module.link_in(ours)
    for name in names:
        module.get_function(name).linkage = "internal"


@functools.cache
def _definitions() -> str:
    module = ir.Module()
    for name, change in ("NRT_incref", 1), ("NRT_decref", -1):
        builder, record = _define(module, name, _VOID, _POINTER)
        _count(builder, record, change)
    _allocate(*_define(module, "NRT_MemInfo_alloc_aligned", _POINTER, _WORD, cgutils.int32_t))
    builder, record = _define(module, "NRT_MemInfo_data_fast", _POINTER, _POINTER)
    builder.ret(builder.load(_field(builder, record, _DATA, _POINTER)))
    return str(module)


def _define(module: Any, name: str, result: Any, *arguments: Any) -> tuple[Any, ...]:
    function = ir.Function(module, ir.FunctionType(result, arguments), name)
    function.attributes.add("alwaysinline")
    return ir.IRBuilder(function.append_basic_block()), *function.args


def _call(builder: Any, name: str, result: Any, argument: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    if result is _POINTER:
        function.return_value.add_attribute("noalias")
    return builder.call(function, [argument])


def _field(builder: Any, record: Any, word: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(record, [_WORD(8 * word)]), kind.as_pointer())


def _count(builder: Any, record: Any, change: int) -> None:
    with builder.if_then(cgutils.is_not_null(builder, record)):
        references = _field(builder, record, _REFERENCES, _WORD)
        left = builder.add(builder.load(references), _WORD(change))
        builder.store(left, references)
        if change < 0:
            with builder.if_then(cgutils.is_null(builder, left)):
                mark = builder.load(_field(builder, record, _ARGUMENT, _POINTER))
                with builder.if_else(builder.icmp_unsigned("==", mark, record)) as (ours, numbas):
                    with ours:
                        _call(builder, "PyMem_RawFree", _VOID, record)
                    with numbas:
                        _call(builder, "NRT_MemInfo_call_dtor", _VOID, record)
    builder.ret_void()


def _allocate(builder: Any, size: Any, alignment: Any) -> None:
    alignment = builder.zext(alignment, _WORD)
    header = builder.add(alignment, _WORD(8 * _WORDS))
    record = _call(builder, "PyMem_RawMalloc", _POINTER, builder.add(size, header))
    with builder.if_then(cgutils.is_not_null(builder, record)):
        excess = builder.urem(builder.add(builder.ptrtoint(record, _WORD), header), alignment)
        data = builder.gep(record, [builder.sub(header, excess)])
        for word, value in enumerate((_WORD(1), _WORD(0), record, data, size, _WORD(0))):
            builder.store(value, _field(builder, record, word, value.type))
    builder.ret(record)
