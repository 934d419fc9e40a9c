"""The rules, identifiers and notation, against known cases and GNU Backgammon."""

import csv
import random
import xml.etree.ElementTree as ET

import gnubg_nn
import numpy as np
import pytest

import games
from games.backgammon import features
from games.backgammon.board import BAR, OTHER, count, counts, from_counts, turned
from games.backgammon.identifiers import position_id
from games.backgammon.moves import PASS, played
from planning import IllegalActionError

GAME = games.load("backgammon")
START = "4HPwATDgc/ABMA"


def played_positions(number, seed):
    rng = np.random.default_rng(seed)
    state = GAME.sample_start(rng)
    for _ in range(number):
        actions = list(GAME.actions(state))
        yield state, actions
        state = GAME.sample(state, actions[rng.integers(len(actions))], rng)[0]
        if GAME.terminal(state):
            state = GAME.sample_start(rng)


def position(mine, theirs, dice):
    sides = [[side.get(point, 0) for point in range(1, 26)] for side in (mine, theirs)]
    return from_counts(*([15 - sum(side), *side] for side in sides), int(dice, 8), 0)


def moves(state):
    return {GAME.format_action(state, action) for action in GAME.actions(state)}


def test_the_corner_cases_have_the_listed_plays_and_points(shared):
    with (shared / "backgammon" / "corners.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) > 30
    for row in rows:
        state = GAME.parse(f"{row['position_id']} {row['dice']}")
        plays = [action for action in GAME.actions(state) if action != PASS]
        found = sorted(position_id(played(state, play)) for play in plays)
        assert len(found) == len(set(found)) == int(row["n_results"]), row["name"]
        if listed := row["result_ids_mover_still_on_roll"].split():
            assert found == sorted(listed), row["name"]
        if row["points_if_over"]:
            [(chance, after, reward)] = GAME.outcomes(state, plays[0])
            assert (chance, GAME.terminal(after), reward) == (1, True, int(row["points_if_over"]))


def test_the_plays_are_those_of_gnubg_in_20000_positions():
    for state, actions in played_positions(20_000, 0):
        board = gnubg_nn.board_from_position_id(position_id(state))
        keys = gnubg_nn.moves(board, state.dice >> 3, state.dice & 7)
        boards = map(gnubg_nn.board_from_position_key, keys)
        theirs = [from_counts(*([15 - sum(s), *s] for s in b[::-1]), 0, 0)[:4] for b in boards]
        ours = [played(state, action)[:4] for action in actions if action != PASS]
        assert sorted(ours) == sorted(theirs), GAME.format(state)


def test_the_opening_roll_is_one_of_30_and_later_rolls_one_of_36():
    starts = list(GAME.starts())
    assert len({state for _, state in starts}) == 30
    assert {(chance, state.dice >> 3 == state.dice & 7) for chance, state in starts} == {
        (1 / 30, False)
    }
    assert sum(GAME.player(state) for _, state in starts) == 15
    state = GAME.parse("41")
    rolls = {
        after.dice: p for p, after, _ in GAME.outcomes(state, GAME.legal_action(state, "13/8"))
    }
    assert (len(rolls), rolls[0o66], rolls[0o65]) == (21, 1 / 36, 2 / 36)


def test_apply_stops_before_the_dice_and_roll_throws_them():
    after = GAME.apply(GAME.parse(f"{START} 41"), "13/9 24/23")
    board = [list(side) for side in gnubg_nn.board_from_position_key("OAHDOBABCIOAHDPAABDA")]
    assert GAME.format(after) == gnubg_nn.position_id(board)
    assert (GAME.player(after), moves(after)) == (1, {"roll"})
    rolled = GAME.apply(after, "roll", seed=3)
    assert GAME.format(rolled).split()[0] == GAME.format(after)
    assert rolled.dice > 8
    assert GAME.format(GAME.start()) == START


@pytest.mark.parametrize(
    "text",
    [
        f"{START} 52",
        f" {START}   2-5\r\n",
        f"Position ID: {START} 5 2",
        f"{START}\u00a05–2",
        "XGID=-b----E-C---eE---c-e----B-:0:0:1:52:0:0:0:0:10",
        "-b----E-C---eE---c-e----B-:0:0:1:25:0:0:3:0",
        "xgid=-b----E-C---eE---c-e----B-:0:0:1:00:0:0:0:0:10 52",
        "52",
    ],
)
def test_a_position_reads_as_people_paste_it(text):
    assert GAME.format(GAME.parse(text)) == f"{START} 52"


@pytest.mark.parametrize(
    "text",
    [
        f"{START}:QYkqASAAIAAA",  # the example in GNU Backgammon's manual: a match to 9, dice 5-2
        f"Position ID: {START} Match ID: QYkqASAAIAAA",
        "XGID=-b----E-C---eE---c-e----B-:1:1:1:52:0:0:0:0:10",
        "XGID=-b----E-C---eE---c-e----B-:0:0:1:52:2:1:0:7:10",
    ],
)
def test_a_cube_or_a_score_is_ignored_with_a_warning(text):
    with pytest.warns(UserWarning, match="cubeless"):
        assert GAME.format(GAME.parse(text)) == f"{START} 52"


def test_an_xgid_is_seen_from_the_bottom_whoever_is_to_move():
    text = "XGID=a-B----------------------A:0:0:-1:63:0:0:0:0:10"
    state = GAME.parse(text)
    assert GAME.xgid(state) == text
    assert state == position({25: 1}, {2: 2, 25: 1}, "63")._replace(turn=1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{START} 47", "dice from 1 to 6"),
        (START[:-1], "14 characters"),
        ("//////////////", "too many checkers"),
        ("XGID=-P----------------------a-:0:0:1:00:0:0:0:0:10", "16 checkers"),
        ("XGID=A-----E-----------------a-:0:0:1:00:0:0:0:0:10", "other side's bar"),
        (position_id(position({6: 2}, {19: 2}, "0")), "both sides have checkers on the 6 point"),
        ("AAAAAAAAAAAAAA", "no checkers left"),
        ("4" * 100_000, "not a backgammon position"),
    ],
    ids=range(8),
)
def test_a_bad_position_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        GAME.parse(text)


