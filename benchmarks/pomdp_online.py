"""POMCP on RockSample.

    python benchmarks/pomdp_online.py speed
    python benchmarks/pomdp_online.py return [--n 15 --k 15 --simulations 10000 --episodes 20]
    python benchmarks/pomdp_online.py steady [--simulations 1000000 --episodes 5 --seed 0]

`steady` estimates the same mean as `return` from far fewer episodes, if the model can be solved.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import best_time, print_setting, print_table

import planning
import search
from planning import Limit

SIMULATIONS = 200_000


def speeds() -> Iterator[list[object]]:
    for n, k in (7, 8), (11, 11), (15, 15):
        model = planning.domains.load("rock_sample", n=n, k=k)
        belief = planning.ParticleBelief(model)
        rates = []
        for rollouts in "random", "auto":

            def run(simulations: int = SIMULATIONS) -> None:
                limit = Limit(simulations=simulations, depth=90)
                search.pomcp(model, belief, limit, rollouts=rollouts, seed=0)  # noqa: B023

            run(1)
            rates.append(SIMULATIONS / best_time(run, 3))
        yield [f"RockSample({n},{k})", *rates]


def steady_return(model: planning.Model, agent: search.POMCPAgent, policy: Any, seed: int) -> float:
    """One episode's return, with the luck taken out of it.

    For any value function V, the expected return is V at the start plus the expected discounted
    sum of the actions' advantages under V. A good V leaves that sum with little variance.
    """
    table, rng = policy.model, np.random.default_rng(seed)
    agent.reset(rng)
    state, belief, weight = model.sample_start(rng), planning.start_belief(table), 1.0
    total = policy.value(belief)
    while not model.terminal(state):
        action = agent.act()
        number = table.action_labels.index(action)
        worth = sum(belief[s] * table.reward[table.row(s, number)] for s in np.flatnonzero(belief))
        for seen in table.observation_labels:
            if chance := planning.observation_probability(table, belief, action, seen):
                after = planning.update_belief(table, belief, action, seen)
                worth += model.discount * chance * policy.value(after)
        total += weight * (worth - policy.value(belief))
        state, weight = model.sample(state, action, rng)[0], weight * model.discount
        seen = model.sample_observation(action, state, rng)
        agent.observe(seen)
        belief = planning.update_belief(table, belief, action, seen)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "return", "steady"])
    for name, default in {
        "n": 7,
        "k": 8,
        "simulations": 100_000,
        "episodes": 50,
        "seed": 0,
    }.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--rollouts", default="auto")
    options = parser.parse_args()
    print_setting()
    if options.part == "speed":
        print_table(["Model", "Random legal rollouts, simulations/s", "Guided rollouts"], speeds())
        return
    model = planning.domains.load("rock_sample", n=options.n, k=options.k)
    agent = search.POMCPAgent(
        model, Limit(simulations=options.simulations), rollouts=options.rollouts
    )
    if options.part == "steady":
        policy = planning.solve(model, limit=Limit(iterations=1000)).policy
        seeds = range(options.seed, options.seed + options.episodes)
        returns = np.array([steady_return(model, agent, policy, seed) for seed in seeds])
        print(*returns.round(3), f"\nmean {returns.mean():.3f}, deviation {returns.std():.3f}")
        return
    run = agent.simulate(limit=Limit(episodes=options.episodes), seed=options.seed)
    row = [run.episodes, f"{run.mean:.3f}", f"{run.standard_error:.3f}", run.seconds / run.steps]
    print_table(["Episodes", "Mean return", "Standard error", "Seconds a move"], [row])


if __name__ == "__main__":
    main()
