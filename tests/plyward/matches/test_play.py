import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
import pytest
from support_bots import Pile, perfect, raises, timid

import games
from planning import FormatError, Model, ModelError
from plyward import Clock
from plyward.matches.openings import Openings, read_positions
from plyward.matches.play import Schedule, play_game


def schedule(first, second, game=None, **settings):
    return Schedule(game or Pile(), (games.bot(first), games.bot(second)), 1, **settings)


def test_the_bots_swap_colours_within_a_pair():
    both_perfect = schedule(perfect, perfect)
    assert [play_game(both_perfect, number).score for number in range(4)] == [1, 0, 1, 0]


def test_a_pair_shares_its_opening_and_pairs_differ():
    plan = schedule("random", "random", games.load("connect_four"), openings=Openings(plies=6))
    first, second, third = (play_game(plan, number).moves for number in range(3))
    assert first[:6] == second[:6] != third[:6]
    assert first != second


@pytest.mark.parametrize("name", ["tic_tac_toe", "kalah", "othello"])
def test_the_score_is_that_of_replaying_the_moves(name):
    game = games.load(name)
    for number in range(10):
        record = play_game(schedule("random", "random", game, openings=Openings(plies=2)), number)
        state, first_players = game.start(), 0.0
        for move in record.moves:
            mover = game.player(state)
            state, reward = game.step(state, game.parse_action(state, move))
            first_players += -reward if mover else reward
        assert game.terminal(state)
        assert record.score == (1 + np.sign(first_players) * (-1) ** number) / 2


def test_games_are_the_same_on_an_executor():
    plan = schedule("random", "random", games.load("pig", target=20))
    with ThreadPoolExecutor(3) as executor:
        threaded = list(executor.map(play_game, [plan] * 20, range(20)))
    assert threaded == [play_game(plan, number) for number in range(20)]


@pytest.mark.parametrize("answer", [3, None, "x", [1], np.ones(3), lambda: 1, math.nan])
def test_an_illegal_answer_forfeits(answer):
    record = play_game(schedule(timid, lambda game, state: answer), 0)
    assert (record.score, record.ending, record.culprit) == (1, "illegal move", 1)
    assert record.moves == ("1",)


def test_an_exception_forfeits_and_names_its_line():
    record = play_game(schedule(raises, timid), 1)
    assert (record.score, record.ending, record.culprit) == (0, "crash", 0)
    assert "KeyError: 'no idea'" in record.reason
    assert "support_bots.py, line" in record.reason


@dataclass(frozen=True)
class Strip(Model):
    """Players fill cells in turn, and are paid the cell's number."""

    def start(self):
        return np.zeros(4, int)

    def player(self, cells):
        return int(cells.sum()) % 2

    def terminal(self, cells):
        return cells.all()

    def actions(self, cells):
        return np.flatnonzero(cells == 0)

    def step(self, cells, cell):
        paid = (0.0, float(cell)) if self.player(cells) else (float(cell), 0.0)
        return cells + (np.arange(4) == cell), paid


def test_rewards_on_the_way_decide_and_a_bot_cannot_change_the_board():
    def scribbles(game, cells):
        best = game.actions(cells)[-1]
        cells[:] = 1
        return best

    record = play_game(schedule(scribbles, lambda game, cells: game.actions(cells)[0], Strip()), 1)
    assert (record.moves, record.score) == (("0", "3", "1", "2"), 1)


def test_an_endless_game_is_cut_short():
    record = play_game(schedule(timid, timid, Pile(10**9), max_plies=50), 0)
    assert (record.score, record.ending, len(record.moves)) == (0.5, "too long", 50)


def test_a_fault_in_the_game_is_not_blamed_on_a_bot():
    class Stuck(Pile):
        def terminal(self, state):
            return False

    with pytest.raises(ModelError, match="dead end"):
        play_game(schedule(timid, timid, Stuck()), 0)


def test_the_clock_runs_down_gains_the_increment_and_falls():
    seen = []

    def slow(game, state, clock):
        seen.append(clock)
        time.sleep(0.06)
        return 1

    record = play_game(schedule(slow, timid, Pile(99), clock=Clock(0.2, 0.02, margin=0)), 0)
    assert (record.ending, record.culprit) == ("time", 0)
    assert seen[0] == 0.2
    assert all(np.diff(seen) <= -0.04)
    played = play_game(schedule(slow, timid, Pile(8), clock=Clock(0.1, 5)), 0)
    assert played.ending == "finished"


def test_compiling_is_not_charged_to_the_clock():
    class SlowToCompile(numba.core.event.Listener):
        def on_start(self, event):
            time.sleep(0.5)

        def on_end(self, event):
            pass

    jitted = numba.njit(lambda left: left % 3 or 1)
    plan = schedule(lambda game, state: jitted(state[0]), timid, clock=Clock(0.3))
    with numba.core.event.install_listener("numba:compile", SlowToCompile()):
        assert play_game(plan, 0).ending == "finished"


def test_openings_that_end_the_game_are_refused():
    with pytest.raises(ValueError, match="over after 7 random plies"):
        play_game(schedule(timid, timid, openings=Openings(plies=7)), 0)


def test_a_file_of_openings_is_read_as_people_save_it(tmp_path):
    game, path = games.load("connect_four"), tmp_path / "book.txt"
    path.write_bytes(b"\xef\xbb\xbf# two\r\n44\r\n\r\n  1 2 3 \r\n")
    assert [p.state for p in read_positions(game, path, 9)] == [game.parse("44"), game.parse("123")]


@pytest.mark.parametrize(
    ("text", "message"),
    [("44\n48", "line 2: '8' is not legal"), ("1212121", "line 1.*over"), ("", "no positions")],
)
def test_a_bad_file_of_openings_is_refused_by_line(tmp_path, text, message):
    (tmp_path / "book.txt").write_text(text)
    with pytest.raises(FormatError, match=message):
        read_positions(games.load("connect_four"), tmp_path / "book.txt", 9)
