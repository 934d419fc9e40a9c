"""A wrong argument gives the right result or an exception: no crash, hang or silent misread."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from support_models import ROOT

import planning


@pytest.mark.parametrize("group", ["tables", "pomdps", "learning", "search", "built_in"])
def test_each_public_call_survives_each_wrong_argument(group):
    command = [sys.executable, str(ROOT / "tests" / "support_wrong.py"), group]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    run = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (run.returncode, run.stdout) == (0, "done\n"), run.stderr[-3000:]


def test_a_sparse_matrix_whose_offsets_fall_is_refused():
    wrong = sparse.csr_array(np.eye(3))
    wrong.indptr[:] = 0, 3, 0, 0
    with pytest.raises(planning.ModelError, match="R is not a sound CSR matrix"):
        planning.MDP(np.eye(3), wrong)
    with pytest.raises(planning.ModelError, match="O is not a sound CSR matrix"):
        planning.POMDP(np.eye(3), wrong, 0.0)


@pytest.mark.parametrize("state", [(2, -7), (2, 0, 0), (99, 0)])
def test_an_agent_refuses_a_state_that_its_model_does_not_have(state):
    agent = planning.DynaQ(planning.domains.load("dyna_maze"))
    for attempt in agent.act, agent.value, lambda after: agent.observe((2, 0), 1, 0.0, after):
        with pytest.raises(ValueError, match=r"whole number|row, column"):
            attempt(state)
    assert agent.states == [(2, 0)]


def test_numbers_of_actions_may_be_floats_or_text():
    assert planning.AlphaPolicy(np.eye(2), [1.0, "0"]).actions.tolist() == [1, 0]
    with pytest.raises(ValueError, match="'listen' is not among the actions"):
        planning.AlphaPolicy(np.eye(2), ["listen", "open"])


def test_a_solution_whose_policy_was_edited_out_of_range_is_refused():
    world = planning.domains.load("four_by_three")
    solution = planning.solve(world)
    np.asarray(solution.policy)[0] = 99
    with pytest.raises(planning.IllegalActionError, match="action number 99"):
        planning.simulate(world, solution)
