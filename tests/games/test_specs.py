import pytest

from games.specs import import_object, parse_spec


@pytest.mark.parametrize(
    ("text", "name", "options"),
    [
        ("random", "random", {}),
        (" mcts: simulations = 1_000, rave=True, ", "mcts", {"simulations": 1000, "rave": True}),
        (
            "m:a=(1, 2),b='x,y',c=1e-3,d-e=none",
            "m",
            {"a": (1, 2), "b": "x,y", "c": 1e-3, "d_e": None},
        ),
        (r"minimax:evaluator=C:\it's\w.npz", "minimax", {"evaluator": r"C:\it's\w.npz"}),
        (r"C:\lr=1\bot.py:Net:size=3", r"C:\lr=1\bot.py:Net", {"size": 3}),
        ("go(board_size=9)", "go(board_size=9)", {}),
    ],
)
def test_a_spec_is_split_into_its_name_and_options(text, name, options):
    assert parse_spec(text) == (name, options)


@pytest.mark.parametrize(
    ("text", "message"),
    [("m:a=1,a=2", "twice"), ("m:a=1,b", "'b' should read"), ("m:a=", "read"), ("m,a=1", "write")],
)
def test_a_malformed_spec_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_spec(text)


def test_files_of_one_name_stay_apart_and_import_their_neighbours(tmp_path):
    for number in (1, 2):
        (tmp_path / str(number)).mkdir()
        (tmp_path / f"{number}/beside_{number}.py").write_text(f"N = {number}")
        (tmp_path / f"{number}/bot.py").write_text(f"from beside_{number} import N")
    assert [import_object(f"{tmp_path}/{number}/bot.py:N") for number in (1, 2)] == [1, 2]


@pytest.mark.parametrize(
    ("name", "message"),
    [("math:sqr", "did you mean 'sqrt'"), ("no_such.module:X", "neither"), ("a.py", "a.py:Name")],
)
def test_a_wrong_import_path_is_explained(name, message):
    with pytest.raises(ValueError, match=message):
        import_object(name)
