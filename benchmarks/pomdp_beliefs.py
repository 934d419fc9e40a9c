"""Exact belief updates a second, called from Python, beside NumPy and SciPy written by hand."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from harness import DATA, best_time, print_setting, print_table

import planning

STEPS = 20_000


def history(model: planning.POMDP) -> list[tuple[int, int] | None]:
    """Random actions and what they show. None begins a new episode, every 20 steps."""
    rng, steps = np.random.default_rng(0), []
    for _ in range(STEPS // 20):
        state = model.sample_start(rng)
        steps.append(None)
        for action in rng.integers(model.n_actions, size=20).tolist():
            state = model.sample(state, action, rng)[0]
            steps.append((action, model.sample_observation(action, state, rng)))
    return steps


def by_hand(model: planning.POMDP, dense: bool) -> Callable[..., Any]:
    """One product with a matrix that is prepared for each action and observation."""
    S, A, moves = model.n_states, model.n_actions, model.matrix()
    likelihoods = model.observation_matrix().toarray().reshape(A, S, -1)
    joint = [[moves[a::A].multiply(seen).T.tocsr() for seen in likelihoods[a].T] for a in range(A)]
    for row in joint:
        for matrix in row:
            matrix.eliminate_zeros()
    joint = [[matrix.toarray() if dense else matrix for matrix in row] for row in joint]

    def update(_: object, belief: Any, action: int, observation: int) -> Any:
        after = joint[action][observation] @ belief
        return after / after.sum()

    return update


def follow(update: Callable[..., Any], model: planning.POMDP, steps: list[Any]) -> Any:
    belief = start = planning.start_belief(model)
    for step in steps:
        belief = start if step is None else update(model, belief, step[0], step[1])
    return belief


def rows() -> Iterator[list[object]]:
    for name, dense in (
        ("tiger.95.POMDP", True),
        ("TagAvoid.pomdp", False),
        ("Hallway2.pomdp", True),
    ):
        model = planning.load(DATA / "pomdp" / name)
        steps, peer = history(model), by_hand(model, dense)
        ours = planning.update_belief
        np.testing.assert_allclose(
            follow(ours, model, steps), follow(peer, model, steps), atol=1e-12
        )
        rates = [STEPS / best_time(lambda: follow(each, model, steps)) for each in (peer, ours)]  # noqa: B023
        yield [name, "NumPy" if dense else "SciPy CSR", *rates, rates[1] / rates[0]]


if __name__ == "__main__":
    print_setting("numpy", "scipy")
    print_table(["File", "Peer", "Peer's updates/s", "Plyward's", "Ratio"], rows())
