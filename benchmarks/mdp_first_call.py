"""The first build and solve of a process, with an empty cache and then with a full one.

python benchmarks/mdp_first_call.py
"""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor

from harness import best_time, print_setting, print_table
from mdp_families import grid, random_sparse

import planning

CASES = {
    "Random, 1,000 states": lambda: random_sparse(1000),
    "Goal grid, 100 x 100": lambda: grid(100, 2, goal=True, discount=0.999),
    "Reward grid, 100 x 100": lambda: grid(100, 2, goal=False, discount=0.999),
    "Goal grid, discount 1": lambda: grid(100, 2, goal=True, discount=1.0),
}


def first_call(name: str) -> float:
    problem = CASES[name]()
    return best_time(lambda: planning.solve(planning.MDP(*problem)), 1)


def cold_and_warm(name: str) -> list[object]:
    with tempfile.TemporaryDirectory() as os.environ["PLYWARD_CACHE"]:
        spawn = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
            return [name, *pool.map(first_call, [name, name])]


if __name__ == "__main__":
    print_setting()
    print_table(["Table", "Cold", "Warm"], map(cold_and_warm, CASES))
