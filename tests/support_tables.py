"""An independent exact solve, and a table's transitions in its own labels."""

from collections import defaultdict

import numpy as np


def transitions(table):
    """{(state, action): {next state: (probability, mean reward)}}, read through `outcomes`."""
    states, actions = table.state_labels, table.action_labels
    found = {}
    for state in range(table.n_states):
        for action in table.actions(state):
            sums = defaultdict(lambda: np.zeros(2))
            for chance, after, reward in table.outcomes(state, action):
                sums[states[after]] += chance, chance * reward
            found[states[state], actions[action]] = {
                after: (round(chance, 10), round(paid / chance, 10))
                for after, (chance, paid) in sums.items()
            }
    return found


def value_iteration(model, sweeps=2000):
    """Textbook value iteration over a dictionary of the reachable states."""
    rows, pending = {}, [state for _, state in model.starts()]
    while pending:
        state = pending.pop()
        if state not in rows:
            legal = [] if model.terminal(state) else model.actions(state)
            rows[state] = [[o for o in model.outcomes(state, a) if o[0]] for a in legal]
            pending += [after for row in rows[state] for _, after, _ in row]
    values = dict.fromkeys(rows, 0.0)
    for _ in range(sweeps):
        before = dict(values)
        for state, choices in rows.items():
            values[state] = max(
                (sum(p * (r + model.discount * values[s]) for p, s, r in row) for row in choices),
                default=0.0,
            )
        if max(abs(values[state] - before[state]) for state in rows) < 1e-12:
            break
    return values
