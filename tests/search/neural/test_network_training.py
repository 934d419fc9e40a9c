"""Self-play against exact solutions, and its checkpoints."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import games
import planning
import search
from planning import Limit
from plyward.executors import open_executor

PIG = games.load("pig", target=20)
SMALL = {"hidden": 16, "batch": 128, "seed": 0}


@dataclass(frozen=True)
class Stall(planning.Model):
    """Buy stock, of which chance then sells some. The afterstate is the stock before the sale."""

    discount: float = 0.8
    feature_count = 4

    def start(self):
        return 0

    def actions(self, stock):
        yield from range(4 - stock)

    def afterstate(self, stock, order):
        return stock + order, min(stock + order, 2) - 0.7 * order - 0.05 * stock

    def outcomes(self, stock, order):
        held, reward = self.afterstate(stock, order)
        for demand in range(3):
            yield 1 / 3, max(held - demand, 0), reward

    def features(self, stock):
        yield stock, 1.0


@dataclass(frozen=True)
class SlowPig(type(PIG)):
    compilable = False


def test_it_learns_the_exact_values_and_policy_of_pig():
    network = search.train_network(PIG, Limit(episodes=60_000), seed=0).evaluator
    exact = planning.solve(PIG)
    table = planning.tabulate(PIG)
    values = dict(zip(table.state_labels, exact.values, strict=True))
    errors, lost = [], []
    for state in [s for s in table.state_labels if s.turn == 0 and not PIG.terminal(s)][::9]:
        errors.append(network.value(PIG, state) - values[state])
        action = search.minimax(PIG, state, Limit(depth=1), evaluator=network).action
        outcomes = PIG.outcomes(state, action)
        lost.append(
            values[state] - sum(p * (r + values[s] * (1 - 2 * s.turn)) for p, s, r in outcomes)
        )
    assert np.sqrt(np.mean(np.square(errors))) < 0.05
    assert np.mean(lost) < 0.002


@pytest.mark.parametrize("targets", ["sampled", "expected"])
def test_afterstate_values_are_the_mean_of_the_exact_values_that_follow(targets):
    planning.check_model(Stall())
    run = search.train_network(Stall(), Limit(episodes=16_000), targets=targets, **SMALL)
    exact = dict(
        zip(planning.tabulate(Stall()).state_labels, planning.solve(Stall()).values, strict=True)
    )
    for held in 2, 3:
        wanted = np.mean([exact[max(held - demand, 0)] for demand in range(3)])
        assert run.evaluator.value(Stall(), held) == pytest.approx(wanted, abs=0.1)


def test_a_temperature_draws_actions_by_their_values():
    @dataclass(frozen=True)
    class Lingering(Stall):
        """Ending at once pays 1 more than lingering for a step."""

        discount: float = 1.0
        afterstate = None

        def terminal(self, state):
            return state == 2

        def actions(self, state):
            yield from range(2 - state)

        def outcomes(self, state, linger):
            yield 1.0, 2 - linger, float(state + linger == 0)

    options = {"temperature": 1.0, "epsilon": 0, "optimiser": "sgd", "hidden": 8, "seed": 0}
    run = search.train_network(Lingering(), Limit(episodes=5000), **options)
    assert run.steps / run.episodes - 1 == pytest.approx(1 / (1 + np.e), abs=0.02)
    assert run.evaluator.value(Lingering(), 0) == pytest.approx(1, abs=0.01)


def test_it_learns_connect_four():
    game, rng = games.load("connect_four"), np.random.default_rng(0)
    network = search.train_network(game, Limit(episodes=30_000), hidden=32, seed=0).evaluator
    points = 0.0
    for number in range(100):  # against the shipped linear evaluator
        state = game.parse("".join(map(str, rng.integers(1, 8, 2))))
        while not game.terminal(state):
            ours = game.player(state) == number % 2
            found = search.minimax(game, state, Limit(depth=1), evaluator=network if ours else None)
            state, reward = game.step(state, found.action)
        points += reward if ours else -reward
    assert points > 0


def test_the_classic_preset_learns_backgammon():
    game = games.load("backgammon")
    run = search.train_network(game, Limit(episodes=30_000), preset="classic", seed=0)
    assert run.evaluator.sizes == (198, 80, 6)
    assert run.regret_curve[0][1] > 0.05
    assert run.regret_curve[-1][1] < 0.0365  # what pubeval loses
    assert search.minimax(game, game.parse("31"), Limit(depth=1), evaluator=run.evaluator).move == (
        "8/5 6/5"
    )


def test_one_seed_gives_the_same_weights_whatever_plays_the_games():
    def weights(**options):
        return search.train_network(PIG, Limit(episodes=100), **SMALL | options).evaluator.weights

    alone = weights(threads=1)
    assert np.array_equal(alone, weights(threads=3))
    assert not np.array_equal(alone, weights(seed=1))
    with ThreadPoolExecutor(2) as threads, open_executor(2) as processes:
        assert np.array_equal(alone, weights(executor=threads))
        assert np.array_equal(alone, weights(executor=processes))


def test_the_interpreter_learns_the_same_but_for_rounding():
    options = {**SMALL, "optimiser": "sgd"}
    slow = search.train_network(SlowPig(20), Limit(episodes=16), **options)
    fast = search.train_network(PIG, Limit(episodes=16), **options)
    assert (slow.compiled, slow.steps) == (False, fast.steps)
    assert slow.evaluator.weights == pytest.approx(fast.evaluator.weights, abs=1e-4)


def test_a_killed_run_resumes_to_the_weights_of_an_unbroken_one(tmp_path):
    path = tmp_path / "pig.npz"
    command = [sys.executable, "-m", "plyward", "train", "pig:target=20", "--output", path]
    command += ["--hidden", "16", "--batch", "128", "--seed", "0", "--checkpoint-seconds", "0.05"]

    def saved_episodes():
        if not path.exists():
            return 0
        with np.load(path) as archive:
            return json.loads(archive["plyward"].tobytes())["training"]["counts"][2]

    with subprocess.Popen([*command, "--episodes", "1000000000"]) as process:
        while process.poll() is None and saved_episodes() < 500:
            time.sleep(0.02)
        process.kill()
    total = saved_episodes() + 1000
    assert total >= 1500
    curve = tmp_path / "curve.csv"
    subprocess.run([*command, "--episodes", str(total), "--curve", curve], check=True)
    whole = search.train_network(PIG, Limit(episodes=total), **SMALL)
    assert np.array_equal(search.load_evaluator(path).weights, whole.evaluator.weights)
    assert len(curve.read_text().splitlines()) == 1 + len(whole.curve) > 5


def test_a_file_that_does_not_fit_is_neither_resumed_nor_overwritten(tmp_path):
    path = tmp_path / "run.npz"
    run = search.train_network(PIG, Limit(episodes=8), checkpoint=path, **SMALL)
    before = path.read_bytes()
    for game, options, cause in [
        (PIG, {"hidden": 8}, r"hidden=\(16,\), not \(8,\)"),
        (PIG, {"lam": 0.9}, "lam=0.5, not 0.9"),
        (
            games.load("pig"),
            {},
            r"run\.npz cannot be resumed: these weights are for Pig\(target=20",
        ),
    ]:
        with pytest.raises(ValueError, match=cause):
            search.train_network(game, Limit(episodes=16), checkpoint=path, **SMALL | options)
    assert path.read_bytes() == before
    run.evaluator.save(path)
    with pytest.raises(ValueError, match="no checkpoint"):
        search.train_network(PIG, Limit(episodes=16), checkpoint=path, **SMALL)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"preset": "classic"}, "no preset 'classic': it has none"),
        ({"optimiser": "adam"}, "sgd or soap"),
        ({"targets": "exact"}, "sampled or expected"),
        ({"alpha": float("nan")}, "alpha"),
        ({"inputs": "other_features"}, "other_features"),
        ({"checkpoint_seconds": -1}, "checkpoint_seconds"),
    ],
)
def test_bad_settings_are_refused(options, cause):
    with pytest.raises((ValueError, planning.ModelError), match=cause):
        search.train_network(PIG, Limit(episodes=8), **options)
