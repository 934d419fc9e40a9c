"""Inventory control of one product, with lost sales and a fixed cost for each order."""

from collections.abc import Iterator
from dataclasses import dataclass

from planning.model import Model
from planning.parameters import set_reals, whole
from planning.rules import MAX_ACTIONS


@dataclass(frozen=True)
class Inventory(Model):
    """The state is the stock. An order arrives at once. Demand is uniform, from 0 up."""

    capacity: int = 20
    max_order: int = 100
    max_demand: int = 4
    price: float = 4.0
    unit_cost: float = 2.0
    order_cost: float = 0.0
    holding_cost: float = 0.0
    """For each unit left at the end of a period."""
    discount: float = 0.95

    def __post_init__(self) -> None:
        whole("capacity", self.capacity, 1, 1 << 30)
        whole("max_order", self.max_order, 1, MAX_ACTIONS - 1)
        whole("max_demand", self.max_demand, 0, 1 << 16)
        set_reals(self, "price", "unit_cost", "order_cost", "holding_cost")
        set_reals(self, "discount", low=0, high=1)

    def start(self) -> int:
        return 0

    def actions(self, state: int) -> Iterator[int]:
        yield from range(min(self.capacity - state, self.max_order) + 1)

    def outcomes(self, state: int, action: int) -> Iterator[tuple[float, int, float]]:
        stock = state + action
        bill = self.order_cost + self.unit_cost * action if action else 0.0
        for demand in range(self.max_demand + 1):
            sold = min(stock, demand)
            profit = self.price * sold - bill - self.holding_cost * (stock - sold)
            yield 1 / (self.max_demand + 1), stock - sold, profit

    def validate(self, state: int) -> None:
        whole("the stock", state, 0, self.capacity)
