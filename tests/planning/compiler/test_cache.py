"""The disk cache never serves stale code, and no fault of it reaches the user."""

import shutil

import pytest
from support_models import ROOT, finish, run_script, start_script

FILES = {
    "helpers.py": """
SCALE = 10

def bonus(state):
    return 100 * state
""",
    "base.py": """
import planning

class Base(planning.Model):
    tip = 1000

    def fee(self):
        return 10_000
""",
    "model.py": """
import numpy as np
import helpers
from base import Base
from helpers import bonus

PRIZE = 100_000
TABLE = np.array([1_000_000])

def maker(amount):
    return lambda: amount

closed = maker(10_000_000)

class Game(Base):
    def start(self):
        return 1

    def actions(self, state):
        yield 0

    def step(self, state, action, extra=100_000_000):
        parts = 1 + helpers.SCALE + bonus(state) + self.tip + self.fee() + PRIZE + TABLE[0]
        return state, parts + closed() + extra
""",
}

# The check on first use would hide stale code by falling back, so its warning is an error here.
SCRIPT = """
    import numba.core.compiler, os
    from planning.binding import bind
    from planning.compiler import kernel
    from model import Game

    @kernel
    def reward(rules):
        return rules.step(1, 0)[1]

    if os.path.exists("must_hit"):
        numba.core.compiler.CompilerBase.compile_extra = None
    rules = bind(Game())
    print(int(reward(rules)), rules.interpreted)
"""
ORIGINAL = "111111111 False"


def write_files(folder):
    for name, text in FILES.items():
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def warm_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm")
    write_files(folder)
    assert run_script(folder, SCRIPT) == ORIGINAL
    return folder / "cache"


@pytest.fixture
def project(tmp_path, warm_cache):
    write_files(tmp_path)
    shutil.copytree(warm_cache, tmp_path / "cache")
    return tmp_path


def test_a_second_process_compiles_nothing(project):
    (project / "must_hit").touch()
    assert run_script(project, SCRIPT) == ORIGINAL


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        pytest.param("model.py", "= 1 +", "= 2 +", 111111112, id="method"),
        pytest.param("helpers.py", "= 10", "= 20", 111111121, id="attribute of a module"),
        pytest.param("helpers.py", "100 *", "200 *", 111111211, id="helper in another file"),
        pytest.param("base.py", "= 1000", "= 2000", 111112111, id="constant of a base class"),
        pytest.param("base.py", "10_000", "20_000", 111121111, id="method of a base class"),
        pytest.param("model.py", "= 100_000\n", "= 200_000\n", 111211111, id="global"),
        pytest.param("model.py", "[1_000_000]", "[2_000_000]", 112111111, id="global array"),
        pytest.param("model.py", "(10_000_000)", "(20_000_000)", 121111111, id="closure"),
        pytest.param("model.py", "extra=1", "extra=2", 211111111, id="default argument"),
    ],
)
def test_an_edit_between_processes_takes_effect(project, file, old, new, expected):
    (project / file).write_text(FILES[file].replace(old, new))
    assert run_script(project, SCRIPT) == f"{expected} False"


def test_an_edit_to_the_library_takes_effect(project):
    shutil.copytree(ROOT / "planning", project / "installed" / "planning")
    rules = project / "installed" / "planning" / "rules.py"
    old = "after, reward = self.model.step(state, action)\n"
    rules.write_text(rules.read_text().replace(old, f"{old}        reward += 5\n"))
    assert run_script(project, SCRIPT, path=project / "installed") == "111111116 False"


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[::-1]])
def test_a_damaged_file_is_compiled_again(project, damage):
    files = list((project / "cache").iterdir())
    assert files
    for file in files:
        file.write_bytes(damage(file.read_bytes()))
    assert run_script(project, SCRIPT) == ORIGINAL
    (project / "must_hit").touch()
    assert run_script(project, SCRIPT) == ORIGINAL


def test_processes_that_compile_different_models_at_once_each_get_their_own(tmp_path):
    folders = [tmp_path / name for name in "abc"]
    for folder, prize in zip(folders, "112", strict=True):
        folder.mkdir()
        write_files(folder)
        (folder / "model.py").write_text(FILES["model.py"].replace("PRIZE = 1", f"PRIZE = {prize}"))
    for _ in ("cold", "warm"):
        running = [start_script(folder, SCRIPT, cache=tmp_path / "cache") for folder in folders]
        assert [finish(process) for process in running] == [ORIGINAL, ORIGINAL, "111211111 False"]
        for folder in folders:
            (folder / "must_hit").touch()


def test_nothing_is_written_to_the_install_folder_and_no_cache_is_needed(tmp_path):
    installed = tmp_path / "installed"
    shutil.copytree(ROOT / "planning", installed / "planning")
    before = set(installed.rglob("*"))
    folders = [path for path in before if path.is_dir()]
    for folder in folders:
        folder.chmod(0o555)
    write_files(tmp_path)
    impossible = tmp_path / "model.py" / "cache"
    assert run_script(tmp_path, SCRIPT, cache=impossible, path=installed) == ORIGINAL
    assert set(installed.rglob("*")) == before
    for folder in folders:
        folder.chmod(0o755)


def test_a_function_passed_as_an_argument_hits_the_cache(tmp_path):
    script = """
        import numba.core.compiler, os, search
        from support_models import Nim

        if os.path.exists("must_hit"):
            numba.core.compiler.CompilerBase.compile_extra = None
        print(search.evaluate(Nim(), (7, 0), lambda state: state[0] / 8 * ("a" in {"a", "b", "c"})))
    """
    assert run_script(tmp_path, script) == "0.875"
    (tmp_path / "must_hit").touch()
    assert run_script(tmp_path, script) == "0.875"
    (tmp_path / "must_hit").unlink()
    assert run_script(tmp_path, script.replace("/ 8", "/ 14")) == "0.5"
