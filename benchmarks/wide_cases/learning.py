"""Learning."""

import math
from typing import Any

import numpy as np
import pandas as pd
import wide_plain as plain
from wide_models import Pendulum, Sailing

import planning
from planning import Limit
from wide_cases.registry import case, scratch


def _learner(name: str, also: str, planning_steps: int | None = None, **options: Any) -> None:
    @case(name, 10, 10_000, "steps", "Python" * (planning_steps is not None), also)
    def _(size, new):
        model, learn = new(Sailing), getattr(planning, name)
        return (
            lambda: learn(model, Limit(steps=size), seed=0, discount=0.95, **options),
            planning_steps is not None and (lambda: plain.dyna(model, size, planning_steps)),
        )


_learner("q_learning", "QLearning Agent Limit", 0)
_learner("sarsa", "Sarsa", 0)
_learner("expected_sarsa", "ExpectedSarsa", 0)
_learner("td_lambda", "TDLambda", lam=0.8)
_learner("dyna_q", "DynaQ", 5)
_learner("dyna_q_plus", "DynaQPlus", 5)
_learner("prioritized_sweeping", "PrioritizedSweeping")
_learner("trajectory_sampling", "TrajectorySampling", 5)
_learner("r_max", "RMax", max_reward=0)


@case("sarsa, tiles", 10, 10_000, "steps", also="TileCoder")
def _(size, new):
    model, tiles = new(Pendulum), planning.TileCoder(*Pendulum.bounds)
    return lambda: planning.sarsa(model, Limit(steps=size), features=tiles, lam=0.9, seed=0)


@case("Agent, act and observe", 1, 1000, "steps", "Python")
def _(size):
    model = Sailing()
    agent = planning.DynaQ(model, seed=0)

    def ours():
        state = model.start()
        for _ in range(size):
            action = agent.act(state)
            after, reward = plain.sample(model, state, action)
            agent.observe(state, action, reward, after, done := model.terminal(after))
            state = model.start() if done else after

    return ours, lambda: plain.dyna(model, size, 5)


@case("load_agent, saved and read", 9, 2500, "states")
def _(size):
    model, path = Sailing(size), scratch("agent.npz")
    agent = planning.dyna_q(model, Limit(steps=40 * size), seed=0).agent
    return lambda: (agent.save(path), planning.load_agent(path, model))


def _log(size: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    states = rng.integers(size // 30 + 2, size=size + 1)
    actions, rewards = rng.integers(3, size=size), rng.random(size).round(2)
    return {"state": states[:-1], "action": actions, "reward": rewards, "next_state": states[1:]}


@case("fit_model", 10, 100_000, "steps", "SciPy", "LearnedModel")
def _(size):
    log = _log(size).values()
    return lambda: planning.fit_model(*log, discount=0.9), lambda: plain.counted_model(*log)


@case("load_log", 10, 50_000, "steps", "pandas", "load_log")
def _(size):
    pd.DataFrame(_log(size)).to_csv(path := scratch("log.csv"), index=False)
    return (
        lambda: planning.load_log(path, 0.9),
        lambda: plain.counted_model(*(c.to_numpy() for _, c in pd.read_csv(path).items())),
    )


@case("mpc", 10, 300, "samples", "NumPy", "MPC")
def _(size, new):
    model, rng = new(Pendulum), np.random.default_rng(0)
    return (
        lambda: planning.mpc(model, None, Limit(iterations=3), samples=size, horizon=30, seed=0),
        lambda: plain.cross_entropy(size, 30, 3, rng),
    )


@case("fitted_value_iteration", 25, 2500, "points", "NumPy")
def _(size, new):
    model, points = new(Pendulum), math.isqrt(size)
    return (
        lambda: planning.fitted_value_iteration(model, points=points, seed=0),
        lambda: plain.gridded_values(points),
    )
