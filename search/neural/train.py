"""Trains a neural evaluator by self-play, for any game with features."""

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any, Literal

from planning.binding import falls_back
from planning.budget import ProgressOption
from planning.compiler import provides
from planning.files import StrPath
from planning.limit import Limit
from planning.mdp.threads import usable_cores
from planning.model import Model
from planning.parameters import real, whole
from planning.randomness import Seed, make_rng
from search.alphabeta.minimax import check_searchable
from search.neural.evaluator import Activation, NeuralEvaluator, network_for
from search.neural.rounds import Rounds, Settings
from search.neural.soap import LONGEST_ROTATED
from search.training.session import TrainingResult, run_training

_COMMON = {
    "lam": 0.5,
    "epsilon": 0.1,
    "temperature": 0.0,
    "targets": "sampled",
    "replay": 1,
    "games_per_round": 128,
}
_BY_OPTIMISER = {
    "sgd": {"alpha": 0.02, "settling": 50_000, "batch": 1},
    "soap": {"alpha": 0.004, "settling": 5_000, "batch": 1024},
}


@falls_back
def train_network(
    game: Model,
    limit: Limit,
    *,
    preset: str | None = None,
    evaluator: NeuralEvaluator | None = None,
    hidden: Sequence[int] | int | None = None,
    activation: Activation | None = None,
    inputs: str | None = None,
    optimiser: Literal["sgd", "soap"] | None = None,
    alpha: float | None = None,
    settling: float | None = None,
    lam: float | None = None,
    epsilon: float | None = None,
    temperature: float | None = None,
    targets: Literal["sampled", "expected"] | None = None,
    replay: int | None = None,
    batch: int | None = None,
    games_per_round: int | None = None,
    seed: Seed = None,
    threads: int | None = None,
    executor: Executor | None = None,
    checkpoint: StrPath | None = None,
    checkpoint_seconds: float = 30,
    progress: ProgressOption = False,
) -> TrainingResult[NeuralEvaluator]:
    """Learn a network by TD(λ), from games that it plays against itself at depth 1.

    Rounds of games alternate with learning from them. The result is the mean of the weights over
    about the last tenth of the games. One seed gives one result, whatever plays the games.

    Args:
        limit: Episodes, counting those in the checkpoint, or seconds.
        preset: One of the game's `network_presets()`, by default the first. It gives the settings
            that are not given here.
        evaluator: The network to start from, which is not changed; by default a random one.
        hidden: The units in each hidden layer of a random network, with their `activation`, and
            the method that yields its `inputs`.
        optimiser: "sgd" steps after each position, and "soap" after each `batch`. The default is
            "soap", unless there are 1,024 inputs or more.
        alpha: The step size, which falls as 1 / sqrt(1 + episodes / settling).
        lam: λ, how far back an error reaches. From random weights, it starts at 1 and comes down to
            this over 1,000 games.
        epsilon: The share of moves that are random.
        temperature: The other moves are drawn in proportion to exp(value / temperature).
        targets: "expected" averages an afterstate's target over all the outcomes of chance.
        replay: How many times each position is learned from.
        threads: By default, one for each core.
        executor: Plays the games instead of threads.
        checkpoint: A file to save to as training goes and at the end, and to resume from if it
            exists. `NeuralEvaluator.load` reads it.
    """
    check_searchable(game)
    shape = {"hidden": hidden, "activation": activation, "inputs": inputs}
    given = shape | {
        "optimiser": optimiser, "alpha": alpha, "settling": settling, "lam": lam,
        "epsilon": epsilon, "temperature": temperature, "targets": targets, "replay": replay,
        "batch": batch, "games_per_round": games_per_round,
    }  # fmt: skip
    chosen = _preset(game, preset) | {name: v for name, v in given.items() if v is not None}
    rng = make_rng(seed)
    layout: dict[str, Any] = {name: chosen.pop(name) for name in shape if name in chosen}
    trained = evaluator is not None
    if evaluator is None:
        evaluator = NeuralEvaluator.random(game, seed=rng, **layout)
    elif any(value is not None for value in shape.values()):
        raise ValueError("the evaluator to start from settles hidden, activation and inputs")
    network_for(game, evaluator).compile(game)  # refuses a network for another game
    settings = _settings(chosen, evaluator.sizes)
    threads = whole("threads", usable_cores() if threads is None else threads, 1, 1024)
    key = int(rng.integers(1 << 63))
    with Rounds(game, evaluator, settings, key, threads, executor, trained) as rounds:
        return run_training(rounds, limit, checkpoint, checkpoint_seconds, progress)


def _preset(game: Model, name: str | None) -> dict[str, Any]:
    presets = game.network_presets() if provides(game, "network_presets") else {}  # type: ignore[attr-defined]
    if name is not None and name not in presets:
        known = f"use {' or '.join(presets)}" if presets else "it has none"
        raise ValueError(f"{type(game).__name__} has no preset {name!r}: {known}")
    return dict(presets[name] if name is not None else next(iter(presets.values()), {}))


def _settings(chosen: dict[str, Any], sizes: Sequence[int]) -> Settings:
    # With many sparse features, steps that skip the absent ones learn sooner.
    optimiser = chosen.get("optimiser", "soap" if max(sizes) < LONGEST_ROTATED else "sgd")
    if optimiser not in _BY_OPTIMISER:
        raise ValueError(f"optimiser must be sgd or soap, not {optimiser!r:.80}")
    given = _COMMON | _BY_OPTIMISER[optimiser] | chosen
    if given["targets"] not in ("sampled", "expected"):
        raise ValueError(f"targets must be sampled or expected, not {given['targets']!r:.80}")
    return Settings(
        optimiser,
        real("alpha", given["alpha"], 0, 1, above=True),
        real("settling", given["settling"], 0, above=True),
        real("lam", given["lam"], 0, 1),
        real("epsilon", given["epsilon"], 0, 1),
        real("temperature", given["temperature"], 0),
        str(given["targets"]),
        whole("replay", given["replay"], 1, 1000),
        whole("batch", given["batch"], 1) if optimiser == "soap" else 1,
        whole("games_per_round", given["games_per_round"], 1, 1 << 16),
    )
