"""What a case is, and how one is added."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class Case(NamedTuple):
    """`covers` are the public names that it times. `peer` names what it is compared with."""

    title: str
    covers: list[str]
    tiny: int
    usual: int
    unit: str
    peer: str
    make: Callable[..., Any]

    @property
    def sizes(self) -> str:
        return f"{self.tiny:,}, {self.usual:,} {self.unit}"

    @property
    def takes_model(self) -> bool:
        return "new" in inspect.signature(self.make).parameters

    def prepare(self, size: int, compiled: bool = True) -> tuple[Any, Any]:
        def new(cls: type, *fields: Any) -> Any:
            return (cls if compiled else type(cls.__name__, (cls,), {"compilable": False}))(*fields)

        calls = self.make(size, new) if self.takes_model else self.make(size)
        return calls if isinstance(calls, tuple) else (calls, None)


CASES: list[Case] = []


def case(title: str, tiny: int, usual: int, unit: str, peer: str = "", also: str = "") -> Any:
    """Add a case. Its title starts with the name that it times, and `also` lists any others."""

    def add(make: Callable[..., Any]) -> Any:
        covers = [title.partition(",")[0], *also.split()]
        CASES.append(Case(title, covers, tiny, usual, unit, peer, make))
        return make

    return add


def scratch(name: str) -> Path:
    return Path(os.environ["PLYWARD_SCRATCH"]) / name
