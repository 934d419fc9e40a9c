import numpy as np
import pytest
from support_pomdp import dense_of, random_dense, reference

import planning
from planning import FormatError

BASE = """discount: 0.5
values: reward
states: a b
actions: x y
observations: p q
T: * identity
O: * uniform
R: x : a : * : * 1
"""

CORNERS = {
    "base": 4, "start_name": 6, "start_int": 6, "start_two_names": 4, "include": 6, "exclude": 2,
    "cost": -4, "cost2": -2, "reset": 10 / 3, "T_zero_override": 4, "R_wild_after_specific": 10,
    "R_specific_after_wild": 6, "R_zero_override": 5, "R_same_twice": 8, "R_obs": 4, "R_row": 6,
    "R_matrix": 6, "R_row_wild": 4, "O_identity": 4, "exponent": 4, "R_exponent": 20,
    "leading_dot": 4, "sum_off_9e-6": 4, "colon_before_value": 4, "crlf": 4, "no_values": 4,
    "no_R": 0,
}  # fmt: skip
BROKEN = {
    "ejs7.POMDP": "line 20: O for action 1, state 1: probabilities sum to 1.1",
    "gym_floatreset.v0.pomdp": "line 41: 'OO:' is not a statement",
    "ejs4.POMDP": "has no discount",
    "corners/R_short.pomdp": "line 8: R: x : a needs 4 numbers, not 1",
    "corners/sum_off_1e-4.pomdp": "line 6: .* sum to 0.9999,",
    "corners/sum_off_0.1.pomdp": "line 6: .* sum to 0.9,",
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="model.pomdp", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return planning.load(tmp_path / name, **options)

    return read


def assert_same(one, other):
    for ours, theirs in zip(dense_of(one), dense_of(other), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-14)


@pytest.mark.parametrize(("name", "value"), CORNERS.items())
def test_each_corner_of_the_grammar_has_its_intended_value(shared, name, value):
    model = planning.load(shared / "pomdp" / "corners" / f"{name}.pomdp")
    assert planning.solve(model, tol=1e-7).value == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(("name", "message"), BROKEN.items())
def test_a_broken_real_file_gets_its_line_and_cause(shared, name, message):
    with pytest.raises(FormatError, match=message):
        planning.load(shared / "pomdp" / name)


def test_every_valid_real_file_loads_at_its_size(shared):
    sizes = {row["file"]: row for row in reference(shared, "sarsop_bounds.tsv")}
    files = [f for f in (shared / "pomdp").iterdir() if f.suffix.lower() in (".pomdp", ".mdp")]
    assert len(files) > 40
    for path in (file for file in files if file.name not in BROKEN):
        model = planning.load(path)
        assert isinstance(model, planning.POMDP) == (path.suffix.lower() == ".pomdp")
        if row := sizes.get(path.name):
            found = model.n_states, model.n_actions, model.n_observations
            assert found == tuple(int(row[key]) for key in ("states", "actions", "observations"))


def test_a_missing_discount_is_asked_for_and_a_given_one_wins(read):
    with pytest.raises(FormatError, match="discount="):
        read(BASE.replace("discount: 0.5", ""))
    assert read(BASE.replace("discount: 0.5", ""), discount=0.25).discount == 0.25
    assert read(BASE, discount=0.0).discount == 0


@pytest.mark.parametrize(
    "text",
    [
        b"\xef\xbb\xbf" + BASE.replace("\n", "\r\n").encode(),
        BASE.replace("\n", "\r"),
        BASE.replace("\n", " "),
        BASE.replace(" ", "\t").replace(":", "\n:\n"),
        BASE.replace(" : ", ":").replace(": ", ":"),
        b"# caf\xe9 T: x\n" + BASE.encode(),
        BASE.replace("values: reward", "Values: Rewards").replace("states", "STATES"),
        BASE.replace("* 1", "* + 1.").replace("identity", ": identity"),
        BASE + "start: uniform\n",
    ],
)
def test_the_way_that_a_file_is_typed_changes_nothing(read, text):
    assert_same(read(text, "MODEL.POMDP"), read(BASE))


def test_a_keyword_that_cannot_mislead_may_be_a_name(read):
    model = read(BASE.replace("a b", "start goal").replace("x : a", "x : start"))
    assert model.reward.tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("T: *", "start: 0 0\nT: *", "line 6: the start belief sums to 0,"),
        ("T: *", "start exclude: a b\nT: *", "line 6: the start belief is left with no state"),
        ("T: *", "start: 0.2 0.3 0.5\nT: *", "line 6: the start belief needs 2 numbers, not 3"),
        ("x : a", "x : c", "line 8: there is no state 'c'"),
        ("x : a", "x : 2", "line 8: there is no state '2'"),
        ("* 1", "* nan", "line 8: .* finite number, not 'nan'"),
        ("* 1", "* 1,5", "line 8: .* not '1,5'"),
        ("* 1", "*", "line 8: .* needs 1 number, not 0"),
        ("R: x : a : * : * 1", "R: x :", "line 8: 'R:' breaks off"),
        ("* identity", "*\n1 0\n-1 2", "line 8: .* from 0 to 1, not '-1'"),
        ("* identity", "x identity", "T for action 'y', state 'a': .* no statement"),
        ("* identity", "* reset", "line 6: .* 'reset' can only stand for a row"),
        ("a b", "a a", "line 3: state 'a' is named twice"),
        ("a b", "a, b", "line 3: 'a,' cannot name"),
        ("a b", "0", "line 3: .* positive whole number"),
        ("x y", "L R", "line 4: 'R' is a reserved word"),
        ("0.5", "1.5", "line 1: discount must be between 0 and 1"),
        ("reward", "profit", "line 2: values must be"),
        ("values: reward", "discount: 1", "line 2: 'discount:' is given twice"),
        ("discount", "My model\ndiscount", "line 1: expected a statement"),
        ("observations: p q", "", "line 7: 'O:' needs an 'observations:'"),
        ("states: a b", "", "no 'states:'"),
    ],
)
def test_a_fault_gets_its_line_and_cause(read, old, new, message):
    with pytest.raises(FormatError, match=message):
        read(BASE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new"),
    [("a b", "9" * 5000), ("a b", "2000000000"), ("x y", "1000000000"), ("p q", "99999999999")],
)
def test_an_absurd_header_is_refused(read, old, new):
    with pytest.raises(FormatError, match=r"line [345]: .* too many"):
        read(BASE.replace(old, new))


