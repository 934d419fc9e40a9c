"""Games and domains from SPECs: built in, or from the user's own code."""

from collections.abc import Callable
from types import ModuleType

import games
from games.specs import Spec, call_with, import_object, is_import, parse_spec, plain_name
from planning import Model, domains
from planning.model import supports

_ADAPTERS: dict[str, Callable[..., Model]] = {
    "openspiel": games.from_openspiel,
    "pettingzoo": games.from_pettingzoo,
}


def load_game(spec: str) -> Model:
    """The game that a SPEC such as `hex:size=7` or `nim.py:Nim` names."""
    return _load(spec, games)


def check_open(game: Model) -> None:
    """Refuse a model whose state a bot should not be shown."""
    if supports(game, "sample_observation"):
        raise ValueError(
            f"{type(game).__name__} hides its state, which a bot would see: "
            "use plyward solve, or search.pomcp"
        )


def load_domain(spec: str) -> Model:
    """The domain that a SPEC such as `gambler:goal=50` or `shop.py:Inventory` names."""
    return _load(spec, domains)


def _load(text: str, first: ModuleType) -> Model:
    """A game is a domain and a domain a game, so `first` only decides whose names are suggested."""
    library, colon, rest = text.partition(":")
    if colon and (adapt := _ADAPTERS.get(plain_name(library).replace("_", ""))):
        name, options = parse_spec(rest)
        return adapt(name, **options)
    spec = parse_spec(text, [*games.names(), *domains.names()])
    if is_import(spec.name):
        return _users_model(spec)
    registries = [r for r in (first, games, domains) if plain_name(spec.name) in r.names()]
    model: Model = (registries or [first])[0].load(spec.name, **spec.options)
    return model


def _users_model(spec: Spec) -> Model:
    found = import_object(spec.name)
    if callable(found) and not isinstance(found, Model):
        found = call_with(found, spec.name, spec.options)
    elif spec.options:
        raise ValueError(f"{spec.name} is already made, so it takes no parameters: name its class")
    if not isinstance(found, Model):
        raise ValueError(f"{spec.name} gives {found!r:.60}, which is not a planning.Model")
    return found
