"""Makes users' labels safe to show."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text in columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def spreadsheet_text(text: str) -> str:
    """Text for a CSV file. What a spreadsheet would run as a formula is marked as text."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def one_line(text: str) -> str:
    """Text with no line breaks, and no control characters for a terminal to obey."""
    text = " ".join(line.strip() for line in text.splitlines())
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )
