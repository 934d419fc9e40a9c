"""The results file: JSON objects, one to a line, which are only ever added to.

The first line names the format. Each run then adds its `plan`, and as they come: `facts` of a
problem, a worker's `machine`, and the `rows` of a cell. A plan drops the earlier rows that it no
longer vouches for, so a result is never credited to code or settings that did not produce it.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Self

from planning import FormatError
from planning.files import StrPath, check_file_size
from plyward.comparisons.plan import COLUMNS, LARGEST, Cell, Entry, Plan, Row, Rules
from plyward.comparisons.reference import Facts

KIND, VERSION = "comparison", 1
MAX_FILE_BYTES, MAX_LINE_BYTES = 1 << 32, 1 << 26

_HEADER = json.dumps({"kind": KIND, "version": VERSION}).encode() + b"\n"
_SYNC_SECONDS = 1.0
_NUMBER, _TEXT = (int, float, type(None)), (str, type(None))


class Journal:
    """All that is known of an experiment. With a file, each addition is saved at once."""

    def __init__(self) -> None:
        self.plan: Plan | None = None
        self.version = ""
        self.cells: dict[Cell, list[Row]] = {}
        self.facts: dict[str, Facts] = {}
        self.machines: list[dict[str, str]] = []
        self._file: IO[bytes] | None = None
        self._whole = 0
        """The bytes of the file that end with a whole line."""
        self._joint = b""
        self._synced = time.monotonic()

    @classmethod
    def read(cls, path: StrPath) -> Self:
        """What a file holds."""
        with open(path, "rb") as file:
            return cls()._read(file, path)

    @classmethod
    def open(cls, path: StrPath) -> Self:
        """The same, to be added to. The file is not changed until something is added."""
        if not Path(path).resolve().parent.is_dir():
            raise FileNotFoundError(f"cannot write {path}: there is no such folder")
        if Path(path).exists() and not Path(path).is_file():
            raise ValueError(f"cannot keep results in {path}, which is not a plain file")
        file = open(path, "a+b")  # noqa: SIM115
        try:
            _lock(file, path)
            file.seek(0)
            journal = cls()._read(file, path)
        except BaseException:
            file.close()
            raise
        journal._file = file
        return journal

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            with self._file:
                self.flush(0)

    def changes(self, plan: Plan, version: str) -> list[str]:
        """Why some results so far would not hold under `plan`. An addition is no reason."""
        if self.plan is None or not (self.cells or self.facts):
            return []
        found = [f"Plyward was {self.version} and is {version}"] * (version != self.version)
        for name, was, now in zip(Rules._fields, self.plan.rules, plan.rules, strict=True):
            name = "the budget's unit" if name == "unit" else name
            found += [f"{name} was {was or 'not set'} and is {now or 'not set'}"] * (was != now)
        for kind, stale in zip(("problem", "algorithm"), self._stale(plan), strict=True):
            found += [f"the {kind} {label!r} {how}" for label, how in stale.items()]
        return found

    def _stale(self, plan: Plan) -> Iterator[dict[str, str]]:
        assert self.plan is not None
        for old, new in (
            (self.plan.problems, plan.problems),
            (self.plan.algorithms, plan.algorithms),
        ):
            now = {entry.label: entry.fingerprint for entry in new}
            yield {
                entry.label: "has changed" if entry.label in now else "is gone"
                for entry in old
                if now.get(entry.label) != entry.fingerprint
            }

    def add(self, **record: Any) -> None:
        """Take in one line's worth, and save it."""
        line = json.dumps(record, allow_nan=False, separators=(",", ":")).encode() + b"\n"
        self._take(record)
        if self._file is not None:
            if self._whole >= 0:  # a kill may have torn the last line
                self._file.truncate(self._whole)
                line = (self._joint if self._whole else _HEADER) + line
                self._whole = -1
            self._file.write(line)

    def flush(self, patience: float = _SYNC_SECONDS) -> None:
        """Make the additions safe from a kill and, every so often, from a power cut."""
        if self._file is not None:
            self._file.flush()
            if time.monotonic() - self._synced >= patience:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def _take(self, record: dict[str, Any]) -> None:
        if "rows" in record:
            self.cells[_cell_of(record["rows"][0])] = record["rows"]
        elif "facts" in record:
            self.facts[record["problem"]] = Facts(**record["facts"])
        elif "machine" in record:
            self.machines += [record["machine"]] * (record["machine"] not in self.machines)
        else:
            self._adopt(_plan_of(record["plan"]), str(record["plyward"]))

    def _adopt(self, plan: Plan, version: str) -> None:
        if self.plan is None or (version, plan.rules) != (self.version, self.plan.rules):
            self.cells, self.facts, self.machines = {}, {}, []
        else:
            problems, algorithms = self._stale(plan)
            self.facts = {k: facts for k, facts in self.facts.items() if k not in problems}
            self.cells = {
                cell: rows
                for cell, rows in self.cells.items()
                if cell.problem not in problems
                and cell.algorithm not in algorithms
                and cell.opponent not in algorithms
            }
        self.plan, self.version = plan, version

    def _read(self, file: IO[bytes], path: StrPath) -> Self:
        check_file_size(path, MAX_FILE_BYTES)
        first = file.readline(256)
        if _HEADER.startswith(first) and first != _HEADER:
            return self
        _check_header(first, path)
        self._whole = len(first)
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 2):
            ended = line.endswith(b"\n") or len(line) == MAX_LINE_BYTES
            try:
                if line.strip():
                    self._take(_checked(_DECODER.decode(line.decode()), self.plan))
            except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
                if not ended:  # a kill tore it
                    break
                raise FormatError(
                    f"{path}, line {number} is damaged ({error}): delete that line to run its "
                    "cell again"
                ) from None
            self._whole += len(line)
            self._joint = b"" if ended else b"\n"
        return self


