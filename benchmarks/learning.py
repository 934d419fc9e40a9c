"""Times the learners: python benchmarks/learning.py [dyna] [large] [sweeping] [live] [control]

Every rate is updates over the wall time of a whole public call, real steps included. The Python
peers are written here from the pseudocode in Sutton and Barto's chapter 8. Dyna-Q is tight, on
lists. Prioritized sweeping is as usually published: NumPy rows, dictionaries and `heapq`.
"""

import functools
import heapq
import random
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import gymnasium
import numpy as np
from harness import best_time, print_setting, print_table

import planning
from planning import Limit
from planning.domains.mazes import Maze

MAZE = planning.domains.load("dyna_maze")
Row = tuple[object, ...]


def _epsilon_greedy(values, rng):
    if rng.random() < 0.1:
        return rng.integers(4)
    return rng.choice(np.flatnonzero(values == values.max()))


def python_dyna_q(maze, steps, planning_steps):
    draw, Q = random.Random(0).random, defaultdict(lambda: [0.0] * 4)
    seen, model, state = set(), [], maze.start()
    for _ in range(steps):
        values = Q[state]
        best = max(values)
        choices = range(4) if draw() < 0.1 else [a for a in range(4) if values[a] == best]
        action = choices[int(draw() * len(choices))]
        after, reward = maze.step(state, action)
        values[action] += 0.1 * (reward + 0.95 * max(Q[after]) - values[action])
        if (state, action) not in seen:
            seen.add((state, action))
            model.append((values, action, reward, Q[after]))
        for _ in range(planning_steps):
            past, taken, paid, then = model[int(draw() * len(model))]
            past[taken] += 0.1 * (paid + 0.95 * max(then) - past[taken])
        state = maze.start() if maze.terminal(after) else after
    return steps * planning_steps


def python_sweeping(model, steps, planning_steps, alpha, theta):
    rng, Q = np.random.default_rng(0), defaultdict(lambda: np.zeros(4))
    seen, sources, queue, queued = {}, defaultdict(set), [], {}
    state, updates = model.start(), 0

    def error(pair):
        after, reward = seen[pair]
        return reward + model.discount * Q[after].max() - Q[pair[0]][pair[1]]

    def push(pair):
        if (priority := abs(error(pair))) > max(theta, queued.get(pair, 0)):
            queued[pair] = priority
            heapq.heappush(queue, (-priority, pair))

    for _ in range(steps):
        pair = state, int(_epsilon_greedy(Q[state], rng))
        after, _ = seen[pair] = model.step(*pair)
        sources[after].add(pair)
        push(pair)
        last = updates + planning_steps
        while queue and updates < last:
            priority, pair = heapq.heappop(queue)
            if queued.get(pair) == -priority:
                del queued[pair]
                Q[pair[0]][pair[1]] += alpha * error(pair)
                updates += 1
                for source in sources[pair[0]]:
                    push(source)
        state = model.start() if model.terminal(after) else after
    return updates


def rate(work) -> float:
    """Millions a second of whatever `work` counts. The first call compiles."""
    return work() / best_time(work, repeats=3, patience=0.3) / 1e6


