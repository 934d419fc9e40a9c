"""Reads the body of a large CSV file in one compiled pass, if it is clean.

It gives up on anything that needs judgement or a message, and leaves that to `csv_table`. A number
is rounded correctly from its first 18 significant digits.
"""

import functools
import itertools
import os
import re
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.compiler import Layout, Packed, Struct, kernel
from planning.compiler.primitives import mix
from planning.files import StrPath
from planning.index import PackedIndex
from planning.mdp.memory import room

Bytes = NDArray[np.uint8]

SKIP, TEXT, NUMBER, WHOLE = range(4)
"""The kinds of column. `WHOLE` is text that is a plain number of up to nine digits throughout."""

_CHUNK = 1 << 18
_MAX_POWER = 200
_UNCLEAN = -1
_SIGN = -(1 << 63)
_LF, _CR, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _LOWER_E, _UPPER_E = b'\n\r "+-0eE'


class Text(NamedTuple):
    """A column as its distinct texts, and which of them each row has."""

    texts: list[str]
    codes: NDArray[np.int32]


def scan_body(path: StrPath, skip: int, separator: str, kinds: list[int]) -> list[Any] | None:
    """Each column below line `skip`, as None, `Text` or floats according to its kind.

    A column of text comes as integers if it turns out to be `WHOLE`.
    """
    data = room(os.path.getsize(path) + 1, np.uint8)
    with open(path, "rb") as file:
        data = data[: file.readinto(data.data) + 1]
    data[-1] = _LF
    start = next(itertools.islice(re.finditer(rb"\r\n?|\n", data.data), skip - 1, None)).end()
    kinds = [WHOLE if kind == TEXT else kind for kind in kinds]
    for mark in "." if separator == "," else ".,":
        scan = _Scan(data, start, separator, mark, kinds)
        while 0 <= scan.at < len(data):
            scan.make_room()
            _read_rows(scan, scan.rows + _CHUNK)
            if scan.at == _UNCLEAN and scan.kinds[scan.column] == WHOLE:
                scan.kinds[scan.column], scan.at, scan.rows = TEXT, start, 0
        # A mark that may separate thousands must somewhere be seen not to.
        trusted = scan.surely_decimal or not scan.marked or (mark == "." and separator != ";")
        if scan.at != _UNCLEAN and scan.rows and trusted:
            return scan.columns()
    return None


class _Scan(Struct):
    python_only = ("columns", "make_room")

    def __init__(self, data: Bytes, at: int, separator: str, mark: str, kinds: list[int]):
        self.data, self.at = data, at
        self.separator, self.mark = ord(separator), ord(mark)
        self.kinds = np.array(kinds)
        self.places = np.array([kinds[:column].count(kind) for column, kind in enumerate(kinds)])
        """Each column's row in `codes` or `numbers`."""
        most = sum(
            np.count_nonzero(self.data[n : n + _CHUNK] == _LF) for n in range(0, len(data), _CHUNK)
        )
        self.codes = np.empty((kinds.count(WHOLE), most), np.int32)
        self.numbers = np.empty((kinds.count(NUMBER), most))
        self.index = PackedIndex(Packed(Layout("int"), 0, 0), 0)
        """A hash of each distinct text with its column."""
        self.spans = np.empty((0, 3), np.int64)
        """Where each was first seen: its column, start and end."""
        self.powers = _powers_of_ten()
        self.rows = self.column = 0
        """How many rows are read, and where in its row the reading last gave up."""
        self.marked = self.surely_decimal = False

    def make_room(self) -> None:
        if self.index.count + len(self.kinds) > self.index.capacity():
            self.index.grow(4 * self.index.count + len(self.kinds) + 4096)
            self.spans = np.pad(self.spans, ((0, self.index.capacity() - len(self.spans)), (0, 0)))

    def columns(self) -> list[Any] | None:
        spans = self.spans[: self.index.count]
        found: list[Any] = []
        for column, (kind, place) in enumerate(zip(self.kinds, self.places, strict=True)):
            if kind == TEXT:
                own = spans[:, 0] == column
                cells = _joined(self.data, *spans[own, 1:].T)
                try:
                    texts = cells.decode().split("\n")
                except UnicodeDecodeError:
                    return None
                if column == 0 and re.search(rb"(?m)^(?:# |```)", cells):
                    return None
                local = own.cumsum(dtype=np.int32) - 1
                found.append(Text(texts, local.take(self.codes[place, : self.rows])))
            else:
                source = self.numbers if kind == NUMBER else self.codes
                found.append(None if kind == SKIP else source[place, : self.rows])
        return found


def _joined(data: Bytes, starts: NDArray[Any], ends: NDArray[Any]) -> bytes:
    """Some spans of the data, on a line each."""
    stops = (ends - starts + 1).cumsum()
    cells = data[np.arange(stops[-1]) + np.repeat(ends + 1 - stops, ends - starts + 1)]
    cells[stops - 1] = _LF
    return bytes(cells[:-1])


@functools.cache
def _powers_of_ten() -> NDArray[np.float64]:
    """Each as the sum of two floats."""
    exact = [Fraction(10) ** power for power in range(-_MAX_POWER, _MAX_POWER + 1)]
    return np.array([(float(x), float(x - Fraction(float(x)))) for x in exact])


