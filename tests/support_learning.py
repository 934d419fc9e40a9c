"""Small problems and loops that the learning tests share."""

from dataclasses import dataclass

import numpy as np

import planning
from planning.domains.mazes import Maze

MAZE = planning.domains.load("dyna_maze")

AGENTS = {
    "dyna_q": (planning.DynaQ, {}),
    "dyna_q_plus": (planning.DynaQPlus, {}),
    "prioritized_sweeping": (planning.PrioritizedSweeping, {"planning_steps": 2}),
    "trajectory_sampling": (planning.TrajectorySampling, {}),
    "r_max": (planning.RMax, {"max_reward": 1.0}),
    "q_learning": (planning.QLearning, {}),
    "sarsa": (planning.Sarsa, {"lam": 0.8}),
    "expected_sarsa": (planning.ExpectedSarsa, {}),
    "td_lambda": (planning.TDLambda, {"lam": 0.8}),
}


def make(name, problem, **options):
    kind, usual = AGENTS[name]
    return kind(problem, **{"seed": 0, **usual, **options})


@dataclass(frozen=True, eq=False)
class InterpretedMaze(Maze):
    compilable = False


def random_table(seed=0, states=6, actions=3, discount=0.8):
    """A dense random MDP, and its optimal action values by plain value iteration."""
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.full(states, 0.5), (states, actions))
    R = rng.random((states, actions))
    Q = np.zeros_like(R)
    for _ in range(500):
        Q = R + discount * P @ Q.max(axis=1)
    return planning.MDP(P, R, discount, layout="sas"), Q


def own_loop(agent, model, steps, state=None):
    """Run a deterministic model by hand. Gives the transitions, and the state to go on from."""
    state, seen = model.start() if state is None else state, []
    for _ in range(steps):
        action = agent.act(state)
        after, reward = model.step(state, action)
        seen.append((state, action, reward, after, model.terminal(after)))
        agent.observe(*seen[-1])
        state = model.start() if model.terminal(after) else after
    return seen, state


def episode_lengths(name, act, episodes):
    """How long a policy lasts in one of Gymnasium's own environments."""
    import gymnasium

    env, lengths = gymnasium.make(name), []
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        lengths.append(0)
        over = False
        while not over:
            observation, _, terminated, truncated, _ = env.step(act(observation))
            lengths[-1] += 1
            over = terminated or truncated
    return np.array(lengths)
