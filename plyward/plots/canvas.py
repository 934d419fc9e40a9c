"""What all plots share: figures, colours, and text that is never read as markup."""

import io
from collections.abc import Iterable, Mapping
from typing import Any

from planning.display import name_of
from plyward.text import one_line

try:
    from matplotlib.colors import to_rgb
    from matplotlib.figure import Figure as _Figure
except ImportError as error:
    raise ImportError('plots need matplotlib: pip install "plyward[plot]"') from error

Axes = Any
"""A matplotlib `Axes`."""

LITERAL = {"parse_math": False, "usetex": False}
"""Keywords for text in which `$` and `\\` mean themselves."""

INK, FAINT = "#222222", "#999999"
_LONGEST_LABEL = 60


class Figure(_Figure):  # type: ignore[misc]
    """A figure that pyplot does not keep alive, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


def axes_or_new(ax: Axes | None, width: float = 6.4, height: float = 4.0) -> Axes:
    """The caller's axes, or those of a new figure of this many inches."""
    if ax is None:
        ax = Figure((width, height), layout="compressed").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
    return ax


def text_of(label: Any, longest: int = _LONGEST_LABEL) -> str:
    """A user's label on one short line. An enum member goes by its name."""
    text = one_line(name_of(label))
    half = (longest - 1) // 2  # labels that are alike often differ at the end
    return text if len(text) <= longest else f"{text[:half]}…{text[-half:]}"


def name_axes(ax: Axes, xlabel: str = "", ylabel: str = "", title: str = "") -> None:
    """Write those of the three texts that are given."""
    for write, text in (ax.set_xlabel, xlabel), (ax.set_ylabel, ylabel), (ax.set_title, title):
        if text:
            write(text_of(text, 100), **LITERAL)


def add_legend(
    ax: Axes, handles: Mapping[Any, Any] | Iterable[tuple[Any, Any]], **placing: Any
) -> None:
    """A legend of artists by label."""
    pairs = list(handles.items() if isinstance(handles, Mapping) else handles)
    # The texts are set afterwards, since matplotlib hides a label that starts with `_`.
    legend = ax.legend(
        [artist for _, artist in pairs], ["-"] * len(pairs), frameon=False, **placing
    )
    for text, (label, _) in zip(legend.get_texts(), pairs, strict=True):
        text.set(text=text_of(label), **LITERAL)


def line_style(number: int) -> dict[str, str]:
    """Ten colours, and then the same again in other dashes."""
    return {"color": f"C{number % 10}", "linestyle": ("-", "--", ":", "-.")[number // 10 % 4]}


def ink_on(colour: Any) -> str:
    """Black or white, whichever reads better on an RGBA colour."""
    return "white" if 0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2] < 0.55 else "black"


def tint(number: int) -> Any:
    """A pale form of a line's colour, for text to stand on."""
    return tuple(0.7 + 0.3 * part for part in to_rgb(line_style(number)["color"]))
