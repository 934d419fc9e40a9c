"""How every command prints its result: strict JSON, or aligned text."""

import dataclasses
import enum
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer

from plyward.text import aligned, one_line

INTERRUPTED = 130
"""The exit status after Ctrl-C."""

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def report(fields: Mapping[str, Any], as_json: bool, text: str | None = None) -> None:
    """Print a command's result, as its last act: an interrupted run exits here.

    Without `as_json` this prints `text`, or else `fields` one to a line.
    """
    if as_json:
        print(json.dumps(plain(fields), allow_nan=False))
    else:
        print(format_fields(fields) if text is None else text)
    if fields.get("stop") == "interrupted":
        raise typer.Exit(INTERRUPTED)


def plain(value: Any) -> Any:
    """`value` in JSON's own types. JSON has no infinity or NaN, so they become null."""
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value, str) else value.name
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, Mapping):
        return {str(plain(key)): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value):
        return plain(fields_of(value))
    return str(value)


def fields_of(result: Any) -> dict[str, Any]:
    """The public fields of a dataclass."""
    names = [field.name for field in dataclasses.fields(result)]
    return {name: getattr(result, name) for name in names if not name.startswith("_")}


def format_fields(fields: Mapping[str, Any]) -> str:
    """A name and its value on each line. Those that are None are left out."""
    return format_table(
        (name.replace("_", " "), value) for name, value in fields.items() if value is not None
    )


def format_table(rows: Iterable[Sequence[Any]], header: Sequence[str] = ()) -> str:
    """Rows in aligned columns."""
    cells = [[format_value(value) for value in row] for row in (header, *rows) if len(row)]
    return aligned(cells)


def format_value(value: Any) -> str:
    """One value for a person to read."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value + 0.0:.9g}"
    if isinstance(value, list):
        return " ".join(map(format_value, value))
    return "-" if value is None else one_line(str(value))
