"""Cuts a file into statements, and reads the names and numbers in them."""

import math
import re
import unicodedata
from pathlib import Path

import numpy as np

from planning.errors import FormatError
from planning.files import StrPath, check_file_size
from planning.mdp.rows import Floats
from planning.registry import suggest

ANY = -1
"""The index that `*` stands for."""

_PREAMBLE = r"discount|values|states|actions|observations|start(?:\s+(?:in|ex)clude)?"
_FIRST_ENTRY = re.compile(r"(?<!\S)[TOR]\s*:")
_HEAD = re.compile(rf"(?<!\S)((?:{_PREAMBLE})\s*:)", re.IGNORECASE)
# Further down a preamble word must begin its line, so that a state may be called `start`.
_BODY = re.compile(rf"(\s[TOR]\s*:|\n(?:{_PREAMBLE})\s*:)")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)


class StatementError(Exception):
    """What is wrong with the statement being read, and the token at fault if there is one."""

    def __init__(self, cause: str, token: str = "") -> None:
        super().__init__(cause)
        self.token = token


class Source:
    """A file's statements, numbered in order. Line numbers are worked out only for a message."""

    def __init__(self, path: StrPath) -> None:
        self.path = path
        check_file_size(path)
        # Comments in real files come in any encoding, and nothing else needs more than ASCII.
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise FormatError(f"{path} is not UTF-8 text: if it is UTF-16, save it as UTF-8")
        text = unicodedata.normalize("NFC", re.sub(r"#.*", "", text)).replace("−", "-")
        text = " " + text.replace(":", " : ").replace("*", " * ")
        first = _FIRST_ENTRY.search(text)
        cut = first.start() - 1 if first else len(text)
        self._parts = _HEAD.split(text[:cut]) + _BODY.split(text[cut:])[1:]
        words = {part: " ".join(part.lower().split()[:-1]) for part in set(self._parts[1::2])}
        self.keywords = [words[part] for part in self._parts[1::2]]
        """In lower case, such as `t` and `start include`."""
        self.bodies = self._parts[2::2]
        if stray := self._parts[0].split():
            line = 1 + self._parts[0].partition(stray[0])[0].count("\n")
            raise FormatError(
                f"{path}, line {line}: expected a statement such as 'discount: 0.95', not "
                f"{stray[0]!r:.60}; a comment starts with #"
            )

    def error(self, statement: int, cause: object, token: str = "") -> FormatError:
        """An error at the line of a statement, or of a token in it."""
        before = "".join(self._parts[: 2 * statement + 2]).rstrip(": \n\t")
        found = token and re.search(rf"(?<!\S){re.escape(token)}(?!\S)", self.bodies[statement])
        if found:
            before = "".join(self._parts[: 2 * statement + 2]) + found.string[: found.start()]
        line = 1 + before.count("\n")
        return FormatError(f"{self.path}, line {line}: {cause}")


class Names(dict[str, int]):
    """The index that each token stands for among the states, actions or observations."""

    def __init__(self, kind: str, tokens: list[str]) -> None:
        self.kind = kind
        self.labels: list[str] | None = None
        if not tokens:
            raise StatementError(f"{kind}s: needs a count or a list of names")
        refuse_unknown_statement(tokens)
        if len(tokens) == 1 and _NUMBER.fullmatch(tokens[0]):
            if not tokens[0].isdecimal() or not float(tokens[0]):
                raise StatementError(f"the number of {kind}s must be a positive whole number")
            self.count = int(min(float(tokens[0]), 1e30))
        else:
            self.count, self.labels = len(tokens), tokens
            for index, name in enumerate(tokens):
                self._declare(name, index)
        self["*"] = ANY

    def _declare(self, name: str, index: int) -> None:
        if name in self:
            raise StatementError(f"{self.kind} {name!r:.60} is named twice", name)
        if name in ("T", "O", "R", "uniform", "identity"):
            raise StatementError(f"{name!r} is a reserved word: rename that {self.kind}", name)
        if not re.fullmatch(r"[^\W\d][^\s,;\ufffd]*", name) and name != str(index):
            raise StatementError(
                f"{name!r:.60} cannot name one of the {self.kind}s: a name starts with a letter, "
                "and names are separated by spaces",
                name,
            )
        self[name] = index

    def __missing__(self, token: str) -> int:
        if token.isdecimal() and float(token) < self.count:
            self[token] = int(float(token))
            return self[token]
        hint = f"they are numbered 0 to {self.count - 1}"
        if self.labels and not token.isdecimal():
            hint = suggest(token[:60], self.labels[:2000])[:200]
        raise StatementError(f"there is no {self.kind} {token!r:.60}: {hint}", token)

    def describe(self, index: int) -> str:
        """Such as `state 'low'`, for a message."""
        return f"{self.kind} {self.labels[index] if self.labels else int(index)!r}"


def refuse_unknown_statement(tokens: list[str]) -> None:
    """A colon among the values means that a statement began which the format does not have."""
    if ":" in tokens:
        word = tokens[max(tokens.index(":") - 1, 0)]
        raise StatementError(f"'{word:.60}:' is not a statement of this format", word)


def is_number(token: str) -> bool:
    """Whether the format reads this as a number."""
    return bool(_NUMBER.fullmatch(token))


def numbers(tokens: list[str], count: int, what: str, probabilities: bool) -> Floats:
    """Exactly `count` finite numbers."""
    refuse_unknown_statement(tokens)
    if "-" in tokens or "+" in tokens:  # a sign is a token of its own
        tokens = re.sub(r"(?<!\S)([+-]) ", r"\1", " ".join(tokens)).split()
    try:
        values = np.array(tokens, float)
    except ValueError:
        values = np.array([float(token) if is_number(token) else math.nan for token in tokens])
    sound = (values >= 0) & (values <= 1 + 1e-5) if probabilities else np.isfinite(values)
    if not sound.all():
        token = tokens[int(sound.argmin())]
        wanted = "a probability from 0 to 1" if probabilities else "a finite number"
        raise StatementError(f"{what}: expected {wanted}, not {token!r:.60}", token)
    if len(values) != count:
        raise StatementError(f"{what} needs {count} number{'s' * (count > 1)}, not {len(values)}")
    return values
