"""Boards as SVG, in units of one cell."""

from collections.abc import Iterable, Sequence
from html import escape

INK, PAPER, WOOD = "#222", "#f7f4ec", "#dcb67a"
_PIXELS = 40


def picture(width: float, height: float, parts: Iterable[str], title: str) -> str:
    """A whole drawing. It has its own background, so that it reads in a dark notebook too."""
    pixels = min(_PIXELS, 640 / width)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width * pixels:.0f}" '
        f'height="{height * pixels:.0f}" viewBox="0 0 {_units(width, height)}" role="img" '
        f'font-family="sans-serif" text-anchor="middle"><title>{escape(title)}</title>'
        f"{box(0, 0, width, height, PAPER)}{''.join(parts)}</svg>"
    )


def box(x: float, y: float, width: float, height: float, fill: str, stroke: str = "none") -> str:
    """A rectangle, from its top left corner."""
    corners = (x, y), (x + width, y), (x + width, y + height), (x, y + height)
    return polygon(corners, fill, stroke)


def polygon(corners: Iterable[tuple[float, float]], fill: str, stroke: str = "none") -> str:
    points = " ".join(_units(*corner) for corner in corners)
    return f'<polygon points="{points}" fill="{fill}" stroke="{stroke}"/>'


def disc(x: float, y: float, fill: str, radius: float = 0.4) -> str:
    return (
        f'<circle cx="{_units(x)}" cy="{_units(y)}" r="{_units(radius)}" fill="{fill}" '
        f'stroke="{INK}" stroke-opacity="0.5"/>'
    )


def text(x: float, y: float, words: object, size: float = 0.33, fill: str = INK) -> str:
    """Words centred on a point."""
    return (
        f'<text x="{_units(x)}" y="{_units(y + 0.35 * size)}" font-size="{_units(size)}" '
        f'fill="{fill}">{escape(str(words))}</text>'
    )


def disc_grid(
    rows: Sequence[str],
    colours: dict[str, str],
    board: str,
    column_names: str,
    row_names: str = "",
) -> str:
    """A grid with a disc on each cell whose mark has a colour. `*` is a small one."""
    width, height, left = len(rows[0]), len(rows), 0.6 if row_names else 0.2
    parts = [text(0.3, 0.7 + y, name) for y, name in enumerate(row_names)]
    parts += [text(left + 0.5 + x, height + 0.5, name) for x, name in enumerate(column_names)]
    for y, row in enumerate(rows):
        for x, mark in enumerate(row):
            parts.append(box(left + x, 0.2 + y, 1, 1, board, "#0003"))
            if mark in colours:
                radius = 0.1 if mark == "*" else 0.4
                parts.append(disc(left + 0.5 + x, 0.7 + y, colours[mark], radius))
    return picture(left + width + 0.2, height + 0.8, parts, "/".join(rows))


def _units(*lengths: float) -> str:
    return " ".join(f"{length * _PIXELS:.1f}" for length in lengths)
