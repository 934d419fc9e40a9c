"""Numbers as spreadsheets write them: decimal commas, thousands marks, percentages, fractions."""

import math
import re
import unicodedata
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_GROUPED = r"[+-]?[1-9][0-9]{0,2}(?:[%s '’][0-9]{3})+(?:%s[0-9]*)?"
_WITH_THOUSANDS = {".": re.compile(_GROUPED % (",", r"\.")), ",": re.compile(_GROUPED % (".", ","))}


class CellError(ValueError):
    """A cell is not a number. The arguments are its column, its text and what is wrong."""


def parse_numbers(
    columns: Mapping[str, list[str]], separator: str
) -> dict[str, NDArray[np.float64]]:
    """The values of a file's numeric cells, which share one decimal mark.

    The first cell that can be read with only one mark decides. With none, "1.234" is a decimal
    unless semicolons separate the fields, and "1,234" is refused.
    """
    mark, doubtful = None, None
    for name, text in ((name, text) for name, texts in columns.items() for text in texts):
        with_point, with_comma = _number(text, "."), _number(text, ",")
        if (with_point is None) != (with_comma is None):
            mark = "," if with_point is None else "."
            break
        if with_point != with_comma and (separator == ";" or "," in text):
            doubtful = doubtful or (name, text)
    if mark is None and doubtful:
        name, text = doubtful
        fault = f"is {text!r}, which may be a decimal or thousands: drop the mark, or add a zero"
        raise CellError(name, text, fault)
    values = {}
    for name, texts in columns.items():
        numbers = [_number(text, mark or ".") for text in texts]
        if None in numbers:
            text = texts[numbers.index(None)]
            fault = f"is {text!r:.40}, not a finite number" if text.strip() else "is empty"
            if _number(text, "." if mark == "," else ",") is not None:
                fault = f"is {text!r}, but other cells have {mark!r} as their decimal mark"
            raise CellError(name, text, fault)
        values[name] = np.array(numbers, np.float64)
    return values


def _number(text: str, mark: str) -> float | None:
    """The finite number that `text` is, given the decimal mark."""
    other = "," if mark == "." else "."
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("⁄", "/")
    try:
        value = math.nan if other in text or "_" in text else float(text.replace(mark, "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        value = _written_out(text.strip(), mark)
    return value if math.isfinite(value) else None


def _written_out(text: str, mark: str) -> float:
    """A percentage, a fraction, or a number with thousands marks. Otherwise NaN."""
    if _WITH_THOUSANDS[mark].fullmatch(text):
        return float(re.sub(rf"[^-0-9{mark}]", "", text).replace(mark, "."))
    if parts := re.fullmatch(r"([^%/]+)(?:%|/([^%/]+))", text):
        top, bottom = _number(parts[1], mark), _number(parts[2] or "100", mark)
        if top is not None and bottom:
            return top / bottom
    return math.nan