def dyna() -> Iterator[Row]:
    def ours(learn, problem, steps, planning_steps):
        options = {"planning_steps": planning_steps, "seed": 0}
        return rate(lambda: learn(problem, Limit(steps=steps), **options).simulated_steps)

    for planning_steps in 5, 50, 1000:
        steps = 30_000_000 // (planning_steps + 30)
        peer = rate(lambda n=planning_steps: python_dyna_q(MAZE, 300_000 // (n + 10), n))
        yield (
            "Dyna-Q, maze",
            planning_steps,
            ours(planning.dyna_q, MAZE, steps, planning_steps),
            peer,
        )
    yield "Dyna-Q+, maze", 50, ours(planning.dyna_q_plus, MAZE, 300_000, 50), ""
    yield "Trajectory sampling, maze", 50, ours(planning.trajectory_sampling, MAZE, 50_000, 50), ""
    lake = planning.from_gymnasium("FrozenLake8x8-v1", discount=0.99)
    yield "Dyna-Q, slippery FrozenLake 8 × 8", 50, ours(planning.dyna_q, lake, 100_000, 50), ""


@dataclass(frozen=True, eq=False)
class Scattered(Maze):
    """Starts anywhere, so that every state is soon met."""

    def sample_start(self, rng):
        while True:
            cell = int(rng.random() * len(self.cells)), int(rng.random() * self.cells.shape[1])
            if self.cells[cell] == 46:
                return cell


def _bytes(struct) -> int:
    return sum(
        part.nbytes if isinstance(part, np.ndarray) else _bytes(part)
        for part in vars(struct).values()
        if isinstance(part, np.ndarray | planning.compiler.Struct)
    )


def large() -> Iterator[Row]:
    for scale in 5, 15, 47, 148:
        layout = planning.domains.load("dyna_maze", scale=scale)
        maze = Scattered(layout.cells, layout.origin)
        options = {"max_episode_steps": 50, "history": 0}
        agent = planning.DynaQ(maze, planning_steps=50, epsilon=1, seed=0)
        agent._learner.planner.steps = 0  # to fill the model quickly
        agent.train(maze, Limit(steps=12 * 47 * scale**2), **options)
        speeds = []
        for agent._learner.planner.steps, steps in (50, 200_000), (1000, 15_000):
            train = functools.partial(agent.train, maze, Limit(steps=steps), **options)
            speeds.append(rate(lambda train=train: train().simulated_steps))
        states, pairs = agent._learner.values.states - 1, agent._learner.planner.experience.tried
        held = _bytes(agent._learner) + _bytes(agent._around._packed)
        yield f"{states:,}", f"{pairs:,}", *speeds, held / pairs


def sweeping() -> Iterator[Row]:
    cliff = planning.domains.load("cliff_walking", rows=20, columns=40, discount=0.99)
    for name, model, steps, planning_steps, alpha, theta in (
        ("Maze, 188 states", planning.domains.load("dyna_maze", scale=2), 20_000, 5, 0.5, 1e-4),
        ("Cliff, 800 states", cliff, 20_000, 5, 0.5, 1e-4),
        ("Cliff, 800 states", cliff, 5_000, 50, 1.0, 1e-9),
    ):
        options = {"planning_steps": planning_steps, "alpha": alpha, "theta": theta}

        def work(model=model, steps=steps, options=options):
            return planning.prioritized_sweeping(model, Limit(steps=steps), seed=0, **options)

        began = time.perf_counter()
        updates = python_sweeping(model, steps, **options)
        slow = time.perf_counter() - began
        ours, fast = work().simulated_steps, best_time(work)
        yield (
            name,
            planning_steps,
            ours / fast / 1e6,
            updates / slow / 1e6,
            ours / fast / (updates / slow),
        )


def live() -> Iterator[Row]:
    def bare(env, steps):
        env.reset(seed=0)
        for step in range(steps):
            if any(env.step(step % env.action_space.n)[2:4]):
                env.reset()

    def by_hand(agent, steps):
        state = 0
        for _ in range(steps):
            action = agent.act(state)
            agent.observe(state, action, 0.0, state := (state + action) % 50)

    limit, car = Limit(steps=10_000), planning.domains.load("mountain_car")
    tiles = {"features": "tiles", "lam": 0.9, "seed": 0}
    taxi, hill = gymnasium.make("Taxi-v4"), gymnasium.make("MountainCar-v0")
    for name, steps, work in (
        ("Q-learning, compiled maze", 10**6, lambda: planning.q_learning(MAZE, Limit(steps=10**6))),
        ("SARSA(λ), compiled car", 10**5, lambda: planning.sarsa(car, Limit(steps=10**5), **tiles)),
        ("Taxi alone", 10_000, lambda: bare(taxi, 10_000)),
        (
            "Dyna-Q in Taxi, 50 updates",
            10_000,
            lambda: planning.dyna_q(taxi, limit, planning_steps=50),
        ),
        ("MountainCar alone", 10_000, lambda: bare(hill, 10_000)),
        ("SARSA(λ) in MountainCar", 10_000, lambda: planning.sarsa(hill, limit, **tiles)),
        ("`act` and `observe`, Dyna-Q", 10_000, lambda: by_hand(planning.DynaQ(4), 10_000)),
    ):
        yield name, 1 / rate(lambda work=work, steps=steps: (work(), steps)[1])


def _lengths(name, act, episodes):
    env, lengths = gymnasium.make(name), np.zeros(episodes)
    for seed in range(episodes):
        state, over = env.reset(seed=seed)[0], False
        while not over:
            state, _, terminated, truncated, _ = env.step(act(state))
            lengths[seed] += 1
            over = terminated or truncated
    return f"{lengths.mean():.1f} ({lengths.min():.0f} to {lengths.max():.0f}, {episodes} episodes)"


def control() -> Iterator[Row]:
    car, pole = planning.domains.load("mountain_car"), planning.domains.load("cart_pole")
    controller = planning.MPC(pole, seed=0)
    lengths = _lengths("CartPole-v1", controller.act, 10)
    yield "MPC, one decision", best_time(lambda: controller.act(pole.start())), lengths
    fitted = planning.fitted_value_iteration(car)
    seconds = best_time(lambda: planning.fitted_value_iteration(car), repeats=2)
    yield "Fitted value iteration", seconds, _lengths("MountainCar-v0", fitted.policy, 100)

    def learn():
        return planning.sarsa(
            car, Limit(episodes=1000), features="tiles", lam=0.9, epsilon=0, seed=0
        )

    lengths = _lengths("MountainCar-v0", learn().agent.greedy, 100)
    yield "SARSA(λ), 1,000 episodes", best_time(learn), lengths


PARTS = {
    dyna: ("Learner", "Planning steps", "Million updates/s", "Python"),
    large: (
        "States",
        "Pairs tried",
        "Million updates/s, 50 steps",
        "1,000 steps",
        "Bytes reserved a pair",
    ),
    sweeping: ("Problem", "Planning steps", "Million updates/s", "Python", "Ratio"),
    live: ("Loop", "µs a real step"),
    control: ("Planner", "Seconds", "Episode length in Gymnasium"),
}

if __name__ == "__main__":
    print_setting("numpy", "gymnasium")
    for part, header in PARTS.items():
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            print_table(header, part())
