"""What every algorithm's answer has in common."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

from planning.display import html_table
from planning.limit import Stop

_ROWS_SHOWN = 12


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

    def _headline(self) -> dict[str, Any]:
        names = (*self.headline, "stop", "seconds", *(() if self.compiled else ("compiled",)))
        shown = {name: getattr(self, name) for name in names}
        return {name: _rounded(name, value) for name, value in shown.items() if value is not None}

    def _details(self) -> Iterator[Sequence[Any]]:
        """A header and then rows, of which a notebook shows the first few."""
        return iter(())

    def __repr__(self) -> str:
        parts = [
            f"{name}={value:.8g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in self._headline().items()
        ]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _repr_html_(self) -> str:
        shown = self._headline()
        page = html_table(type(self).__name__, list(shown), [list(shown.values())])
        if rows := list(islice(self._details(), _ROWS_SHOWN + 2)):
            header, *rows = rows
            rows[_ROWS_SHOWN:] = [["…"] * len(header)] * (len(rows) > _ROWS_SHOWN)
            page += html_table("", header, rows)
        return page


def _rounded(name: str, value: Any) -> Any:
    return float(f"{value:.3g}") if name in ("seconds", "error_bound") else value
