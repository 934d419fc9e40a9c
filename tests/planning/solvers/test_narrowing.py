"""States are renumbered into a narrow band, and runs of successors are summed exactly."""

import numpy as np
import pytest
from scipy import sparse

import planning


def test_policy_iteration_solves_several_shuffled_rings():
    size, rng = 900, np.random.default_rng(0)
    name, place = rng.permutation(size), np.arange(size)
    moves = np.zeros((size, size))
    for step in (-2, -1, 1):  # three rings of 300
        moves[name, name[place // 300 * 300 + (place + step) % 300]] = 1 / 3
    reward = rng.random(size)
    found = planning.solve(planning.MDP(sparse.csr_array(moves), reward, 0.999), "pi")
    assert found.values == pytest.approx(np.linalg.solve(np.eye(size) - 0.999 * moves, reward))
    assert found.converged


@pytest.mark.parametrize("length", [15, 16, 17, 24, 39, 40])
def test_rows_of_consecutive_states_are_summed_to_their_very_end(length):
    size, rng = 50, np.random.default_rng(length)
    moves = np.zeros((size, size))
    for state in range(size):
        first = state % (size - length + 1)
        moves[state, first : first + length] = rng.dirichlet(np.ones(length))
    reward = rng.random(size)
    found = planning.solve(planning.MDP(sparse.csr_array(moves), reward, 0.9), "vi")
    assert found.values == pytest.approx(np.linalg.solve(np.eye(size) - 0.9 * moves, reward))
