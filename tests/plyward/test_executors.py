import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from support_bots import Pile, exits, hangs_holding_the_gil
from support_comparisons import Corridor, dithers, timeless, walks

import plyward
import search
from planning import Limit
from planning.remote import capacity, submit
from plyward.executors import open_executor

EXPERIMENT = {
    "problems": [Corridor(slip=0.2), Pile()],
    "algorithms": [dithers, "mcts", "random"],
    "budget": {"calls": 20},
    "seeds": 6,
    "episodes": 2,
}


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address="127.0.0.1:0",
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def alone():
    return timeless(plyward.compare(EXPERIMENT))


@pytest.fixture(params=["threads", "pool", "local", "dask"])
def executor(request):
    if request.param == "threads":
        opened = ThreadPoolExecutor(2)
    elif request.param == "pool":
        opened = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
    else:
        dask = request.param == "dask"
        opened = open_executor(
            2, request.getfixturevalue("cluster").scheduler_address if dask else None
        )
    with opened as executor:
        yield executor


def test_any_executor_gives_the_same_comparison_and_takes_the_users_classes(executor, alone):
    class Local(Corridor):
        def start(self):
            return 1

    assert timeless(plyward.compare(EXPERIMENT, executor=executor)) == alone
    method = Local.start
    model, start = submit(executor, lambda model: (model, model.start()), Local(7)).result()
    assert (model, start, capacity(executor)) == (Local(7), 1, 2)
    assert Local.start is method
    assert isinstance(submit(executor, lambda: 1 / 0).exception(), ZeroDivisionError)


def test_any_executor_plays_the_same_self_play_games(executor):
    class Counted(Pile):
        feature_count = 100

        def features(self, state):
            yield state[0], 1.0

    def weights(**where):
        options = {"hidden": 8, "optimiser": "sgd", "seed": 0, **where}
        return search.train_network(Counted(), Limit(episodes=24), **options).evaluator.weights

    assert weights(executor=executor).tolist() == weights(threads=1).tolist()


def test_bots_that_hang_or_crash_forfeit_on_a_cluster_too(cluster):
    with open_executor(scheduler=cluster.scheduler_address) as executor:
        with pytest.warns(plyward.MatchWarning):
            result = plyward.match(
                Pile(), hangs_holding_the_gil, exits, 2, executor=executor, timeout=0.2
            )
        assert [(r.ending, r.culprit) for r in result.records] == [("hang", 0), ("crash", 1)]


def test_cells_that_raise_crash_or_hang_are_recorded_and_the_rest_go_on(tmp_path):
    def troubled(model, seed):
        if seed == 4 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        trouble = {1: lambda: 1 / 0, 2: lambda: os._exit(3), 3: lambda: time.sleep(60)}
        trouble.get(seed, int)()
        return walks(model)

    class Broken(Corridor):
        def outcomes(self, place, action):
            return [(0.5, place, 0.0)]

    with pytest.warns(plyward.ComparisonWarning):
        result = plyward.compare(
            problems=[Corridor(), Broken()], algorithms=[troubled], seeds=6, timeout=0.5, workers=2
        )
    notes = [row["note"] for row in result.rows]
    assert [row["value"] for row in result.rows[:6]] == [0.25, None, None, None, 0.25, 0.25]
    assert notes[1].startswith("ZeroDivisionError")
    assert "test_executors.py, line" in notes[1]
    assert notes[2:4] == ["its process exited with status 3", "no answer within 0.5 s"]
    assert result.failed == 9
    assert "probabilities" in notes[-1]
    assert result.summary()[0]["failed"] == 3


def test_a_broken_process_pool_loses_nothing(tmp_path):
    def kills_the_pool(model, seed):
        if seed == 1 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getppid(), signal.SIGKILL)
        return walks(model)

    with (
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        pytest.warns(RuntimeWarning, match="local processes go on"),
    ):
        result = plyward.compare(
            problems=[Corridor()], algorithms=[kills_the_pool], seeds=3, executor=pool
        )
    assert [row["value"] for row in result.rows] == [0.25] * 3


SCRIPT = """
import os, pathlib, signal, sys
from dataclasses import dataclass
import numpy as np
from distributed import Client
import planning, plyward

PRIZES = np.arange(100_000.0)  # too large to be sent with every batch
KILLED = pathlib.Path("killed").resolve()

@dataclass(frozen=True)
class Doors(planning.Model):
    compilable = False
    def start(self): return 0
    def terminal(self, state): return state == 1
    def actions(self, state): return range(4)
    def step(self, state, door): return 1, float(PRIZES[door])

def guess(model, seed):
    if seed == 5 and not KILLED.exists():
        KILLED.touch()
        os.kill(os.getppid(), signal.SIGKILL)  # the Dask worker that watches this process
    return lambda state: seed % 4

with Client(sys.argv[1]) as client:
    result = plyward.compare(problems=[Doors()], algorithms=[guess], seeds=12, executor=client)
print([round(row["regret"]) for row in result.rows], KILLED.exists())
"""


def test_a_scripts_model_runs_on_dask_and_a_killed_worker_loses_nothing(cluster, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", cluster.scheduler_address]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=120)
    assert printed == f"{[3, 2, 1, 0] * 3} True\n"


def test_new_workers_find_a_users_model_in_the_compile_cache(tmp_path, monkeypatch):
    class Compiled(Pile):
        compilable = True

    def cached():
        plyward.match(Compiled(), "mcts:simulations=5", "random", 8, workers=len(seen) + 1)
        return {path.name: path.stat().st_ino for path in tmp_path.iterdir()}

    monkeypatch.setenv("PLYWARD_CACHE", str(tmp_path))
    seen = []
    for _ in range(2):
        seen.append(cached())
    assert seen[0] == seen[1] != {}  # a kernel that was compiled again would be a new file


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("plyward.executors._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=address), open_executor(scheduler=address):
            pass
