"""`plyward play`."""

import contextlib
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, style

from plyward.cli.output import JsonFlag, report
from plyward.text import one_line

if TYPE_CHECKING:
    from games import Bot
    from plyward.sitting import Ply, Sitting

_HELP = "Type a move, or: hint, undo, moves, board, help, quit."
_COLOURS = {"X": "bright_red", "O": "bright_yellow"}


def play(
    game: Annotated[str, Argument(help="A game, such as hex:size=7 or file.py:Class.")],
    position: Annotated[
        list[str] | None, Argument(help="In the game's notation; by default the start.")
    ] = None,
    bot: Annotated[
        str | None,
        Option(metavar="SPEC", help="Such as minimax:depth=2; by default a search of one second."),
    ] = None,
    player: Annotated[
        int | None, Option(min=1, help="Which player you are, from 1; by default the one to move.")
    ] = None,
    seed: Annotated[int | None, Option(help="Fixes the dice and the bot's random numbers.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Play against a bot, with hints and undo."""
    import games
    from games.bots import default_spec
    from planning.model import require
    from plyward.models import check_open, load_game
    from plyward.sitting import Sitting

    model = load_game(game)
    check_open(model)
    require(model, "actions", "playing")
    if player is not None and player > model.players:
        raise ValueError(f"--player must be from 1 to {model.players}, not {player}")
    sitting = Sitting(model, model.parse(" ".join(position)) if position else None, seed)
    if sitting.over():
        raise ValueError(f"there is nothing to play: {model.format(sitting.state)} is already over")
    seat = int(model.player(sitting.state)) if player is None else player - 1
    table = _Table(
        sitting, seat, *map(games.bot, (bot or default_spec(model), default_spec(model)))
    )
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        verdict = table.run()
    fields = {
        "result": verdict,
        "rewards": sitting.totals(),
        "moves": [ply.move for ply in sitting.plies],
        "position": model.format(sitting.state),
    }
    report(fields, as_json, _summary(verdict, sitting.totals()[seat], fields))


def _summary(verdict: str, total: float, fields: dict[str, Any]) -> str:
    points = "" if abs(total) == 1 or len(fields["rewards"]) > 2 else f" {abs(total):g} points"
    return {
        "win": f"You win{points}.",
        "loss": f"You lose{points}.",
        "draw": "A draw.",
        "finished": f"Your total reward is {total:g}.",
        "unfinished": f"Left at: {fields['position']}",
    }[verdict]


class _Table:
    """The conversation with the person in `seat`."""

    def __init__(self, sitting: "Sitting", seat: int, bot: "Bot", adviser: "Bot") -> None:
        self.sitting, self.game, self.seat = sitting, sitting.game, seat
        self.bot, self.adviser = bot, adviser

    def run(self) -> str:
        """Play until the game is over or the person leaves, and say how it went for them."""
        if sys.stdin.isatty():
            with contextlib.suppress(ImportError):
                import readline  # noqa: F401  # gives `input` its arrow keys
        opponent = f", against {self.bot.name}" * (self.game.players > 1)
        print(f"You are {self._name(self.seat)}{opponent}. {_HELP}", flush=True)
        if opponent:
            with _notice("Compiling the bot, the first time only..."):
                self.bot.new_game(self.game)
        if self.game.player(self.sitting.state) != self.seat:
            self._draw()  # which shows the bot's first dice
        while True:
            self._play_on()
            self._draw()
            if self.sitting.over():
                if not (sys.stdin.isatty() and self._second_thoughts()):
                    return self._verdict()
            elif not self._take_turn():
                return "unfinished"

    def _play_on(self) -> None:
        """Make every move up to the person's next choice."""
        sitting = self.sitting
        while not sitting.over():
            if (only := sitting.formality()) is not None:
                self._tell(sitting.play(self.game.parse_action(sitting.state, only)))
            elif self.game.player(sitting.state) != self.seat:
                self._tell(sitting.play(sitting.ask(self.bot)[0]))
            else:
                return

    def _take_turn(self) -> bool:
        """Ask until the position changes. False means that the person left."""
        sitting = self.sitting
        while (typed := _read("Your move: ")) is not None:
            try:  # a game's own move comes before a command of that name
                action = self.game.parse_action(sitting.state, typed)
            except ValueError as error:
                command = typed.lower()
                if command in ("quit", "exit", "q"):
                    break
                if command in ("undo", "u"):
                    if self._undo():
                        return True
                else:
                    place = f" in {self.game.format(sitting.state)}"  # the board is in sight
                    self._answer(command, one_line(str(error).replace(place, " here")))
            else:
                self._tell(sitting.play(action, chosen=True))
                if not sitting.over() and self.game.player(sitting.state) != self.seat:
                    self._draw()
                return True
        return False

    def _answer(self, command: str, mistake: str) -> None:
        if command in ("hint", "h"):
            action, value = self.sitting.ask(self.adviser)
            move = self.game.format_action(self.sitting.state, action)
            print(f"Hint: {one_line(move)}, worth {value:+z.2f} to you.")
        elif command == "moves":
            whole = [one_line(move).replace(" ", "\0") for move in self.sitting.moves()]
            print(textwrap.fill(", ".join(whole), 80, break_on_hyphens=False).replace("\0", " "))
        elif command == "board":
            self._draw()
        else:
            print(_HELP if command in ("help", "?", "") else mistake)

    def _undo(self) -> bool:
        move = self.sitting.undo()
        print("There is no move to take back." if move is None else f"Took back {one_line(move)}.")
        return move is not None

    def _second_thoughts(self) -> bool:
        if self._verdict() != "loss":
            return False
        typed = _read("You lost. Type undo to try another move, or press Enter to finish: ")
        return (typed or "").lower() in ("undo", "u") and self._undo()

    def _verdict(self) -> str:
        totals = self.sitting.totals()
        own, best = totals.pop(self.seat), max(totals, default=None)
        return (
            "finished"
            if best is None
            else "win"
            if own > best
            else "loss"
            if own < best
            else "draw"
        )

    def _name(self, player: int) -> str:
        names = getattr(self.game, "player_names", None)
        return str(names[player]) if names else f"player {player + 1}"

    def _tell(self, ply: "Ply") -> None:
        who = "You" if ply.player == self.seat else f"The bot ({self._name(ply.player)})"
        chance = f"; {ply.chance}" if ply.chance else ""
        print(one_line(f"{who}: {ply.move}{chance}"), flush=True)

    def _draw(self) -> None:
        board = self.game.draw(self.sitting.state)
        if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
            board = re.sub(r"\b[XO]\b", lambda mark: style(mark[0], _COLOURS[mark[0]]), board)
        print(f"\n{board}\n", flush=True)


@contextlib.contextmanager
def _notice(text: str) -> Iterator[None]:
    """Show a line on a terminal for a while."""
    text *= sys.stderr.isatty()
    print(text, end="\r" * bool(text), file=sys.stderr, flush=True)
    try:
        yield
    finally:
        print(" " * len(text), end="\r" * bool(text), file=sys.stderr, flush=True)


def _read(prompt: str) -> str | None:
    """A line, or None at the end of the input."""
    try:
        typed = input(prompt)
    except EOFError:
        print()
        return None
    if not sys.stdin.isatty():
        print(one_line(typed))  # as a terminal would have
    return typed.strip()
