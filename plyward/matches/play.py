"""Plays one game of a match. Its course depends only on the schedule and the game's number."""

import copy
import enum
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from games.actions import chosen_action, legal_actions
from games.bots import Bot, SearchBot, Turn, UsersBot
from planning import Model, ModelError
from planning.randomness import make_rng, stream_seed
from plyward.faults import describe_error, users_line
from plyward.matches.clocks import HANG_SECONDS, Clock
from plyward.matches.openings import Openings, lead_of
from plyward.workers.stopwatch import Stopwatch
from search.evaluators import value_range
from search.repetitions import Repetitions

_TIE = 1e-9  # rewards that cancel in exact arithmetic may not quite do so in floats


class Ending(enum.StrEnum):
    """How a game ended. All but the first two are forfeits."""

    FINISHED = "finished"
    TOO_LONG = "too long"
    """It reached `max_plies`, and was scored by the rewards so far."""
    ILLEGAL_MOVE = "illegal move"
    CRASH = "crash"
    HANG = "hang"
    TIME = "time"


class GameRecord(NamedTuple):
    """One game. Bots are numbered 0 and 1, in the order that the match was given them."""

    number: int
    """From 0. Games 2k and 2k + 1 are a pair. Bot 0 is player 0 in the even ones."""
    score: float
    """For bot 0: 1, 0.5 or 0."""
    opening: str
    """The position that `moves` start from; empty for the game's start."""
    moves: tuple[str, ...]
    """In the game's notation, random opening plies included."""
    ending: Ending
    culprit: int | None = None
    """The bot that forfeited."""
    reason: str | None = None
    points: float = 0.0
    """Bot 0's reward. A forfeit costs as much as the worst loss, or 1 if that is not known."""


