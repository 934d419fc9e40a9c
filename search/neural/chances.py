"""The chance of each result of a game, as a network forecasts it through a few plies of search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from planning.binding import bind, falls_back
from planning.compiler import kernel
from planning.errors import MissingMethodError
from planning.limit import Limit
from planning.model import Model
from planning.parameters import whole
from planning.rules import Rules, Store
from search.alphabeta.filtering import filter_for
from search.alphabeta.minimax import check_searchable, minimax
from search.lookahead import begin
from search.neural.evaluator import NeuralEvaluator, network_for, results_of
from search.neural.forecasts import Forecaster


@falls_back
def chances(
    game: Model,
    state: Any = None,
    action: Any = None,
    *,
    depth: int = 1,
    evaluator: NeuralEvaluator | None = None,
    **options: Any,
) -> dict[float, float]:
    """The chance of each of a game's `results` for the player to move. They sum to 1.

    Args:
        action: The action to play, as itself or in notation; by default the best.
        depth: How many decisions to search, counting this one.
        evaluator: By default the game's own.
        options: `width`, `inner_width` and `margin`, as for `minimax`.
    """
    check_searchable(game)
    if not (results := results_of(game)):
        raise MissingMethodError(
            f"chances needs results, which {type(game).__name__} does not have"
        )
    evaluator, rules, state = network_for(game, evaluator), bind(game), game.adopt(state)
    depth = whole("depth", depth, 1, 64)
    rules.check_state(state)
    forecaster = Forecaster(rules, evaluator.compile(game))

    _, inner, margin = filter_for(game, Limit(depth=depth), **options) or (0, 0, None)
    below: dict[str, Any] = {"width": inner, "inner_width": inner or None, "margin": margin}

    def best(state: Any, depth: int, options: dict[str, Any]) -> Any:
        return minimax(game, state, Limit(depth=depth), evaluator=evaluator, **options).action

    def forecast(state: Any, action: Any, depth: int, player: int) -> NDArray[np.float64]:
        if depth <= 2:
            root, played = rules.check_state(state), rules.new_store(rules.action, 1)
            played[0] = action
            _forecast(rules, forecaster, root, played, depth, player)
            return forecaster.total[: len(results)].astype(float)
        total = np.zeros(len(results))
        for chance, after, reward in game.outcomes(state, action):
            if game.terminal(after):
                total[results.index(rules.reward_to(player, game.player(state), reward))] += chance
            else:
                total += chance * forecast(after, best(after, depth - 1, below), depth - 1, player)
        return total

    action = best(state, depth, options) if action is None else game.legal_action(state, action)
    found = forecast(state, action, depth, game.player(state))
    return dict(zip(results, (found / found.sum()).tolist(), strict=True))


@kernel
def _forecast(
    rules: Rules, forecaster: Forecaster, root: Store, played: Store, depth: int, player: int
) -> None:
    begin(forecaster.network)
    forecaster.begin(player)
    if depth == 1:
        forecaster.add_action(rules, root[0], played[0], 1.0)
    else:
        forecaster.add_replies(rules, root[0], played[0], 1.0, True)