@kernel
def _read_rows(scan: _Scan, until: int) -> None:
    data, at = scan.data, scan.at
    while 0 <= at < len(data) and scan.rows < until:
        if scan.index.count + len(scan.kinds) > scan.index.capacity():
            break
        end = at
        while _byte(scan, end) == scan.separator or _byte(scan, end) == _SPACE:
            end += 1
        at = end + 1 if _ends_line(_byte(scan, end)) else _read_row(scan, at)
    scan.at = at


def _read_row(scan: _Scan, at: int) -> int:
    """The position after the row."""
    if scan.rows == scan.codes.shape[1]:
        return _UNCLEAN
    for column in range(len(scan.kinds)):
        scan.column = column
        while _byte(scan, at) == _SPACE:
            at += 1
        quoted = _byte(scan, at) == _QUOTE
        at += quoted
        if scan.kinds[column] == NUMBER:
            at = _read_number(scan, scan.places[column], at)
        elif scan.kinds[column] == WHOLE:
            at = _read_whole(scan, scan.places[column], at)
        else:
            at = _read_text(scan, column, at, _QUOTE if quoted else scan.separator)
        if at == _UNCLEAN or (quoted and _byte(scan, at) != _QUOTE):
            return _UNCLEAN
        after = _byte(scan, at + quoted)
        if not (_ends_line(after) if column == len(scan.kinds) - 1 else after == scan.separator):
            return _UNCLEAN
        at += quoted + 1
    scan.rows += 1
    return at


def _read_text(scan: _Scan, column: int, start: int, closer: int) -> int:
    at, key, byte = start, column + 1, _byte(scan, start)
    while byte != closer and not _ends_line(byte):
        key = (mix(key) if (at - start) & 7 == 7 else key << 8 | key >> 56 & 0xFF) ^ byte
        at += 1
        byte = _byte(scan, at)
    if scan.kinds[column] == TEXT:
        # A short cell is its own key, with its column above it. Any other's is a negative hash.
        known, short = scan.index.count, at - start <= 7 and column < 127
        number = scan.index.add(key if short else key | _SIGN)
        if number == known:
            scan.spans[number, 0], scan.spans[number, 1], scan.spans[number, 2] = column, start, at
        elif not short and not _same_text(scan, number, column, start, at):
            return _UNCLEAN
        scan.codes[scan.places[column], scan.rows] = number
    return at


def _same_text(scan: _Scan, number: int, column: int, start: int, end: int) -> bool:
    """Whether a cell is the text that its hash stands for."""
    first = scan.spans[number, 1]
    if scan.spans[number, 0] != column or scan.spans[number, 2] - first != end - start:
        return False
    differences = 0
    for offset in range(end - start):
        differences |= _byte(scan, first + offset) ^ _byte(scan, start + offset)
    return differences == 0


def _read_whole(scan: _Scan, place: int, start: int) -> int:
    value, at = 0, start
    while _is_digit(_byte(scan, at)):
        value, at = 10 * value + _byte(scan, at) - _ZERO, at + 1
    scan.codes[place, scan.rows] = value
    return at if 0 < at - start <= (1 if _byte(scan, start) == _ZERO else 9) else _UNCLEAN


def _read_number(scan: _Scan, place: int, at: int) -> int:
    """Read digits with an optional sign, decimal mark and exponent."""
    negative = _byte(scan, at) == _MINUS
    start = at = at + (negative or _byte(scan, at) == _PLUS)
    digits, kept, at = _read_digits(scan, 0, at)
    whole = at - start
    power, fraction = whole - kept, 0
    if _byte(scan, at) == scan.mark:
        digits, kept, end = _read_digits(scan, digits, at + 1)
        power, fraction, at = power - kept, end - at - 1, end
        scan.marked = True
        scan.surely_decimal |= fraction != 3 or whole > 3 or _byte(scan, start) == _ZERO
    if _byte(scan, at) == _LOWER_E or _byte(scan, at) == _UPPER_E:
        sign = _byte(scan, at + 1)
        exponent, kept, at = _read_digits(scan, 0, at + 1 + (sign in (_MINUS, _PLUS)))
        power += _MAX_POWER * 9 if not 0 < kept < 5 else -exponent if sign == _MINUS else exponent
    if whole + fraction == 0 or abs(power) > _MAX_POWER:
        return _UNCLEAN
    value = _scaled(digits, scan.powers[_MAX_POWER + power, 0], scan.powers[_MAX_POWER + power, 1])
    scan.numbers[place, scan.rows] = -value if negative else value
    return at


def _read_digits(scan: _Scan, total: int, at: int) -> tuple[int, int, int]:
    """`total` with up to 18 significant digits, how many were added, and where the digits end."""
    start = at
    while _is_digit(_byte(scan, at)) and total < 10**17:
        total, at = 10 * total + _byte(scan, at) - _ZERO, at + 1
    kept = at - start
    while _is_digit(_byte(scan, at)):
        at += 1
    return total, kept, at


def _scaled(digits: int, high: float, low: float) -> float:
    """`digits * (high + low)`, rounded once, by Dekker's exact product."""
    leading = float(digits)
    product = leading * high
    (a, b), (c, d) = _halves(leading), _halves(high)
    error = ((a * c - product) + a * d + b * c) + b * d
    return product + (error + (leading * low + (digits - int(leading)) * high))


def _halves(x: float) -> tuple[float, float]:
    spread = 134217729.0 * x
    high = spread - (spread - x)
    return high, x - high


def _byte(scan: _Scan, at: int) -> int:
    return np.int64(scan.data[np.uint64(at)])  # type: ignore[return-value]


def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _ZERO + 9


def _ends_line(byte: int) -> bool:
    return byte in (_LF, _CR)
