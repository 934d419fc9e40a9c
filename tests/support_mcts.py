"""Small models whose answers are known, and brute force for the rest."""

import functools
from dataclasses import dataclass

import numpy as np

from planning import Model

END = -1


@dataclass(frozen=True, eq=False)
class Graph(Model):
    """A deterministic game as tables by state and action, so that one compilation serves all."""

    movers: np.ndarray
    counts: np.ndarray
    targets: np.ndarray
    rewards: np.ndarray
    players: int = 2
    discount: float = 1.0
    value_range: tuple = (-np.inf, np.inf)

    def start(self):
        return 0

    def terminal(self, state):
        return state == END

    def player(self, state):
        return self.movers[state]

    def actions(self, state):
        yield from range(self.counts[state])

    def step(self, state, action):
        return self.targets[state, action], self.rewards[state, action]


@dataclass(frozen=True, eq=False)
class Table(Graph):
    """The same, with a reward for each of three players."""

    players: int = 3

    def step(self, state, action):
        prizes = self.rewards[state, action]
        return self.targets[state, action], (prizes[0], prizes[1], prizes[2])


@dataclass(frozen=True, eq=False)
class Dice(Graph):
    """The same, where an action takes the effect of the next one with probability 0.25."""

    def outcomes(self, state, action):
        other = (action + 1) % self.counts[state]
        yield 0.75, self.targets[state, action], self.rewards[state, action]
        yield 0.25, self.targets[state, other], self.rewards[state, other]


def graph(*states, cls=Graph, **options):
    """Each state is its mover, and then a (next state, reward) for each action."""
    widest = max(len(state) for state in states) - 1
    rows = [[*moves, *[moves[0]] * (widest - len(moves))] for _, *moves in states]
    return cls(
        np.array([state[0] for state in states]),
        np.array([len(state) - 1 for state in states]),
        np.array([[target for target, _ in row] for row in rows]),
        np.array([[reward for _, reward in row] for row in rows], float),
        **options,
    )


def random_graph(seed, reward, size=14, players=2, **options):
    """Extra turns and early ends are common. `reward(rng, ends)` draws a reward."""
    rng, states = np.random.default_rng(seed), []
    for state in range(size):
        targets = state + rng.integers(1, 5, rng.integers(1, 4))
        targets[(targets >= size) | (rng.random(len(targets)) < 0.1)] = END
        states.append((rng.integers(players), *[(t, reward(rng, t == END)) for t in targets]))
    return graph(*states, players=players, **options)


def exact(game):
    """A function that gives the value to the mover of each action in a state, by brute force."""

    def shares(mover, reward):
        if isinstance(reward, tuple):
            return np.array(reward)
        return np.array([reward if each == mover else -reward for each in range(game.players)])

    @functools.cache
    def returns(state):
        mover = game.player(state)
        return [
            sum(
                chance * (shares(mover, reward) + game.discount * best(after))
                for chance, after, reward in game.outcomes(state, action)
            )
            for action in game.actions(state)
        ]

    def best(state):
        if game.terminal(state):
            return 0.0
        return max(returns(state), key=lambda each: each[game.player(state)])

    return lambda state: [each[game.player(state)] for each in returns(state)]


def scores(game):
    """The same for a game of wins and losses, as 100 less the plies to the end, with its sign."""

    @functools.cache
    def by_action(state):
        found = {}
        for action in game.actions(state):
            after, reward = game.step(state, action)
            if game.terminal(after):
                score = 100 * reward
            else:
                score = max(by_action(after).values())
                score *= 1 if game.player(after) == game.player(state) else -1
            found[action] = score - np.sign(score)
        return found

    return by_action


@dataclass(frozen=True)
class Gamble(Model):
    """A sure 0.5, or `prize` one time in ten. It can only be sampled."""

    prize: float = 1.0

    def start(self):
        return 0

    def terminal(self, state):
        return state == END

    def actions(self, state):
        yield from range(2)

    def sample(self, state, action, rng):
        return END, self.prize * (rng.random() < 0.1) if action else 0.5


@dataclass(frozen=True)
class Walk(Model):
    """An endless walk with Gaussian noise, which pays for being near 3."""

    discount: float = 0.9
    scale: float = 1.0
    offset: float = 0.0

    def start(self):
        return 0.0

    def actions(self, state):
        yield from (-1.0, 0.0, 1.0)

    def sample(self, state, action, rng):
        after = state + action + 0.1 * rng.normal()
        return after, self.offset - self.scale * min(abs(after - 3), 4.0)


@dataclass(frozen=True)
class Aim(Model):
    """Two real-valued moves, best at 0.3 and then at the first one again."""

    def start(self):
        return 0, 0.3

    def terminal(self, state):
        return state[0] == 2

    def random_action(self, state, rng):
        return 2 * rng.random() - 1

    def step(self, state, action):
        return (state[0] + 1, action), -abs(action - state[1])
