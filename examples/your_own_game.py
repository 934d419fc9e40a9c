"""Writes a game and a bot for it, and tests the bot against minimax and chance.

To play it yourself: plyward play examples/your_own_game.py:Nim --bot examples/your_own_game.py:xor
"""

from dataclasses import dataclass

import planning
import plyward
import search


@dataclass(frozen=True)
class Nim(planning.Model):
    """Take any number from one of three heaps. Whoever takes the last wins."""

    heaps: tuple[int, int, int] = (3, 4, 5)
    value_range = (-1.0, 1.0)

    def start(self):
        return self.heaps, 0

    def player(self, state):
        return state[1]

    def terminal(self, state):
        return state[0] == (0, 0, 0)

    def actions(self, state):
        return [(heap, taken) for heap in range(3) for taken in range(1, state[0][heap] + 1)]

    def step(self, state, action):  # next state, reward to the player who moved
        ((a, b, c), player), (heap, taken) = state, action
        left = a - taken * (heap == 0), b - taken * (heap == 1), c - taken * (heap == 2)
        return (left, 1 - player), 1.0 if left == (0, 0, 0) else 0.0

    def format_action(self, state, action):
        return f"{'abc'[action[0]]}{action[1]}"

    def draw(self, state):
        return "\n".join(f"{'abc'[heap]} {'|' * size}" for heap, size in enumerate(state[0]))


def xor(game, state):
    """Bouton's strategy: leave heaps whose sizes have an exclusive or of zero."""
    for action in game.actions(state):
        (a, b, c), _ = game.step(state, action)[0]
        if a ^ b ^ c == 0:
            break
    return action


if __name__ == "__main__":
    found = search.minimax(Nim())
    print(f"Minimax opens with {found.move}, and proves a win in {found.distance} plies")
    for opponent in "minimax", "random":
        result = plyward.match(Nim(), xor, opponent, games=40, opening_plies=1, seed=0)
        print(f"Against {opponent}, xor wins {result.wins} and loses {result.losses}")
