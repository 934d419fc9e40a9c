"""`plyward train`."""

import contextlib
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from plyward.cli.output import JsonFlag, report

_EPISODES = 100_000
_RIDGE = 1.0  # keeps the weights of features that a small file seldom shows near zero


def _network(help: str) -> Any:
    return Option(help=help, rich_help_panel="For a neural network")


def _linear(help: str) -> Any:
    return Option(help=help, rich_help_panel="For a linear evaluator")


def train(
    game: Annotated[str, Argument(help="A game with features, such as othello or file.py:Class.")],
    output: Annotated[
        Path | None,
        Option(
            help="The weights file, by default GAME.npz. Training resumes from it if it exists."
        ),
    ] = None,
    episodes: Annotated[
        int | None, Option(help=f"Games to play in all; {_EPISODES:,} if there is no other limit.")
    ] = None,
    seconds: Annotated[float | None, Option(help="Stop after this long.")] = None,
    alpha: Annotated[float | None, Option(help="The step size.")] = None,
    lam: Annotated[float | None, Option(help="Lambda, how far back an error reaches.")] = None,
    epsilon: Annotated[float | None, Option(help="The share of moves that are random.")] = None,
    settling: Annotated[
        float | None, Option(help="The step size falls as 1 / sqrt(1 + episodes / this).")
    ] = None,
    start: Annotated[Path | None, Option(help="Weights to start from.")] = None,
    seed: Annotated[int | None, Option(help="Fixes the random numbers.")] = None,
    curve: Annotated[
        Path | None, Option(help="Also write the learning curve to this CSV file.")
    ] = None,
    checkpoint_seconds: Annotated[float | None, Option(help="How often to save; 30.")] = None,
    method: Annotated[str | None, _linear("td, td_leaf or treestrap.")] = None,
    depth: Annotated[int | None, _linear("Of the search for each move.")] = None,
    positions: Annotated[
        Path | None, _linear("For chess: fit to the results in this PGN or EPD file instead.")
    ] = None,
    preset: Annotated[str | None, _network("For backgammon: strong or classic.")] = None,
    hidden: Annotated[str | None, _network("Units in each hidden layer, such as 128,32.")] = None,
    activation: Annotated[str | None, _network("relu or sigmoid.")] = None,
    optimiser: Annotated[str | None, _network("sgd or soap.")] = None,
    targets: Annotated[str | None, _network("sampled, or expected over all the dice.")] = None,
    temperature: Annotated[
        float | None, _network("Moves are drawn in proportion to exp(value / this).")
    ] = None,
    replay: Annotated[int | None, _network("How often each position is learned from.")] = None,
    batch: Annotated[int | None, _network("Positions in each of soap's steps.")] = None,
    games_per_round: Annotated[int | None, _network("Games between bouts of learning.")] = None,
    threads: Annotated[int | None, _network("By default, one for each core.")] = None,
    scheduler: Annotated[str | None, _network("Play on the Dask cluster at this address.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn an evaluator by self-play: a network for backgammon or with --hidden, else linear."""
    import search
    from planning import Limit
    from plyward.models import load_game

    model = load_game(game)
    output = output or Path(f"{game if game.isidentifier() else type(model).__name__}.npz")
    common = _given(alpha=alpha, lam=lam, epsilon=epsilon, settling=settling)
    common |= _given(checkpoint_seconds=checkpoint_seconds)
    linear = _given(method=method, depth=depth)
    neural = _given(
        preset=preset, hidden=_sizes(hidden), activation=activation, optimiser=optimiser,
        targets=targets, replay=replay, batch=batch, games_per_round=games_per_round,
        temperature=temperature, threads=threads, scheduler=scheduler,
    )  # fmt: skip
    if positions is not None:
        if common | linear | neural | _given(a=episodes, b=seconds, c=start, d=curve):
            raise ValueError("--positions fits in one go, and takes none of self-play's options")
        report(_fit(model, positions, output), as_json)
        return
    if curve is not None and (curve.resolve() == output.resolve() or not curve.parent.is_dir()):
        raise ValueError(
            f"cannot write the curve to {curve}: give a new file in an existing folder"
        )
    first = None if start is None else search.load_evaluator(start)
    limit = Limit(episodes=_EPISODES if episodes is seconds is None else episodes, seconds=seconds)
    common |= {"evaluator": first, "seed": seed, "checkpoint": output, "progress": True}
    result: search.TrainingResult[Any]
    if _is_neural(model, first, linear, neural):
        with _executor(neural.pop("scheduler", None)) as executor:
            result = search.train_network(model, limit, executor=executor, **common, **neural)
    else:
        result = search.train(model, limit, **common, **linear)
    if curve is not None:
        _write_curve(curve, result)
    fields = {name: getattr(result, name) for name in ("episodes", "steps", "stop", "seconds")}
    fields["error"] = result.curve[-1][1] if result.curve else None
    if result.regret_curve:
        fields["regret"] = result.regret_curve[-1][1]
    report({"output": str(output), **fields, "compiled": result.compiled}, as_json)


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _sizes(text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"\s*\d{1,9}([\s,x-]+\d{1,9})*\s*", text):
        raise ValueError(f"--hidden takes whole numbers, such as 80 or 128,32, not {text!r:.80}")
    return None if text is None else tuple(map(int, re.findall(r"\d+", text)))


def _is_neural(game: Any, start: Any, linear: dict[str, Any], neural: dict[str, Any]) -> bool:
    from search import LinearEvaluator, NeuralEvaluator

    for_linear = [f"--{name}" for name in linear] + ["--start"] * isinstance(start, LinearEvaluator)
    for_neural = [f"--{name.replace('_', '-')}" for name in neural]
    for_neural += ["--start"] * isinstance(start, NeuralEvaluator)
    if for_linear and for_neural:
        raise ValueError(
            f"{for_linear[0]} is for a linear evaluator, {for_neural[0]} for a network"
        )
    asked = isinstance(start, NeuralEvaluator) or "hidden" in neural or "preset" in neural
    if asked or (hasattr(game, "network_presets") and not for_linear):
        return True
    if for_neural:
        raise ValueError(f"{for_neural[0]} is for a network: ask for one with --hidden 128")
    return False


def _executor(scheduler: str | None) -> Any:
    from plyward.executors import open_executor

    return contextlib.nullcontext() if scheduler is None else open_executor(scheduler=scheduler)


def _write_curve(path: Path, result: Any) -> None:
    from planning.files import atomic_write

    regret = dict(result.regret_curve)
    rows = [f"{count},{error},{regret.get(count, '')}\n" for count, error in result.curve]
    with atomic_write(path) as file:
        file.write("".join(["episodes,error,regret\n", *rows]).encode())


def _fit(game: Any, positions: Path, output: Path) -> dict[str, Any]:
    import search
    from games import chess

    if not chess.is_chess(game):
        raise ValueError(f"--positions reads chess files, not those of {type(game).__name__}")
    if output.exists():  # it may be a long run's only checkpoint
        raise ValueError(f"{output} already exists: remove it, or give another --output")
    if not output.resolve().parent.is_dir():
        raise ValueError(f"cannot write {output}: there is no folder {output.parent}")
    states, values = chess.labelled_positions(positions)
    search.fit_evaluator(game, states, values, method="logistic", ridge=_RIDGE).save(output)
    return {"output": str(output), "positions": len(states)}
