"""Draws five results from Sutton and Barto's *Reinforcement Learning* (2018), and prints them.

    python examples/sutton_barto.py [--quick] [--output sutton_barto.png]

It needs matplotlib: pip install "plyward[plot]".
"""

import argparse
import math

import numpy as np
from matplotlib.figure import Figure

import planning
from planning import Limit


def dyna_maze(axes, runs):
    """Figure 8.2: more planning, fewer episodes."""
    maze = planning.domains.load("dyna_maze")
    for steps in 0, 5, 50:
        curves = [
            planning.dyna_q(maze, Limit(episodes=50), planning_steps=steps, seed=seed).episode_steps
            for seed in range(runs)
        ]
        mean = np.mean(curves, axis=0)
        axes.plot(range(2, 51), mean[1:], label=f"{steps} planning steps")
        episode = np.argmax(mean < 25) + 1
        print(f"Dyna maze, {steps} planning steps: under 25 steps in episode {episode}")
    axes.set(title="Dyna maze", xlabel="Episode", ylabel="Steps in the episode")


def changing_maze(axes, runs, name, steps, planning_steps, kappa):
    """Figures 8.4 and 8.5: the bonus of Dyna-Q+ notices that the walls have moved."""
    maze, title = planning.domains.load(name), name.replace("_", " ").capitalize()
    for label, learn, options in (
        ("Dyna-Q", planning.dyna_q, {}),
        ("Dyna-Q+", planning.dyna_q_plus, {"kappa": kappa}),
    ):
        options |= {"planning_steps": planning_steps, "alpha": 1}
        rewards = [learn(maze, Limit(steps=steps), seed=s, **options).rewards for s in range(runs)]
        totals = np.cumsum(rewards, axis=1)
        axes.plot(totals.mean(axis=0), label=label)
        print(f"{title}, {label}: reward {totals[:, -1].mean():.0f} ± {totals[:, -1].std():.0f}")
    axes.axvline(maze.changes_at, color="grey", linestyle=":")
    axes.set(title=title, xlabel="Step", ylabel="Cumulative reward")


def walks_to_the_goal(agent, maze, steps):
    state = maze.start()
    for _ in range(steps):
        state, _ = maze.step(state, agent.greedy(state))
        if maze.terminal(state):
            return True
    return False


def updates_to_a_short_path(agent, maze, shortest):
    """Only exploration finds a shorter path, so a run that takes over 200 episodes is given up."""
    for _ in range(200):
        agent.train(maze, Limit(episodes=1))
        if walks_to_the_goal(agent, maze, math.floor(1.2 * shortest)):
            return agent.simulated_steps
    return math.inf


def sweeping(axes, runs, scales):
    """Example 8.4: planning updates until the greedy path is within 20% of the shortest."""
    cells = [47 * scale**2 for scale in scales]
    mazes = [(planning.domains.load("dyna_maze", scale=scale), 13 * scale + 1) for scale in scales]
    for alpha, line in (1, "-o"), (0.5, "--o"):
        medians = []
        for kind, colour in (planning.DynaQ, "C0"), (planning.PrioritizedSweeping, "C1"):
            counts = [
                [
                    updates_to_a_short_path(kind(maze, alpha=alpha, seed=seed), maze, shortest)
                    for seed in range(runs)
                ]
                for maze, shortest in mazes
            ]
            medians.append(np.median(counts, axis=1))
            axes.loglog(cells, medians[-1], line, color=colour, label=f"{kind.name}, α = {alpha}")
        for size, dyna, swept in zip(cells, *medians, strict=True):
            print(
                f"Maze of {size} cells, α = {alpha}: Dyna-Q makes {dyna:,.0f} updates and "
                f"prioritized sweeping {swept:,.0f}, {dyna / swept:.1f} times fewer"
            )
    axes.set(title="Prioritized sweeping", xlabel="Cells", ylabel="Median updates to a short path")


def walk_error(walk, lam, alpha, seed):
    """The root mean square error, averaged over the first 10 episodes."""
    agent, errors = planning.TDLambda(walk, lam=lam, alpha=alpha, seed=seed), []
    for _ in range(10):
        agent.train(walk, Limit(episodes=1))
        values = np.zeros(21)
        values[agent.states] = agent.values
        errors.append(np.sqrt(np.mean((values - np.linspace(-1, 1, 21))[1:-1] ** 2)))
    return np.mean(errors)


def random_walk(axes, runs, alphas):
    """Figure 12.8: true online TD(λ) does best between TD(0) and Monte Carlo."""
    walk = planning.domains.load("random_walk")
    for lam in 0, 0.4, 0.8, 0.9, 0.95, 1:
        errors = [np.mean([walk_error(walk, lam, a, seed) for seed in range(runs)]) for a in alphas]
        axes.plot(alphas, errors, label=f"λ = {lam}")
        best = np.argmin(errors)
        print(f"Random walk, λ = {lam}: error {errors[best]:.3f} at its best α, {alphas[best]:.2f}")
    axes.set(title="19-state random walk", xlabel="α", ylabel="RMS error", ylim=(0.2, 0.55))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="average over a few runs only")
    parser.add_argument("--output", default="sutton_barto.png", help="the picture to write")
    options = parser.parse_args(arguments)
    quick = options.quick
    figure = Figure(figsize=(15, 8.5), layout="constrained")
    panels = figure.subplot_mosaic("AABBCC;DDDEEE")
    dyna_maze(panels["A"], 20 if quick else 200)
    changing_maze(panels["B"], 5 if quick else 200, "blocking_maze", 3000, 10, kappa=1e-4)
    changing_maze(panels["C"], 5 if quick else 200, "shortcut_maze", 6000, 50, kappa=1e-3)
    sweeping(panels["D"], 5 if quick else 21, (1, 2) if quick else (1, 2, 3, 4, 6, 8))
    random_walk(panels["E"], 2 if quick else 20, np.linspace(0.15, 1, 4 if quick else 14) ** 2)
    for axes in panels.values():
        axes.legend()
    figure.savefig(options.output, dpi=100)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
