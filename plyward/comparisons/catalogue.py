"""Makes an `Algorithm` from a name, a SPEC or the user's own code, and checks its options."""

import inspect
import os
from collections.abc import Mapping
from typing import Any

import games
import search
from games.bots import Bot, MctsBot, MinimaxBot
from games.specs import import_object, is_import, parse_spec, plain_name, split_options
from planning import Limit
from planning.registry import suggest
from planning.solvers.dispatch import METHODS as MDP_METHODS
from plyward.comparisons import offline, online
from plyward.comparisons.algorithm import LIMITS, Algorithm
from plyward.models import as_spelled, merged

FAMILIES: dict[str, type[Algorithm]] = {
    **dict.fromkeys(offline.METHODS, offline.BeliefSolver),
    **dict.fromkeys(("solve", *MDP_METHODS), offline.Solver),
    "lrtdp": offline.Lrtdp,
    **dict.fromkeys(offline.AGENTS, offline.Learner),
    "fitted_value_iteration": offline.Fitted,
    "mcts": online.Mcts,
    "minimax": online.Minimax,
    "pomcp": online.Pomcp,
    "mpc": online.Mpc,
    "random": offline.Uniform,
}

_SET_BY_CELL = ("model", "problem", "limit", "seed", "progress")
_BOTS: dict[str, Any] = {"mcts": MctsBot, "minimax": MinimaxBot}


def make_algorithm(source: Any, options: Mapping[str, Any]) -> Algorithm:
    """The algorithm that `source` names, or is."""
    if not isinstance(source, str):
        name = getattr(source, "__name__", "")
        if name in FAMILIES and source.__module__.startswith(("planning.", "search.")):
            return make_algorithm(name, options)
        return _users(source, _imported(options))
    kind, _, command = source.partition(":")
    if plain_name(kind) == "uci":
        path, given = split_options(command)
        bot: Any = games.bot(f"uci:{path}", **merged(given, options))
        return online.Engine("uci", {}, bot.limit.given(), bot)
    name, given = parse_spec(source, FAMILIES)
    options = _imported(merged(given, options))
    if (word := plain_name(name).replace(" ", "_")) in FAMILIES:
        return _built_in(word, options)
    if is_import(name):
        return _users(import_object(name), options)
    raise ValueError(f"there is no algorithm called {name!r}: {suggest(word, FAMILIES)}")


def _imported(options: Mapping[str, Any]) -> dict[str, Any]:
    """An option such as `heuristic = "mine.py:distance"` stands for the function."""

    def resolved(key: str, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        wants_code = plain_name(key) in ("evaluator", "heuristic", "prior", "policy")
        if value.rpartition(":")[0].lower().endswith(".py") or (
            wants_code and is_import(value) and not os.path.exists(value)
        ):
            return import_object(value)
        return value

    return {key: resolved(key, value) for key, value in options.items()}


def _built_in(name: str, given: Mapping[str, Any]) -> Algorithm:
    family, options = FAMILIES[name], {plain_name(key): value for key, value in given.items()}
    if len(options) < len(given):
        raise ValueError(f"{name} is given one option twice, among {', '.join(given)}")
    parts = ["seconds", *(part for part in LIMITS if part in family.units.values())]
    parts += ["depth"] * (name in ("mcts", "pomcp"))
    limits = Limit(**{part: options.pop(part) for part in parts if part in options}).given()
    if name in _BOTS:
        for key in options:  # the bot knows its other options
            if key not in inspect.signature(getattr(search, name)).parameters and key != "reuse":
                known = [*parts, *inspect.signature(getattr(search, name)).parameters]
                raise ValueError(f"{name} has no option {key!r}: {suggest(key, known)}")
        return family(name, {}, limits, _BOTS[name](**options))
    accepted = [key for key in (*family.accepted(name), *parts) if key not in _SET_BY_CELL]
    for key in options:
        if key not in accepted:
            raise ValueError(f"{name} has no option {key!r}: {suggest(key, accepted)}")
    if name == "r_max" and "max_reward" not in options:
        raise ValueError("r_max needs max_reward, the most that one step can pay")
    return family(name, options, limits)


def _users(source: Any, options: dict[str, Any]) -> Algorithm:
    """A bot if it takes a state after the model, and otherwise a function that plans."""
    name = getattr(source, "__name__", type(source).__name__)
    if isinstance(source, Bot):
        family = {MctsBot: online.Mcts, MinimaxBot: online.Minimax}.get(type(source), online.Player)
        family = online.Engine if isinstance(source, games.chess.UciBot) else family
        limit = getattr(source, "limit", None) if family.units else None
        return family(source.name, {}, limit.given() if limit else {}, games.bot(source, **options))
    if not (callable(source) or hasattr(source, "choose")):
        raise TypeError(f"an algorithm is a name, a function or a bot, not {source!r:.60}")
    is_class = isinstance(source, type)
    signature = inspect.signature(source if is_class else getattr(source, "choose", source))
    options = as_spelled(options, signature, name)
    rest = list(signature.parameters.values())[1:]
    wanted = [
        each.name
        for each in rest
        if each.default is each.empty
        and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        and each.name not in (*offline.Function.OFFERED, *options)
    ]
    if hasattr(source, "choose") or (wanted and wanted[0] == rest[0].name):
        choose = getattr(source, "choose", source)
        limit = {"limit": None} if "limit" in inspect.signature(choose).parameters else {}
        if is_class:
            source, options = source(**options), {}
        return online.Player(name, {}, {}, games.bot(source, **options, **limit))
    if wanted or not signature.parameters:
        raise ValueError(f"{name} needs a value for {(wanted or ['the model'])[0]!r}")
    return offline.Function(name, options, {}, source)
