"""A small, read-only dict, compiled in as a constant."""

from typing import Any, Final

from planning.compiler.struct import Struct


class Lookup(Struct):
    """Its keys must all have one type, and so must its values."""

    names: Final[tuple[Any, ...]]
    entries: Final[tuple[Any, ...]]

    def __init__(self, names: tuple[Any, ...], entries: tuple[Any, ...]) -> None:
        self.names, self.entries = names, entries

    def position(self, key: Any) -> int:
        for index in range(len(self.names)):
            if self.names[index] == key:
                return index
        return -1

    def __getitem__(self, key: Any) -> Any:
        index = self.position(key)
        if index < 0:
            raise KeyError("a key is not in the dict")
        return self.entries[index]

    def __contains__(self, key: Any) -> bool:
        return self.position(key) >= 0

    def __len__(self) -> int:
        return len(self.names)

    def get(self, key: Any, default: Any = None) -> Any:
        index = self.position(key)
        return default if index < 0 else self.entries[index]

    def keys(self) -> Any:
        return self.names

    def values(self) -> Any:
        return self.entries

    def items(self) -> Any:
        return [(self.names[index], self.entries[index]) for index in range(len(self.names))]
