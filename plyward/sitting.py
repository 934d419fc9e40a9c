"""A game between a person and a bot, with the record that undoing needs."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from games.actions import chosen_action, legal_actions
from games.bots import Bot, Turn
from planning import Model, Stop
from planning.compiler import provides
from planning.model import is_deterministic, supports
from planning.randomness import make_rng, spawn_seeds, stream_seed
from search.repetitions import Repetitions

_FORMALITIES = ("pass", "roll")


class Ply(NamedTuple):
    """One move that was made."""

    player: int
    move: str
    chance: str
    """What chance did, if anything."""
    rewards: tuple[float, ...]
    """By player."""
    after: Any
    chosen: bool
    """Whether the person chose it."""


class Sitting:
    """The state of play. Chance depends on the seed and the ply, so undoing gives no new dice."""

    def __init__(self, game: Model, start: Any, seed: int | None) -> None:
        self._dice, thinking, first = spawn_seeds(seed, 3)
        self.game, self._rng = game, make_rng(thinking)
        self._start = game.sample_start(make_rng(first)) if start is None else start
        self.plies: list[Ply] = []

    @property
    def state(self) -> Any:
        return self.plies[-1].after if self.plies else self._start

    def _states(self) -> list[Any]:
        game: Any = self.game
        earlier = game.history(self._start) if provides(game, "history") else ()
        return [*earlier, self._start, *(ply.after for ply in self.plies)]

    def over(self) -> bool:
        """Whether the game has ended, by its rules or by repetition."""
        seen = Repetitions(self.game)
        return self.game.terminal(self.state) or [seen.add(state) for state in self._states()][-1]

    def totals(self) -> list[float]:
        """Each player's discounted reward so far."""
        totals = np.zeros(self.game.players)
        for number, ply in enumerate(self.plies):
            totals += self.game.discount**number * np.array(ply.rewards)
        return [round(total, 9) + 0.0 for total in totals.tolist()]

    def moves(self) -> list[str]:
        """The legal moves, in notation."""
        return [
            self.game.format_action(self.state, a) for a in legal_actions(self.game, self.state)
        ]

    def formality(self) -> str | None:
        """The only legal move, if it is a pass or a roll, about which nobody need be asked."""
        only, *others = self.moves()
        return only if not others and only.lower() in _FORMALITIES else None

    def ask(self, bot: Bot) -> tuple[Any, float | None]:
        """A bot's action, and its value if the bot is a search."""
        with warnings.catch_warnings():  # Ctrl-C ends the game, so no answer is cut short
            warnings.filterwarnings("ignore", ".* was interrupted")
            answer = bot.choose(self.game, self.state, Turn(self._rng, tuple(self._states()[:-1])))
        if getattr(answer, "stop", None) == Stop.INTERRUPTED:
            raise KeyboardInterrupt
        return chosen_action(self.game, self.state, answer), getattr(answer, "value", None)

    def play(self, action: Any, chosen: bool = False) -> Ply:
        """Make a legal move."""
        game, state, player = self.game, self.state, int(self.game.player(self.state))
        after, reward = game.sample(
            state, action, make_rng(stream_seed(self._dice, len(self.plies)))
        )
        if not isinstance(reward, tuple):
            other = -reward if game.players == 2 else 0.0
            reward = tuple(reward if seat == player else other for seat in range(game.players))
        move, chance = game.format_action(state, action), _chance(game, state, action, after)
        self.plies.append(Ply(player, move, chance, reward, after, chosen))
        return self.plies[-1]

    def undo(self) -> str | None:
        """Take back the person's last choice and all that followed, and say what it was."""
        for number in reversed(range(len(self.plies))):
            if (ply := self.plies[number]).chosen:
                del self.plies[number:]
                return ply.move
        return None


def _chance(game: Any, state: Any, action: Any, after: Any) -> str:
    if provides(game, "format_chance"):
        return str(game.format_chance(state, action, after))
    if is_deterministic(game):
        return ""
    if supports(game, "outcomes") and sum(p > 0 for p, _, _ in game.outcomes(state, action)) == 1:
        return ""
    return f"chance leads to {game.format(after)}"
