"""Numba's passes over one routine, each run only where it has something to do.

Numba's own manager works out the lifetime of every variable after each pass, which takes longer
than the passes do. Only the last such analysis is ever used.
"""

from types import CodeType
from typing import Any

from numba.core import (
    compiler,
    interpreter,
    ir,
    ir_utils,
    rewrites,
    ssa,
    typed_passes,
    types,
    untyped_passes,
)
from numba.core.compiler_machinery import _pass_registry

from planning.compiler.bytecode import nested
from planning.compiler.inference import Inference
from planning.compiler.lowering import Lowering
from planning.compiler.rewrite import specialise
from planning.compiler.routine import RoutineError

_ON_ARRAYS = ("binop", "unary", "call")


class Pipeline(compiler.CompilerBase):
    """From bytecode to a routine's LLVM code. `state.metadata["build"]` says which routine."""

    def _compile_core(self) -> Any:
        state = self.state
        with compiler.ConfigStack().enter(state.flags.copy()):
            _simplify(state)
            _infer_types(state)
            _run(state, typed_passes.NoPythonSupportedFeatureValidation)
            _run(state, typed_passes.IRLegalization, Lowering, typed_passes.NoPythonBackend)
        return state.cr


class _Interpreter(interpreter.Interpreter):
    """Numba's reader of bytecode, mended for `:=` in a comprehension."""

    def op_LOAD_CLOSURE(self, inst: Any, res: str) -> None:  # noqa: N802
        """A name that only a comprehension assigns needs a value to be passed in by."""
        name = self.func_id.code._varname_from_oparg(inst.arg)
        if name in self.code_cellvars and name not in self.current_scope.localvars:
            self.store(ir.Const(0, self.loc), name)
        super().op_LOAD_CLOSURE(inst, res)


def _simplify(state: Any) -> None:
    code = state.func_id.code
    state.func_ir = _Interpreter(state.func_id).interpret(state.bc)
    names = {name for part in nested(code) for name in part.co_names}
    closures = any(isinstance(constant, CodeType) for constant in code.co_consts)
    if closures or "array" in names:
        _run(state, untyped_passes.IRProcessing, untyped_passes.InlineClosureLikes)
    specialise(state)
    untyped_passes.rewrite_semantic_constants(state.func_ir, state.args)
    untyped_passes.dead_branch_prune(state.func_ir, state.args)
    for rewrite in rewrites.rewrite_registry.rewrites["before-inference"]:
        _rewrite(state, rewrite(state))
    _run(state, untyped_passes.RewriteDynamicRaises)
    if closures:
        _run(state, untyped_passes.MakeFunctionToJitFunction)
    if "literal_unroll" in names:
        _run(state, untyped_passes.IRProcessing, untyped_passes.LiteralUnroll)
    ssa.reconstruct_ssa(state.func_ir)
    state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
    untyped_passes.dead_branch_prune(state.func_ir, state.args)
    if "isinstance" in names or "hasattr" in names:
        _run(state, untyped_passes.IRProcessing, untyped_passes.LiteralPropagationSubPipelinePass)


def _infer_types(state: Any) -> None:
    context, state.typingctx = state.typingctx, Inference.shared()
    _run(state, typed_passes.NopythonTypeInference)
    state.typingctx, build = context, state.metadata["build"]
    if build.recursive:  # the recursive calls were typed by the annotation
        declared = build.declared_type()
        if context.unify_pairs(state.return_type, declared) != declared:
            raise RoutineError(f"it returns {state.return_type}, unlike its annotation")
        state.return_type = declared
    _pass_registry.get(typed_passes.PreLowerStripPhis).pass_inst._strip_phi_nodes(state.func_ir)
    state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
    _run(state, typed_passes.InlineOverloads)
    if any(_makes_array(*call) for call in state.calltypes.items()):
        _run(state, typed_passes.NopythonRewrites)  # fuses arithmetic on arrays


def _makes_array(call: Any, signature: Any) -> bool:
    return (
        getattr(call, "op", None) in _ON_ARRAYS
        and isinstance(getattr(signature, "return_type", None), types.Array)
        and any(isinstance(kind, types.Array) for kind in signature.args)
    )


def _run(state: Any, *passes: Any) -> None:
    for each in passes:
        _pass_registry.get(each).pass_inst.run_pass(state)


def _rewrite(state: Any, rewrite: Any) -> None:
    blocks = state.func_ir.blocks
    for label in blocks:
        while rewrite.match(state.func_ir, blocks[label], None, None):
            blocks[label] = rewrite.apply()
