"""Compiles one routine, and links routines into machine code."""

import os
import re
import traceback
from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler, cpu
from numba.core.environment import lookup_environment
from numba.core.registry import cpu_target
from numba.np import linalg

from planning.compiler import crossing, idioms, iterators, members  # noqa: F401  (they extend Numba)
from planning.compiler.cache import MachineCode
from planning.compiler.marks import NeedsInterpreter
from planning.compiler.memory import inline_memory
from planning.compiler.passes import Pipeline
from planning.compiler.routine import Build, RoutineError

# LLVM's options, as (ours, its default). Numba's calling convention makes small functions look
# large, and LLVM takes whatever follows a few early returns to be cold, and would not inline there.
_INLINING = {"inlinehint-threshold": (700, 325), "cold-callsite-rel-freq": (0, 2)}


def _load_numba() -> None:
    """Numba would import SciPy's linear algebra, in 0.15 s, only to see that it is installed."""
    check, linalg.ensure_blas = linalg.ensure_blas, lambda: None
    try:
        cpu_target.target_context.refresh()
    finally:
        linalg.ensure_blas = check


_load_numba()


class Fragment(codegen.JITCodeLibrary):
    """The LLVM code of one routine, left for the kernel to optimise and emit."""

    def __init__(self, name: str) -> None:
        super().__init__(cpu_target.target_context.codegen(), name)

    def add_linking_library(self, library: Any) -> None:
        self._linking_libraries.append(library)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout  # and no more, until they are linked

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        """For Numba's own overloads, when they are handed one of our routines."""
        module = _gather(self)
        for function in module.functions:
            if not function.is_declaration:
                function.linkage = "linkonce_odr"
        return module


def compile_routine(build: Build, entry: bool = False) -> Any:
    """Compile into `build.library`, with a wrapper that Python can call if it is the `entry`."""
    routine = build.routine
    flags = compiler.Flags()
    flags.nrt = flags.no_compile = flags.no_cfunc_wrapper = flags.release_gil = True
    flags.no_cpython_wrapper = not entry
    flags.boundscheck = routine.settings.checked
    flags.error_model = "python" if routine.settings.checked else "numpy"
    flags.fastmath = cpu.FastMathOptions(
        {"reassoc", "contract", "nsz", "arcp"} if routine.settings.fastmath else False
    )
    contexts = cpu_target.typing_context, cpu_target.target_context
    pipeline = Pipeline(*contexts, build.library, build.args, None, flags, {})
    pipeline.state.metadata["build"] = build
    try:
        return pipeline.compile_extra(routine.function)
    except Exception as error:  # Numba reports unsupported code with many types of exception
        if os.environ.get("PLYWARD_DEBUG"):
            traceback.print_exc()
        raise NeedsInterpreter(_reason(error, build)) from error


def _reason(error: Exception, build: Build) -> str:
    """One line from Numba's many: the innermost place at fault, and why."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    inner = re.findall(f"{RoutineError.OPEN}(.*?){RoutineError.CLOSE}", text)
    if inner and (", line " in inner[0] or not build.routine.settings.checked):
        return str(inner[0])
    lines = (line.strip() for line in text.splitlines())
    lines = (line for line in lines if line and not line.startswith(("Failed in", ">>> ", "- Res")))
    why = inner[0] if inner else next(lines, type(error).__name__)
    if why.startswith("No implementation of function"):
        why = f"Numba has no {text.partition('>>> ')[2].splitlines()[0]}"
    code = build.routine.function.__code__
    line = getattr(getattr(error, "loc", None), "line", None) or code.co_firstlineno
    return f"{code.co_filename}, line {line}, in {code.co_name}: {why}"


def _gather(root: Fragment) -> Any:
    """One module with the code of `root` and of everything it calls."""
    module = root._final_module.clone()
    seen, pending = {root}, list(root._linking_libraries)
    foreign = []
    while pending:
        library = pending.pop()
        if library not in seen:
            seen.add(library)
            if isinstance(library, Fragment):
                module.link_in(library._final_module, preserve=True)
                pending.extend(library._linking_libraries)
            else:
                foreign.append(library)
    for library in foreign:  # last, since the linker drops shared definitions that nothing uses yet
        module.link_in(library._get_module_for_linking(), preserve=True)
    return module


def compile_kernel(build: Build, symbol: str) -> MachineCode:
    """Compile a routine and all that it calls into one object that exports only `symbol`."""
    build.library = Fragment(build.symbol)
    result = compile_routine(build, entry=True)
    module = _gather(build.library)
    wrapper = result.fndesc.llvm_cpython_wrapper_name
    for function in module.functions:
        if function.name == wrapper:
            function.name = symbol
            function.add_function_attribute("noinline")
            function.add_function_attribute("optnone")
        elif not function.is_declaration and not function.name.lower().startswith("nrt_"):
            # Private symbols cannot bind to a same-named function from another process's cache.
            function.linkage = "internal"
    constants: dict[str, list[Any]] = {}
    for variable in module.global_variables:
        environment = lookup_environment(variable.name)
        if environment is not None:
            variable.name = f"{symbol}_environment_{len(constants)}"
            constants[variable.name] = list(environment.consts)
        elif not variable.is_declaration:
            variable.linkage = "internal"
    portable = not any(v.name.startswith("numba.dynamic.globals") for v in module.global_variables)
    runs_model = any("interpreted" in getattr(kind, "members", ()) for kind in build.args[:1])
    return MachineCode(symbol, _optimise_and_emit(module, runs_model), constants, portable)


def _optimise_and_emit(module: llvm.ModuleRef, twice: bool) -> bytes:
    generator = cpu_target.target_context.codegen()
    # The first round inlines, so that reference counts pair up and are pruned, and the second
    # vectorises the loops that they would obstruct. Only a model's code is worth the first.
    try:
        for option, (ours, _) in _INLINING.items():
            llvm.set_option("", f"--{option}={ours}")
        if twice:
            passes, builder = generator._module_pass_manager(opt=1, loop_vectorize=False)
            passes.run(module, builder)
        inline_memory(module)
        passes, builder = generator._module_pass_manager(opt=3)
        passes.run(module, builder)
    finally:
        for option, (_, default) in _INLINING.items():
            llvm.set_option("", f"--{option}={default}")
    return bytes(generator._tm.emit_object(module))
