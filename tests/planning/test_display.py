from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

import games
import planning
import search
from planning.display import Picture
from planning.result import Result


@pytest.mark.parametrize("name", games.names())
def test_every_game_draws_well_formed_svg_that_follows_the_state(name):
    game = games.load(name)
    states = [game.start()]
    states.append(game.apply(states[0], next(iter(game.actions(states[0]))), seed=1))
    shapes = []
    for state in states:
        root = ElementTree.fromstring(Picture(game, state)._repr_svg_())
        assert root.tag == "{http://www.w3.org/2000/svg}svg"
        shapes.append([(each.attrib, each.text) for each in root if "title" not in each.tag])
    assert shapes[0] != shapes[1]


def test_a_model_with_no_svg_shows_as_text():
    world = planning.domains.load("four_by_three")
    picture = Picture(world, (0, 0))
    assert picture._repr_svg_() is None
    assert repr(picture).startswith("@  .  .  +1\n")


def test_a_results_table_keeps_labels_as_text_and_is_cut_short():
    @dataclass(frozen=True, kw_only=True, repr=False, eq=False)
    class Answer(Result):
        move: str
        headline = ("move",)

        def _details(self):
            yield ["<i>"]
            yield from ([number] for number in range(10**9))

    answer = Answer(move="<b>&", stop=planning.Stop.PROVEN, seconds=0.12345, compiled=True)
    cells = list(ElementTree.fromstring(f"<p>{answer._repr_html_()}</p>").itertext())
    assert cells[:8] == ["Answer", "move", "stop", "seconds", "<b>&", "proven", "0.123", "<i>"]
    assert cells[8:] == [*map(str, range(12)), "…"]


def test_a_solution_lists_its_states_and_a_search_its_moves():
    def cells(result):
        return list(ElementTree.fromstring(f"<p>{result._repr_html_()}</p>").itertext())

    shown = cells(planning.solve(planning.domains.load("four_by_three")))
    value, action = shown[shown.index("(2, 0)") + 1 :][:2]
    assert (round(float(value), 3), action) == (0.705, "UP")
    game = games.load("tic_tac_toe")
    shown = cells(search.mcts(game, game.parse("1425"), seed=0))
    assert shown[shown.index("visits") + 3] == "3"
    assert game._repr_svg_() == game.show(game.start())._repr_svg_()