@dataclass(frozen=True)
class Schedule:
    """All that decides the games of a match."""

    game: Model
    bots: tuple[Bot, Bot]
    seed: int
    openings: Openings = field(default_factory=Openings)
    clock: Clock | None = None
    timeout: float | None = None
    max_plies: int = 10_000

    def rng(self, *stream: int) -> np.random.Generator:
        """One of the match's independent random streams."""
        return make_rng(stream_seed(self.seed, *stream))

    def forfeit(
        self, number: int, moves: list[str], culprit: int, ending: Ending, reason: str
    ) -> GameRecord:
        """The record of a game that bot `culprit` lost by its own fault."""
        opening = self.openings.text(number // 2)
        worst = -value_range(self.game)[0]
        points = (2 * culprit - 1) * (worst if 0 < worst < math.inf else 1.0)
        return GameRecord(
            number, float(culprit), opening, tuple(moves), ending, culprit, reason, points
        )

    def overdue(self, allowed: float) -> tuple[Ending, str]:
        """The ending and the reason when a bot takes more than the `allowed` seconds."""
        if self.clock is not None and allowed not in (self.timeout, HANG_SECONDS):
            return Ending.TIME, "its clock ran out"
        return Ending.HANG, f"no answer within the timeout of {allowed:g} s"


Observer = Callable[[int, Any, Any, Any, float], None]
"""Is told of each move: the bot's number, the state, the action, the answer and the seconds."""


class _Forfeit(Exception):  # noqa: N818
    """Its arguments are the culprit, the ending and the reason."""


class _Seat:
    """A bot in one game, with its clock and its random numbers."""

    def __init__(self, schedule: Schedule, number: int, index: int, watch: Stopwatch) -> None:
        self.schedule, self.index, self.watch = schedule, index, watch
        self.bot = schedule.bots[index]
        self.rng = schedule.rng(number, 1 + index)
        self.left = schedule.clock.start if schedule.clock else math.inf

    def prepare(self) -> None:
        allowed = max(self.schedule.timeout or 0, HANG_SECONDS)
        allowed = math.inf if self.bot.watches_its_start else allowed
        self._run(allowed, self.bot.new_game, self.schedule.game, preparing=True)
        if clock := self.schedule.clock:
            self._run(allowed, self.bot.expect_time, clock.allot(self.left), preparing=True)

    def move(self, states: list[Any], opponent: "_Seat", observe: Observer | None) -> Any:
        game, clock, timeout = self.schedule.game, self.schedule.clock, self.schedule.timeout
        state = states[-1]
        legal_actions(game, state)  # a dead end is the game's fault, and no forfeit
        history = tuple(states[:-1])
        if clock is None:
            allowed = timeout or HANG_SECONDS
            turn = Turn(self.rng, history, progress=False if timeout else self.watch.alive)
        else:
            allowed = min(self.left + clock.margin, timeout or math.inf)
            turn = Turn(self.rng, history, clock.allot(self.left), self.left)
            if clock.seconds:
                turn = turn._replace(increment=clock.increment, opponents_clock=opponent.left)
        shown = own_copy(state) if isinstance(self.bot, UsersBot) else state
        answer, used = self._run(allowed, self.bot.choose, game, shown, turn)
        if used > allowed and not turn.progress:
            raise _Forfeit(self.index, *self.schedule.overdue(allowed))
        if clock is not None:
            self.left = clock.after(self.left, used)
        try:
            action = chosen_action(game, state, answer)
        except ValueError as error:
            raise _Forfeit(self.index, Ending.ILLEGAL_MOVE, str(error)) from None
        if observe is not None:
            observe(self.index, state, action, answer, used)
        return action

    def _run(
        self, allowed: float, call: Callable[..., Any], *arguments: Any, preparing: bool = False
    ) -> tuple[Any, float]:
        self.watch.start(self.index, allowed)
        try:
            answer = call(*arguments)
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and self.watch.hears_ctrl_c:
                raise
            place = users_line(error)
            if isinstance(self.bot, SearchBot) and (
                isinstance(error, ModelError) or (preparing and not place)
            ):
                raise  # the game or the SPEC is wrong, and every game would end this way
            if preparing and self.bot.watches_its_start and isinstance(error, ValueError):
                raise
            raise _Forfeit(self.index, Ending.CRASH, describe_error(error)) from None
        finally:
            used = self.watch.stop()
        return answer, used


def play_game(
    schedule: Schedule, number: int, watch: Stopwatch | None = None, observe: Observer | None = None
) -> GameRecord:
    """Play game `number` here and now. Only a bot that hangs or kills the process needs a pool."""
    if watch is None:
        with Stopwatch() as watch:
            return play_game(schedule, number, watch, observe)
    game, pair = schedule.game, number // 2
    chance = schedule.rng(2 * pair, 0)  # both games of a pair get one opening, and the same dice
    states, moves, lead = schedule.openings.draw(game, pair, chance)
    for move in moves:
        watch.played(move)
    seats = [_Seat(schedule, number, (number + player) % 2, watch) for player in range(2)]
    repetitions, over = Repetitions(game), False
    for state in states:
        over = repetitions.add(state)
    try:
        for seat in seats:
            seat.prepare()
        while not over and len(moves) < schedule.max_plies:
            player = _player(game, state := states[-1])
            action = seats[player].move(states, seats[1 - player], observe)
            after, reward = game.sample(state, action, chance)
            lead += game.discount ** len(moves) * lead_of(game, state, reward)
            moves.append(game.format_action(state, action))
            watch.played(moves[-1])
            states.append(after)
            over = game.terminal(after) or repetitions.add(after)
    except _Forfeit as forfeit:
        return schedule.forfeit(number, moves, *forfeit.args)
    if not math.isfinite(lead):
        raise ModelError(f"a reward was not a finite number, in the game {' '.join(moves)}")
    tie = abs(lead) <= _TIE * game.discount ** len(moves)
    score = 0.5 if tie else float((lead > 0) == (number % 2 == 0))
    ending = Ending.FINISHED if over else Ending.TOO_LONG
    points = 0.0 if tie else lead / (-2 if number % 2 else 2)
    opening = schedule.openings.text(pair)
    return GameRecord(number, score, opening, tuple(moves), ending, points=points)


def _player(game: Model, state: Any) -> int:
    player = game.player(state)
    if player not in (0, 1):
        raise ModelError(f"state {game.format(state)}: player() gave {player!r}, not 0 or 1")
    return int(player)


def own_copy(state: Any) -> Any:
    """A state that a bot can scribble on without changing the game."""
    parts = state if isinstance(state, tuple) else (state,)
    immutable = all(isinstance(part, (int, float, str)) for part in parts)
    return state if immutable else copy.deepcopy(state)
