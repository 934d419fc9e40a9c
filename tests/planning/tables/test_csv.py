import numpy as np
import pytest
from support_tables import transitions

import planning
from planning import FormatError, ModelError
from planning.tables import csv_scan, csv_table

CLEAN = """state,action,next_state,probability,reward
low,wait,low,1,1.5
low,search,low,0.25,2000
low,search,café,0.75,-3000.5
café,wait,low,1,0
"""
MEANING = {
    ("low", "wait"): {"low": (1, 1.5)},
    ("low", "search"): {"low": (0.25, 2000), "café": (0.75, -3000.5)},
    ("café", "wait"): {"low": (1, 0)},
}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(params=["small", "large"])
def load(tmp_path, request, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(csv_table, "_SMALL_BYTES", 0)

    def load(text, name="model.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return planning.load(tmp_path / name, **options)

    return load


def each_line(change):
    return "\n".join(change(line.split(",")) for line in CLEAN.splitlines())


SAVED = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("2000", "2.000").replace("3000", "3.000"),
    "thousands commas": CLEAN.replace("2000", '"2,000"'),
    "percentages and fractions": CLEAN.replace("0.25", "25%").replace("0.75", "3/4"),
    "typographic minus": CLEAN.replace("-", "−"),
    "title": "The robot, v2\n\nsep=,\n" + CLEAN,
    "headings as words": CLEAN.replace("next_state,probability,reward", "Next State,P,Reward ($)"),
    "columns reversed": each_line(lambda cells: ",".join(cells[::-1])),
    "quoted and spaced": each_line(lambda cells: ", ".join(f'"{cell}"' for cell in cells)),
    "another column": each_line(lambda cells: ",".join([*cells, "note", ""])),
    "empty rows": CLEAN.replace("1.5\n", "1.5\n\n  \n,,,,\n# a,comment,low,1,0\n"),
    "plural headings": CLEAN.replace("state,action,next_state", "States,Actions,Next states"),
    "unit in square brackets": CLEAN.replace("reward", "reward [EUR]"),
    "a note of two lines": CLEAN.replace("reward", "reward,note").replace("1.5", '1.5,"a,\nb"'),
    "decomposed accent": CLEAN.replace("café,wait", "cafe\u0301 ,wait"),
    "rows of a pair apart": CLEAN.replace("low,search,low,0.25,2000\n", "")
    + "low,search,low,0.25,2000",
    "a transition in two parts": CLEAN.replace("1,0\n", "0.5,-1\ncafé,wait,low,0.5,1\n"),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_means_the_same_however_it_was_saved(load, how):
    table = load(SAVED[how], "MODEL.CSV", discount=0.5)
    assert transitions(table) == MEANING
    assert (table.discount, table.state_labels[table.start()]) == (0.5, "low")


FAULTS = {
    "": "is empty",
    CLEAN.splitlines()[0]: "no rows",
    CLEAN.replace("action,", "move,"): "no column headed action",
    CLEAN.replace("reward", "gain"): "no column headed reward or cost",
    CLEAN.replace("probability", "chance"): "rename 'chance'",
    CLEAN.replace("probability", "T"): "rename 'T'",
    "s,a,s',Anteil,r\n0,0,0,25,1\n0,0,1,75,1": "rename 'Anteil'",
    "s,a,s',p,r,Gamma\n0,0,1,1,1,0.9": "'Gamma', which is not read: give discount=",
    CLEAN.replace("reward", "reward,note").replace("1.5", '1.5,"5 in'): 'line 2: a " is never',
    CLEAN.replace("wait,low,1,0", "wait,#REF!,1,0"): "line 5: next_state is #REF!",
    CLEAN.replace("wait,low,1,0", "wait,low\u200b,1,0"): "line 5: state .* is never left",
    "s,a,s',p,r\n0.5,x,0.50,1,1": "never reached, and looks like '0.50'|never left",
    "x" * 70_000 + "\n" + CLEAN: "line 1 is too long",
    CLEAN.replace("reward", "reward,Reward"): "both mean reward",
    CLEAN.replace("0.25", "0.15"): "state 'low', action 'search': probabilities sum to 0.9",
    CLEAN + "café,wait,low,1,0": "state 'café', action 'wait': probabilities sum to 2",
    CLEAN.replace("2000", "NaN"): "line 3: reward is 'NaN', not a finite number",
    CLEAN.replace("2000", ""): "line 3: reward is empty",
    CLEAN.replace("0.25", "0,25"): "line 3: the header has 5 fields, but this row has 6",
    CLEAN.replace("café,wait", ",wait"): "line 5: state is empty",
    CLEAN.replace("wait,low,1,0", "wait,Low,1,0"): "line 5: state 'Low' is never left",
    SEMICOLONS.replace("1,5", "1.5"): "line 3: probability is '0,25'|line 2: reward is '1.5'",
    "s;a;s';p;r\n0;0;0;1;1.500": "line 2: reward is '1.500', which may be a decimal or thousands",
}


@pytest.mark.parametrize("text", FAULTS, ids=FAULTS.values())
def test_a_fault_is_named(load, text):
    with pytest.raises((FormatError, ModelError), match=FAULTS[text]):
        load(text)


def test_another_encoding_or_extension_is_refused(load):
    with pytest.raises(FormatError, match="not UTF-8"):
        load(CLEAN, encoding="utf-16")
    with pytest.raises(FormatError, match="cannot tell what"):
        load(CLEAN, "model.xlsx")


def test_costs_are_negated(load):
    table = load(CLEAN.replace("reward", "cost"))
    assert table.costs
    assert transitions(table)["low", "wait"] == {"low": (1, -1.5)}


def test_numbered_states_are_sorted_and_actions_keep_their_numbers(load):
    table = load("state,action,next_state,probability,reward\n10,2,2.0,1,0\n2,1,10,1,0\n")
    assert list(table.state_labels) == [2, 10]
    assert (table.start(), list(table.actions(1))) == (0, [2])


@pytest.mark.parametrize(
    ("separator", "written"), [(",", '"1,200"'), (";", "1.200"), ("|", "1 200")]
)
def test_numbered_states_may_have_thousands_marks(load, separator, written):
    text = "s,a,s',p,r\n1200,0,7,1,0\n7,0,N,1,0".replace(",", separator).replace("N", written)
    assert transitions(load(text)) == {(1200, 0): {7: (1, 0)}, (7, 0): {1200: (1, 0)}}


def test_a_column_of_numbers_may_end_in_text(load):
    table = load("s,a,s',p,r\n5,0,70,1,0\n70,0,end,1,0")
    assert transitions(table) == {("5", 0): {"70": (1, 0)}, ("70", 0): {"end": (1, 0)}}


def test_a_log_may_have_other_columns_of_fractions(load):
    table = load("s,a,s',r,epsilon\n0,0,0,1,0.5\n0,0,0,1,0.5\n0,0,0,1,0.5", discount=0.5)
    assert table.count(0, 0) == 3


def test_labels_that_only_look_like_numbers_stay_text(load):
    table = load("state,action,next_state,probability,reward\n01,go,1,1,0\n")
    assert list(table.state_labels) == ["01", "1"]
    assert table.terminal(1)


def test_a_done_column_ends_the_episode(load):
    table = load("state,action,next_state,probability,reward,done\na,x,a,.5,1,no\na,x,a,.5,1,TRUE")
    assert planning.solve(table).value == pytest.approx(2.0)


def test_a_player_column_makes_a_game(load):
    text = (
        "state,action,next_state,probability,reward,player\na,x,b,1,1,0\nb,x,c,1,5,1\nb,y,c,1,2,1"
    )
    assert planning.solve(load(text)).value == pytest.approx(1 - 5)


def test_a_file_without_probabilities_is_a_log(load):
    table = load("state,action,next_state,reward\na,x,a,1\na,x,a,1\na,x,b,4\nb,x,a,0", discount=0.9)
    assert transitions(table)["a", "x"]["b"][0] == pytest.approx(1 / 3)


def test_the_compiled_reader_rounds_as_python_does_and_tells_labels_apart(tmp_path):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=60_000) * 10.0 ** rng.integers(-150, 150, 60_000)).tolist()
    forms = ["{!r}", "{:.18E}", "{:+.3g}", "{:.25f}"]
    numbers = [forms[row % 4].format(value) for row, value in enumerate(values)]
    labels = [f"{'é' * (number % 13)}{number}" for number in rng.integers(20_000, size=60_000)]
    rows = [f'"{label}", {number},x' for label, number in zip(labels, numbers, strict=True)]
    (tmp_path / "big.csv").write_bytes("\r\n".join(["a,b,c", *rows, ",,"]).encode())
    kinds = [csv_scan.TEXT, csv_scan.NUMBER, csv_scan.SKIP]
    (texts, codes), read, _ = csv_scan.scan_body(tmp_path / "big.csv", 1, ",", kinds)
    assert read.tolist() == list(map(float, numbers))
    assert [texts[code] for code in codes] == labels


def test_random_tables_survive_a_trip_through_pandas(tmp_path):
    table = planning.domains.load("random_sparse", states=200, seed=1)
    frame = table.to_pandas().sample(frac=1, random_state=0)
    for options in {}, {"sep": ";", "decimal": ","}:
        frame.to_csv(tmp_path / "table.csv", **options)
        again = planning.load(tmp_path / "table.csv")
        assert transitions(again) == transitions(table)
        assert np.allclose(again.reward, table.reward, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "value"), [("riverswim", 56687.6489), ("machine_replacement", -69.564175)]
)
def test_published_files_have_their_known_values(shared, name, value):
    table = planning.load(shared / "mdp" / f"{name}_mdp.csv", discount=0.99)
    assert planning.solve(table).values[0] == pytest.approx(value, rel=1e-8)
