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

_MOVES_SHOWN = 10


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
        Option(metavar="SPEC", help="Such as minimax:depth=8; by default a search of one second."),
    ] = None,
    seed: Annotated[int | None, Option(help="Fixes the bot's random numbers.")] = None,
    number: Annotated[
        int | None, Option("--game", min=1, help="Which game of a PGN file; by default the first.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the best move in a position."""
    import games
    from games.bots import MinimaxBot, SearchBot, Turn, chosen_action, legal_actions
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
    turn = Turn(make_rng(seed), progress=True)
    if is_chess(model) and (os.path.isfile(text) or text.lower().endswith(SUFFIXES)):
        from plyward.cli.analyse_chess import analyse_file

        analyse_file(cast("Chess", model), text, number, player, turn, as_json)
        return
    state = model.parse(text) if position else model.start()
    if model.terminal(state):
        raise ValueError(f"there is nothing to analyse: {model.format(state)} is already over")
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
        action = chosen_action(model, state, legal_actions(model, state), answer)
        fields = {"action": action, "move": model.format_action(state, action)}
    if is_chess(model) and isinstance(player, MinimaxBot):
        from games.chess.scores import score_of

        line, evaluator = cast("MinimaxResult", answer).lines[0], player.options.get("evaluator")
        fields |= score_of(cast("Chess", model), line, evaluator)._asdict()
    fields = {"bot": player.name, "position": model.format(state), **fields}
    report(fields, as_json, _summary(model.draw(state), fields))


def _default_bot(game: "Model") -> str:
    """Minimax needs an evaluator to be of use in a second. MCTS does not."""
    from planning.compiler import provides
    from planning.model import supports

    informed = provides(game, "evaluate") or provides(game, "default_evaluator")
    fits = game.players <= 2 and supports(game, "outcomes")
    return "minimax:seconds=1" if informed and fits else "mcts:seconds=1"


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
    verdict = ("bot", "move", "value", "centipawns", "mate", "proven", "distance")
    shown = {name: fields.get(name) for name in verdict}
    shown["line"] = fields.get("line_moves")
    shown |= {name: fields.get(name) or None for name in ("depth", "simulations", "nodes", "stop")}
    if "seconds" in fields:
        shown["seconds"] = float(f"{fields['seconds']:.3g}")
    parts = [picture, format_fields(shown)]
    rows: list[dict[str, Any]] = fields.get("moves") or fields.get("lines") or []
    if len(rows) > 1:
        columns = [name for name in ("move", "visits", "value", "proven") if name in rows[0]]
        table = ([row[name] for name in columns] for row in rows[:_MOVES_SHOWN])
        parts.append(format_table(table, columns))
    return "\n\n".join(parts)
