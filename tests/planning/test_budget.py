import math
import signal

import pytest

import planning
from planning import Limit, Stop
from planning.budget import Budget
from planning.compiler import kernel


@kernel
def _spin(budget):
    while not budget.spend(1):
        pass


@pytest.fixture(autouse=True)
def no_earlier_press(monkeypatch):
    monkeypatch.setattr(Budget, "_last_press", -math.inf)


@pytest.mark.parametrize("spin", [_spin, _spin.py_func])
@pytest.mark.parametrize("threads", [1, 3])
def test_a_counted_limit_is_exact(spin, threads):
    with Budget("test", Limit(steps=10_007), "steps") as budget:
        budget.in_threads(threads, lambda _, share: spin(share))
    assert (budget.done, budget.stop) == (10_007, Stop.STEPS)


def test_the_clock_stops_a_kernel():
    with Budget("test", Limit(seconds=0.01), "steps") as budget:
        _spin(budget)
    assert budget.stop == "seconds"


def test_progress_is_reported_and_can_stop_the_run():
    reports = []

    def watch(progress):
        reports.append(progress)
        return len(reports) == 2

    with Budget("test", None, "steps", progress=watch, details=lambda: {"depth": 3}) as budget:
        _spin(budget)
    assert budget.stop == "interrupted"
    assert 0 < reports[0].done < reports[1].done
    assert reports[1].details == {"depth": 3}


def test_an_error_in_a_progress_callback_stops_all_threads_and_comes_through():
    with (
        pytest.raises(ZeroDivisionError),
        Budget("test", None, "steps", progress=lambda _: 1 / 0) as budget,
    ):
        budget.in_threads(2, lambda _, share: _spin(share))


def press(_):
    signal.raise_signal(signal.SIGINT)


def test_ctrl_c_ends_the_run_and_a_second_one_the_program():
    def run():
        with Budget("test", None, "steps", progress=press) as budget:
            _spin(budget)
        return budget.stop

    with pytest.warns(planning.ConvergenceWarning, match="interrupted"):
        assert run() == "interrupted"
    Budget._last_press = math.inf  # however slow the machine, the next press comes soon after
    with pytest.raises(KeyboardInterrupt):
        run()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize(
    "parts", [{"seconds": 0}, {"seconds": math.nan}, {"depth": -1}, {"nodes": 1.5}, {"steps": "3"}]
)
def test_a_senseless_limit_is_refused(parts):
    with pytest.raises(ValueError, match=next(iter(parts))):
        Limit(**parts)


def test_a_limit_that_an_algorithm_would_ignore_is_refused():
    with pytest.raises(ValueError, match="test cannot be limited by depth: use seconds, steps"):
        Budget("test", Limit(depth=3), "steps")
