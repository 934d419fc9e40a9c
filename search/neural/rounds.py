"""One run of neural self-play: rounds of games, each followed by learning, and its checkpoints."""

import contextlib
import itertools
import math
import time
from concurrent.futures import Executor, wait
from typing import Any, NamedTuple, Self

import numpy as np

from planning.binding import bind, falls_back
from planning.budget import Budget, side_by_side
from planning.compiler.lanes import aligned_zeros
from planning.files import StrPath, load_archive, refusing_damage, save_archive
from planning.mdp.threads import even_cuts
from planning.model import Model
from planning.parameters import real, whole
from planning.randomness import make_rng
from planning.remote import capacity, submit
from planning.rules import Store
from search.evaluators import describe
from search.neural.evaluator import KIND, VERSION, NeuralEvaluator
from search.neural.network import Floats
from search.neural.regret import Judge
from search.neural.self_play import Table, fit
from search.neural.soap import Soap
from search.training.session import check_same, next_point, training_in

_AVERAGED = 0.1  # the share of the games so far over which the result's weights are averaged
# A random network's forecasts are worthless, and trusting them can lead to games that never end.
# So λ starts at 1, and comes down to its setting over this many games.
_WARM_UP = 1000
_FIRST_ROUND, _GROWTH = 8, 32  # early rounds are short, since the network changes quickly then

Record = tuple[Any, Floats]
"""Some games' positions, as the rows of a store, and their targets."""


class Settings(NamedTuple):
    """What a run must keep to when it is resumed."""

    optimiser: str
    alpha: float
    settling: float
    lam: float
    epsilon: float
    temperature: float
    targets: str
    replay: int
    batch: int
    games_per_round: int


