"""Keeps only the alpha vectors that are the best at some belief: Lark's filter (White 1991).

Whether a vector beats a set somewhere is a matrix game. These games are small, dense and come by
the thousand, so a library call would cost a hundred times the solving. The simplex here is never
trusted: a vector is dropped only if the mixture that it finds is checked to cover that vector.
"""

import math
from dataclasses import dataclass

import numpy as np

from planning.budget import Budget
from planning.compiler import Struct, kernel, options
from planning.mdp.rows import Floats
from planning.pomdp.arrays import Flags, Longs

_PIVOT = 1e-11


def prune(vectors: Floats, margin: float, budget: Budget, least: bool = False) -> Longs:
    """The rows whose upper envelope is within `margin` of the whole one, unless `budget` stops.

    Rounding can let in a vector that only ties with others. `least` checks for those afterwards.
    """
    if len(vectors) == 1:
        return np.zeros(1, np.int64)
    # A state in which all agree cannot matter. In this order, ties go to a vector that is needed.
    varied = vectors[:, np.ptp(vectors, axis=0) > 0]
    if not varied.size:
        return np.zeros(1, np.int64)
    order = np.lexsort(-varied.T[::-1])
    count, states = varied.shape
    game = _Game(
        np.ascontiguousarray(varied[order]),
        np.empty(count, np.int64),
        np.empty((states + 1) * (count + 1)),
        np.empty(states + count, np.int64),
        np.empty(states),
        np.empty(states),
    )
    _filter(game, np.ones(count, bool), float(margin), least, budget)
    return order[game.kept[: game.count]]


@dataclass
class _Game(Struct):
    vectors: Floats
    kept: Longs
    tableau: Floats
    labels: Longs
    """The variable of each row, then of each column: a kept vector's place, or -1 - a state."""
    belief: Floats
    mixture: Floats
    count: int = 0
    work: int = 0

    def take_work(self) -> int:
        """Roughly the arithmetic done since the last call."""
        work, self.work = self.work, 0
        return work + 16 + 4 * self.count


@kernel
def _filter(game: _Game, pending: Flags, margin: float, least: bool, budget: Budget) -> None:
    vectors = game.vectors
    for candidate in range(len(vectors)):
        while pending[candidate]:
            if budget.spend(game.take_work()):
                return
            if _dominated(game, candidate, margin):
                break
            winner = candidate
            if game.count:
                _play(game, candidate)
                if _covers(game.mixture, vectors[candidate], margin):
                    break
                winner = _best_at_witness(game, pending, candidate)
            game.kept[game.count], pending[winner] = winner, False
            game.count += 1
        pending[candidate] = False
    slight = margin / game.count  # the losses of these drops may add up
    for place in range(game.count - 1 if least else -1, -1, -1):
        if game.count == 1 or budget.spend(game.take_work()):
            return
        candidate, game.count = game.kept[place], game.count - 1
        game.kept[place] = game.kept[game.count]
        _play(game, candidate)
        if not _covers(game.mixture, vectors[candidate], slight):
            game.kept[game.count] = candidate
            game.count += 1


def _covers(upper: Floats, lower: Floats, margin: float) -> bool:
    for state in range(len(upper)):
        if not lower[state] <= upper[state] + margin:
            return False
    return True


def _dominated(game: _Game, candidate: int, margin: float) -> bool:
    for place in range(game.count - 1, -1, -1):
        if _covers(game.vectors[game.kept[place]], game.vectors[candidate], margin):
            return True
    return False


def _best_at_witness(game: _Game, pending: Flags, candidate: int) -> int:
    winner, most = candidate, -math.inf
    game.work += (len(pending) - candidate) * len(game.belief)
    for other in range(candidate, len(pending)):
        if pending[other]:
            value = 0.0
            for state in range(len(game.belief)):
                value += game.belief[state] * game.vectors[other, state]
            if value > most + 1e-14 * abs(value):
                winner, most = other, value
    return winner


@options(inline=False)
def _play(game: _Game, candidate: int) -> None:
    """Find the belief that most favours the candidate, and the kept mixture that least does.

    With the candidate's leads scaled into [1, 3], the mixture maximises its total weight subject
    to a weighted lead of at most 1 in each state, and the belief is the dual.
    """
    vectors, states, count = game.vectors, len(game.belief), game.count
    tableau = game.tableau[: (states + 1) * (count + 1)].reshape((states + 1, count + 1))
    scale = 0.0
    for place in range(count):
        for state in range(states):
            tableau[state, place] = vectors[candidate, state] - vectors[game.kept[place], state]
            scale = max(scale, abs(tableau[state, place]))
        tableau[states, place], game.labels[states + place] = -1.0, place
    for state in range(states):
        for place in range(count):
            tableau[state, place] = 2.0 + tableau[state, place] / scale
        tableau[state, count], game.labels[state] = 1.0, -1 - state
        game.belief[state] = game.mixture[state] = 0.0
    tableau[states, count] = 0.0
    for _ in range(50 + 20 * states):
        game.work += tableau.size
        if not _pivot(tableau, game.labels):
            break
    total = 0.0
    for row in range(states):
        total += max(tableau[row, count], 0.0) if game.labels[row] >= 0 else 0.0
    for row in range(states):
        if game.labels[row] >= 0:
            weight = max(tableau[row, count], 0.0) / total
            for state in range(states):
                game.mixture[state] += weight * vectors[game.kept[game.labels[row]], state]
    for place in range(count):
        if game.labels[states + place] < 0:
            game.belief[-1 - game.labels[states + place]] = max(tableau[states, place], 0.0)


def _pivot(tableau: Floats, labels: Longs) -> bool:
    """One step of the simplex method on a condensed tableau. False if there is none to take."""
    rows, columns = tableau.shape[0] - 1, tableau.shape[1] - 1
    enter, leave, steepest, tightest = -1, -1, -1e-15, math.inf
    for column in range(columns):
        if tableau[rows, column] < steepest:
            enter, steepest = column, tableau[rows, column]
    for row in range(rows if enter >= 0 else 0):
        if tableau[row, enter] > _PIVOT:
            # The nudge sends a tie to the largest pivot.
            ratio = (max(tableau[row, columns], 0.0) + 1e-16) / tableau[row, enter]
            if ratio < tightest:
                leave, tightest = row, ratio
    if leave < 0:
        return False
    pivot, source = tableau[leave, enter], tableau[leave]
    source[enter] = 1.0
    for column in range(columns + 1):
        source[column] /= pivot
    for row in range(rows + 1):
        factor, target = tableau[row, enter], tableau[row]
        if row != leave and factor != 0:
            target[enter] = 0.0
            for column in range(columns + 1):
                target[column] -= factor * source[column]
    labels[leave], labels[rows + enter] = labels[rows + enter], labels[leave]
    return True
