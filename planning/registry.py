"""Built-in models by name, imported only when asked for."""

import difflib
import inspect
import pkgutil
from collections.abc import Iterable, Mapping
from typing import Any

from planning.model import Model


def load_named(
    kind: str, places: Mapping[str, str], name: str, parameters: Mapping[str, Any]
) -> Model:
    """Make the model called `name`. `places` maps names to "module:factory"."""
    key = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    if key not in places:
        raise ValueError(f"there is no {kind} called {name!r}: {suggest(key, places)}")
    factory = pkgutil.resolve_name(places[key])
    accepted = inspect.signature(factory).parameters
    for parameter in parameters:
        if parameter not in accepted:
            raise ValueError(
                f"{key} has no parameter {parameter!r}: {suggest(parameter, accepted)}"
            )
    model: Model = factory(**parameters)
    return model


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The end of a message about a mistyped name."""
    choices = list(choices)
    close = difflib.get_close_matches(wrong, choices, n=1)
    if close:
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(choices)}" if choices else "it takes none"
