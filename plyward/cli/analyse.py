"""`plyward analyse`."""

import contextlib
import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from plyward.cli.output import JsonFlag, fields_of, format_fields, format_table, report

if TYPE_CHECKING:
    from planning import Model
    from search import SearchResult

_MOVES_SHOWN = 10


def analyse(
    game: Annotated[str, Argument(help="A game, such as hex:size=7 or file.py:Class.")],
    position: Annotated[
        list[str] | None, Argument(help="In the game's notation; by default the start.")
    ] = None,
    bot: Annotated[
        str | None,
        Option(metavar="SPEC", help="Such as minimax:depth=8; by default a search of one second."),
    ] = None,
    seed: Annotated[int | None, Option(help="Fixes the bot's random numbers.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find the best move in a position."""
    import games
    from games.bots import MinimaxBot, SearchBot, Turn, chosen_action, legal_actions
    from planning.randomness import make_rng
    from plyward.models import check_open, load_game
    from search import SearchResult

    model = load_game(game)
    check_open(model)
    state = model.parse(" ".join(position)) if position else model.start()
    if model.terminal(state):
        raise ValueError(f"there is nothing to analyse: {model.format(state)} is already over")
    player = games.bot(bot or _default_bot(model))
    turn = Turn(make_rng(seed), progress=True)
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
    shown = {name: fields.get(name) for name in ("bot", "move", "value", "proven", "distance")}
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
