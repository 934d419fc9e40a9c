"""The options of MCTS, checked, and the structs that they stand for."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from planning.budget import UNLIMITED, Budget
from planning.compiler import provides
from planning.compiler.snapshot import is_library
from planning.model import supports
from planning.randomness import make_rng
from planning.rules import MAX_ACTIONS, Rules
from search.evaluators import Compiled, value_range
from search.montecarlo.arena import BRANCH_BYTES, Arena, node_type
from search.montecarlo.batches import Batch, Oracle
from search.montecarlo.proofs import Proofs
from search.montecarlo.rave import Rave
from search.montecarlo.returns import Returns
from search.montecarlo.rollouts import MAX_STEPS, Rollouts, useful_steps
from search.montecarlo.selection import Selection
from search.montecarlo.simulate import MAX_DEPTH, STEP, Search
from search.montecarlo.widening import Widening

EQUIVALENCE = 1000.0
_EXPLORATION = {"uct": 0.6, "puct": 1.25, "rave": 0.15}
_ENDLESS_HORIZON = 100  # for a model that has neither an end nor a discount
_PATIENCE = 1 / 8  # the rollouts from a leaf, for each of its actions, before it gets children
_FEW_WORDS = 16
_OBJECT_BYTES = 256  # a guess at a state or action in the interpreter
_MAX_NODES = (1 << 31) - 4 * MAX_ACTIONS


class Settings(NamedTuple):
    """All that shapes a tree. One that was grown under other settings is not reused."""

    puct: bool
    exploration: float | None
    equivalence: float
    prove: bool
    widening: tuple[float, float]
    evaluator: Any
    prior: Callable[[Any, Any], float] | None
    noise: float
    batch: int
    """0 if leaves are valued in the kernel."""
    batch_priors: bool
    rollout_depth: int | None
    depth: int
    megabytes: float
    """Megabytes for each thread."""

    def node_kind(self, rules: Rules) -> np.dtype[np.void]:
        listed = provides(rules.source, "actions")
        extras = ("prior",) * self.puct + ("rave",) * (self.equivalence > 0)
        extras += ("label",) * (self.equivalence > 0 or not listed)
        extras += ("pending",) * (self.batch > 0) + ("state",) * (listed and _keeps_states(rules))
        return node_type(extras, 0 if rules.zero_sum else rules.players)

    def horizon(self, rules: Rules) -> int:
        """How many steps from the root count, or `UNLIMITED`."""
        endless = rules.source.discount == 1 and not provides(rules.source, "terminal")
        return _ENDLESS_HORIZON if endless and self.depth == UNLIMITED else self.depth

    def new_tree(self, rules: Rules, capacity: int) -> Arena:
        kind, action, state = self.node_kind(rules), _OBJECT_BYTES, _OBJECT_BYTES
        if not rules.interpreted:
            action, state = 8 * rules.action.width, 8 * rules.state.width
        size, branching = kind.itemsize + action, not rules.deterministic
        cost = (state + BRANCH_BYTES * branching) / size
        most = min(int(self.megabytes * (1 << 20) / size + cost) + 2, _MAX_NODES)
        return Arena(rules, kind, capacity, most, rules.state, branching, cost)

    def new_rule(self, rules: Rules) -> Selection:
        name = "puct" if self.puct else "rave" if self.equivalence else "uct"
        return Selection(
            rules.players,
            _EXPLORATION[name] if self.exploration is None else self.exploration,
            puct=self.puct,
            equivalence=self.equivalence,
            batched=self.batch > 0,
        )

    def new_search(
        self,
        rules: Rules,
        grown: "Grown",
        valuer: Compiled | Oracle | None,
        rng: np.random.Generator,
        budget: Budget,
    ) -> Search:
        game, (tree, rule, rave) = rules.source, grown
        discount, ceiling = float(game.discount), value_range(game)[1]
        sampled_actions = not provides(game, "actions")
        sampled_outcomes = not rules.deterministic and not supports(game, "outcomes")
        sampled = sampled_actions or sampled_outcomes
        horizon, steps = self.horizon(rules), self.rollout_depth
        if horizon == UNLIMITED and discount == 1:
            horizon = MAX_STEPS
        if steps is None and valuer is None:
            steps = horizon if discount == 1 else useful_steps(discount)
        plain = self.rollout_depth is None and self.depth == UNLIMITED and discount == 1
        hooked = plain and valuer is None and rave is None and _has_rollout(rules, tree)
        hooked &= budget.allowed("steps") == UNLIMITED  # a hook's steps cannot be counted
        batch = None
        if isinstance(valuer, Oracle):
            batch = Batch(rules, valuer, tree, self.batch, self.batch_priors, budget)
            valuer = None
        scratch = rules.new_store(rules.action, MAX_ACTIONS)
        length = MAX_DEPTH + 64 * self.batch
        return Search(
            tree,
            rule,
            Rollouts(scratch, discount, int(steps or 0), valuer, hooked, rave),
            Returns(rules),
            Proofs(rules, ceiling) if self.prove and not sampled else None,
            batch,
            Widening(*map(float, self.widening)) if sampled else None,
            self.prior,
            sampled_actions,
            sampled_outcomes,
            ceiling == math.inf and not rule.eager,
            _PATIENCE if steps else 0.0,
            np.empty(length, STEP),
            rules.new_store(rules.reward, length),
            rng,
            horizon,
        )


def _keeps_states(rules: Rules) -> bool:
    """Whether to store states, rather than replay the actions on each way down.

    The built-in games of a few words step as fast as memory is read, and the size of a state in
    the interpreter is anyone's guess.
    """
    if rules.interpreted or not rules.deterministic or not rules.zero_sum:
        return False
    return rules.state.width > _FEW_WORDS or not is_library(type(rules.source))


def _has_rollout(rules: Rules, tree: Arena) -> bool:
    """Whether the model's own `rollout` gives every player's return."""
    game: Any = rules.source
    return provides(game, "rollout") and (
        rules.zero_sum or isinstance(game.rollout(tree.outcomes[0], make_rng(0)), tuple)
    )


class Grown(NamedTuple):
    """What one thread keeps from search to search."""

    tree: Arena
    rule: Selection
    rave: Rave | None
