"""Clocks, callbacks and Ctrl-C stop every method, and leave a true bound."""

import signal
import threading
import time
from functools import partial

import numpy as np
import pytest
from support_mdps import slippery_grid

from planning import ConvergenceWarning, Limit, solve
from planning.budget import Budget
from planning.solvers.worker import Worker

GRID = slippery_grid(150, 0.9999, goal=False)


@pytest.fixture(scope="module")
def truth():
    return solve(GRID)


@pytest.mark.parametrize("method", ["auto", "vi", "pi", "mpi", "lp"])
def test_a_clock_stops_every_method(method, truth):
    with pytest.warns(ConvergenceWarning, match="seconds ran out"):
        early = solve(GRID, method, limit=Limit(seconds=0.02))
    assert (early.stop, early.converged) == ("seconds", False)
    assert np.abs(early.values - truth.values).max() <= early.error_bound < np.inf


@pytest.mark.parametrize("criterion", ["total", "average"])
@pytest.mark.parametrize("seconds", [1e-6, 1e-3, 1e-2])
def test_a_clock_stops_the_undiscounted_criteria(criterion, seconds):
    grid = slippery_grid(150, 1.0, goal=criterion == "total")
    with pytest.warns(ConvergenceWarning):
        early = solve(grid, criterion=criterion, limit=Limit(seconds=seconds))
    assert early.lower <= solve(grid, criterion=criterion).value <= early.upper


@pytest.mark.parametrize("method", ["vi", "lp"])
def test_ctrl_c_keeps_the_best_answer_so_far(method, truth, monkeypatch):
    monkeypatch.setattr(Budget, "_last_press", -np.inf)

    def press(report):
        assert "residual" in report.details
        signal.raise_signal(signal.SIGINT)

    with pytest.warns(ConvergenceWarning, match="interrupted"):
        early = solve(GRID, method, progress=press)
    assert early.stop == "interrupted"
    assert early.lower <= truth.value <= early.upper


def test_a_worker_gives_results_and_errors_and_is_ended_when_time_is_up():
    worker, threads = Worker(), threading.active_count()
    try:
        assert worker.run(partial(divmod, 7, 2), Budget("test", None, "calls")) == (3, 1)
        with pytest.raises(ZeroDivisionError):
            worker.run(partial(divmod, 7, 0), Budget("test", None, "calls"))
        hurried = Budget("test", Limit(seconds=0.05), "calls")
        assert worker.run(partial(time.sleep, 1000), hurried) is None
    finally:
        worker.close()
    assert threading.active_count() == threads
