"""Every built-in model passes `check_model`, and runs compiled."""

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
