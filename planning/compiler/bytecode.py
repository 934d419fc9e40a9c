"""Patches the instructions that Numba refuses, in place, so no source is needed.

Each patch keeps every instruction's offset, so jumps and line numbers stay true.
"""

import dis
import inspect
import itertools
from collections.abc import Iterator
from types import CodeType

_NOP, _LOAD_GLOBAL = dis.opmap["NOP"], dis.opmap["LOAD_GLOBAL"]
_RELOADS = {
    "STORE_FAST": ("STORE_FAST", "LOAD_FAST"),
    "STORE_DEREF": ("STORE_DEREF", "LOAD_DEREF"),
    "STORE_FAST_LOAD_FAST": ("STORE_FAST", "LOAD_FAST_LOAD_FAST"),
}


def is_generator(code: CodeType) -> bool:
    """Whether the code yields."""
    return bool(code.co_flags & inspect.CO_GENERATOR)


def nested(code: CodeType) -> Iterator[CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def global_names(code: CodeType) -> set[str]:
    """The globals that the code reads. This is many times quicker than `dis`."""
    names, high = set(), 0
    for operation, argument in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        if operation == _LOAD_GLOBAL:
            names.add(code.co_names[(high | argument) >> 1])
        high = (high | argument) << 8 if operation == dis.EXTENDED_ARG else 0
    return names


def plain_yields(code: CodeType) -> CodeType:
    """Turn `yield from items` into `yield iter(items)`, which `generators` knows how to expand."""
    if not is_generator(code):
        return code
    patched = _Patch(code)
    inside = False
    for instruction in patched.instructions:
        name = instruction.opname
        if name == "GET_YIELD_FROM_ITER":
            patched.put(instruction, "GET_ITER")
            inside = True
        elif inside and name == "POP_TOP":
            inside = False
        elif inside and name != "YIELD_VALUE":
            patched.put(instruction, "NOP")
    return patched.code()


def plain_assignments(code: CodeType) -> CodeType:
    """Have `:=` store a value and load it again. Numba loses the copy that Python keeps."""
    if dis.opmap["COPY"] not in code.co_code[::2]:
        return code
    patched = _Patch(code)
    for copy, store in itertools.pairwise(patched.instructions):
        if (copy.opname, copy.arg) == ("COPY", 1) and store.opname in _RELOADS:
            first, then = _RELOADS[store.opname]
            argument = store.arg or 0
            patched.put(copy, first, argument if first == store.opname else argument >> 4)
            patched.put(store, then, argument)
    return code.replace(co_code=bytes(patched.bytes))


def plain_super(code: CodeType) -> CodeType:
    """Turn each `super().name(...)` into a call of the global `super.name`, with `self` first."""
    if "super" not in code.co_names or not code.co_argcount:
        return code
    patched, names = _Patch(code), list(code.co_names)
    load_self = "LOAD_DEREF" if code.co_varnames[0] in code.co_cellvars else "LOAD_FAST"
    for at in range(len(patched.instructions) - 3):
        first, second, third, last = patched.instructions[at : at + 4]
        before_3_12 = (third.opname, third.arg, last.opname) == ("CALL", 0, "LOAD_METHOD")
        since = last.opname == "LOAD_SUPER_ATTR" and (last.arg or 0) & 3 == 1
        if first.argval == "super" and (before_3_12 or since) and len(names) < 128:
            patched.bytes[first.offset + 1] = 2 * len(names)
            names.append(f"super.{last.argval}")
            patched.put(second, load_self)
            patched.put(third, "NOP")
            patched.put(last, "NOP")
    return code.replace(co_code=bytes(patched.bytes), co_names=tuple(names))


def as_list_comprehension(code: CodeType) -> CodeType:
    """Turn a generator expression into the list comprehension with the same items."""
    patched = _Patch(code)
    loops = sum(instruction.opname == "FOR_ITER" for instruction in patched.instructions)
    dropping = False
    for instruction, following in zip(patched.instructions, patched.instructions[1:], strict=False):
        name = instruction.opname
        if name == "RETURN_GENERATOR":
            patched.put(instruction, "BUILD_LIST")
            dropping = True
        elif name == "YIELD_VALUE":
            patched.put(instruction, "LIST_APPEND", loops + 1)
            dropping = True
        elif dropping:  # up to the instruction that discards what was sent in
            patched.put(instruction, "NOP")
            dropping = name != "POP_TOP"
        elif name == "LOAD_CONST" and following.opname == "RETURN_VALUE":
            patched.put(instruction, "NOP")
        elif name == "RETURN_CONST":
            patched.put(instruction, "RETURN_VALUE")
    return patched.code().replace(co_name="<listcomp>")


class _Patch:
    def __init__(self, code: CodeType) -> None:
        self.original = code
        self.instructions = list(dis.get_instructions(code))
        self.bytes = bytearray(code.co_code)
        offsets = [instruction.offset for instruction in self.instructions]
        self.ends = dict(zip(offsets, [*offsets[1:], len(self.bytes)], strict=True))

    def put(self, old: dis.Instruction, name: str, argument: int = 0) -> None:
        end = self.ends[old.offset]  # inline caches follow some instructions
        padding = [_NOP, 0] * ((end - old.offset) // 2 - 1)
        self.bytes[old.offset : end] = [dis.opmap[name], argument, *padding]

    def code(self) -> CodeType:
        # Generators carry handlers of the interpreter's own; only a user's `try` must be kept.
        tries = any(instruction.opname == "PUSH_EXC_INFO" for instruction in self.instructions)
        return self.original.replace(
            co_code=bytes(self.bytes),
            co_flags=self.original.co_flags & ~inspect.CO_GENERATOR,
            co_exceptiontable=self.original.co_exceptiontable if tries else b"",
        )
