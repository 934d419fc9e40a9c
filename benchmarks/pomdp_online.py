"""POMCP on RockSample.

python benchmarks/pomdp_online.py speed
python benchmarks/pomdp_online.py return [--n 7 --k 8 --simulations 100000 --episodes 50 --seed 0]
"""

import argparse
from collections.abc import Iterator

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "return"])
    for name, default in {"n": 7, "k": 8, "simulations": 100_000, "episodes": 50, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--rollouts", default="auto")
    options = parser.parse_args()
    print_setting()
    if options.part == "speed":
        print_table(["Model", "Random legal rollouts, simulations/s", "Guided rollouts"], speeds())
        return
    model = planning.domains.load("rock_sample", n=options.n, k=options.k)
    agent = search.POMCPAgent(model, Limit(simulations=options.simulations), rollouts=options.rollouts)
    run = agent.simulate(limit=Limit(episodes=options.episodes), seed=options.seed)
    row = [run.episodes, f"{run.mean:.3f}", f"{run.standard_error:.3f}", run.seconds / run.steps]
    print_table(["Episodes", "Mean return", "Standard error", "Seconds a move"], [row])


if __name__ == "__main__":
    main()
