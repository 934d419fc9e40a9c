"""Notation that the grid games share."""

import re

_ONE_MOVE = re.compile(r"pass|[a-z]\d+|[^\s,;]", re.IGNORECASE)


def cell_name(cell: int, columns: int) -> str:
    """A cell's column letter and row number, as in "c4". Cells are numbered along the rows."""
    row, column = divmod(cell, columns)
    return f"{chr(ord('a') + column)}{row + 1}"


def split_moves(text: str) -> list[str]:
    """The moves in a list such as "f5 d6 c3" or "f5d6c3"."""
    return _ONE_MOVE.findall(text)


def write_grid(first: int, second: int, size: int, stride: int) -> str:
    """Two players' cells as rows of X, O and dots. A row starts every `stride` bits."""
    return "/".join(
        "".join(".XO"[(first >> bit & 1) + 2 * (second >> bit & 1)] for bit in range(at, at + size))
        for at in range(0, size * stride, stride)
    )


def read_grid(text: str, size: int, stride: int, height: int = 0) -> tuple[int, int]:
    """The two players' cells in what `write_grid` wrote. The board is square by default."""
    height = height or size
    rows = [row.strip() for row in text.upper().split("/")]
    if len(rows) != height or not all(re.fullmatch(f"[.XO]{{{size}}}", row) for row in rows):
        raise ValueError(
            f"{text!r:.80} is not a board: write {height} rows of {size} cells, each X, O or a "
            "dot, with / between the rows"
        )
    cells = "".join(row.ljust(stride, ".") for row in rows)
    first, second = (sum(1 << n for n, cell in enumerate(cells) if cell == mark) for mark in "XO")
    return first, second
