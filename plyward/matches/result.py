"""Keeps the score of a match, and says what it shows."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from planning.result import Result
from plyward.matches.elo import PAIR_SCORES, SPRT, estimate
from plyward.matches.play import GameRecord


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class MatchResult(Result):
    """How the first bot did against the second.

    `stop` is "finished" if all were played, "converged" if the SPRT decided, or "interrupted".
    """

    bots: tuple[str, str]
    games: int
    wins: int
    draws: int
    losses: int
    score: float
    """The share of the points, with a draw as a half."""
    elo: float
    """How much stronger the first bot is. Finite even after a clean sweep."""
    elo_lower: float
    elo_upper: float
    """The ends of the 95% interval. One is infinite after a clean sweep."""
    points: float | None
    points_error: float | None
    """Its mean reward a game, with the standard error. None if every reward was -1, 0 or 1."""
    pairs: tuple[int, ...]
    """How many pairs of games gave the first bot 0, 0.5, 1, 1.5 and 2 points."""
    repeats: int
    """Pairs that only replayed an earlier one, and so count for neither Elo nor the SPRT."""
    llr: float | None
    accepted: str | None
    """The SPRT's log-likelihood ratio, and its verdict so far: "H1", "H0" or None."""
    seed: int
    """Plays the same match again."""
    records: tuple[GameRecord, ...]

    headline = (
        "wins", "draws", "losses", "elo", "elo_lower", "elo_upper", "points", "points_error",
        "accepted", "forfeited",
    )  # fmt: skip

    @property
    def forfeits(self) -> list[GameRecord]:
        """The games lost by a crash, a hang, an illegal move or the clock."""
        return [record for record in self.records if record.culprit is not None]

    @property
    def forfeited(self) -> int | None:
        """How many games were forfeited, if any."""
        return len(self.forfeits) or None


def standard_error(games: Iterable[tuple[object, float]]) -> float:
    """That of the mean of (pair, points). The games of a pair are correlated, so it is the unit."""
    pairs = defaultdict(list)
    for pair, points in games:
        pairs[pair].append(points)
    means = [statistics.fmean(each) for each in pairs.values()]
    return statistics.stdev(means) / math.sqrt(len(means)) if len(means) > 1 else math.inf


class Tally:
    """Takes games in any order and counts pairs in theirs, so that workers cannot sway the result.

    Bots that never vary their play replay the same pair whenever an opening comes round again,
    which is no new evidence. With `cycle` openings, repeats are left out until any pair differs.
    """

    def __init__(self, sprt: SPRT | None, cycle: int | None) -> None:
        self.sprt, self.cycle = sprt, cycle
        self.records: dict[int, GameRecord] = {}
        self.pairs = [0] * len(PAIR_SCORES)
        self.repeats = [0] * len(PAIR_SCORES)
        self.llr: float | None = None if sprt is None else 0.0
        self.accepted: str | None = None
        self._counted = 0

    def add(self, record: GameRecord) -> None:
        """Take a game, and count the pairs that are now next in line and whole."""
        records = self.records
        records[record.number] = record
        while not self.accepted and self._counted in records and self._counted + 1 in records:
            self._count(self._counted)
            self._counted += 2
            if self.sprt is not None:
                self.llr = self.sprt.llr(self.evidence())
                self.accepted = self.sprt.accepted(self.llr)
        if self.accepted:  # how many more were played depends on the workers
            self.records = {number: records[number] for number in range(self._counted)}

    def _count(self, number: int) -> None:
        pair = self.records[number], self.records[number + 1]
        points = round(2 * (pair[0].score + pair[1].score))
        self.pairs[points] += 1
        if self.cycle is not None and number >= 2 * self.cycle:
            back = 2 * self.cycle
            earlier = [self.records.get(game.number - back, game) for game in pair]
            if all(game[1:] == same[1:] for game, same in zip(pair, earlier, strict=True)):
                self.repeats[points] += 1
            else:
                self.cycle, self.repeats = None, [0] * len(PAIR_SCORES)

    def standing(self) -> dict[str, Any]:
        """What a progress report shows."""
        shown: dict[str, Any] = {"elo": round(estimate(self.evidence())[0])}
        return shown if self.llr is None else shown | {"llr": round(self.llr, 2)}

    def evidence(self) -> list[float]:
        """The counted pairs by score, without the repeats."""
        return [count - again for count, again in zip(self.pairs, self.repeats, strict=True)]

    def result(self, **fields: Any) -> MatchResult:
        """The result, counting the games that an odd total or an interruption left over."""
        records = tuple(self.records[number] for number in sorted(self.records))
        lone = []
        for record in records[self._counted :]:
            if record.number ^ 1 not in self.records:
                lone.append(record.score)
            elif record.number % 2 == 0:
                self._count(record.number)
        evidence = self.evidence()
        for score in lone if not any(self.repeats) else ():
            evidence[PAIR_SCORES.index(score)] += 0.5
        elo, elo_lower, elo_upper = estimate(evidence)
        scores = [record.score for record in records]
        points = points_error = None
        if any(abs(record.points) not in (0, 1) for record in records):
            distinct = records[: 2 * (self.cycle or 0)] if any(self.repeats) else records
            points = statistics.fmean(record.points for record in records)
            points_error = standard_error((each.number // 2, each.points) for each in distinct)
        return MatchResult(
            games=len(records),
            wins=scores.count(1.0),
            draws=scores.count(0.5),
            losses=scores.count(0.0),
            score=sum(scores) / len(scores) if scores else 0.5,
            elo=elo,
            elo_lower=elo_lower,
            elo_upper=elo_upper,
            points=points,
            points_error=points_error,
            pairs=tuple(self.pairs),
            repeats=sum(self.repeats),
            llr=self.llr,
            accepted=self.accepted,
            records=records,
            **fields,
        )
