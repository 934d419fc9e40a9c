"""A match as work for worker processes, where a process's death or silence is a forfeit."""

import dataclasses
import pickle
from typing import Any

from planning.remote import pack
from plyward.matches.play import Ending, GameRecord, Schedule, play_game
from plyward.workers.child import seed_globals
from plyward.workers.process import Death
from plyward.workers.stopwatch import NOBODY, Stopwatch


class Games:
    """The job whose items are the games of one schedule."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        # Apart, since one object given as both bots must not share its memory between them.
        bots: Any = tuple(pack(bot, f"the bot {bot.name}") for bot in schedule.bots)
        self._packed = pack(dataclasses.replace(schedule, bots=bots), "the game")

    def __getstate__(self) -> bytes:
        return self._packed

    def __setstate__(self, state: bytes) -> None:
        schedule = pickle.loads(state)
        self.schedule = dataclasses.replace(schedule, bots=tuple(map(pickle.loads, schedule.bots)))

    def run(self, number: int, given: object, watch: Stopwatch) -> GameRecord:
        seed_globals(f"{self.schedule.seed} {number}")
        return play_game(self.schedule, number, watch)

    def judge(self, death: Death, again: bool) -> GameRecord | None:
        """Charge a dead worker's game to the bot that was thinking, or else play it again."""
        if record := forfeit_for(self.schedule, death.number, death, again):
            return record
        if again:
            where = "the game's rules" if death.begun else "loading the game and the bots"
            raise ChildProcessError(f"a worker failed twice in {where}: {death.how}")
        return None


def forfeit_for(schedule: Schedule, number: int, death: Death, again: bool) -> GameRecord | None:
    """The record of game `number`, if a bot is to blame. A kill must happen twice to count."""
    if not death.begun or death.bot == NOBODY or (death.killed and not again):
        return None
    fault = schedule.overdue(death.allowed) if death.hung else (Ending.CRASH, death.how)
    return schedule.forfeit(number, death.moves, death.bot, *fault)
