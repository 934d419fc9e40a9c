"""Textbook problems, written as ordinary models."""

from typing import Any

from planning.model import Model
from planning.registry import load_named

__all__ = ["load", "names"]

_DOMAINS = {
    "blocking_maze": "mazes:blocking_maze",
    "cart_pole": "cart_pole:CartPole",
    "cliff_walking": "cliff_walking:CliffWalking",
    "dyna_maze": "mazes:dyna_maze",
    "forest": "forest:Forest",
    "four_by_three": "gridworld:four_by_three",
    "gambler": "gambler:Gambler",
    "golf": "golf:Golf",
    "gridworld": "gridworld:Gridworld",
    "inventory": "inventory:Inventory",
    "jacks_car_rental": "car_rental:CarRental",
    "maze": "gridworld:maze",
    "mountain_car": "mountain_car:MountainCar",
    "quiz_show": "quiz_show:QuizShow",
    "random_sparse": "random_sparse:random_sparse",
    "random_walk": "random_walk:RandomWalk",
    "rock_sample": "rock_sample:RockSample",
    "shortcut_maze": "mazes:shortcut_maze",
    "tag": "tag:Tag",
    "thermostat": "thermostat:Thermostat",
    "tiger": "tiger:Tiger",
}


def names() -> list[str]:
    """What `load` accepts."""
    return list(_DOMAINS)


def load(name: str, /, **parameters: Any) -> Model:
    """A domain by name. Keywords set its parameters."""
    places = {key: f"{__name__}.{place}" for key, place in _DOMAINS.items()}
    return load_named("domain", places, name, parameters)
