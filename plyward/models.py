"""Games and domains from SPECs: built in, or from the user's own code."""

import copy
import dataclasses
import inspect
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import games
import planning
from games.specs import call_with, import_object, is_import, parse_spec, plain_name
from planning import Model, domains
from planning.binding import check_settings
from planning.model import supports
from planning.registry import suggest
from planning.tables.loading import EXTENSIONS

_GYMNASIUM_DISCOUNT = 0.99


def _from_gymnasium(name: Any, /, **options: Any) -> Model:
    try:
        import gymnasium
    except ImportError as error:
        raise ImportError('this needs Gymnasium: pip install "plyward[gymnasium]"') from error
    try:
        env = gymnasium.make(name, **options)
    except gymnasium.error.Error as error:
        raise ValueError(str(error)) from None
    return planning.from_gymnasium(env, discount=_GYMNASIUM_DISCOUNT)


_ADAPTERS: dict[str, Callable[..., Model]] = {
    "gymnasium": _from_gymnasium,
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


def load_problem(source: Any, /, **options: Any) -> Model:
    """A model from a SPEC, a file, a class or a Gymnasium environment. Any takes `discount`."""
    discounts = [options.pop(key) for key in list(options) if plain_name(key) == "discount"]
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _is_data(source)):
        if options:
            raise ValueError(f"{source} has no parameter {next(iter(options))!r}: only 'discount'")
        model = planning.load(Path(source).expanduser(), *discounts[:1])
        if not isinstance(model, Model):
            raise ValueError(f"{source} holds a {type(model).__name__}, not a problem to solve")
        return model
    if isinstance(source, str):
        model = _load(source, domains, options)
    elif hasattr(source, "observation_space") and not options:
        model = planning.from_gymnasium(source, discount=_GYMNASIUM_DISCOUNT)
    else:
        model = _users_model(source, getattr(source, "__name__", type(source).__name__), options)
    return with_discount(model, discounts[0]) if discounts else model


def with_discount(model: Model, discount: float) -> Model:
    """The same model under another discount."""
    if isinstance(model, planning.MDP):
        return model.replace(discount=discount)
    if dataclasses.is_dataclass(model) and "discount" in model.__dataclass_fields__:
        model = dataclasses.replace(model, discount=discount)
    else:
        model = copy.copy(model)
        object.__setattr__(model, "discount", discount)
    check_settings(model)
    return model


def merged(in_spec: Mapping[str, Any], beside: Mapping[str, Any]) -> dict[str, Any]:
    """The options in a SPEC, with those that were given beside it."""
    for key in beside:
        if plain_name(key) in map(plain_name, in_spec):
            raise ValueError(f"{key!r} is given twice: in the name, and beside it")
    return {**in_spec, **beside}


def as_spelled(
    options: Mapping[str, Any], signature: inspect.Signature, name: str
) -> dict[str, Any]:
    """Options under the names that the user's function gives them, whatever their letter case."""
    names = signature.parameters
    alike = {plain_name(each): each for each in names}
    spelled = {k if k in names else alike.get(plain_name(k), k): v for k, v in options.items()}
    if len(spelled) < len(options):
        raise ValueError(f"{name} is given one parameter twice, among {', '.join(options)}")
    if not any(each.kind is each.VAR_KEYWORD for each in names.values()):
        for key in spelled.keys() - names.keys():
            raise ValueError(f"{name} has no parameter {key!r}: {suggest(key, names)}")
    return spelled


def _is_data(text: str) -> bool:
    """Whether text names a model's file, and is no SPEC."""
    path = Path(text)
    if path.suffix.lower() in EXTENSIONS:
        return "=" not in text or path.exists()
    return ":" not in text.removeprefix(path.drive) and path.suffix.lower() not in ("", ".py")


def _load(text: str, first: ModuleType, more: Mapping[str, Any] = {}) -> Model:
    """A game is a domain and a domain a game, so `first` only decides whose names are suggested."""
    library, colon, rest = text.partition(":")
    if colon and (adapt := _ADAPTERS.get(plain_name(library).replace("_", ""))):
        name, options = parse_spec(rest)
        return adapt(name, **merged(options, more))
    name, options = parse_spec(text, [*games.names(), *domains.names()])
    if is_import(name):
        return _users_model(import_object(name), name, merged(options, more))
    word = plain_name(name).replace(" ", "_")
    registries = [each for each in (first, games, domains) if word in each.names()]
    if not registries and suggest(word, first.names()).startswith("choose"):
        near = (each for each in (games, domains) if suggest(word, each.names()).startswith("did"))
        registries = list(near)
    options = {plain_name(key): value for key, value in merged(options, more).items()}
    model: Model = (registries or [first])[0].load(name, **options)
    return model


def _users_model(found: Any, name: str, options: Mapping[str, Any]) -> Model:
    if callable(found) and not isinstance(found, Model):
        found = call_with(found, name, as_spelled(options, inspect.signature(found), name))
    elif options:
        raise ValueError(f"{name} is already made, so it takes no parameters: name its class")
    if not isinstance(found, Model):
        raise ValueError(f"{name} gives {found!r:.60}, which is not a planning.Model")
    return found
