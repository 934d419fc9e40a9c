"""The algorithms that plan at every move, each time with the whole budget."""

import copy
import dataclasses
import inspect
from collections.abc import Iterable
from typing import Any, ClassVar

import planning
import search
from games.bots import Bot, Turn, UsersBot
from games.chess import is_chess
from planning import Limit, Model
from planning.model import is_deterministic
from plyward.comparisons.algorithm import Algorithm, Allowance, UnfitError
from search.online.planner import Options


class Player(Algorithm):
    """A bot. `source` is only copied, so that no two entries share a memory."""

    online = plays = True

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        bot = copy.deepcopy(self.source)
        if isinstance(bot, UsersBot):
            if "limit" in inspect.signature(getattr(bot.player, "choose", bot.player)).parameters:
                bot.options["limit"] = self.offered_limit(allowance)
        elif self.units and (limit := self.limit(allowance)).given():
            bot.limit = limit
        return bot


class Mcts(Player):
    units: ClassVar = {"calls": "steps", "steps": "steps", "simulations": "simulations"}


class Minimax(Player):
    """A node takes one call of the model."""

    units: ClassVar = {"calls": "nodes", "nodes": "nodes", "depth": "depth"}


class Engine(Minimax):
    def check_fit(self, model: Model) -> None:
        if not is_chess(model):
            raise UnfitError("a UCI engine plays only chess")


class Pomcp(Algorithm):
    units: ClassVar = Mcts.units
    online = hidden = True

    @classmethod
    def accepted(cls, name: str) -> Iterable[str]:
        return *(field.name for field in dataclasses.fields(Options)), "particles"

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        return search.POMCPAgent(model, self.limit(allowance), seed=seed, **self.options)


class Mpc(Algorithm):
    units: ClassVar = {"simulations": "simulations", "iterations": "iterations"}
    online = True

    @classmethod
    def accepted(cls, name: str) -> Iterable[str]:
        return inspect.signature(planning.MPC).parameters

    def run(self, model: Model, allowance: Allowance, seed: int) -> Any:
        options = dict(self.options)
        if allowance.unit == "calls":
            repeats = options.setdefault("repeats", 1 if is_deterministic(model) else 16)
            cost = options.get("horizon", planning.MPC.horizon) * repeats
            if cost > allowance.amount:
                raise UnfitError(f"one sequence of actions can take {cost:,} calls")
            allowance = Allowance("simulations", allowance.amount // cost)
        return _Controller(self.limit(allowance), options)


class _Controller(Bot):
    def __init__(self, limit: Limit, options: dict[str, Any]) -> None:
        self.limit, self.options = limit, options
        self._mpc: planning.MPC | None = None

    def new_game(self, game: Model) -> None:
        self._mpc = None

    def choose(self, game: Model, state: Any, turn: Turn) -> Any:
        if self._mpc is None:
            self._mpc = planning.MPC(game, self.limit, seed=turn.rng, **self.options)
        return self._mpc.plan(state)
