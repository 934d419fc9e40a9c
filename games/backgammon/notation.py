"""Plays in the usual notation: "13/9 24/23", "bar/22*", "8/5(2) 6/3(2)", "24/18*/13", "6/off"."""

import itertools
import re
from collections.abc import Sequence

from games.backgammon.board import BAR, OFF, OTHER, Position, count, counts
from games.backgammon.moves import PASS, ROLL, played, steps
from planning import IllegalActionError

_LONGEST = 100
_NAMES = {BAR: "bar", OFF: "off"}
_NUMBERS = {"bar": BAR, "b": BAR, "off": OFF, "o": OFF}
_WORDS = {"roll": ROLL, "pass": PASS, "cannot move": PASS, "can't move": PASS, "no move": PASS}
_POINT = r"(?:bar|off|b|o|2[0-5]|1?\d)\*?"
_PATH = re.compile(rf"({_POINT}(?:[/-]{_POINT})+)(?:\(([1-4])\))?\*?", re.ASCII)


def format_play(state: Position, play: int) -> str:
    """The larger die's move comes first, unless the other enters from the bar."""
    if play in (ROLL, PASS):
        return "roll" if play == ROLL else "pass"
    paths: list[list[tuple[int, bool]]] = []  # for each checker: its points, and whether it hit
    moves = steps(play)
    hits: set[int] = set()
    for start, die in moves:
        end = max(start - die, OFF)
        landing = end, end != OFF and end not in hits and count(state, OTHER + BAR - end) == 1
        if landing[1]:
            hits.add(end)
        path = next((path for path in paths if path[-1][0] == start), None)
        if path is None:
            paths.append([(start, False), landing])
        else:  # a point on the way is written only if there was a hit
            path[len(path) - 1 + path[-1][1] :] = [landing]
    if len(paths) == 2 and moves[0][1] < moves[1][1] and paths[0][0][0] != BAR:
        paths.reverse()
    words = []
    routes = [tuple([point for point, _ in path]) for path in paths]
    for points in dict.fromkeys(routes):
        times = routes.count(points)
        stops = [f"{_NAMES.get(point, point)}{'*' * (point in hits)}" for point in points[1:]]
        hits -= set(points[1:])
        words.append("/".join([f"{_NAMES.get(points[0], points[0])}", *stops]))
        words[-1] += f"({times})" * (times > 1)
    return " ".join(words)


def find_play(state: Position, text: str, legal: Sequence[int]) -> int | None:
    """The legal play that moves the checkers as `text` says, in any order, with or without stars.

    A blot is hit on the way only if its point is written, or if there is no other way.
    """
    text = " ".join(text[: _LONGEST + 1].lower().replace(",", " ").replace("–", "-").split())
    if text in _WORDS:
        return _WORDS[text] if _WORDS[text] in legal else None
    found = [_PATH.fullmatch(word) for word in re.sub(r" ?([/(-]) ?", r"\1", text).split()]
    if not found or not all(found) or len(text) > _LONGEST or ROLL in legal:
        return None
    wanted, theirs = counts(state)
    landings: set[int] = set()
    starred: set[int] = set()
    for path in filter(None, found):
        names = re.split("[/-]", path[1])
        points = [int(_NUMBERS.get(name.strip("*"), name.strip("*"))) for name in names]
        if any(start <= end for start, end in itertools.pairwise(points)):
            return None
        wanted[points[0]] -= int(path[2] or 1)
        wanted[points[-1]] += int(path[2] or 1)
        landings.update(points[1:])
        starred.update(p for p, name in zip(points[1:], names[1:], strict=True) if "*" in name)
    blots = {point for point in range(1, BAR) if theirs[BAR - point] == 1}
    fitting = {}
    for play in legal:
        mine, left = counts(played(state, play))
        hit = {point for point in blots if not left[BAR - point]}
        if mine == wanted and hit >= landings & blots | starred:
            fitting[play] = hit
    blocked = any(theirs[BAR - point] > 1 for point in landings - {OFF})
    fewest = min(map(len, fitting.values()), default=0)
    best = [play for play, hit in fitting.items() if len(hit) == fewest and not blocked]
    if len(best) > 1:
        choices = " or ".join(format_play(state, play) for play in best)
        raise IllegalActionError(f"{text!r} does not say which blot is hit: write {choices}")
    return best[0] if best else None
