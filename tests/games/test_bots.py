from collections import Counter
from dataclasses import dataclass

import pytest
from support_bots import Pile

import games
import search
from planning import Limit, Stop
from planning.randomness import make_rng


def choose(bot, game, state=None, **turn):
    return bot.choose(game, state or game.start(), games.Turn(make_rng(0), **turn))


def test_a_specs_limits_and_options_reach_the_search():
    assert choose(games.bot("mcts:simulations=50"), Pile(60)).simulations == 50
    found = choose(games.bot("Minimax:depth=3", lines=2), Pile(60))
    assert (found.depth, len(found.lines)) == (3, 2)


def test_a_time_control_adds_to_the_bots_own_limit():
    bot = games.bot("mcts:simulations=1e9")
    assert bot.limit == Limit(simulations=10**9)
    assert choose(bot, Pile(600), seconds=0.01).stop is Stop.SECONDS


def test_a_reused_tree_lasts_for_one_game():
    bot, game = games.bot("mcts:simulations=50,reuse=true"), Pile(60)
    assert [choose(bot, game).reused > 0 for _ in range(2)] == [False, True]
    bot.new_game(game)
    assert choose(bot, game).reused == 0


def test_a_saved_evaluator_decides_the_move(tmp_path):
    @dataclass(frozen=True)
    class Counted(Pile):
        feature_count = 1

        def features(self, state):
            yield 0, float(state[0])

    for weight, best in ((1.0, 2), (-1.0, 1)):
        search.LinearEvaluator([weight], squash=False).save(tmp_path / "w.npz")
        bot = games.bot(f"minimax:depth=1,evaluator={tmp_path}/w.npz")
        assert choose(bot, Counted(20)).action == best


def test_the_random_bot_is_uniform():
    bot, game, turn = games.bot("random"), Pile(), games.Turn(make_rng(0))
    counts = Counter(bot.choose(game, game.start(), turn) for _ in range(2000))
    assert counts.keys() == {1, 2}
    assert 900 < counts[1] < 1100


def test_a_users_bot_is_given_only_what_it_asks_for():
    class Own:
        def __init__(self, extra):
            self.extra = extra

        def choose(self, game, state, *, seconds, history):
            return self.extra, seconds, history

    assert choose(games.bot(Own, extra=5), Pile(), seconds=2, history=(1,)) == (5, 2, (1,))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("mtcs", "did you mean 'mcts'"),
        ("mcts:simulation=5", "did you mean 'simulations'"),
        ("minimax:simulations=5", "no option 'simulations'"),
        ("random:depth=1", "no parameter 'depth'"),
        (lambda state: 1, r"must take \(game, state\)"),
        (7, "a bot is a SPEC"),
    ],
)
def test_what_is_not_a_bot_is_refused(spec, message):
    with pytest.raises((ValueError, TypeError), match=message):
        games.bot(spec)
