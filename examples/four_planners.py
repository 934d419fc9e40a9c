"""Dynamic programming, an LP, Dyna and MCTS on one model, each policy valued exactly."""

import planning
import search
from planning import Limit

world = planning.domains.load("four_by_three", discount=0.95)
states = [state for state in planning.tabulate(world).state_labels if not world.terminal(state)]

dp, lp = planning.solve(world, "vi"), planning.solve(world, "lp")
dyna = planning.dyna_q(world, Limit(episodes=500), planning_steps=20, alpha=0.05, seed=0)
searches = {state: search.mcts(world, state, Limit(simulations=5000), seed=0) for state in states}

print(f"{'':5}{'value':>8}{'regret':>8}{'ms':>8}")
for name, policy, seconds in (
    ("DP", dp, dp.seconds),
    ("LP", lp, lp.seconds),
    ("Dyna", {state: dyna.agent.greedy(state) for state in states}, dyna.seconds),
    (
        "MCTS",
        {state: found.action for state, found in searches.items()},
        sum(found.seconds for found in searches.values()),
    ),
):
    value = planning.evaluate_policy(world, policy).value
    print(f"{name:5}{value:8.4f}{dp.value - value:z8.4f}{1000 * seconds:8.1f}")
