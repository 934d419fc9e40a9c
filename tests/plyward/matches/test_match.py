import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support_bots import Pile, exits, hangs_holding_the_gil, is_killed, perfect, timid

import plyward
from planning import InterpretedWarning, Stop
from plyward import MatchWarning
from plyward.matches import play


def by_the_global_generator(game, state):
    return random.choice(game.actions(state))


def test_a_seed_gives_one_result_on_any_number_of_workers_sprt_included():
    one, three = (
        plyward.match(
            "tic_tac_toe", "mcts:simulations=8", "random", seed=5, workers=n, sprt=(0, 60)
        )
        for n in (1, 3)
    )
    assert (one.stop, one.accepted) == (Stop.CONVERGED, "H1")
    assert one.llr == three.llr >= 2.94
    assert one.records == three.records
    assert one.games == one.wins + one.draws + one.losses == 2 * sum(one.pairs)


def test_the_reported_seed_replays_a_match_even_of_a_bot_that_uses_the_random_module():
    first = plyward.match(Pile(20), by_the_global_generator, "random", 51)
    again = plyward.match(
        Pile(20), by_the_global_generator, "random", 51, seed=first.seed, workers=2
    )
    assert first.records == again.records
    assert first.games == 51
    assert len({record.moves for record in first.records}) > 40


def test_searches_that_never_vary_get_varied_and_fair_openings():
    result = plyward.match("tic_tac_toe", "minimax", "minimax", 20, seed=0)
    assert result.draws == 20
    assert len({record.moves for record in result.records}) > 5


def test_replaying_one_pair_is_no_further_evidence():
    with pytest.warns(MatchWarning, match="replaying the same games"):
        result = plyward.match(Pile(), perfect, timid, 40, sprt=(0, 200))
    assert (result.wins, result.repeats, result.accepted) == (40, 19, None)
    assert result.elo_lower < 0


class Stakes(Pile):
    """Taking the last two at once wins 3 points."""

    def step(self, state, taken):
        after, won = Pile.step(self, state, taken)
        return after, won * (2 * taken - 1)


def test_results_beyond_win_and_loss_give_mean_points_with_their_error():
    # Of the pairs, from 2 the perfect bot wins 3 and then 1, and from 1 each wins 1.
    result = plyward.match(Stakes(), perfect, timid, 4, openings=[(2, 0), (1, 0)])
    assert [record.points for record in result.records] == [3, 1, 1, -1]
    assert (result.points, result.points_error) == pytest.approx((1, 1))
    assert result.stop is Stop.FINISHED
    assert plyward.match(Pile(), perfect, timid, 2).points is None


def test_a_worker_killed_from_outside_costs_no_bot_a_game(tmp_path):
    def unlucky(game, state):
        if not (tmp_path / "once").exists():
            (tmp_path / "once").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return perfect(game, state)

    assert plyward.match(Pile(), unlucky, timid, 2).wins == 2


def test_given_openings_are_used_in_turn():
    result = plyward.match(Pile(), perfect, perfect, 6, openings=["1", (5, 0)])
    assert [record.opening for record in result.records[::2]] == ["1", "(5, 0)", "1"]
    assert [len(record.moves) for record in result.records[:4:2]] == [4, 3]


@pytest.mark.parametrize(("bot", "reason"), [(exits, "status 3"), (is_killed, "signal 9")])
def test_a_bot_that_kills_its_process_loses_only_that_game(bot, reason):
    def now_and_then(game, state):
        return bot(game, state) if state == (4, 1) else perfect(game, state)

    with pytest.warns(MatchWarning, match=f"now_and_then forfeits game 4 .crash.*{reason}"):
        result = plyward.match(
            Pile(), timid, now_and_then, 8, openings=[(3, 0), (2, 0), (5, 0), (1, 0)]
        )
    assert result.games == 8
    assert [(r.number, r.culprit, r.score, r.moves) for r in result.forfeits] == [(4, 1, 1, ("1",))]


