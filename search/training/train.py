"""Trains a linear evaluator by self-play, with checkpoints."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from planning.binding import bind, falls_back
from planning.budget import Budget, ProgressOption
from planning.compiler import provides
from planning.files import StrPath, load_archive, refusing_damage, save_archive
from planning.learning.traces import Traces
from planning.limit import Limit
from planning.model import Model
from planning.parameters import real, whole
from planning.randomness import Seed, make_rng
from search.alphabeta.minimax import check_searchable
from search.alphabeta.run import room_to_recurse
from search.alphabeta.table import Table
from search.alphabeta.worker import Log, Worker
from search.evaluators import KIND, VERSION, LinearEvaluator
from search.training.self_play import Learner, play_games
from search.training.session import (
    TrainingResult,
    check_same,
    next_point,
    run_training,
    training_in,
)

Method = Literal["td", "td_leaf", "treestrap"]

_DEFAULTS = {"td": (1, 0.2), "td_leaf": (2, 0.2), "treestrap": (3, 0.1)}  # depth, alpha
_LOGGED = 1 << 16


class Settings(NamedTuple):
    """What a run must keep to when it is resumed."""

    method: str
    depth: int
    alpha: float
    lam: float
    epsilon: float
    settling: float


@falls_back
def train(
    game: Model,
    limit: Limit,
    *,
    method: Method = "td",
    evaluator: LinearEvaluator | None = None,
    depth: int | None = None,
    alpha: float | None = None,
    lam: float = 0.5,
    epsilon: float = 0.1,
    settling: float = 20_000,
    seed: Seed = None,
    checkpoint: StrPath | None = None,
    checkpoint_seconds: float = 30,
    progress: ProgressOption = False,
) -> TrainingResult[LinearEvaluator]:
    """Learn weights for a game's `features` by playing it against itself.

    Args:
        limit: Episodes, counting those in the checkpoint, or seconds.
        method: TD(λ), TD-Leaf(λ) or TreeStrap.
        evaluator: The weights to start from, which are not changed; by default the game's
            `untrained_evaluator()`, or zeros.
        depth: Of the search for each move; by default 1, 2 and 3 for the three methods.
        alpha: The share of an error that one update removes; by default 0.2, 0.2 and 0.1.
        lam: λ, how far back an error reaches.
        epsilon: The share of moves that are random.
        settling: The step size falls as 1 / sqrt(1 + episodes / settling).
        checkpoint: A file to save to as training goes and at the end, and to resume from if it
            exists. `LinearEvaluator.load` reads it.
    """
    check_searchable(game)
    settings = _settings(method, depth, alpha, lam, epsilon, settling)
    run = _Run(game, settings, evaluator, seed)
    with room_to_recurse(run.rules):
        return run_training(run, limit, checkpoint, checkpoint_seconds, progress)


def _settings(
    method: str, depth: int | None, alpha: float | None, lam: float, epsilon: float, settling: float
) -> Settings:
    if method not in _DEFAULTS:
        raise ValueError(f"method must be one of {', '.join(_DEFAULTS)}, not {method!r}")
    depth = _DEFAULTS[method][0] if depth is None else depth
    alpha = _DEFAULTS[method][1] if alpha is None else alpha
    return Settings(
        method,
        whole("depth", depth, 1, 64),
        real("alpha", alpha, 0, 1, above=True),
        real("lam", lam, 0, 1),
        real("epsilon", epsilon, 0, 1),
        real("settling", settling, 0, above=True),
    )


class _Run:
    def __init__(self, game: Model, settings: Settings, start: LinearEvaluator | None, seed: Seed):
        self.rules = rules = bind(game)
        self.settings = settings
        if start is None and provides(game, "untrained_evaluator"):
            start = game.untrained_evaluator()  # type: ignore[attr-defined]
        start = start or LinearEvaluator.zeros(game)
        start.compile(game)  # refuses weights for another game
        self.evaluator = LinearEvaluator(start.weights, squash=start.squash, game=game)
        table = Table.with_pairs(1 << min(3 * settings.depth, 18))
        linear = self.evaluator.compile(game)
        worker = Worker(rules, linear, table, Budget("train", None, "nodes"))
        worker.selective = worker.gambles
        if settings.method == "treestrap":
            states = rules.new_store(rules.state, _LOGGED)
            worker.log = Log(states, np.empty(_LOGGED), np.empty(_LOGGED, np.int64))
        traces = Traces(self.evaluator.weights)
        self.learner = Learner(settings.method, worker, traces, make_rng(seed), *settings[1:])
        self.curve: list[tuple[int, float]] = []
        self.batch = 1

    def progress(self) -> dict[str, Any]:
        counts = {"episodes": self.learner.episodes, "steps": self.learner.steps}
        return counts | {"evaluator": self.evaluator, "curve": tuple(self.curve)}

    def play(self, budget: Budget, seconds: float) -> None:
        """Play for about this long, or up to the curve's next point."""
        learner, began = self.learner, budget.seconds
        learner.worker.budget.halt = budget.halt  # Ctrl-C also ends the search in progress
        point = next_point(learner.episodes)
        play_games(self.rules, learner, budget, min(point, learner.episodes + self.batch))
        self.batch = (
            min(2 * self.batch, point) if budget.seconds - began < seconds else -(-self.batch // 2)
        )
        if learner.episodes == point and learner.updates:
            self.curve.append((point, math.sqrt(learner.squared_error / learner.updates)))
            learner.updates, learner.squared_error = 0, 0.0

    def save(self, path: StrPath) -> None:
        learner = self.learner
        training = {
            "settings": self.settings._asdict(),
            "counts": [learner.episodes, learner.steps, learner.updates, learner.squared_error],
            "curve": self.curve,
            "random": {**learner.rng.bit_generator.state, "state": _words(learner.rng)},
        }
        meta = self.evaluator.settings() | {"training": training}
        save_archive(path, KIND, VERSION, meta, {"weights": self.evaluator.weights}, compress=True)

    def resume(self, path: StrPath) -> None:
        saved, learner = LinearEvaluator.load(path), self.learner
        training = training_in(path, load_archive(path, {KIND: VERSION})[0])
        saved.compile(self.rules.source)
        with refusing_damage(path):
            then = Settings(**training["settings"])
            *counts, squared_error = training["counts"]
            learner.episodes, learner.steps, learner.updates = (
                whole("a count", n, 0) for n in counts
            )
            learner.squared_error = float(squared_error)
            self.curve = [(int(count), float(error)) for count, error in training["curve"]]
            words = np.array(training["random"]["state"], np.uint64)
            learner.rng.bit_generator.state = training["random"] | {"state": {"state": words}}
        now = self.settings._asdict() | {"squash": self.evaluator.squash}
        check_same(path, then._asdict() | {"squash": saved.squash}, now)
        self.evaluator.weights[:] = saved.weights


def _words(rng: np.random.Generator) -> list[int]:
    return [int(word) for word in rng.bit_generator.state["state"]["state"]]
