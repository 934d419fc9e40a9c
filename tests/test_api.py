"""What the packages export is what the manual promises."""

import importlib
import inspect
import runpy

import pytest
from support_models import ROOT


def test_the_reference_is_in_step_with_the_exports():
    pytest.importorskip("matplotlib")
    script = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    written = script["PAGE"].read_text(encoding="utf-8")
    assert written.splitlines() == script["page"]().splitlines(), "run python docs/write_api.py"


@pytest.mark.parametrize("name", ["planning", "search", "games"])
def test_a_package_offers_nothing_of_its_own_that_it_does_not_list(name):
    package = importlib.import_module(name)
    offered = {
        key
        for key, value in vars(package).items()
        if not key.startswith("_") and not inspect.ismodule(value)
        and value.__module__.split(".")[0] == name
    }  # fmt: skip
    assert offered == set(package.__all__) - {"domains"}
