"""Rollouts: each candidate action is played out many times, with a network moving for both sides.

Two things cut the noise and leave the mean alone. All candidates get the same dice. And the luck of
each outcome, as the network sees it, is taken off the result: its expectation is zero.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planning.binding import bind, falls_back
from planning.budget import Budget, ProgressOption
from planning.compiler import kernel
from planning.compiler.primitives import mix, restart
from planning.limit import Limit, Stop
from planning.model import Model
from planning.parameters import whole
from planning.randomness import Seed, make_rng
from planning.result import Result
from planning.rules import Rules, Store, values_in
from search.alphabeta.minimax import check_searchable, minimax
from search.lookahead import begin
from search.neural.evaluator import NeuralEvaluator, network_for, results_of
from search.neural.forecasts import Forecaster
from search.neural.network import OUTPUTS
from search.training.self_play import LONGEST_GAME

_DEFAULT = Limit(episodes=324)


class RolledMove(NamedTuple):
    """What the rollouts of one action came to."""

    move: str
    action: Any
    value: float
    standard_error: float
    chances: dict[float, float]
    """Of each of the game's `results`, if it lists them."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class RolloutResult(Result):
    """The best action by rollouts, and all those that were tried."""

    action: Any
    move: str
    value: float
    standard_error: float
    moves: tuple[RolledMove, ...]
    """Best first."""
    episodes: int
    """For each action."""

    headline = ("move", "value", "standard_error", "episodes")

    def _details(self) -> Iterator[Sequence[Any]]:
        yield "move", "value", "standard_error"
        yield from ((row.move, row.value, row.standard_error) for row in self.moves)


@falls_back
def rollouts(
    game: Model,
    state: Any = None,
    limit: Limit | None = None,
    *,
    evaluator: NeuralEvaluator | None = None,
    actions: Iterable[Any] | int = 5,
    seed: Seed = None,
    threads: int = 1,
    progress: ProgressOption = False,
) -> RolloutResult:
    """Estimate what actions are worth if the network then plays on at depth 1.

    Args:
        limit: Episodes for each action, or seconds; by default 324 episodes.
        evaluator: By default the game's own.
        actions: The actions to try, or how many of the best at depth 1.
    """
    check_searchable(game)
    evaluator, rules, state = network_for(game, evaluator), bind(game), game.adopt(state)
    threads, root = whole("threads", threads, 1, 1024), rules.check_state(state)
    if isinstance(actions, int):
        lines = whole("actions", actions, 1)
        ranked = minimax(game, state, Limit(depth=1), evaluator=evaluator, lines=lines)
        actions = [line.actions[0] for line in ranked.lines]
    played = rules.check_actions(state, [actions] if isinstance(actions, str) else actions)
    if not (legal := values_in(played, 0, len(played))):
        raise ValueError("actions is empty: give at least one, or a number")
    key = int(make_rng(seed).integers(1 << 63))

    def work(number: int, share: Budget) -> NDArray[np.float64]:
        sums = np.zeros((len(legal), OUTPUTS + 2))
        forecaster = Forecaster(rules, evaluator.compile(game))
        if number < share.allowed("episodes"):
            _roll_out(
                rules, forecaster, root, played, make_rng(0), (key, number, threads), sums, share
            )
        return sums

    limit = _DEFAULT if limit is None or limit == Limit() else limit
    with Budget("rollouts", limit, "episodes", (), progress) as budget:
        sums = np.sum(budget.in_threads(threads, work), axis=0)
    moves = [_summary(game, state, *pair, budget.done) for pair in zip(legal, sums, strict=True)]
    moves.sort(key=lambda row: -row.value)
    return RolloutResult(
        action=moves[0].action,
        move=moves[0].move,
        value=moves[0].value,
        standard_error=moves[0].standard_error,
        moves=tuple(moves),
        episodes=budget.done,
        stop=budget.stop or Stop.EPISODES,
        seconds=budget.seconds,
        compiled=not rules.interpreted,
    )


def _summary(game: Model, state: Any, action: Any, sums: Any, episodes: int) -> RolledMove:
    *chances, mean, square = (sums / episodes).tolist()
    error = math.sqrt(max(square - mean**2, 0) / (episodes - 1)) if episodes > 1 else math.inf
    # Taking off the luck can leave a rare result's chance a shade below zero.
    clipped = {r: min(max(p, 0.0), 1.0) for r, p in zip(results_of(game), chances, strict=False)}
    return RolledMove(game.format_action(state, action), action, mean, error, clipped)


@kernel
def _roll_out(
    rules: Rules, forecaster: Forecaster, root: Store, played: Store, rng: np.random.Generator,
    streams: tuple[int, int, int], sums: NDArray[np.float64], budget: Budget,
) -> None:  # fmt: skip
    """Add to each action's sums: of the forecast's lanes, of the value, and of its square."""
    key, number, stride = streams
    while True:
        for index in range(len(played)):
            restart(rng, key ^ mix(number))
            _play_out(rules, forecaster, root[0], played[index], rng)
            value = 0.0
            for lane in range(OUTPUTS):
                sums[index, lane] += forecaster.total[lane]
                value += float(forecaster.total[lane]) * float(forecaster.network.worth[lane])
            sums[index, OUTPUTS] += value
            sums[index, OUTPUTS + 1] += value * value
        number += stride
        if budget.spend(1):
            return


def _play_out(
    rules: Rules, forecaster: Forecaster, state: Any, action: Any, rng: np.random.Generator
) -> None:
    """Each ply adds the mean over its outcomes, and takes off the outcome that came."""
    forecaster.begin(rules.player(state))
    weight = 1.0
    for ply in range(LONGEST_GAME):
        begin(forecaster.network)
        forecaster.add_replies(rules, state, action, weight, True)
        state, weight = rules.sample(state, action, rng)[0], weight * rules.model.discount
        if rules.terminal(state) or weight < 1e-9 or ply == LONGEST_GAME - 1:
            return
        action = forecaster.add_best(rules, state, -weight)
