from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

import games
import planning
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
