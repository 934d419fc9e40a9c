"""`plyward analyse`."""

import contextlib
import os
import sys
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from plyward.cli.output import JsonFlag, fields_of, format_fields, format_table, report

if TYPE_CHECKING:
    from games.chess import Chess
    from planning import Model
    from search import MinimaxResult, SearchResult

_MOVES_SHOWN, _MOVES_ROLLED = 10, 5
_COUNTS = ("depth", "simulations", "episodes", "nodes", "stop")


def analyse(
    game: Annotated[str, Argument(help="A game, such as hex:size=7 or file.py:Class.")],
    position: Annotated[
        list[str] | None,
        Argument(
            help="In the game's notation; by default the start. For chess, also a PGN or EPD file."
        ),
    ] = None,
    bot: Annotated[
        str | None,
        Option(metavar="SPEC", help="Such as minimax:depth=8; by default a brief search."),
    ] = None,
    seed: Annotated[int | None, Option(help="Fixes the bot's random numbers.")] = None,
    number: Annotated[
        int | None, Option("--game", min=1, help="Which game of a PGN file; by default the first.")
    ] = None,
    rollouts: Annotated[
        int | None,
        Option(min=1, help="Play the best moves out this many times each, with the network."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the best move in a position."""
    import games
    from games.actions import chosen_action
    from games.bots import MinimaxBot, SearchBot, Turn
    from games.chess import SUFFIXES, is_chess
    from planning.randomness import make_rng
    from plyward.models import check_open, load_game
    from search import SearchResult

    model = load_game(game)
    check_open(model)
    text = " ".join(position or ())
    if number is not None and not (is_chess(model) and text.lower().endswith(".pgn")):
        raise ValueError("--game chooses among the games of a PGN file")
    player = games.bot(bot or _default_bot(model))
    forecasts = bool(getattr(model, "results", None)) and isinstance(player, MinimaxBot)
    if isinstance(player, MinimaxBot) and (forecasts or rollouts):
        player.options.setdefault("lines", _MOVES_ROLLED if rollouts else _MOVES_SHOWN)
    turn = Turn(make_rng(seed), progress=True)
    if (
        not rollouts
        and is_chess(model)
        and (os.path.isfile(text) or text.lower().endswith(SUFFIXES))
    ):
        from plyward.cli.analyse_chess import analyse_file

        analyse_file(cast("Chess", model), text, number, player, turn, as_json)
        return
    state = model.parse(text) if position else model.start()
    if model.terminal(state):
        raise ValueError(f"there is nothing to analyse: {model.format(state)} is already over")
    heading = {"bot": player.name, "position": model.format(state)}
    if rollouts:
        fields = heading | _roll_out(model, state, player, rollouts, seed)
        report(fields, as_json, _summary(model.draw(state), fields))
        return
    with contextlib.redirect_stdout(sys.stderr):  # what a user's bot prints is not the result
        if isinstance(player, MinimaxBot):  # with no limit it solves, as in the library
            answer = player.search(model, state, player.limit, turn)
        else:
            if not isinstance(player, SearchBot):
                player.new_game(model)
            answer = player.choose(model, state, turn)
    if isinstance(answer, SearchResult):
        fields = _fields(model, state, answer)
    else:
        action = chosen_action(model, state, answer)
        fields = {"action": action, "move": model.format_action(state, action)}
    if is_chess(model) and isinstance(player, MinimaxBot):
        from games.chess.scores import score_of

        line, evaluator = cast("MinimaxResult", answer).lines[0], player.options.get("evaluator")
        fields |= score_of(cast("Chess", model), line, evaluator)._asdict()
    if forecasts:
        _add_chances(model, state, fields, cast("MinimaxBot", player).options)
    fields = heading | fields
    report(fields, as_json, _summary(model.draw(state), fields))


def _default_bot(game: "Model") -> str:
    from games.bots import default_spec

    ranks = getattr(game, "results", None) and getattr(game, "default_evaluator", None)
    return "minimax:depth=2" if ranks else default_spec(game)


def _add_chances(game: Any, state: Any, fields: dict[str, Any], options: dict[str, Any]) -> None:
    """Give each line the chances behind its value, if a network forecasts them."""
    import search

    evaluator = options.get("evaluator")
    if evaluator is None and getattr(game, "default_evaluator", None):
        evaluator = game.default_evaluator()
    if isinstance(evaluator, search.NeuralEvaluator):
        settings = {
            name: options[name] for name in ("width", "inner_width", "margin") if name in options
        }
        for line in fields["lines"]:
            depth = max(fields["depth"], 1)
            found = search.chances(
                game, state, line["actions"][0], depth=depth, evaluator=evaluator, **settings
            )
            line["chances"] = _named(game, found)
        fields["chances"] = fields["lines"][0]["chances"]


def _named(game: Any, chances: dict[float, float]) -> dict[str, float]:
    if chances and hasattr(game, "name_chances"):
        return dict(game.name_chances(chances))
    return {f"{result:+g}": chance for result, chance in chances.items()}


def _roll_out(
    game: "Model", state: Any, player: Any, episodes: int, seed: int | None
) -> dict[str, Any]:
    """Rollouts of the lines that a minimax bot ranks first."""
    import search
    from games.bots import MinimaxBot, Turn
    from planning import Limit
    from planning.randomness import make_rng

    if not isinstance(player, MinimaxBot):
        raise ValueError("--rollouts needs a minimax bot to choose the moves, and its network")
    ranked: Any = player.choose(game, state, Turn(make_rng(seed), progress=True))
    result = search.rollouts(
        game,
        state,
        Limit(episodes=episodes),
        evaluator=player.options.get("evaluator"),
        actions=[line.actions[0] for line in ranked.lines],
        seed=seed,
        threads=player.options.get("threads", 1),
        progress=True,
    )
    rows = [row._asdict() | {"chances": _named(game, row.chances)} for row in result.moves]
    return fields_of(result) | {"moves": rows, "chances": rows[0]["chances"]}


def _fields(game: "Model", state: Any, result: "SearchResult") -> dict[str, Any]:
    fields = fields_of(result)
    fields["line_moves"] = _notation(game, state, result.line)
    for name in ("lines", "moves"):
        if hasattr(result, name):
            fields[name] = [row._asdict() for row in getattr(result, name)]
    for name in ("visits", "values"):
        if hasattr(result, name):
            fields[name] = getattr(result, name)
    return fields


def _notation(game: "Model", state: Any, line: tuple[Any, ...]) -> list[str]:
    from planning.randomness import make_rng

    moves, rng = [], make_rng(0)
    for action in line:
        moves.append(game.format_action(state, action))
        state, _ = game.sample(state, action, rng)  # a line ends where chance steps in
    return moves


def _summary(picture: str, fields: dict[str, Any]) -> str:
    verdict = ("bot", "move", "value", "standard_error", "centipawns", "mate", "proven", "distance")
    shown = {name: fields.get(name) for name in verdict}
    shown["line"] = fields.get("line_moves")
    shown |= {name: fields.get(name) or None for name in _COUNTS}
    if "seconds" in fields:
        shown["seconds"] = float(f"{fields['seconds']:.3g}")
    parts = [picture, format_fields(shown)]
    rows: list[dict[str, Any]] = fields.get("moves") or fields.get("lines") or []
    if fields.get("chances"):
        columns: list[str] = [name for name in ("value", "standard_error") if name in rows[0]]
        table = (
            [row["move"], *(f"{row[name]:.3f}" for name in columns)]
            + [f"{chance:.1%}" for chance in row["chances"].values()]
            for row in rows[:_MOVES_SHOWN]
        )
        parts.append(format_table(table, ["move", *columns, *fields["chances"]]))
    elif len(rows) > 1:
        columns = [
            n for n in ("move", "visits", "value", "standard_error", "proven") if n in rows[0]
        ]
        table = ([row[name] for name in columns] for row in rows[:_MOVES_SHOWN])
        parts.append(format_table(table, columns))
    return "\n\n".join(parts)
