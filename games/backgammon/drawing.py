"""The board as text and as SVG. X, player 0, is at the bottom; points are numbered for the mover."""

from games.backgammon.board import BAR, OFF, OTHER, SIDE, Position, counts, is_over, pips
from games.backgammon.identifiers import dice_text

_TOP, _BOTTOM = range(13, 25), range(12, 0, -1)
_SHOWN = 5  # checkers in a stack; the last shows the number if there are more
_CELL, _EDGE = 34, 22
_HEIGHT = 2 * _EDGE + 11 * _CELL
_FILLS = {"X": ("#fdfbf4", "#222"), "O": ("#33302e", "#fff")}


def _sides(state: Position) -> tuple[list[int], list[int]]:
    mine, theirs = counts(state)
    return (theirs, mine) if state.turn else (mine, theirs)


def _stacks(state: Position) -> dict[int, tuple[str, int]]:
    """Whose checkers are on each of X's points, and how many."""
    x, o = _sides(state)
    return {p: ("X", x[p]) if x[p] else ("O", o[BAR - p]) for p in range(1, BAR)}


def _label(state: Position, point: int) -> int:
    return BAR - point if state.turn else point


def _status(state: Position) -> str:
    if is_over(state):
        return f"{'OX'[state.turn]} has won"
    dice = "-".join(dice_text(state))
    return f"{'XO'[state.turn]} to {f'play {dice}' if dice else 'roll'}"


def _totals(state: Position) -> list[str]:
    distances = [pips(state, SIDE), pips(state, SIDE << OTHER)][:: -1 if state.turn else 1]
    return [
        f"{name}: {distance} pips, {side[BAR]} on the bar, {side[OFF]} off"
        for name, distance, side in zip("XO", distances, _sides(state), strict=True)
    ]


def as_text(state: Position) -> str:
    stacks, (x, o) = _stacks(state), _sides(state)

    def cell(mark: str, checkers: int, height: int) -> str:
        tall = height == _SHOWN - 1 and checkers > _SHOWN
        return f"{checkers:^3}" if tall else f" {mark} " if height < checkers else "   "

    def row(cells: list[str], middle: str, edge: str) -> str:
        return edge.join(["", "".join(cells[:6]), middle, "".join(cells[6:]), ""]).rstrip()

    def half(points: range, bar: tuple[str, int]) -> list[str]:
        lines = [row([f"{_label(state, point):^3}" for point in points], "   ", " ")]
        lines.append(row(["---"] * 12, "---", "+"))
        for height in range(_SHOWN):
            cells = [cell(*stacks[point], height) for point in points]
            lines.append(row(cells, cell(*bar, height), "|"))
        return lines

    board = [*half(_TOP, ("X", x[BAR])), row(["   "] * 12, "bar", "|")]
    board += reversed(half(_BOTTOM, ("O", o[BAR])))
    return "\n".join([*board, *_totals(state), _status(state)])


def as_svg(state: Position) -> str:
    stacks, (x, o), width = _stacks(state), _sides(state), 13 * _CELL
    parts = [
        f'<rect width="{width}" height="{_HEIGHT + 60}" fill="#fff"/>',
        f'<rect y="{_EDGE}" width="{width}" height="{11 * _CELL}" fill="#e9d9b8" stroke="#543"/>',
        f'<rect x="{6 * _CELL}" y="{_EDGE}" width="{_CELL}" height="{11 * _CELL}" fill="#8a6a45"/>',
    ]
    for points, base, way, bar in (
        (_TOP, _EDGE, 1, ("X", x[BAR])),
        (_BOTTOM, _HEIGHT - _EDGE, -1, ("O", o[BAR])),
    ):
        for column, point in enumerate(points):
            left = (column + (column >= 6)) * _CELL
            middle, tip = left + _CELL // 2, base + way * 5 * _CELL
            parts.append(
                f'<path d="M{left} {base}L{middle} {tip}L{left + _CELL} {base}z" '
                f'fill="{"#b5523b" if point % 2 else "#5f7f6a"}"/>'
            )
            parts.append(_text(middle, base - way * 11, _label(state, point)))
            parts += _stack(*stacks[point], middle, base, way)
        parts += _stack(*bar, width // 2, base, way)
    for number, line in enumerate([*_totals(state), _status(state)]):
        shown = line.replace("X", "White").replace("O", "Black")
        parts.append(_text(width // 2, _HEIGHT + 10 + 19 * number, shown))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{_HEIGHT + 60}" '
        f'viewBox="0 0 {width} {_HEIGHT + 60}" font-family="sans-serif" font-size="14" '
        f'text-anchor="middle">{"".join(parts)}</svg>'
    )


def _stack(mark: str, checkers: int, middle: int, base: int, way: int) -> list[str]:
    fill, ink = _FILLS[mark]
    heights = [base + way * (_CELL // 2 + n * _CELL) for n in range(min(checkers, _SHOWN))]
    discs = [
        f'<circle cx="{middle}" cy="{y}" r="{_CELL // 2 - 1}" fill="{fill}" stroke="#111"/>'
        for y in heights
    ]
    return discs + ([_text(middle, heights[-1], checkers, ink)] if checkers > _SHOWN else [])


def _text(x: int, y: int, words: object, ink: str = "#222") -> str:
    return f'<text x="{x}" y="{y + 5}" fill="{ink}">{words}</text>'
