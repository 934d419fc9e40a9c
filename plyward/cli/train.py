"""`plyward train`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from plyward.cli.output import JsonFlag, report

_EPISODES = 100_000
_RIDGE = 1.0  # keeps the weights of features that a small file seldom shows near zero


def train(
    game: Annotated[str, Argument(help="A game with features, such as othello or file.py:Class.")],
    output: Annotated[
        Path | None,
        Option(
            help="The weights file, by default GAME.npz. Training resumes from it if it exists."
        ),
    ] = None,
    method: Annotated[str, Option(help="td, td_leaf or treestrap.")] = "td",
    episodes: Annotated[
        int | None, Option(help=f"Games to play in all; {_EPISODES:,} if there is no other limit.")
    ] = None,
    seconds: Annotated[float | None, Option(help="Stop after this long.")] = None,
    depth: Annotated[int | None, Option(help="Of the search for each move.")] = None,
    alpha: Annotated[float | None, Option(help="The step size.")] = None,
    lam: Annotated[float | None, Option(help="Lambda, how far back an error reaches.")] = None,
    epsilon: Annotated[float | None, Option(help="The share of moves that are random.")] = None,
    settling: Annotated[
        float | None, Option(help="The step size falls as 1 / sqrt(1 + episodes / this).")
    ] = None,
    start: Annotated[Path | None, Option(help="Weights to start from.")] = None,
    seed: Annotated[int | None, Option(help="Fixes the random numbers.")] = None,
    positions: Annotated[
        Path | None, Option(help="For chess: fit to the results in this PGN or EPD file instead.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Learn a game's linear evaluator by self-play."""
    import search
    from planning import Limit
    from plyward.models import load_game

    model = load_game(game)
    output = output or Path(f"{game if game.isidentifier() else type(model).__name__}.npz")
    if positions is not None:
        of_self_play = episodes, seconds, depth, alpha, lam, epsilon, settling, start
        if method != "td" or any(option is not None for option in of_self_play):
            raise ValueError("--positions fits in one go, and takes none of self-play's options")
        report(_fit(model, positions, output), as_json)
        return
    if episodes is None and seconds is None:
        episodes = _EPISODES
    given = {"method": method, "depth": depth, "alpha": alpha, "lam": lam, "epsilon": epsilon}
    given["settling"] = settling
    settings: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    result = search.train(
        model,
        Limit(episodes=episodes, seconds=seconds),
        evaluator=None if start is None else search.LinearEvaluator.load(start),
        seed=seed,
        checkpoint=output,
        progress=True,
        **settings,
    )
    fields = {name: getattr(result, name) for name in ("episodes", "steps", "stop", "seconds")}
    error = result.curve[-1][1] if result.curve else None
    report({"output": str(output), **fields, "error": error, "compiled": result.compiled}, as_json)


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
