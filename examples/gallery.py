"""Draws the README's picture: three kinds of planner, each on one model interface."""

from matplotlib.figure import Figure

import games
import planning
import search
from plyward import plots

figure = Figure((14, 4), layout="constrained")
left, middle, right = figure.subplots(1, 3, width_ratios=(1.1, 1, 1.3))

cave = "...#...G/.#.#.#.X/.#...#../.###.#.#/S....X.."
world = planning.domains.load("gridworld", map=cave, slip=0.2, step_reward=-0.01, discount=0.99)
plots.grid(planning.solve(world), ax=left)
left.set_title("A slippery gridworld, solved exactly")

plots.bounds(planning.domains.load("tiger"), ["sarsop", "pbvi"], ax=middle)
middle.set_title("Bounds closing on the tiger POMDP")

tree = search.Tree()
search.mcts(games.load("connect_four"), None, planning.Limit(simulations=10**5), tree=tree, seed=0)
plots.search_tree(tree, nodes=14, depth=2, ax=right)
right.set_title("MCTS opening a game of Connect Four")

figure.savefig("gallery.png", dpi=100)
