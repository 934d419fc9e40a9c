"""Reads the named columns of a CSV file, as people and spreadsheets save it.

The header may lie below a title, in any order and letter case, with commas, semicolons, tabs or
bars between the fields. `csv_scan` takes a large, clean body. Any other goes through `csv`, which
reads numbers in more forms and names the line of a fault.
"""

import csv
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
from numpy.typing import NDArray

from planning.errors import FormatError
from planning.files import StrPath, check_file_size
from planning.tables.csv_numbers import CellError, parse_numbers
from planning.tables.csv_scan import NUMBER, SKIP, TEXT, Text, scan_body

MAX_CSV_BYTES = 1 << 32

_HEADER_LINES = 100
_MAX_HEADER_CHARACTERS = 1 << 16
_CHUNK_ROWS = 256
_SMALL_BYTES = 1 << 18
_WHOLE_NUMBERS = re.compile(r"(?:-?(?:0|[1-9][0-9]{0,17})(?:[.,]0{0,2})?\n)++")
_CELL_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!")
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), True)
_FLAGS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n", ""), False)


class Column(NamedTuple):
    """A column that a reader knows."""

    aliases: tuple[str, ...] = ()
    """Its other headings. Letter case, spaces and punctuation do not count."""
    numeric: bool = False


TRANSITION_COLUMNS = {
    "state": Column(
        ("states", "idstatefrom", "from state", "state from", "current state", "from", "s")
    ),
    "action": Column(("actions", "idaction", "a")),
    "next_state": Column(
        ("next states", "idstateto", "to state", "state to", "new state", "next", "to", "s'")
    ),
    "probability": Column(("probabilities", "prob", "transition probability", "p"), numeric=True),
    "reward": Column(("rewards", "r"), numeric=True),
    "cost": Column(("costs",), numeric=True),
    "done": Column(("terminated", "terminal", "dones", "terminals", "is done", "is terminal")),
}
"""The headings of a list of transitions."""


