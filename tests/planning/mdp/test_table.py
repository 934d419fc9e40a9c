"""`MDP` takes each form of table, and names what is wrong with a bad one."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import planning
import search
from planning import MDP, IllegalActionError, Limit, ModelError

RNG = np.random.default_rng(0)
P = RNG.random((4, 3, 4)) * (RNG.random((4, 3, 4)) < 0.6) + np.eye(4)[::-1, None] * 0.1
P /= P.sum(axis=2, keepdims=True)
R = RNG.random((4, 3))
FLAT = P.reshape(12, 4)
ORDER = RNG.permutation(12)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def wide_indices():
    matrix = sparse.csr_array(FLAT)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


FORMS = {
    "csr": lambda: MDP(sparse.csr_matrix(FLAT), R),
    "csc": lambda: MDP(sparse.csc_array(FLAT), R.ravel()),
    "64-bit indices": lambda: MDP(wide_indices(), R),
    "flat": lambda: MDP(FLAT, R),
    "fortran": lambda: MDP(np.asfortranarray(FLAT), np.asfortranarray(R)),
    "strided": lambda: MDP(P.repeat(2, axis=2)[:, :, ::2], R),
    "lists": lambda: MDP(P.tolist(), R.tolist()),
    "by action": lambda: MDP(P.transpose(1, 0, 2), R),
    "stacked by action": lambda: MDP(P.transpose(1, 0, 2).reshape(12, 4), R, layout="(A, S, S)"),
    "matrix list": lambda: MDP([sparse.csr_array(P[:, a]) for a in range(3)], R),
    "sparse cube": lambda: MDP(sparse.coo_array(P), sparse.csr_array(R)),
    "by transition": lambda: MDP(P, R[:, :, None].repeat(4, axis=2)),
    "rows": lambda: MDP(FLAT[ORDER], R.ravel()[ORDER], s_indices=ORDER // 3, a_indices=ORDER % 3),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form):
    mdp = FORMS[form]()
    assert (mdp.n_states, mdp.n_actions) == (4, 3)
    for state, action in np.ndindex(4, 3):
        chances = np.zeros(4)
        for chance, after, reward in mdp.outcomes(state, action):
            chances[after] += chance
            assert reward == pytest.approx(R[state, action])
        assert chances == pytest.approx(P[state, action])


def test_rewards_by_transition_are_kept_for_sampling():
    mdp = MDP([[0.5, 0.5], [0, 1]], [[[2.0, 6.0]], [[0, 0]]])
    assert mdp.reward.tolist() == [4, 0]
    assert {mdp.sample(0, 0, RNG) for _ in range(50)} == {(0, 2.0), (1, 6.0)}


def test_a_cube_with_as_many_actions_as_states_needs_a_layout():
    cube = np.eye(3)[RNG.integers(3, size=(3, 3))]
    with pytest.raises(ModelError, match="layout="):
        MDP(cube, np.zeros((3, 3)))
    by_action = MDP(cube, np.zeros((3, 3)), layout="ass")
    assert (by_action.matrix().toarray().reshape(3, 3, 3) == cube.transpose(1, 0, 2)).all()


NAMES = {"states": list("abcd"), "actions": ["x", "y", "z"]}
TWICE = {"s_indices": [0, 1, 1], "a_indices": [0, 2, 2], **NAMES}


@pytest.mark.parametrize(
    ("P", "R", "options", "message"),
    [
        (changed(P, (1, 2), 0.225), R, NAMES, "state 'b', action 'z': .* sum to 0.9, not 1"),
        (changed(P, (3, 1, 0), np.nan), R, {}, "state 3, action 1: .* NaN"),
        (changed(P, (0, 0), [2, -1, 0, 0]), R, {}, "state 0, action 0: .* -1"),
        (changed(P, (2, 0), 0), R, {}, "state 2, action 0: .* sum to 0, .* allowed="),
        (P, changed(R, (2, 1), np.nan), {}, "state 2, action 1: the reward is NaN"),
        (P, changed(R, (2, 1), np.inf), {}, "state 2, action 1: the reward is inf"),
        (P, changed(R, 1, -np.inf), {}, "state 1: every action"),
        (FLAT[:3], [0, 0, 0], TWICE, "state 'b', action 'z': it is given twice"),
        (FLAT[:2], [0, 0], {"s_indices": [0, 4], "a_indices": [0, 0]}, "s_indices must lie in"),
        (changed(np.full((50, 50), 0.02), (7, 9), -1), 0, {}, "state 7, .* of state 9 is -1"),
        (P, R.T, {}, r"R has shape \(3, 4\)"),
        (FLAT[:11], R, {}, r"not \(S\*A, S\)"),
        (P[0, 0], R, {}, "P must be"),
        (P * 1j, R, {}, "real numbers"),
        ([[1.0], [0.5, 0.5]], R, {}, "regular array"),
        (P, R, {"discount": 1.5}, "discount must be between 0 and 1"),
        (P, R, {"discount": np.nan}, "discount must be between 0 and 1"),
        (P, R, {"start": 4}, "start must be a state"),
        (P, R, {"start": [0.5, 0.1, 0.1, 0.1]}, "sum to 0.8"),
        (P, R, {"states": list("abca")}, "'a' is named twice"),
        (P, R, {"actions": ["x"]}, "3 actions, but 1"),
        (P, R, {"player": [0, 1, 2, 0]}, "player must be 0 or 1"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(P, R, options, message):
    with pytest.raises(ModelError, match=message):
        MDP(P, R, **options)


@pytest.mark.parametrize(
    ("part", "value"),
    [(0, [0, 9, 2]), (0, [0, -1, 2]), (1, [0, -1]), (2, [0, 7, 2]), (3, [1, 2]), (3, [-1, 0])],
)
def test_raw_rows_that_point_out_of_range_are_refused(part, value):
    parts = [[0, 1, 2], [0, 0], [0, 1, 2], [1, 0], [1.0, 1.0]]
    MDP.from_rows(*parts, reward=[0, 0], discount=0.9)
    parts[part] = value
    with pytest.raises(ModelError):
        MDP.from_rows(*parts, reward=[0, 0], discount=0.9)


def test_a_fault_far_into_a_large_table_is_found():
    matrix = sparse.eye_array(400_000, format="csr")
    matrix.data[345_678] = 0.5
    with pytest.raises(ModelError, match="state 345678, action 0"):
        MDP(matrix, np.zeros(400_000))


def test_rows_that_nearly_sum_to_one_are_meant_as_one():
    thirds = np.full((3, 3), 0.333333)
    assert planning.solve(MDP(thirds, np.ones(3), 0.999)).value == pytest.approx(1000, abs=1e-6)
    assert (thirds == 0.333333).all()


def test_stored_zeros_are_no_transitions():
    matrix = sparse.csr_array(([0.0, 1.0, 0.0, 1.0], [0, 1, 0, 1], [0, 2, 4]))
    assert list(MDP(matrix, [1, 0]).outcomes(0, 0)) == [(1.0, 1, 1.0)]
    assert planning.solve(MDP(matrix, [1, 0])).value == 1


@pytest.mark.parametrize("dense", [False, True])
def test_later_changes_to_the_callers_arrays_do_not_reach_the_table(dense):
    matrix, rewards = np.full((40, 40), 1 / 40), np.arange(40.0)
    matrix = matrix if dense else sparse.csr_array(matrix)
    mdp = MDP(matrix, rewards, 0.5)
    for array in [matrix] if dense else [matrix.data, matrix.indices, matrix.indptr]:
        array[:] = 10**6
    rewards[:] = 0
    assert planning.solve(mdp).value == pytest.approx(19.5)
    with pytest.raises(ValueError, match="read-only"):
        mdp.successor[0] = 99
    with pytest.raises(AttributeError, match="replace"):
        mdp.discount = 2


def test_without_a_copy_the_table_takes_the_arrays_over():
    matrix = sparse.csr_array(FLAT)
    mdp = MDP(matrix, R, 0.9, copy=False)
    assert np.shares_memory(mdp.probability, matrix.data)
    assert planning.solve(mdp).value == planning.solve(MDP(P, R, 0.9)).value


def test_labels_name_the_start_the_ends_and_the_notation():
    mdp = MDP(P, R, 0.9, start={"b": 0.25, "c": 0.75}, terminal=["d"], **NAMES)
    assert list(mdp.starts()) == [(0.25, 1), (0.75, 2)]
    assert [mdp.terminal(state) for state in range(4)] == [False, False, False, True]
    assert (mdp.parse("c"), mdp.format(1), mdp.parse_action(0, "y")) == (2, "b", 1)
    assert mdp.replace(start="a", discount=0.5).start() == 0
    assert pickle.loads(pickle.dumps(mdp)).format(2) == "c"
    with pytest.raises(IllegalActionError):
        MDP(P, R, allowed=np.tile([1, 0, 1], (4, 1))).apply(0, 1)


def test_a_table_is_a_model_that_searches_compiled():
    # Player 1 answers the tempting move by taking 5; the modest one ends the game.
    table = np.eye(3)[[[1, 2], [2, 2], [2, 2]]]
    game = MDP(table, [[3, 1], [5, 0], [0, 0]], player=[0, 1, 0])
    planning.check_model(game)
    found = search.mcts(game, 0, Limit(simulations=200), seed=0)
    assert (found.action, found.compiled) == (1, True)
    assert planning.solve(game).values.tolist() == [1, 5, 0]
