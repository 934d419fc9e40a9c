"""Writes docs/api.md from the packages' `__all__` lists. Run it after changing a public name."""

import enum
import functools
import importlib
import inspect
import re
from pathlib import Path

import planning
from planning.result import Result

PACKAGES = (
    "planning", "planning.domains", "search", "games", "games.chess", "plyward", "plyward.plots",
)  # fmt: skip
PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

These are the public names. Anything else, the modules that define them included, may change. \
`help()` gives each one's whole docstring. A class also has the members of its base, and \
every result has `stop`, `seconds` and `compiled`.

<!-- Written by docs/write_api.py. -->
"""
# Members that the library's own modules share, and that users have no need of.
INTERNAL = {
    "Agent": "name",
    "AlphaPolicy": "best for_model from_groups packed table",
    "Bot": "watches_its_start",
    "Chess": """feature_count features for_perft futility_margin is_forcing key must_act
        noisy_actions null_move player_names priority reductions repetition_limit reversible_plies
        value_range""",
    "Clock": "after allot start",
    "Comparison": "of plan",
    "LearnedModel": "from_counts",
    "Limit": "given",
    "LinearEvaluator": "check_game compile settings",
    "MDP": """ascending describe entry_reward first_entry first_row longest_row mover probability
        random_action reward row row_action row_state start_cumulative start_probability start_state
        successor transition_reward""",
    "Model": "python_only",
    "NeuralEvaluator": "arrays check_game compile new_network settings split",
    "POMDP": "first_signal from_mdp signal signal_probability",
    "ParticleBelief": "alive for_model holding interpret reseeded store",
    "Result": "compiled headline seconds stop",
    "Simulation": "extremes",
    "Solution": "row_weights",
    "TileCoder": "over",
    "TranspositionTable": "claim",
}


def page():
    parts = [INTRODUCTION]
    for name in PACKAGES:
        package = importlib.import_module(name)
        exports = {name: getattr(package, name) for name in sorted(package.__all__, key=str.lower)}
        parts.append(f"## {name}\n")
        for title, rows in sections(exports).items():
            header = ("Members", "---") if title in ("Class", "Result") else ()
            lines = [[title, "Summary", *header[:1]], ["---", "---", *header[1:]], *rows]
            parts += ["".join(f"| {' | '.join(line)} |\n" for line in lines)] * bool(rows)
    return "\n".join(parts)


def sections(exports):
    found = {"Function": [], "Class": [], "Result": [], "Exception or warning": []}
    for name, thing in exports.items():
        if inspect.ismodule(thing):
            continue
        if not inspect.isclass(thing):
            found["Function"].append([code(name + parameters(thing)), summary(thing)])
            continue
        bases = [base for base in thing.__mro__[1:] if base in (*exports.values(), planning.Model)]
        kind = f" Base: `{bases[0].__name__}`." if bases else ""
        if issubclass(thing, Exception):
            kind = f" Base: `{thing.__base__.__name__}`."
            found["Exception or warning"].append([code(name), summary(thing) + kind])
            continue
        result = issubclass(thing, Result)
        call = "" if result or not is_made_by_users(thing) else parameters(thing)
        listed = ", ".join(map(code, members(thing, bases, call)))
        found["Result" if result else "Class"].append(
            [code(name + call), summary(thing) + kind, listed]
        )
    return found


def is_made_by_users(kind):
    return not issubclass(kind, enum.Enum) and kind.__name__ not in ("LearnedModel", "Model")


def members(kind, bases, call):
    """Those that neither a listed base nor the constructor's signature shows."""
    hidden = set(re.findall(r"\w+", call)).difference(
        name for name, member in vars(kind).items() if isinstance(member, property)
    )
    hidden.update(name for each in kind.__mro__ for name in INTERNAL.get(each.__name__, "").split())
    hidden.update(*map(declared, bases))
    for name in sorted(name for name in declared(kind) - hidden if not name.startswith("_")):
        member = getattr(kind, name, None)
        plain = isinstance(member, functools.cached_property) or not inspect.isroutine(member)
        yield name if plain else name + parameters(member)


def declared(kind):
    ours = [each for each in kind.__mro__ if each.__module__.split(".")[0] in PACKAGES]
    return {name for each in ours for name in (*vars(each), *inspect.get_annotations(each))}


def parameters(thing):
    signature = inspect.signature(thing)
    bare = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    text = str(signature.replace(parameters=bare, return_annotation=signature.empty))
    return re.sub(r"=<[^>]*>+", "=...", text)


def summary(thing):
    return " ".join(inspect.getdoc(thing).split("\n\n")[0].split()).replace("|", "\\|")


def code(text):
    return f"`{text}`"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
