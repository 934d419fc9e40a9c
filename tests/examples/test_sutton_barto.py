import re
import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "examples" / "sutton_barto.py"


def test_the_example_draws_its_figures_and_reports_a_saving(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    runpy.run_path(str(SCRIPT))["main"](["--quick", "--output", str(tmp_path / "out.png")])
    printed = capsys.readouterr().out
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert "50 planning steps: under 25 steps in episode 3" in printed
    assert min(map(float, re.findall(r"([\d.]+) times fewer", printed))) > 2
