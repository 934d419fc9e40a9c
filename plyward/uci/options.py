"""The options that a GUI can set."""

from typing import Any, NamedTuple


class Option(NamedTuple):
    """Its default's type gives its own: a check, a spin or a string. A button has none."""

    name: str
    default: bool | int | str | None
    least: int = 0
    most: int = 0

    def declaration(self) -> str:
        """Its line in the answer to `uci`."""
        if self.default is None:
            kind = "button"
        elif isinstance(self.default, bool):
            kind = f"check default {str(self.default).lower()}"
        elif isinstance(self.default, int):
            kind = f"spin default {self.default} min {self.least} max {self.most}"
        else:
            kind = "string default <empty>"
        return f"option name {self.name} type {kind}"

    def read(self, text: str) -> Any:
        """The value that `setoption` means."""
        if isinstance(self.default, bool):
            if text.lower() not in ("true", "false"):
                raise ValueError(f"{self.name} is true or false, not {text!r}")
            return text.lower() == "true"
        if isinstance(self.default, int):
            if not (text.isdecimal() and self.least <= int(text) <= self.most):
                raise ValueError(f"{self.name} is from {self.least} to {self.most}, not {text!r}")
            return int(text)
        return "" if text == "<empty>" else text.strip('"')


OPTIONS = (
    Option("Threads", 1, 1, 256),
    Option("Hash", 64, 1, 1 << 16),
    Option("Clear Hash", None),
    Option("MultiPV", 1, 1, 256),
    Option("Ponder", False),  # only tells a GUI that it may send `go ponder`
    Option("Move Overhead", 20, 0, 10_000),
    Option("WeightsFile", ""),
    Option("OwnBook", True),
    Option("BookFile", ""),
)


def read_setting(text: str) -> tuple[str, Any]:
    """The option and the value in `name NAME [value VALUE]`. Case and spaces in names are free."""
    head, _, value = f"{text} ".replace("\t", " ").partition(" value ")
    name = head.strip().removeprefix("name").strip()
    for option in OPTIONS:
        if option.name.replace(" ", "").lower() == name.replace(" ", "").lower():
            return option.name, option.read(value.strip())
    raise ValueError(f"there is no option {name!r}")
