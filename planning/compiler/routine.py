"""A frozen Python function as Numba sees it: a callable type, compiled per argument types.

Unlike a Numba dispatcher, a routine yields only unoptimised LLVM code. The kernel that links it
optimises and emits everything once, which roughly halves compile time and allows any recursion.
"""

import inspect
import itertools
from types import FunctionType
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models, register_default
from numba.core.errors import TypingError
from numba.core.itanium_mangler import mangle
from numba.core.registry import cpu_target
from numba.core.typing import fold_arguments, signature

from planning.compiler.bytecode import is_generator
from planning.compiler.marks import NeedsInterpreter

_ANNOTATED = {"int": types.int64, "float": types.float64, "bool": types.boolean, "None": types.none}
_serial = itertools.count()


class Settings(NamedTuple):
    """How a routine is compiled."""

    checked: bool
    """Users' code: array bounds, division by zero and integer overflow are all checked."""
    inline: bool | None
    fastmath: bool
    derived: bool
    generator: bool
    returns: str
    """The return annotation, which gives a recursive call its type."""


class Routine:
    """A function whose globals and closure are frozen. `snapshot` makes and fills these."""

    function: Any

    def __init__(self, original: FunctionType, trusted: bool, step: "Routine | None" = None):
        returns = original.__annotations__.get("return", "")
        self.settings = Settings(
            checked=not trusted,
            inline=getattr(original, "plyward_inline", None),
            fastmath=getattr(original, "plyward_fastmath", False),
            derived=hasattr(original, "plyward_derived"),
            generator=is_generator(original.__code__),
            returns=getattr(returns, "__name__", str(returns)),
        )
        self.name = f"{original.__qualname__}.{next(_serial)}"
        self.trace: list[object] = []
        self.step = step
        """Set on a generator's folding form, which takes an accumulator as its first argument."""
        self.builds: dict[tuple[Any, ...], Build] = {}
        self._foldings: dict[Routine, Routine] = {}

    @property
    def _numba_type_(self) -> "RoutineType":
        return RoutineType(self)

    def folding(self, step: "Routine") -> "Routine":
        """This generator with each `yield item` turned into `total = step(total, item)`."""
        if step not in self._foldings:
            folding = self._foldings[step] = Routine(self.function, True, step)
            folding.function, folding.settings = self.function, self.settings
        return self._foldings[step]

    def signature(self, args: tuple[Any, ...], keywords: Any = ()) -> Any:
        """Compile for these argument types, and give the signature to call it by."""
        parameters = inspect.signature(self.function)
        if self.step is not None:
            total = inspect.Parameter("_total", inspect.Parameter.POSITIONAL_ONLY)
            parameters = parameters.replace(parameters=[total, *parameters.parameters.values()])
        args = fold_arguments(
            parameters,
            args,
            dict(keywords),
            lambda _index, _parameter, given: _widen(given),
            lambda _index, _parameter, default: cpu_target.typing_context.resolve_value_type(
                default
            ),
            lambda _index, _parameter, rest: types.StarArgTuple([_widen(each) for each in rest]),
        )
        if args not in self.builds:
            self.builds[args] = Build(self, args)
            self.builds[args].compile()
        return signature(self.builds[args].return_type(), *args).replace(pysig=parameters)

    def call(self, context: Any, builder: Any, args: tuple[Any, ...], values: Any) -> Any:
        """Emit a call with values of the types `args`."""
        sig = self.signature(args)
        values = [context.cast(builder, *each) for each in zip(values, args, sig.args, strict=True)]
        return self.builds[sig.args].emit_call(context, builder, sig, values)


class Build:
    """One routine compiled for one tuple of argument types."""

    def __init__(self, routine: Routine, args: tuple[Any, ...]) -> None:
        self.routine, self.args = routine, args
        self.symbol = mangle(f"{routine.name}.{next(_serial)}", ())
        self.library: Any = None
        self.returns: Any = None
        self.error: Exception | None = None
        self.recursive = False

    def compile(self) -> None:
        from planning.compiler.pipeline import Fragment, compile_routine

        self.library = Fragment(self.symbol)
        cpu_target.target_context.insert_func_defn([(self.emit_call, self, self.args)])
        try:
            self.returns = compile_routine(self).signature.return_type
        except NeedsInterpreter as error:
            self.error = error
        except BaseException:
            self.error = NeedsInterpreter("compilation was cut short")
            del self.routine.builds[self.args]
            raise

    def declared_type(self) -> Any:
        """The return type that the annotation promises, if it is a plain one."""
        return _ANNOTATED.get(self.routine.settings.returns)

    def return_type(self) -> Any:
        if self.error is not None:  # a TypingError lets the caller retry with wider types
            raise RoutineError(str(self.error))
        if self.returns is not None:
            return self.returns
        self.recursive = True
        if self.declared_type() is None:
            raise RoutineError(
                f"{self.routine.function.__name__}() is recursive, so it needs the annotation "
                "`-> int`, `-> float` or `-> bool`"
            )
        return self.declared_type()

    def emit_call(self, context: Any, builder: Any, sig: Any, values: Any) -> Any:
        context.add_linking_libs([self.library])
        kind = context.call_conv.get_function_type(sig.return_type, sig.args)
        callee: ir.Function = cgutils.get_or_insert_function(builder.module, kind, self.symbol)
        status, result = context.call_conv.call_function(
            builder, callee, sig.return_type, sig.args, values
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return imputils.fix_returning_optional(context, builder, sig, status, result)


class RoutineError(TypingError):
    """A routine that was called cannot be compiled. The reason survives Numba's rewrapping."""

    OPEN, CLOSE = "\u27e6", "\u27e7"

    def __init__(self, reason: str) -> None:
        super().__init__(f"{self.OPEN}{reason}{self.CLOSE}")


class RoutineType(types.Callable, types.Dummy):
    """The type of one routine. Its values carry nothing."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        super().__init__(routine.name)

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        return self.routine.signature(args, kws)

    def get_call_signatures(self) -> tuple[tuple[()], bool]:
        return (), True

    def get_impl_key(self, sig: Any) -> Build:
        return self.routine.builds[sig.args]


register_default(RoutineType)(models.OpaqueModel)


@imputils.lower_constant(RoutineType)
def _routine_constant(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    return context.get_dummy_value()


def _widen(kind: Any) -> Any:
    """Forget literal values, so that `f(1)` and `f(2)` share their code."""
    return types.unliteral(kind)
