"""Writes an MDP, solves it exactly, and checks the answer by simulation."""

from dataclasses import dataclass

import planning

RUN, REPLACE = 0, 1


@dataclass(frozen=True)
class Machine(planning.Model):
    """A machine earns less as it wears. When is a new one worth its price?"""

    worst: int = 10
    price: float = 30.0
    discount: float = 0.95

    def start(self):
        return 0

    def actions(self, wear):
        return [RUN, REPLACE]

    def outcomes(self, wear, action):  # probability, next state, reward
        if action == REPLACE:
            yield 1.0, 0, -self.price
        else:
            yield 0.6, wear, 10.0 - wear
            yield 0.4, min(wear + 1, self.worst), 10.0 - wear


planning.check_model(Machine())
for price in 10.0, 30.0, 60.0:  # a new value in a field compiles nothing new
    machine = Machine(price=price)
    solution = planning.solve(machine)
    wear = min(wear for wear in range(11) if solution.policy(wear) == REPLACE)
    print(f"At a price of {price:g}, replace at wear {wear}: worth {solution.value:.3f}")

check = planning.simulate(machine, solution, planning.Limit(episodes=10_000), seed=0)
print(f"Simulated: between {check.lower:.3f} and {check.upper:.3f}")