class Rounds(contextlib.ExitStack):
    """A `Trainer`. Its random numbers come from `key` and the number of each game."""

    def __init__(
        self, game: Model, start: NeuralEvaluator, settings: Settings, key: int, threads: int,
        executor: Executor | None, trained: bool,
    ) -> None:  # fmt: skip
        super().__init__()
        self.game, self.rules, self.settings, self.key = game, bind(game), settings, key
        self.latest = start.copy()
        self.latest.game = describe(game)
        self.mean = self.latest.copy()
        self.soap = Soap(self.latest.layers) if settings.optimiser == "soap" else None
        self.changes = (
            self.latest.weights if self.soap is None else aligned_zeros(len(start.weights))
        )
        self.learner = self.latest.new_network(game, self.changes)
        self.executor, self.shares = executor, threads if executor is None else capacity(executor)
        self.warm_up = 0 if trained else _WARM_UP
        self.tables: list[Table] = []
        self.judge = Judge.of(game)
        self.episodes = self.steps = self.updates = 0
        self.squared_error = self.cpu_seconds = 0.0
        self.curve: list[tuple[int, float]] = []
        self.regret: list[tuple[int, float]] = []

    def __enter__(self) -> Self:
        from threadpoolctl import threadpool_limits

        # BLAS's idle threads would spin against ours, and their number could change the rounding.
        self.enter_context(threadpool_limits(1, "blas"))
        return self

    def progress(self) -> dict[str, Any]:
        counts = {"evaluator": self.mean, "episodes": self.episodes, "steps": self.steps}
        return counts | {"curve": tuple(self.curve), "regret_curve": tuple(self.regret)}

    def play(self, budget: Budget, seconds: float) -> None:
        """One round. If its games are cut short they are dropped, so that a run can be repeated."""
        began, first = time.process_time(), self.episodes
        size = min(self.settings.games_per_round, max(_FIRST_ROUND, first // _GROWTH))
        size = min(size, budget.allowed("episodes") - first)
        cuts = even_cuts(size, min(self.shares, size))
        ranges = list(itertools.pairwise(first + cut for cut in cuts))
        watch = _watch(budget)
        distrust = max(1 - first / self.warm_up, 0) if self.warm_up else 0
        lam = self.settings.lam + (1 - self.settings.lam) * distrust
        records = (self._play_elsewhere if self.executor else self._play_here)(ranges, lam, watch)
        if watch.halted():
            return
        positions, targets = self._joined(records)
        self._learn(positions, targets, watch)
        self.episodes, self.steps = first + size, self.steps + len(positions)
        self.mean.weights[:] += min(size / (_AVERAGED * self.episodes), 1.0) * (
            self.latest.weights - self.mean.weights
        )
        if self.episodes >= next_point(first) and self.updates:
            self.curve.append((self.episodes, math.sqrt(self.squared_error / self.updates)))
            self.updates, self.squared_error = 0, 0.0
            if self.judge is not None:
                self.regret.append((self.episodes, self.judge.regret(self.mean)))
        self.cpu_seconds += time.process_time() - began
        budget.spend(size)
        budget.poll()

    def _play_here(self, ranges: list[tuple[int, int]], lam: float, watch: Budget) -> list[Record]:
        while len(self.tables) < len(ranges):
            self.tables.append(_table(self.game, self.latest, self.settings, self.key))
        for table in self.tables:
            table.lam = lam

        def play(number: int) -> Record:
            budget = _follow(watch) if number else watch
            try:
                return self.tables[number].play(self.rules, *ranges[number], budget)
            except BaseException:
                watch.halt[0] = 1
                raise

        return side_by_side(play, len(ranges))

    def _play_elsewhere(
        self, ranges: list[tuple[int, int]], lam: float, watch: Budget
    ) -> list[Record]:
        assert self.executor is not None
        job = self.game, self.latest, self.settings._replace(lam=lam), self.key
        futures = [submit(self.executor, _play_share, *job, *games) for games in ranges]
        while wait(futures, 0.05).not_done:
            if watch.poll():
                for future in futures:
                    future.cancel()
                return []
        return [future.result() for future in futures]

    def _joined(self, records: list[Record]) -> tuple[Store, Floats]:
        rows, targets = zip(*records, strict=True)
        if self.rules.interpreted:
            return [state for part in rows for state in part], np.concatenate(targets)
        positions = self.rules.new_store(self.rules.state, sum(map(len, rows)))
        np.concatenate(rows, out=positions.words)
        return positions, np.concatenate(targets)

    def _learn(self, positions: Store, targets: Floats, watch: Budget) -> None:
        settings, rng = self.settings, make_rng(self.key + self.episodes)
        alpha = settings.alpha / math.sqrt(1 + self.episodes / settings.settling)
        for _ in range(settings.replay if len(positions) else 0):
            order = rng.permutation(len(positions))
            batches = 1 if self.soap is None else max(len(order) // settings.batch, 1)
            for batch in np.array_split(order, batches):
                step = alpha if self.soap is None else 1 / len(batch)
                error = fit(self.rules, self.learner, positions, targets, batch, step, watch)
                if not error < 1e30:
                    raise ValueError("the weights diverged: lower alpha")
                if watch.halted():
                    return
                self.updates, self.squared_error = (
                    self.updates + len(batch),
                    self.squared_error + error,
                )
                if self.soap is not None:
                    self.soap.step(self.latest.layers, self.latest.split(self.changes), alpha)
                    self.changes[:] = 0

    def save(self, path: StrPath) -> None:
        training = {
            "settings": self.settings._asdict(),
            "counts": [self.key, self.warm_up, self.episodes, self.steps, self.updates],
            "soap_steps": self.soap.steps if self.soap else 0,
            "squared_error": self.squared_error,
            "cpu_seconds": self.cpu_seconds,
            "curve": self.curve,
            "regret": self.regret,
        }
        arrays = self.mean.arrays() | {f"latest_{n}": a for n, a in self.latest.arrays().items()}
        arrays |= self.soap.arrays if self.soap else {}
        save_archive(path, KIND, VERSION, self.mean.settings() | {"training": training}, arrays)

    def resume(self, path: StrPath) -> None:
        meta, arrays = load_archive(path, {KIND: VERSION})
        saved = NeuralEvaluator._from_archive(path, meta, arrays)
        training = training_in(path, meta)
        try:
            saved.compile(self.game)
        except ValueError as error:
            raise ValueError(f"{path} cannot be resumed: {error}") from None
        with refusing_damage(path):
            then = Settings(**training["settings"])
        check_same(path, _described(saved, then), _described(self.mean, self.settings))
        with refusing_damage(path):
            counts = [whole("a count", count, 0, (1 << 63) - 1) for count in training["counts"]]
            self.key, self.warm_up, self.episodes, self.steps, self.updates = counts
            self.squared_error = real("its error", training["squared_error"], 0)
            self.cpu_seconds = real("its time", training["cpu_seconds"], 0)
            self.curve = [(int(count), float(error)) for count, error in training["curve"]]
            self.regret = [(int(count), float(lost)) for count, lost in training["regret"]]
            latest = NeuralEvaluator([arrays[f"latest_{name}"] for name in saved.arrays()])
            if latest.sizes != saved.sizes:
                raise ValueError("its two networks differ in shape")
            if self.soap is not None:
                self.soap.restore(whole("its steps", training["soap_steps"], 0), arrays)
        self.mean.weights[:], self.latest.weights[:] = saved.weights, latest.weights


def _described(network: NeuralEvaluator, settings: Settings) -> dict[str, Any]:
    shape = {"inputs": network.inputs, "hidden": network.sizes[1:-1]}
    return shape | {"activation": network.activation} | settings._asdict()


def _watch(budget: Budget) -> Budget:
    """A budget of moves, which stops when the run's budget of games does."""
    watch = Budget("train", None, "steps", (), lambda _: budget.poll())
    watch.halt = budget.halt
    return watch


def _follow(watch: Budget) -> Budget:
    follower = Budget("train", None, "steps")
    follower.halt = watch.halt
    return follower


def _table(game: Model, network: NeuralEvaluator, settings: Settings, key: int) -> Table:
    expected = settings.targets == "expected"
    return Table(
        bind(game),
        network.new_network(game),
        key,
        expected,
        settings.lam,
        settings.epsilon,
        settings.temperature,
    )


@falls_back
def _play_share(
    game: Model, network: NeuralEvaluator, settings: Settings, key: int, first: int, last: int
) -> Record:
    table = _table(game, network, settings, key)
    return table.play(bind(game), first, last, Budget("train", None, "steps"))