@pytest.mark.filterwarnings("ignore:the cube")
def test_identifiers_and_plays_read_back_and_damaged_ones_never_give_a_bad_state():
    rng = random.Random(0)
    for state, actions in played_positions(400, 1):
        assert GAME.parse(GAME.xgid(state)) == state
        assert GAME.parse(GAME.format(state)) == state._replace(turn=0)
        assert len({GAME.format_action(state, action) for action in actions}) == len(actions)
        action = rng.choice(actions)
        assert GAME.parse_action(state, GAME.format_action(state, action)) == action
        for text in GAME.xgid(state), GAME.format(state):
            at = rng.randrange(len(text))
            try:
                damaged = GAME.parse(text[:at] + rng.choice("Ab-/+:09é ") + text[at + 1 :])
            except ValueError:
                continue
            assert [sum(side) for side in counts(damaged)] == [15, 15]


def test_plays_are_written_in_the_usual_notation():
    assert {"13/9 24/23", "13/9 6/5", "13/8"} < moves(GAME.parse("41"))
    assert "24/18(2) 13/7(2)" in moves(GAME.parse(f"{START} 66"))
    assert moves(position({25: 1, 6: 1}, {3: 1, 1: 2}, "31")) >= {"bar/22*/21", "bar/22* 6/5"}
    assert moves(position({2: 1, 1: 1}, {1: 2}, "65")) == {"2/off 1/off"}
    assert moves(position({25: 1}, {5: 2, 6: 2}, "65")) == {"pass"}


@pytest.mark.parametrize("text", ["24/23 13/9", "13/9, 24/23", " 13-9  24-23 ", "13 / 9 24/23"])
def test_a_play_reads_in_any_order(text):
    state = GAME.parse("41")
    assert GAME.format_action(state, GAME.parse_action(state, text)) == "13/9 24/23"


def test_a_hit_on_the_way_must_be_written_unless_it_is_forced():
    def read(theirs, text):
        state = position({13: 1}, theirs, "31")
        return GAME.format_action(state, GAME.parse_action(state, text))

    assert read({15: 1}, "13/9") == read({15: 1}, "13/12/9") == "13/9"
    assert read({15: 1}, "13/10 10/9") == read({15: 1, 13: 2}, "13/9") == "13/10*/9"
    with pytest.raises(IllegalActionError, match="which blot"):
        read({15: 1, 13: 1}, "13/9")


@pytest.mark.parametrize(
    "text", ["13/9", "13/7", "6/1", "13/12/8", "pass", "roll", "9/13", "x", ""]
)
def test_an_illegal_play_is_refused(text):
    with pytest.raises(IllegalActionError):
        GAME.apply(GAME.parse("41"), text)


def test_a_malformed_state_is_refused():
    start = GAME.parse("41")
    wrong = {"ones": start.ones + 2, "eights": -1, "dice": 0o17, "turn": 2}
    for state in *(start._replace(**{k: v}) for k, v in wrong.items()), (1, 2), START, None:
        with pytest.raises(ValueError, match=r"checkers|position"):
            GAME.validate(state)


def test_the_classic_inputs_are_tesauros():
    found = dict(GAME.classic_features(position({6: 5, 8: 1, 25: 1}, {1: 3}, "0")))
    assert {index: value for index, value in found.items() if value} == pytest.approx({
        20: 1, 21: 1, 22: 1, 23: 1, 28: 1, 96: 1 / 2, 97: 8 / 15,
        98: 1, 99: 1, 100: 1, 195: 12 / 15, 196: 1,
    })  # fmt: skip


def test_shots_are_counted_as_the_textbook_table_has_them():
    table = [11, 12, 14, 15, 15, 17, 6, 6, 5, 3, 2, 3, 0, 0, 1, 1, 0, 1, 0, 1]
    for distance, rolls in enumerate(table, 1):
        assert features._shots(1 << 24, 0, (1 << 25) - 2, 1 << 24 - distance)[0] == rolls


def test_shots_from_the_bar_and_past_blocks_are_those_that_the_rules_allow():
    for state, _ in played_positions(150, 2):
        if count(state, BAR) and features.in_contact(state):
            hitting = 0
            for chance, rolled, _ in GAME.outcomes(turned(state), PASS):
                bars = [count(played(rolled, a), OTHER + BAR) for a in GAME.actions(rolled)]
                hitting += chance * (max(bars) > count(state, OTHER + BAR))
            assert dict(GAME.features(state))[features.CLASSIC_COUNT] == pytest.approx(2 * hitting)


def test_the_drawings_show_every_checker():
    state = position({25: 1, 6: 7, 1: 2}, {4: 3}, "52")
    text = GAME.draw(state)
    assert "X: 69 pips, 1 on the bar, 5 off" in text
    assert "X to play 5-2" in text
    assert (text.count(" X "), text.count(" O "), text.count("| 7 ")) == (7, 3, 1)
    drawn = ET.fromstring(GAME.draw_svg(state))
    assert len(drawn.findall("{*}circle")) == 1 + 5 + 2 + 3