def test_a_large_model_stays_sparse_and_a_dense_one_is_refused(read):
    text = "discount: .9 states: 100000 actions: 2 observations: 500 T: * : * : * 0 T: * identity "
    model = read(text + "O: * : * : 3 1 R: * : * : * : 3 -1")
    assert len(model.successor) == 200_000
    assert (model.reward == -1).all()
    with pytest.raises(FormatError, match="non-zero entries"):
        read(text + "T: 0 uniform")


def test_an_mdp_file_takes_each_form_of_reward(read):
    model = read(
        "discount: 0.5 values: cost states: 2 actions: 4 start: 1 T: * uniform "
        "R: 0 : 0 : 1 2  R: 1 : 1 4 6  R: 2 1 3 5 7  R: 3 : 0 : 0 : 8  R: 3 : 1 : 0 : * 6",
        "model.mdp",
    )
    assert model.reward.reshape(2, 4).tolist() == [[-1, 0, -2, -4], [0, -5, -6, -3]]
    assert (model.start(), model.costs) == (1, True)


@pytest.mark.parametrize("seed", range(20))
def test_random_statements_assign_in_order_as_dense_arrays_would(read, seed):
    rng = np.random.default_rng(seed)
    T, seen, R = np.tile(np.eye(3), (2, 1, 1)), np.full((2, 3, 2), 0.5), np.zeros((2, 3, 3, 2))
    lines = ["discount: 0.5 states: 3 actions: 2 observations: 2 T: * identity O: * uniform"]
    for _ in range(30):
        letter = rng.choice(["T", "O", "R"])
        array = {"T": T, "O": seen, "R": R}[letter]
        count = rng.integers(2, 5) if letter == "R" else rng.integers(1, 3)
        head = [rng.choice([*map(str, range(size)), "*"]) for size in array.shape[:count]]
        values = rng.integers(-2, 3, array.shape[count:])
        if letter != "R":
            values = np.eye(array.shape[-1])[rng.integers(array.shape[-1], size=values.shape[:-1])]
        array[tuple(slice(None) if index == "*" else int(index) for index in head)] = values
        lines.append(f"{letter}: {' : '.join(head)} {' '.join(map(str, values.ravel()))}")
    found = dense_of(read("\n".join(lines)))
    np.testing.assert_array_equal(found.T, T)
    np.testing.assert_array_equal(found.O, seen)
    np.testing.assert_allclose(found.R, np.einsum("ast,ato,asto->sa", T, seen, R))


@pytest.mark.parametrize("seed", range(30))
def test_a_random_model_is_the_same_when_written_and_read(tmp_path, seed):
    dense = random_dense(seed, discount=1 / 3)
    if seed % 2:
        dense = dense._replace(R=np.random.default_rng(seed).normal(size=dense.T.shape))
    names = [f"s-{state}" for state in range(len(dense.start))]
    model = dense.model(states=names)
    for name in ("model.pomdp", "model.npz"):
        model.save(tmp_path / name)
        again = planning.load(tmp_path / name)
        assert_same(again, model)
        assert list(again.state_labels) == names
    planning.save_cassandra(model.underlying(), tmp_path / "model.mdp")
    again = planning.load(tmp_path / "model.mdp")
    np.testing.assert_allclose(again.matrix().toarray(), model.matrix().toarray(), atol=1e-14)
    np.testing.assert_allclose(again.reward, model.reward, atol=1e-14)


def test_terminal_states_and_barred_actions_keep_their_value_in_a_file(tmp_path):
    model = planning.domains.load("rock_sample", n=3, k=2)
    planning.save_cassandra(model, tmp_path / "rocks.pomdp")
    written = planning.solve(planning.load(tmp_path / "rocks.pomdp"), tol=1e-6)
    assert written.value == pytest.approx(planning.solve(model, tol=1e-6).value, abs=2e-6)


def test_costs_are_written_as_costs(read, tmp_path):
    read(BASE.replace("reward", "cost")).save(tmp_path / "again.pomdp")
    text = (tmp_path / "again.pomdp").read_text()
    assert "values: cost" in text
    assert "R: x : a : * : * 1.0" in text