def _check_header(line: bytes, path: StrPath) -> None:
    try:
        header = json.loads(line)
        known, version = header["kind"] == KIND and line.endswith(b"\n"), int(header["version"])
    except (ValueError, TypeError, LookupError, OverflowError):
        known = False
    if not known or version < 1:
        raise FormatError(f"{path} is not a file of Plyward's results, so it is left alone")
    if version > VERSION:
        raise FormatError(
            f"{path} is in results format {version}, and this Plyward reads up to {VERSION}: "
            "upgrade Plyward"
        )


def _lock(file: IO[bytes], path: StrPath) -> None:
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OSError(f"another run is writing to {path}") from None
        except OSError:
            pass  # some network file systems have no locks


def _finite(text: str) -> float:
    if not abs(number := float(text)) <= LARGEST:
        raise ValueError(f"{text:.20} is too large, or not a number")
    return number


def _whole(text: str) -> int:
    _finite(text)
    return int(text)


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite, parse_int=_whole)


def _plan_of(saved: dict[str, Any]) -> Plan:
    entries: dict[str, Any] = {
        kind: [Entry(**each) for each in saved[kind]] for kind in ("problems", "algorithms")
    }
    entries["rules"] = Rules(**saved["rules"])
    return Plan(**saved | entries)


def _checked(record: dict[str, Any], plan: Plan | None) -> dict[str, Any]:
    """A line whose values have the types that the tables count on."""
    typed: list[tuple[Any, Any]] = []
    if "plan" in record:
        plan = _plan_of(record["plan"])
        typed = [(plan.title, str), (plan.games, int), (plan.rules.unit, _TEXT)]
        typed += [(seed, int) for seed in plan.seeds] + [(each, _NUMBER) for each in plan.budgets]
        for entry in (*plan.problems, *plan.algorithms):
            typed += zip(entry, (str, str, dict, str, bool), strict=True)
    elif plan is None:
        raise ValueError("it comes before the experiment's plan")
    for row in record.get("rows", ()):
        typed += [(row.get(name), kind | None) for name, kind in COLUMNS.items()]
        typed += [(row["status"], str), (row.get("floor"), _NUMBER)] + [
            (x, _NUMBER[:2]) for xs in row.get("curve", ()) for x in xs
        ]
    if "rows" in record:
        _check_sides(record["rows"])
    for name, value in record.get("facts", {}).items():
        typed.append((value, _TEXT if name in ("note", "fault") else _NUMBER))
    typed += [(value, str) for value in record.get("machine", {}).values()]
    for value, kind in typed:
        if not isinstance(value, kind):
            raise ValueError(f"{value!r:.40} is out of place")
    if "plan" in record and plan is not None:
        if not (plan.seeds and plan.budgets and plan.problems and plan.algorithms):
            raise ValueError("its plan is empty")
        plan.check_size()
    return record


def _check_sides(rows: list[Row]) -> None:
    """A game that was played has a row for each bot, and any other cell has one."""
    cell = _cell_of(rows[0])
    expected = [cell]
    if cell.opponent is not None and rows[0]["status"] == "ok":
        expected.append(cell._replace(algorithm=cell.opponent, opponent=cell.algorithm))
        scores = sorted(row["score"] for row in rows)
        if scores not in ([0, 1], [0.5, 0.5]) or rows[0]["value"] + rows[1]["value"]:
            raise ValueError("a game's two results do not agree")
        if rows[1]["status"] != "ok" or "course" in rows[1] or type(rows[0]["course"]) is not int:
            raise ValueError("a game's rows are not whole")
    if list(map(_cell_of, rows)) != expected:
        raise ValueError("its rows are not those of one cell")


def _cell_of(row: Row) -> Cell:
    return Cell._make(map(row.get, Cell._fields))