@pytest.mark.parametrize(
    ("settings", "ending"), [({"timeout": 0.2}, "hang"), ({"clock": "0.2+0"}, "time")]
)
def test_a_bot_that_hangs_is_ended_and_the_match_goes_on(settings, ending):
    with pytest.warns(MatchWarning, match=ending):
        result = plyward.match(Pile(), hangs_holding_the_gil, timid, 2, **settings)
    assert [(record.ending, record.moves) for record in result.records] == [
        (ending, ()),
        (ending, ("1",)),
    ]
    assert result.losses == 2


def test_with_default_settings_a_hang_is_caught_but_a_long_search_is_not():
    class ShortFuse:
        """Shortens the default wait, in the worker, and hangs when it moves first."""

        def new_game(self, game):
            play.HANG_SECONDS = 0.5

        def choose(self, game, state):
            time.sleep(1000 if state == game.start() else 0)
            return 1

    with pytest.warns(MatchWarning, match="hang"):
        result = plyward.match(Pile(300), ShortFuse, "mcts:seconds=1", 2, max_plies=2)
    assert [record.ending for record in result.records] == ["hang", "too long"]


def test_searches_keep_to_a_clock_although_nothing_is_compiled_yet(tmp_path, monkeypatch):
    monkeypatch.setenv("PLYWARD_CACHE", str(tmp_path))
    result = plyward.match("hex:size=5", "mcts", "random", 2, clock=plyward.Clock(0.3, margin=0.4))
    assert result.forfeits == []


def test_a_spec_that_does_not_fit_the_game_is_an_error_not_a_string_of_forfeits():
    with pytest.raises(ValueError, match="threads"):
        plyward.match("tic_tac_toe", "minimax:threads=0", "random", 2)


def test_a_workers_warnings_reach_the_caller():
    class Wordy(Pile):
        compilable = True

        def step(self, state, taken):
            return Pile.step(self, state, int(Path(str(taken)).name))

    with pytest.warns(InterpretedWarning, match="Wordy"):
        assert not plyward.match(Wordy(), "minimax:depth=1", "random", 2).compiled


def test_a_progress_callback_can_stop_the_match():
    result = plyward.match(Pile(), "random", "random", 10**9, progress=lambda p: p.done > 10)
    assert result.stop is Stop.INTERRUPTED
    assert result.games > 10


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("pig:players=3", {}, "2 players"),
        ("pig", {"games": 0}, "games must be"),
        ("pig", {"workers": 1.5}, "workers must be"),
        ("pig", {"timeout": -1}, "timeout must be"),
        ("pig", {"clock": "soon"}, "cannot read the clock"),
        ("pig", {"seed": -1}, "seed must be"),
        ("pig", {"openings": 4}, "opening_plies=4"),
    ],
)
def test_bad_settings_are_refused(game, settings, message):
    with pytest.raises(ValueError, match=message):
        plyward.match(game, "random", "random", **settings)


def test_a_bot_that_cannot_be_pickled_is_refused_by_name():
    lock = threading.Lock()

    def careful(game, state):
        with lock:
            return 1

    with pytest.raises(ValueError, match="the bot careful cannot be sent"):
        plyward.match(Pile(), careful, timid)


SCRIPT = """
import os, re, sys, time
from dataclasses import dataclass
import planning, plyward

@dataclass(frozen=True)
class Race(planning.Model):
    def start(self): return 0
    def player(self, n): return n % 2
    def terminal(self, n): return n == 3
    def actions(self, n): yield from (0, 1)
    def step(self, n, a): return n + 1, float(a)

moves = []
def tires(game, state):
    moves.append(state)
    if len(moves) > 6:
        print(os.getpid(), flush=True)
        re.match("(a+)+$", "a" * 80 + "b")
    return 1

result = plyward.match(Race(), tires, "random", seed=0)
print(result.games, result.stop)
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_ctrl_c_keeps_the_games_of_an_unguarded_script_and_no_worker_outlives_it(tmp_path, how):
    (tmp_path / "script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as script:
        worker = int(script.stderr.readline())
        time.sleep(0.2)
        assert is_running(worker)
        script.send_signal(how)
        printed, _ = script.communicate(timeout=20)
    assert printed == ("4 interrupted\n" if how == signal.SIGINT else "")
    deadline = time.monotonic() + 5
    while is_running(worker) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(worker)
