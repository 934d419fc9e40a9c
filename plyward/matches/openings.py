"""Where the games of a match start: given positions, then random plies."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import search
from games.actions import random_action
from games.chess import SUFFIXES, is_chess
from planning import FormatError, Limit, Model
from planning.compiler import provides
from planning.files import StrPath

MAX_FILE_BYTES = 1 << 28
"""Files of openings past 256 MiB are refused."""

_TRIES = 200
_SCREENING = Limit(nodes=2000)


class Position(NamedTuple):
    """A position to start from, and the text that it was given as."""

    text: str
    state: Any


class Opening(NamedTuple):
    """Where the bots take over."""

    states: list[Any]
    """The first position's own history, if it has one, and on to where the bots start."""
    moves: list[str]
    lead: float
    """Player 0's reward on the way, less player 1's."""


@dataclass(frozen=True)
class Openings:
    """Each pair takes the next of `positions`, or the game's start, and adds random `plies`."""

    positions: tuple[Position, ...] = ()
    plies: int = 0
    undecided: bool = False
    """Whether to pass over openings that a brief search proves won or lost."""

    def text(self, pair: int) -> str:
        """The position that a pair's moves start from; empty for the game's start."""
        return self.positions[pair % len(self.positions)].text if self.positions else ""

    def draw(self, game: Model, pair: int, rng: np.random.Generator) -> Opening:
        """The opening of a pair."""
        if self.positions:
            start = self.positions[pair % len(self.positions)].state
        else:
            start = game.sample_start(rng)
        for _ in range(_TRIES):
            opening = _walk(game, start, self.plies, rng)
            end = opening.states[-1]
            if not game.terminal(end) and not (self.undecided and _decided(game, end)):
                return opening
        if self.undecided:
            return Opening([start], [], 0.0)
        raise ValueError(
            f"the game was over after {self.plies} random plies from {game.format(start)}, "
            f"{_TRIES} times running: ask for fewer"
        )


VARIETY = Openings(plies=4, undecided=True)
"""For games that would otherwise all be the same."""


def lead_of(game: Model, state: Any, reward: Any) -> float:
    """How much more player 0 gains than player 1 from the reward for an action in `state`."""
    if isinstance(reward, tuple):
        return float(reward[0] - reward[1])
    return 2.0 * float(-reward if game.player(state) else reward)


def read_positions(game: Model, source: StrPath | Iterable[Any], most: int) -> tuple[Position, ...]:
    """The first `most` positions of a file with one to a line, or of a list of texts or states."""
    items: Iterable[tuple[str, Any]]
    if isinstance(source, (str, os.PathLike)) and _is_chess_file(game, source):
        from games.chess.files import read_openings

        items = read_openings(source)
    elif isinstance(source, (str, os.PathLike)):
        items = _lines(Path(source))
    else:
        items = ((f"opening {number}", item) for number, item in enumerate(source, 1))
    positions = []
    for _, (where, item) in zip(range(most), items, strict=False):
        try:
            state = game.parse(item) if isinstance(item, str) else game.adopt(item)
            game.validate(state)
            if game.terminal(state):
                raise ValueError("the game is already over there")
        except (ValueError, TypeError) as error:
            raise FormatError(f"{where}: {error}") from None
        positions.append(Position(item if isinstance(item, str) else game.format(state), state))
    if not positions:
        raise FormatError(f"there are no positions in {source}")
    return tuple(positions)


def _is_chess_file(game: Model, path: StrPath) -> bool:
    return is_chess(game) and Path(path).suffix.lower() in SUFFIXES


def _lines(path: Path) -> Iterable[tuple[str, str]]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise FormatError(f"{path} is over {MAX_FILE_BYTES >> 20} MiB, the most that is read")
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise FormatError(f"{path} is not UTF-8 text: save it as that") from None
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            yield f"{path}, line {number}", line


def _walk(game: Model, state: Any, plies: int, rng: np.random.Generator) -> Opening:
    earlier = game.history(state) if provides(game, "history") else ()  # type: ignore[attr-defined]
    states, lead = [*earlier, state], 0.0
    moves: list[str] = []
    while len(moves) < plies and not game.terminal(state):
        action = random_action(game, state, rng)
        after, reward = game.sample(state, action, rng)
        lead += game.discount ** len(moves) * lead_of(game, state, reward)
        moves.append(game.format_action(state, action))
        states.append(state := after)
    return Opening(states, moves, lead)


def _decided(game: Model, state: Any) -> bool:
    found = search.minimax(game, state, _SCREENING)
    return found.proven and found.value != 0
