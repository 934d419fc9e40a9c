"""Jack's car rental: Sutton and Barto, Reinforcement Learning (2018), example 4.2."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from planning.model import Model
from planning.parameters import real, set_reals, whole

Cars = tuple[int, int]


@dataclass(frozen=True)
class CarRental(Model):
    """The state is the cars at two lots at night. An action moves some from first to second.

    A transition pays the day's mean income, given the cars left that night.
    """

    capacity: int = 20
    max_move: int = 5
    requests: tuple[float, float] = (3.0, 4.0)
    """The Poisson means at each lot."""
    returns: tuple[float, float] = (3.0, 2.0)
    price: float = 10.0
    move_cost: float = 2.0
    discount: float = 0.9

    chance: NDArray[np.float64] = field(init=False, repr=False, compare=False)
    """By lot, cars in the morning and cars at night."""
    rented: NDArray[np.float64] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        whole("capacity", self.capacity, 1, 200)
        whole("max_move", self.max_move, 0, 200)
        set_reals(self, "price", "move_cost")
        set_reals(self, "discount", low=0, high=1)
        for name in ("requests", "returns"):
            if np.shape(means := getattr(self, name)) != (2,):
                raise ValueError(f"{name} must be two numbers, one for each lot, not {means!r}")
            for mean in means:
                real(name, mean, 0, 500)
            object.__setattr__(self, name, tuple(map(float, means)))
        days = [_day(self.capacity, self.requests[lot], self.returns[lot]) for lot in (0, 1)]
        vars(self).update(
            chance=np.array([d[0] for d in days]), rented=np.array([d[1] for d in days])
        )

    def start(self) -> Cars:
        return 0, 0

    def actions(self, state: Cars) -> Iterator[int]:
        yield from range(-min(state[1], self.max_move), min(state[0], self.max_move) + 1)

    def outcomes(self, state: Cars, action: int) -> Iterator[tuple[float, Cars, float]]:
        first, second = min(state[0] - action, self.capacity), min(state[1] + action, self.capacity)
        for one in range(self.capacity + 1):
            for other in range(self.capacity + 1):
                chance = self.chance[0, first, one] * self.chance[1, second, other]
                rented = self.rented[0, first, one] + self.rented[1, second, other]
                yield chance, (one, other), self.price * rented - self.move_cost * abs(action)

    def validate(self, state: Cars) -> None:
        first, second = state
        for cars in first, second:
            whole("the cars at a lot", cars, 0, self.capacity)


def _day(
    capacity: int, requests: float, returns: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """From each morning's cars at one lot to each night's: the chance, and the mean rentals."""
    chance, rented = np.zeros((2, capacity + 1, capacity + 1))
    coming_back = [capped_poisson(returns, capacity - left) for left in range(capacity + 1)]
    for cars in range(capacity + 1):
        for rentals, likelihood in enumerate(capped_poisson(requests, cars)):
            left = cars - rentals
            chance[cars, left:] += likelihood * coming_back[left]
            rented[cars, left:] += likelihood * coming_back[left] * rentals
    return chance, np.divide(rented, chance, out=np.zeros_like(rented), where=chance > 0)


def capped_poisson(mean: float, cap: int) -> NDArray[np.float64]:
    """The distribution of the smaller of a Poisson count and `cap`."""
    from scipy.special import gammainc, gammaln, xlogy

    counts = np.arange(cap)
    tail = gammainc(cap, mean) if cap else 1.0
    return np.append(np.exp(xlogy(counts, mean) - mean - gammaln(counts + 1)), tail)
