import pytest

import games
import planning
import search
from planning import Limit, Stop, lrtdp

calls = []


class Counted(planning.Model):
    """A slippery corridor that counts the calls made of it."""

    discount = 0.8
    compilable = False

    def start(self):
        return 0

    def terminal(self, place):
        return place == 30

    def actions(self, place):
        return (0, 1)

    def outcomes(self, place, forward):
        calls.append(place)
        return (0.5, place + forward, -1.0), (0.5, place, -1.0)


@pytest.mark.parametrize(
    ("run", "slack"),
    [
        (lambda model, limit: search.mcts(model, None, limit, seed=0, prove=False), 60),
        (lambda model, limit: lrtdp(model, limit, heuristic=0), 1),
    ],
)
@pytest.mark.filterwarnings("ignore::planning.ConvergenceWarning")
def test_a_limit_of_steps_counts_the_calls_of_the_model(run, slack):
    run(model := Counted(), Limit(steps=1))  # a first use checks the model by playing it
    calls.clear()
    found = run(model, Limit(steps=41))
    assert found.stop is Stop.STEPS
    assert 41 <= found.steps <= 41 + slack
    assert len(calls) - found.steps in (0, 1)  # a search replays its best line once


def test_compiled_searches_keep_to_a_limit_of_steps():
    game = games.load("hex", size=5)  # its rollout hook would hide the steps
    found = search.mcts(game, None, Limit(steps=20_000), seed=0)
    assert 20_000 <= found.steps < 20_025
    assert 20_000 / 25 <= found.simulations <= 20_025 / 9  # a game takes from 9 to 25 moves
    tiger = search.pomcp(planning.domains.load("tiger"), limit=Limit(steps=5000), seed=0)
    assert tiger.stop is Stop.STEPS
    assert 5000 <= tiger.steps < 5200
    assert tiger.simulations <= 5200 / 135  # it never ends, and 0.95 ** 135 is 0.001
