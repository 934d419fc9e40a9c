"""Solves a gridworld, has MCTS play minimax, and writes a comparison to report.html."""

import games
import planning
import plyward
import search
from planning import Limit

ARROWS = {"UP": "^", "RIGHT": ">", "DOWN": "v", "LEFT": "<"}

world = planning.domains.load("four_by_three")
print("The first run compiles each planner, which takes a few seconds.\n")
print("Russell and Norvig's 4 x 3 world")
for method in ("vi", "lp"):
    solution = planning.solve(world, method)
    print(f"  {method}: start value {solution.value:.6f}, error at most {solution.error_bound:.0e}")
ends = {(0, 3): "+1", (1, 3): "-1", (1, 1): "#"}
for row in range(3):
    cells = [
        ends.get(cell) or f"{ARROWS[solution.policy(cell).name]} {solution.value_of(cell):.3f}"
        for cell in ((row, column) for column in range(4))
    ]
    print("".join(f"{cell:>10}" for cell in cells))

game = games.load("connect_four")
print("\nConnect Four: MCTS (X, 200,000 simulations) against minimax (O, depth 12)")
state, reward = game.start(), 0.0
while not game.terminal(state):
    name = ("MCTS", "minimax")[game.player(state)]
    if name == "MCTS":
        found = search.mcts(game, state, Limit(simulations=200_000), seed=0)
    else:
        found = search.minimax(game, state, Limit(depth=12))
    proven = ", proven" if found.proven else ""
    print(
        f"  {name:8} plays {found.move}  ({found.value:+.2f}{proven}, {found.seconds * 1e3:.0f} ms)"
    )
    state, reward = game.step(state, found.action)
print(f"\n{game.draw(state)}\n\n{f'{name} wins' if reward else 'A draw'}.")

print("\nFour planners, each scored against the exact solution")
comparison = plyward.compare(
    title="Plyward's demo",
    problems=["four_by_three:discount=0.95"],
    algorithms=["vi", "lp", "mcts", {"name": "dyna_q", "planning_steps": [0, 20]}],
    budget={"calls": [300, 3000, 30_000]},
    seeds=5,
    episodes=4,
    progress=True,
)
comparison.report("report.html")
print("  Wrote report.html: open it in a browser.")
