"""What a user would write in plain Python or NumPy, where no library does the job."""

import math
import random
from collections import defaultdict

import numpy as np
from scipy import sparse


def table(model):
    """Sparse transitions, rewards, and each row's state and action, by breadth-first search."""
    states = [state for _, state in model.starts()]
    number = {state: index for index, state in enumerate(states)}
    rows, columns, chances, rewards, owners, actions = [], [], [], [], [], []
    for index, state in enumerate(states):
        for choice, action in enumerate([None] if model.terminal(state) else model.actions(state)):
            reward = 0.0
            for chance, after, paid in (
                [(1, state, 0)] if action is None else model.outcomes(state, action)
            ):
                if after not in number:
                    number[after] = len(states)
                    states.append(after)
                rows.append(len(rewards))
                columns.append(number[after])
                chances.append(chance)
                reward += chance * paid
            rewards.append(reward)
            owners.append(index)
            actions.append(choice)
    matrix = sparse.csr_matrix((chances, (rows, columns)), (len(rewards), len(states)))
    return matrix, np.array(rewards), np.array(owners), np.array(actions)


def value_iteration(model, tol=1e-6, horizon=math.inf):
    matrix, rewards, owners, _ = table(model)
    first, values, sweeps = (
        np.flatnonzero(np.diff(owners, prepend=-1)),
        np.zeros(matrix.shape[1]),
        0,
    )
    while sweeps < horizon:
        old, values = (
            values,
            np.maximum.reduceat(rewards + model.discount * (matrix @ values), first),
        )
        sweeps += 1
        if horizon == math.inf and np.abs(values - old).max() < tol * (1 - model.discount or 1):
            break
    return values


def sample(model, state, action):
    point = random.random()
    for chance, after, reward in model.outcomes(state, action):
        point -= chance
        if point < 0:
            return after, reward
    return after, reward


def random_play(model, episodes, horizon):
    returns = []
    for _ in range(episodes):
        state, total = model.start(), 0.0
        for step in range(horizon):
            state, reward = sample(model, state, random.choice(list(model.actions(state))))
            total += model.discount**step * reward
        returns.append(total)
    return np.mean(returns)


def dyna(model, steps, planning_steps=0, alpha=0.1, epsilon=0.1):
    """With no planning steps, this is Q-learning."""
    values, seen, pairs, state = defaultdict(dict), {}, [], model.start()

    def update(state, action, reward, after):
        ahead = 0.0 if model.terminal(after) else max(values[after].values(), default=0.0)
        values[state][action] += alpha * (reward + model.discount * ahead - values[state][action])

    for _ in range(steps):
        row = values[state] = values[state] or dict.fromkeys(model.actions(state), 0.0)
        action = random.choice(list(row)) if random.random() < epsilon else max(row, key=row.get)
        after, reward = sample(model, state, action)
        update(state, action, reward, after)
        if planning_steps:
            if (state, action) not in seen:
                pairs.append((state, action))
            seen[state, action] = reward, after
            for pair in random.choices(pairs, k=planning_steps):
                update(*pair, *seen[pair])
        state = model.start() if model.terminal(after) else after
    return values


def counted_model(states, actions, rewards, next_states):
    rows, size = 3 * states + actions, max(states.max(), next_states.max()) + 1
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, next_states)), (3 * size, size))
    visits = np.maximum(np.bincount(rows, minlength=3 * size), 1)
    return sparse.diags(1 / visits) @ counts, np.bincount(rows, rewards, 3 * size) / visits


def forward(moves, likelihood, belief, observations):
    """`moves` is a sparse matrix from each state to the next, transposed."""
    beliefs = []
    for observation in observations:
        belief = (moves @ belief) * likelihood[observation]
        belief = belief / belief.sum()
        beliefs.append(belief)
    return beliefs


def smoothed(moves, likelihood, belief, observations):
    beliefs, later, back = forward(moves, likelihood, belief, observations), 1.0, moves.T.tocsr()
    for step in reversed(range(len(beliefs))):
        beliefs[step] = beliefs[step] * later / (beliefs[step] * later).sum()
        later = back @ (likelihood[observations[step]] * later)
        later /= later.sum()
    return beliefs


def particle_step(cells, size, rng):
    """The corridor's move to the right and a door seen, on all particles at once."""
    cells = (cells + (rng.random(len(cells)) < 0.9)) % size
    weights = np.where(cells % 3 == 0, 0.85, 0.15)
    return rng.choice(cells, len(cells), p=weights / weights.sum())


def swung(angle, speed, torque):
    speed = np.clip(speed + 0.75 * np.sin(angle) + 0.15 * torque, -8.0, 8.0)
    angle = (angle + 0.05 * speed + math.pi) % (2 * math.pi) - math.pi
    return angle, speed, -(angle**2 + 0.1 * speed**2)


def cross_entropy(samples, horizon, iterations, rng):
    """The pendulum, with all samples stepped at once."""
    chances = np.full((horizon, 3), 1 / 3)
    for _ in range(iterations):
        choices = (rng.random((samples, horizon, 1)) > chances.cumsum(axis=1)[:, :2]).sum(axis=2)
        angle, speed, total = np.full(samples, 3.0), np.zeros(samples), 0.0
        for step in range(horizon):
            angle, speed, reward = swung(angle, speed, 2 * choices[:, step] - 2)
            total = total + 0.95**step * reward
        elite = choices[np.argsort(-total)[: max(samples // 10, 1)]]
        chances = (elite[:, :, None] == np.arange(3)).mean(axis=0)
    return chances[0].argmax()


def gridded_values(points, tol=1e-3):
    """The pendulum's values on a grid, read by bilinear interpolation."""
    axes = np.linspace(-math.pi, math.pi, points), np.linspace(-8, 8, points)
    angle, speed, torque = (each.ravel() for each in np.meshgrid(*axes, (-2, 0, 2), indexing="ij"))
    angle, speed, reward = swung(angle, speed, torque)
    x, y = (angle + math.pi) / (2 * math.pi) * (points - 1), (speed + 8) / 16 * (points - 1)
    i, j = np.minimum(x.astype(int), points - 2), np.minimum(y.astype(int), points - 2)
    corners = [(0, 0), (0, 1), (1, 0), (1, 1)]
    weights = np.stack([(1 - abs(x - i - a)) * (1 - abs(y - j - b)) for a, b in corners], 1)
    cells = np.stack([(i + a) * points + j + b for a, b in corners], 1)
    matrix = sparse.csr_matrix(
        (weights.ravel(), cells.ravel(), 4 * np.arange(len(x) + 1)), (len(x), points**2)
    )
    values, change = np.zeros(points**2), math.inf
    while change > tol * 0.05:
        old, values = values, (reward + 0.95 * (matrix @ values)).reshape(-1, 3).max(axis=1)
        change = np.abs(values - old).max()
    return values


def perft(game, state, depth):
    if depth == 0 or game.terminal(state):
        return int(depth == 0)
    if depth == 1:
        return len(list(game.actions(state)))
    return sum(perft(game, game.step(state, a)[0], depth - 1) for a in game.actions(state))


def least_squares(game, states, values):
    features = np.zeros((len(states), game.feature_count))
    for row, state in enumerate(states):
        for index, value in game.features(state):
            features[row, index] += value
    gram = features.T @ features + 1e-3 * np.eye(game.feature_count)
    return np.linalg.solve(gram, features.T @ values)