class CsvTable:
    """A headed table. Making one reads only the header; `"name" in table` asks for a column."""

    def __init__(
        self, path: StrPath, columns: Mapping[str, Column], required: Collection[str]
    ) -> None:
        self.path, self._columns = path, columns
        check_file_size(path, MAX_CSV_BYTES)
        self._header_line, self._separator, self.header, self.places = self._find_header(required)

    def __contains__(self, name: str) -> bool:
        return name in self.places

    def numbers(self, name: str) -> NDArray[np.float64]:
        """A numeric column. Every value is finite."""
        values: NDArray[np.float64] = self._body[name]
        return values

    def labels(self, *names: str) -> tuple[list[Any], list[NDArray[np.int32]]]:
        """The distinct values that columns share, and each column as indices into them.

        Whole numbers come sorted, as integers. Text comes in order of first appearance.
        """
        if all(isinstance(self._body[name], np.ndarray) for name in names):
            return _ranked([self._body[name] for name in names])
        columns = [self._texts(name) for name in names]
        for name, column in zip(names, columns, strict=True):
            for text in {"", *_CELL_ERRORS}.intersection(column.texts):
                raise self._bad_text(name, column, text, f"is {text or 'empty'}")
        texts = list(itertools.chain(*(column.texts for column in columns)))
        if (wholes := _whole_numbers(texts, self._separator)) is not None:
            distinct, numbers = np.unique(wholes, return_inverse=True)
            labels = distinct.tolist()
        else:
            seen = _numbering()
            numbers = np.fromiter(map(seen.__getitem__, texts), np.intp, len(texts))
            labels = list(seen)
        cuts = np.cumsum([len(column.texts) for column in columns])
        parts = np.split(numbers.astype(np.int32), cuts[:-1])
        return labels, [p.take(column.codes) for p, column in zip(parts, columns, strict=True)]

    def flags(self, name: str) -> NDArray[np.bool_]:
        """A column of true and false, yes and no, or 1 and 0. An empty cell is false."""
        column = self._texts(name)
        for text in column.texts:
            if text.casefold() not in _FLAGS:
                raise self._bad_text(name, column, text, f"is {text!r:.40}, not true or false")
        return np.array([_FLAGS[text.casefold()] for text in column.texts])[column.codes]

    def sample(self, count: int) -> list[list[str]]:
        """The cells of the first rows."""
        return [cells for _, cells in itertools.islice(self._rows(), count)]

    def error(self, row: int, message: str) -> FormatError:
        """An error that names the line of a data row, counted from 0."""
        line, _ = next(itertools.islice(self._rows(), row, None))
        return FormatError(f"{self.path}, line {line}: {message}")

    def _texts(self, name: str) -> Text:
        if isinstance(column := self._body[name], np.ndarray):
            numbers, (codes,) = _ranked([column])
            return Text(list(map(str, numbers)), codes)
        texts, codes = column
        texts = list(map(str.strip, texts))
        if not "".join(texts).isascii():
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        return Text(texts, codes)

    def _bad_text(self, name: str, column: Text, text: str, fault: str) -> FormatError:
        row = np.argmax(column.codes == column.texts.index(text))
        return self.error(int(row), f"{name} {fault}")

    @contextmanager
    def _open(self, skip: int = 0) -> Iterator[TextIO]:
        try:
            with open(self.path, encoding="utf-8-sig") as file:
                for _ in range(skip):
                    file.readline()
                yield file
        except UnicodeDecodeError:
            raise FormatError(f"{self.path} is not UTF-8 text: save it as CSV UTF-8") from None

    def _find_header(self, required: Collection[str]) -> tuple[int, str, list[str], dict[str, int]]:
        known = {_plain(a): name for name, c in self._columns.items() for a in (name, *c.aliases)}
        with self._open() as file:
            lines = [file.readline(_MAX_HEADER_CHARACTERS) for _ in range(_HEADER_LINES)]
        if not "".join(lines).strip():
            raise FormatError(f"{self.path} is empty")
        nearest: set[str] = set()
        for (number, line), separator in itertools.product(enumerate(lines, 1), ",;\t|"):
            if len(line) == _MAX_HEADER_CHARACTERS:
                raise FormatError(f"{self.path}, line {number} is too long to be a header")
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            found = [(known[key], at) for at, key in enumerate(map(_plain, cells)) if key in known]
            exact = {name for name, at in found if _plain(cells[at]) == _plain(name)}
            found = [(n, at) for n, at in found if n not in exact or _plain(cells[at]) == _plain(n)]
            places = dict(found)
            if all(name in places for name in required):
                for name, at in found:
                    if places[name] != at:
                        twins = f"{cells[at]!r} and {cells[places[name]]!r}"
                        raise FormatError(f"{self.path}, line {number}: {twins} both mean {name}")
                return number, separator, cells, places
            nearest = max(nearest, places.keys() & required, key=len)
        missing = ", ".join(name for name in required if name not in nearest)
        raise FormatError(f"{self.path} has no column headed {missing}: it needs a header line "
                          f"that names {', '.join(required)}")  # fmt: skip

    @cached_property
    def _body(self) -> dict[str, Any]:
        if Path(self.path).stat().st_size > _SMALL_BYTES:
            kinds = [SKIP] * len(self.header)
            for name, at in self.places.items():
                kinds[at] = NUMBER if self._columns[name].numeric else TEXT
            if columns := scan_body(self.path, self._header_line, self._separator, kinds):
                return {name: columns[at] for name, at in self.places.items()}
        return self._read_any()

    def _read_any(self) -> dict[str, Any]:
        seen = {name: _numbering() for name in self.places}
        parts: dict[str, list[int]] = {name: [] for name in self.places}
        rows = (cells for _, cells in self._rows())
        while chunk := list(itertools.islice(rows, _CHUNK_ROWS)):
            cells = list(zip(*chunk, strict=False))
            for name, at in self.places.items():
                parts[name].extend(map(seen[name].__getitem__, cells[at]))
        if not all(seen.values()):
            raise FormatError(f"{self.path} has a header but no rows")
        body: dict[str, Any] = {
            name: Text(list(seen[name]), np.array(parts.pop(name), np.int32)) for name in seen
        }
        numeric = {name: body[name].texts for name in body if self._columns[name].numeric}
        try:
            values = parse_numbers(numeric, self._separator)
        except CellError as error:
            name, text, fault = error.args
            raise self._bad_text(name, body[name], text, fault) from None
        return body | {name: values[name][body[name].codes] for name in numeric}

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each data row with its line number, less empty rows, comments and repeated headers."""
        width, needed = len(self.header), max(self.places.values()) + 1
        with self._open(self._header_line) as file:
            reader = csv.reader(file, delimiter=self._separator, skipinitialspace=True)
            line = self._header_line
            try:
                for cells in reader:
                    first, line = line + 1, self._header_line + reader.line_num
                    if first < line and self._hides_rows(cells, needed):
                        raise FormatError(f'{self.path}, line {first}: a " is never closed')
                    joined = "".join(cells).strip()
                    if not joined or cells[0].startswith(("# ", "```")) or cells == self.header:
                        continue
                    if len(cells) != width and (
                        len(cells) < needed or "".join(cells[width:]).strip()
                    ):
                        raise FormatError(
                            f"{self.path}, line {line}: the header has {width} fields, but this "
                            f"row has {len(cells)}: {self._separator.join(cells)!r:.80}"
                        )
                    yield line, cells
            except csv.Error as error:
                cause = f'{error}, as if a " were never closed'
                raise FormatError(f"{self.path}, line {line + 1}: {cause}") from None

    def _hides_rows(self, cells: list[str], fields: int) -> bool:
        """Whether a cell of several lines has run on over what were meant as rows."""
        later = (line for cell in cells for line in cell.split("\n")[1:])
        return any(line.count(self._separator) >= fields - 1 for line in later)


def _ranked(columns: list[NDArray[np.int32]]) -> tuple[list[Any], list[NDArray[np.int32]]]:
    """The distinct natural numbers of some columns in order, and the columns as their places."""
    top = max(int(column.max()) for column in columns)
    if top > 4 * len(columns[0]):
        distinct, places = np.unique(np.concatenate(columns), return_inverse=True)
        return distinct.tolist(), np.split(places.astype(np.int32), len(columns))
    met = np.zeros(top + 1, bool)
    for column in columns:
        met[column] = True
    rank = met.cumsum(dtype=np.int32) - 1
    return np.flatnonzero(met).tolist(), columns if met.all() else [*map(rank.take, columns)]


def _whole_numbers(texts: list[str], separator: str) -> NDArray[np.int64] | None:
    """The labels as integers, if they all are. Beside plain ones, some may have thousands marks."""
    joined = "\n".join([*texts, ""])
    if not _WHOLE_NUMBERS.fullmatch(joined) and re.fullmatch(r"[-\d\s.,]+", joined):
        mark = {",": ",", ";": "."}.get(separator, "")
        grouped = re.compile(rf"^-?[1-9]\d{{0,2}}(?:[{mark} \xa0\u202f]\d{{3}})+$", re.MULTILINE)
        if any(map(str.isdecimal, texts)):
            joined = grouped.sub(lambda number: re.sub(r"[^-\d]", "", number[0]), joined)
    if _WHOLE_NUMBERS.fullmatch(joined) and joined.count("\n") == len(texts):
        return np.fromstring(re.sub("[.,]0*", "", joined), np.int64, sep="\n")
    return None


def _numbering() -> dict[str, int]:
    """A dictionary that gives each new key the next number, without running any Python."""
    return defaultdict(itertools.count().__next__)


def _plain(heading: str) -> str:
    """A heading without its case, punctuation or a unit in brackets."""
    return re.sub(r"[(\[][^()\[\]%]*[)\]]\s*$|[^\w'%]|_", "", heading.casefold().replace("’", "'"))
