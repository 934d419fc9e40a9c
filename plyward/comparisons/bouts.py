"""The games of a round robin, each as two rows of the table."""

import zlib
from typing import Any

from games.bots import Bot, Turn
from planning import Model
from planning.model import is_deterministic
from plyward.comparisons.algorithm import Allowance, UnfitError, unfit_if_refused
from plyward.comparisons.experiment import Experiment
from plyward.comparisons.offline import Solver, Uniform
from plyward.comparisons.online import Mcts
from plyward.comparisons.plan import Cell, Row
from plyward.comparisons.reference import Reference
from plyward.comparisons.scoring import Meter
from plyward.matches.clocks import Clock
from plyward.matches.job import forfeit_for
from plyward.matches.openings import VARIETY, Openings
from plyward.matches.play import GameRecord, Schedule, play_game
from plyward.workers.process import Death
from plyward.workers.stopwatch import Stopwatch

_MARGIN_SECONDS = 0.5
"""Beyond twice a move's budget. A busy machine should not decide a game."""


class Bouts:
    """Plays cells that are games. It keeps the bots of one round robin."""

    def __init__(self, experiment: Experiment) -> None:
        self.models, self.algorithms = experiment.models, experiment.algorithms
        self.rules, self.timeout = experiment.plan.rules, experiment.timeout
        self._bots: dict[tuple[str, Any, str], Bot] = {}

    def play(self, cell: Cell, reference: Reference | None, watch: Stopwatch) -> list[Row]:
        """Play a game. Beside an exact solution, each bot's regret is what its moves gave up."""
        assert cell.opponent is not None
        assert cell.game is not None
        bots = self._bot(cell, cell.algorithm, reference), self._bot(cell, cell.opponent, reference)
        meters, regrets = (Meter(), Meter()), [0.0, 0.0]

        def observe(bot: int, state: Any, action: Any, answer: Any, seconds: float) -> None:
            meters[bot].add(answer, seconds)
            regrets[bot] += 0.0 if reference is None else reference.gap(state, action)

        compiling = watch.compiling
        with unfit_if_refused(built_in=True):
            record = play_game(self._schedule(cell, bots), cell.game, watch, observe)
        sides = [meter.measures() for meter in meters]
        for side, regret in zip(sides, regrets, strict=True):
            side |= Allowance(self.rules.unit, cell.budget).remark(side)
            side["compile_seconds"] = (watch.compiling - compiling) / 2
            side["regret"] = None if reference is None or record.culprit is not None else regret
        return _sides(cell, record, sides)

    def forfeit(self, cell: Cell, death: Death, again: bool) -> list[Row] | None:
        """The rows of a game whose process died by the fault of a bot."""
        if cell.game is None:
            return None
        record = forfeit_for(self._schedule(cell, (Bot(), Bot())), cell.game, death, again)
        return record and _sides(cell, record, [{}, {}])

    def _schedule(self, cell: Cell, bots: tuple[Bot, Bot]) -> Schedule:
        game, plies = self.models[cell.problem], self.rules.opening_plies
        pairing = (self.algorithms[label or ""] for label in (cell.algorithm, cell.opponent))
        varies = not is_deterministic(game) or any(isinstance(x, (Mcts, Uniform)) for x in pairing)
        openings = VARIETY if plies is None and not varies else Openings((), plies or 0)
        seconds = Allowance(self.rules.unit, cell.budget).seconds
        clock = Clock(move_time=seconds, margin=seconds + _MARGIN_SECONDS) if seconds else None
        return Schedule(game, bots, cell.seed, openings, clock, self.timeout)

    def _bot(self, cell: Cell, label: str, reference: Reference | None) -> Bot:
        algorithm, allowance = self.algorithms[label], Allowance(self.rules.unit, cell.budget)
        if isinstance(algorithm, Solver):
            if reference is None:
                raise UnfitError(f"{label} needs the game's exact solution, which was not found")
            return _Perfect(reference)
        if (key := (cell.problem, cell.budget, label)) not in self._bots:
            if self._bots and next(iter(self._bots))[:2] != key[:2]:
                self._bots.clear()
            self._bots[key] = algorithm.run(self.models[cell.problem], allowance, cell.seed)
        return self._bots[key]


class _Perfect(Bot):
    """Plays a game from its exact solution."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference

    def choose(self, game: Model, state: Any, turn: Turn) -> Any:
        table, solution = self.reference.table, self.reference.solution
        action = solution.policy[self.reference.number_of(state)]
        return action if game is table else table.action_labels[action]


def _sides(cell: Cell, record: GameRecord, sides: list[Row]) -> list[Row]:
    """A game's two rows, one for each bot."""
    assert cell.opponent is not None
    course = zlib.crc32("\0".join(record.moves).encode(errors="replace"))
    other = cell._replace(algorithm=cell.opponent, opponent=cell.algorithm)
    rows = [
        cell.row("ok", value=record.points + 0.0, score=record.score, course=course, **sides[0]),
        other.row("ok", value=0.0 - record.points, score=1 - record.score, **sides[1]),
    ]
    for row in rows:
        row |= {"scored": "game", "stop": str(record.ending)}
    if record.culprit is not None:
        rows[record.culprit]["note"] = f"it forfeited ({record.ending}): {record.reason}"
    return rows
