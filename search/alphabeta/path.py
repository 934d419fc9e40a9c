"""What a line of play has brought so far."""

from typing import Any, NamedTuple

from planning.errors import ModelError
from planning.rules import Rules


class Path(NamedTuple):
    """How a position was reached. Amounts are from the side of the player to move there."""

    gained: float
    """Discounted reward since the root. Scores include it, so windows need no adjusting."""
    weight: float
    """The discount so far."""
    carried: float
    """An incremental evaluator's sum."""
    ply: int
    actions_at: int
    outcomes_at: int
    """Where the stacks are free."""


def gained_after(rules: Rules, mover: int, reward: Any, path: Path) -> float:
    """The mover's total since the root, with one more reward."""
    gained = path.gained + path.weight * rules.reward_to(mover, mover, reward)
    if not abs(gained) < 1e300:
        raise ModelError("a reward is not a finite number; planning.check_model finds where")
    if (
        not rules.zero_sum
        and rules.players == 2
        and abs(reward[0] + reward[1]) > 1e-9 * abs(reward[0])
    ):
        raise ModelError("minimax needs rewards that sum to zero; search.mcts does not")
    return gained


def advance(
    rules: Rules, discount: float, mover: int, after: Any, reward: Any, path: Path
) -> tuple[int, Path]:
    """The path to `after`, and -1 if the turn has passed to the opponent or else 1."""
    sign = 1 if rules.player(after) == mover else -1
    return sign, path._replace(
        gained=sign * gained_after(rules, mover, reward, path),
        weight=path.weight * discount,
        carried=sign * path.carried,
        ply=path.ply + 1,
    )
