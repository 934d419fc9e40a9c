import ast
import subprocess
import sys

import pytest
from support_models import ROOT

LAYERS = ["planning", "search", "games", "plyward"]


def imports(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path, node.module or package


@pytest.mark.parametrize("package", LAYERS)
def test_imports_point_down_only(package):
    above = LAYERS[LAYERS.index(package) + 1 :]
    found = list(imports(package))
    assert found
    assert [(path, name) for path, name in found if name.split(".")[0] in above] == []


def test_only_the_compiler_knows_of_numba():
    users = {
        path.parent
        for package in LAYERS
        for path, name in imports(package)
        if name.split(".")[0] in ("numba", "llvmlite")
    }
    assert users == {ROOT / "planning" / "compiler"}


def test_importing_loads_no_heavy_or_optional_package():
    heavy = "gymnasium matplotlib networkx pandas pettingzoo pyspiel scipy.optimize scipy.sparse"
    code = f"import sys, games, planning, search; print(set({heavy.split()}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
