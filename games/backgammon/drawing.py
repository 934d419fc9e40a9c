"""The board as text and SVG. X, player 0, is at the bottom. Points are numbered for the mover."""

from games import svg
from games.backgammon.board import BAR, OFF, OTHER, SIDE, Position, counts, is_over, pips
from games.backgammon.identifiers import dice_text

_TOP, _BOTTOM = range(13, 25), range(12, 0, -1)
_SHOWN = 5  # checkers in a stack; the last shows the number if there are more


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
    stacks, (x, o) = _stacks(state), _sides(state)
    parts = [svg.box(0, 0.7, 13, 11, svg.WOOD, svg.INK), svg.box(6, 0.7, 1, 11, "#8a6a45")]
    for points, base, way, bar in (_TOP, 0.7, 1, ("X", x[BAR])), (_BOTTOM, 11.7, -1, ("O", o[BAR])):
        for column, point in enumerate(points):
            left = column + (column >= 6)
            corners = (left, base), (left + 0.5, base + 5 * way), (left + 1, base)
            parts.append(svg.polygon(corners, "#b5523b" if point % 2 else "#5f7f6a"))
            parts.append(svg.text(left + 0.5, base - 0.35 * way, _label(state, point)))
            parts += _stack(*stacks[point], left + 0.5, base, way)
        parts += _stack(*bar, 6.5, base, way)
    lines = [*_totals(state), _status(state)]
    lines = [line.replace("X", "White").replace("O", "Black") for line in lines]
    parts += [svg.text(6.5, 12.7 + 0.5 * number, line) for number, line in enumerate(lines)]
    return svg.picture(13, 14.2, parts, lines[-1])


def _stack(mark: str, checkers: int, middle: float, base: float, way: int) -> list[str]:
    fill, ink = (svg.PAPER, svg.INK) if mark == "X" else (svg.INK, svg.PAPER)
    heights = [base + way * (0.5 + n) for n in range(min(checkers, _SHOWN))]
    discs = [svg.disc(middle, height, fill, 0.47) for height in heights]
    return discs + (
        [svg.text(middle, heights[-1], checkers, 0.45, ink)] if checkers > _SHOWN else []
    )
