"""Reads SPECs: `name:key=value,...`, where the name may be `file.py:Name` or `module:Name`."""

import ast
import hashlib
import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from planning.registry import suggest

_OPTION = re.compile(r"\s*([A-Za-z_][\w-]*)\s*=(.*)", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}

_files: dict[Path, ModuleType] = {}


class Spec(NamedTuple):
    """A name and its options."""

    name: str
    options: dict[str, Any]


def parse_spec(text: str, builtin: Iterable[str] = ()) -> Spec:
    """Split a SPEC. Values are Python literals, or else text.

    After one of the `builtin` names there can only be options, so a slip there is named as one.

    >>> parse_spec("mine.py:Nim:heaps=(3, 4),misere=true")
    Spec(name='mine.py:Nim', options={'heaps': (3, 4), 'misere': True})
    """
    text = text.strip()
    known = set(builtin)
    for colon in re.finditer(":", text):
        name, rest = text[: colon.start()].strip(), text[colon.end() :]
        if _OPTION.match(rest) or plain_name(name) in known:
            return Spec(name, _options(rest, text))
    if "=" in text.partition("(")[0] and not _is_file(text.rpartition(":")[0]):
        raise ValueError(f"cannot read {text!r}: write it as name:key=value,key=value")
    return Spec(text, {})


def split_options(text: str) -> Spec:
    """Split off the options of a SPEC whose name is a command, and so may hold anything.

    >>> split_options("engine --net=a.bin:Skill Level=3,depth=8")
    Spec(name='engine --net=a.bin', options={'Skill_Level': 3, 'depth': 8})
    """
    start = re.search(r":\s*[A-Za-z_][\w -]*=", text)
    if start is None:
        return Spec(text.strip(), {})
    items = (item.partition("=") for item in _items(text[start.start() + 1 :]))
    joined = ",".join("_".join(key.split()) + equals + value for key, equals, value in items)
    return Spec(text[: start.start()].strip(), _options(joined, text))


def plain_name(name: str) -> str:
    """A built-in name as the registries spell it."""
    return name.strip().lower().replace("-", "_")


def is_import(name: str) -> bool:
    """Whether a SPEC's name points into the user's own code."""
    return ":" in name or _is_file(name)


def import_object(name: str) -> Any:
    """What `file.py:Name` or `package.module:Name` refers to."""
    if _is_file(name):
        raise ValueError(f"say what to take from {name}, as in {name}:Name")
    place, _, attribute = name.rpartition(":")
    found: Any = import_file(place) if _is_file(place) else _import_module(place, name)
    for part in attribute.strip().split("."):
        if not hasattr(found, part):
            public = [other for other in dir(found) if not other.startswith("_")]
            raise ValueError(f"{place} has no {attribute!r}: {suggest(part, public)}")
        found = getattr(found, part)
    return found


def import_file(file: str | Path) -> ModuleType:
    """Run a Python file once, as a module that can import the files beside it."""
    path = Path(file).expanduser().resolve()
    if path not in _files:
        if not path.is_file():
            raise FileNotFoundError(f"there is no file {file}")
        # A name of its own, since two files may share a stem, or have that of a library.
        name = f"plyward_file_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
        module = ModuleType(name)
        module.__file__ = str(path)
        _search(str(path.parent))
        sys.modules[name] = module
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        _files[path] = module
    return _files[path]


def call_with(factory: Callable[..., Any], name: str, options: Mapping[str, Any]) -> Any:
    """`factory(**options)`, with a clear error for an option that is unknown or missing."""
    signature = inspect.signature(factory)
    accepted = signature.parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        for key in options:
            if key not in accepted:
                raise ValueError(f"{name} has no parameter {key!r}: {suggest(key, accepted)}")
    try:
        signature.bind(**options)
    except TypeError as error:
        raise ValueError(f"{name} is {error}; give it as {name}:key=value") from None
    return factory(**options)


def _is_file(name: str) -> bool:
    return name.lower().endswith(".py")


def _search(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)  # last, so that a user's `search.py` shadows nothing


def _import_module(module: str, name: str) -> ModuleType:
    _search(os.getcwd())
    if all(part.isidentifier() for part in module.split(".")):
        try:
            return importlib.import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):
                raise  # the module is there, and lacks something itself
    raise ValueError(
        f"cannot find {name!r}: {module!r} is neither a built-in name, a .py file nor a module"
    )


def _options(text: str, spec: str) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for item in filter(str.strip, _items(text)):
        option = _OPTION.match(item)
        if option is None or not option[2].strip():
            raise ValueError(f"in {spec!r}, {item.strip()!r} should read key=value")
        key = option[1].replace("-", "_")
        if key in options:
            raise ValueError(f"in {spec!r}, {key} is given twice")
        options[key] = _value(option[2].strip())
    return options


def _items(text: str) -> Iterator[str]:
    """Split at the commas that are outside brackets and quoted values."""
    depth = start = 0
    for token in re.finditer(r"""(?<==)\s*("[^"]*"|'[^']*')|[][(){},]""", text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "," and depth == 0:
            yield text[start : token.start()]
            start = token.end()
    yield text[start:]


def _value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
