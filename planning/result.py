"""What every algorithm's answer has in common."""

from dataclasses import dataclass
from typing import Any, ClassVar

from planning.limit import Stop


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """Base of all results. Subclasses take the same dataclass options, and set `headline`."""

    stop: Stop
    seconds: float
    """Time spent, compilation apart."""
    compiled: bool
    """False if the model ran in the interpreter."""

    headline: ClassVar[tuple[str, ...]] = ()
    """The attributes that `repr` shows, where they are not None."""

    def __repr__(self) -> str:
        names = (*self.headline, "stop", "seconds", *(() if self.compiled else ("compiled",)))
        shown = [(name, getattr(self, name)) for name in names]
        parts = [f"{name}={_brief(name, value)}" for name, value in shown if value is not None]
        return f"{type(self).__name__}({', '.join(parts)})"


def _brief(name: str, value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if name in ("seconds", "error_bound") else f"{value:.8g}"
    return repr(value)
