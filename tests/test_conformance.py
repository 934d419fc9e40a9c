"""Every built-in model passes `check_model`, and runs compiled."""

import numpy as np
import pytest

import games
import planning
from planning.binding import bind


@pytest.mark.parametrize(
    ("source", "name"),
    [(source, name) for source in (games, planning.domains) for name in source.names()],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_built_in_model_conforms(source, name):
    model = source.load(name)
    planning.check_model(model, states=60)
    assert not bind(model).interpreted


@pytest.mark.parametrize("name", games.names())
def test_a_game_reads_the_positions_that_it_writes(name):
    game, rng = games.load(name), np.random.default_rng(0)
    state = game.start()
    for _ in range(30):
        write = getattr(game, "xgid", game.format)  # a Position ID does not say whose turn it is
        assert tuple(game.parse(write(state))) == tuple(state)
        if not game.terminal(state):
            state = game.apply(state, rng.choice(list(game.actions(state))), seed=rng)
