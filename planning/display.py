"""How states and results show themselves in a notebook."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any


@dataclass(frozen=True, repr=False, eq=False)
class Picture:
    """A state that draws itself: by the model's `draw_svg` in a notebook, and otherwise as text."""

    model: Any
    state: Any

    def __repr__(self) -> str:
        return str(self.model.draw(self.state))

    def _repr_svg_(self) -> str | None:
        draw = getattr(self.model, "draw_svg", None)
        return None if draw is None else str(draw(self.state))


def html_table(caption: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A table in which every cell is text."""

    def row(tag: str, cells: Sequence[Any]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(brief(cell))}</{tag}>' for cell in cells)}</tr>"

    # Notebooks typeset what stands between dollar signs, except within these classes.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f'<caption style="caption-side:top;text-align:left">{escape(caption)}</caption>'
        f"<thead>{row('th', header)}</thead><tbody>{''.join(row('td', r) for r in rows)}</tbody>"
        "</table>"
    )


def brief(value: Any) -> str:
    """One value for a person to read."""
    if isinstance(value, float):
        return f"{value + 0.0:.8g}"
    return "" if value is None else name_of(value)[:200]


def name_of(label: Any) -> str:
    """A label as text. An enum's member goes by its name, unless it is text already."""
    return str(label if isinstance(label, str) else getattr(label, "name", label))
