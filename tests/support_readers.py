"""Each of our readers as a function of bytes, with sound inputs to start mutating from.

A reader may refuse its input with a ValueError. Any other exception is a fault, and so is an
assertion about what it accepted. `tools/fuzz.py` and the property tests share these.
"""

import contextlib
import functools
import io
import json
import math
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
from support_models import Nim

import games
import planning
import plyward
import search
from games.chess.files import read_epd, read_pgn
from games.specs import parse_spec
from planning import Limit
from planning.tables import csv_table
from planning.tables.label_codec import decode_labels
from plyward.comparisons import experiment as experiments
from plyward.uci.go import Go
from plyward.uci.options import read_setting
from plyward.uci.position import CurrentGame

STORED = Path(__file__).parent / "stored"
READERS = {}
"""By name: a function of (bytes, a scratch folder), and its sound inputs."""

_ITEMS = (0, 1, -1, 2, 3, 7, 255, 1 << 16, (1 << 31) - 1, -(1 << 31), 1 << 40, 0.5, 1e308)
_ITEMS += (math.nan, math.inf, None, "x", [], {}, True)
_SMALL = 1000
_EVALUATORS = {"linear evaluator": 1, "neural evaluator": 1}


def reader(*seeds):
    def register(read):
        sound = [seed.encode() if isinstance(seed, str) else seed for seed in seeds]
        READERS[read.__name__] = read, sound
        return read

    return register


def accepts(name, data, folder):
    """Whether a reader takes these bytes."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            READERS[name][0](data, folder)
        except ValueError:
            return False
    return True


def written(folder, name, data):
    (folder / name).unlink(missing_ok=True)  # overwriting makes ext4 wait for the disk
    (folder / name).write_bytes(data)
    return folder / name


def stored(*names):
    return [(STORED / name).read_bytes() for name in names]


def check_table(table):
    """Whatever was read, it is a table of distributions."""
    matrix = table.matrix()
    matrix.check_format(full_check=True)
    assert np.allclose(matrix.sum(axis=1), 1)
    assert np.isfinite(table.reward).all()
    assert math.isclose(table.start_probability.sum(), 1, abs_tol=1e-4)


@reader(
    "state,action,next_state,probability,reward,done\nlow,wait,low,0.25,1e3,no\n"
    'low,wait,"hé",0.75,-2.5,yes\nhé,go,low,1,0,no\n',
    "Title\r\nnote;s;a;s';p;cost;player\r\n;1;0;20;0,5;1.000,5;0\r\nx;1;0;1;50%;1/4;0\r\n",
    "s\ta\ts'\tr\tcount\ttruncated\n0\t0\t1\t1\t2\t0\n1\t0\t0\t2\t1\t1\n",
    "s,a,s',p,r\n0,0,1,0.5,1\n0,0,0,.5,-1.25E-2\n1,1,10,1,+7\n",
)
def csv(data, folder):
    """The compiled reader of large files agrees with the one for small files."""
    path, found = written(folder, "a.csv", data), []
    data.decode()  # the compiled reader does not decode the columns that it skips
    for small in len(data), 0:
        with mock.patch.object(csv_table, "_SMALL_BYTES", small):
            try:
                table = planning.load(path, 0.5)
            except ValueError:
                found.append(None)
                continue
        check_table(table)
        labels = list(table.state_labels), list(table.action_labels), table.successor.tolist()
        found.append((labels, [f"{x:.13g}" for x in (*table.probability, *table.reward + 0.0)]))
    assert found[0] == found[1]
    if found[0] is None:
        raise ValueError("refused")


@reader(
    *stored("tiger.pomdp", "robot.mdp"),
    "discount: 0.5 values: cost states: 3 actions: a b observations: 2\nstart exclude: 1\n"
    "T: a identity\nT: b : * reset\nT: b : 1\n0 .5 .5\nO: * uniform # note\n"
    "R: a : 0\n1 2 3 4 5 6\nR: * : 1 : * : 1 - 2",
)
def cassandra(data, folder):
    # A few digits can declare a table that is within the limits, and takes seconds to build.
    with mock.patch("planning.pomdp.cassandra.read.MAX_PAIRS", _SMALL):
        check_table(planning.load(written(folder, "a.pomdp", data)))


@reader(
    *stored("tiger.alpha", "tiger.policy"),
    '<P><AlphaVector vectorLength="2"><SparseVector action="1"><Entry>1 2.5</Entry>'
    "</SparseVector></AlphaVector></P>",
)
def policy(data, folder):
    with mock.patch("planning.pomdp.policy_files.MAX_CELLS", _SMALL):
        found = planning.load(written(folder, "a.policy" if b"<" in data else "a.alpha", data))
    use(found)


@reader(
    '[White "A \\"B\\""]\n[Result "1-0"]\n\n1. e4 e5 2. Nf3 {a\nb} Nc6 (2... d6 $1) 3. Bc4 -- ; c\n'
    "4. O-O! 1-0\n\n1. d4 *\n",
    '[FEN "4k3/P7/8/8/8/8/8/4K2R w K - 0 9"] [Variant "Standard"] 9. a8=Q+ Kd7 1/2-1/2',
)
def pgn(data, folder):
    for game in read_pgn(written(folder, "a.pgn", data)):
        board = game.board.root()
        for move in game.board.move_stack:
            assert not move or board.is_legal(move)
            board.push(move)


@reader(
    '6k1/5ppp/8/8/8/8/8/R3K3 w Q - bm Ra8#; am O-O-O; id "a; b"; dm 1; hmvc 3; pv Ra2 h6;\n',
    "# note\n4k3/8/8/3pP3/8/8/8/4K3 w - d6 0 12 c9 1-0\n",
)
def epd(data, folder):
    game = games.load("chess")
    for _, board, operations in read_epd(written(folder, "a.epd", data)):
        game.validate(game.from_board(board))
        assert all(not move or board.is_legal(move) for move in operations.get("bm", ()))


@functools.cache
def game_named(name):
    return games.load(name)


def positions():
    for name in games.names():
        game, rng = game_named(name), np.random.default_rng(0)
        state, moves = game.sample_start(rng), []
        for _ in range(4):
            action = list(game.actions(state))[-1]
            moves.append(game.format_action(state, action))
            state = game.apply(state, action, rng)
        move = game.format_action(state, next(iter(game.actions(state))))
        yield f"{name}\n{game.format(state)}\n{move}"
        if planning.model.is_deterministic(game):
            yield f"{name}\n{' '.join(moves)}"
    yield "pig\n4 6 hold 1"
    yield "backgammon\nXGID=-b----E-C---eE---c-e----B-:0:0:1:44:0:0:0:0:10\n24/20(2) 13/9(2)"
    yield "backgammon\n4HPwATDgc/ABMA:cAkgAAAAAAAA 6-5\n24/18/13"


@reader(*positions())
def notation(data, folder):
    """A position that was read is sound, and a move that was read is legal in it."""
    name, text, *moves = data.decode().split("\n")
    game = game_named(name)
    state = game.parse(text)
    try:
        game.validate(state)
        assert game.format(game.parse(game.format(state))) == game.format(state)
    except ValueError as error:
        raise AssertionError(f"{text!r} was read as {state}") from error
    for move in moves[:1]:
        assert game.parse_action(state, move) in list(game.actions(state))


@reader("S . A:10/# a -1.5/G X .", "S.#\n..G")
def gridworld(data, folder):
    world = planning.domains.load("gridworld", map=data.decode())
    for _, state in world.starts():
        for action in world.actions(state):
            world.validate(world.apply(state, action, 0))


@reader("mcts:simulations=1000,rave=true,name='a,b'", "nim.py:Nim:heaps=(3,[4],5.5),x=none")
def spec(data, folder):
    assert isinstance(parse_spec(data.decode()).options, dict)


@reader(
    "startpos moves e2e4 e7e5 0000\nwtime 100 btime -5 winc 1e9 movestogo 3 searchmoves a2a3\n"
    "name Move Overhead value 5",
    "fen r3k3/8/8/3pP3/8/8/8/4K2R w KQq d6 0 1 moves e5d6 e8c8\nponder movetime 5\n"
    "name Ponder value true",
)
def uci(data, folder):
    position, go, setting = data.decode().split("\n")
    seconds = Go(go).plan(True, 0.02, 0.0)
    assert seconds is None or 0 < seconds < math.inf
    current = CurrentGame()
    current.set(position)
    game_named("chess").validate(current.state)
    read_setting(setting)


@reader(
    '{"values": [[1, 2.5], {"0": ["A"]}, {"1": [1, {"fraction": [1, 2]}]}, {"array": ["int8", [1], '
    '[3]]}, {"dict": [[{"date": ["2020-01-02"]}, {"bytes": ["00"]}]]}], "classes": [{"kind": "int",'
    ' "module": "m", "name": "E", "parts": [["A", 1]]}, {"kind": "dataclass", "module": "m", '
    '"name": "D", "parts": ["x", "y"]}]}'
)
def labels(data, folder):
    with planning.files.refusing_damage("labels"):
        found = decode_labels("labels", {"labels": np.frombuffer(data, np.uint8)})
    repr(found)


@reader(*stored("comparison_1.jsonl"))
def comparison(data, folder):
    result = plyward.load_comparison(written(folder, "a.jsonl", data))
    try:
        json.dumps(result.to_dict(), allow_nan=False), str(result)
    except ValueError as error:
        raise AssertionError("it was read, but cannot be shown") from error


@reader(
    'title = "T"\nseeds = [1, 2]\ngames = 4\nproblems = ["forest", {name = "gambler", p = [0.4]}]\n'
    '[budget]\ncalls = [10, 1e3]\n[algorithms.vi]\n[algorithms.mine]\nname = "sarsa"\n'
    "lam = [0, 1]\n"
)
def experiment(data, folder):
    """Nothing that the file names is loaded, since a name may be code to run."""
    with (
        mock.patch.object(experiments, "load_problem", return_value=game_named("pig")),
        mock.patch.object(experiments, "make_algorithm", return_value=mock.Mock(plays=True)),
        mock.patch.object(experiments, "fingerprint", return_value=""),
    ):
        settings = experiments.read_toml(written(folder, "a.toml", data))
        plan = experiments.make_experiment(settings, None).plan
    json.dumps(plan.to_json())


@dataclass(frozen=True)
class TabularNim(Nim):
    value_range = (-1.0, 1.0)
    feature_count = 22

    def features(self, state):
        yield state[0], 1.0


@functools.cache
def archives():
    found = []
    for path in sorted(STORED.glob("*.npz")):
        with np.load(path) as archive:
            found.append(dict(archive))
    return found


@reader(*[bytes([number]) for number in range(len(archives()))])
def archive(data, folder):
    """The first byte picks a stored archive, and each four more make one change to its contents.

    The checksums are then made right again, which changing the file's own bytes would never do.
    """
    arrays = dict(archives()[(data or b"\0")[0] % len(archives())])
    header = json.loads(arrays.pop("plyward").tobytes())
    for at in range(1, min(len(data) - 3, 16), 4):
        part, how, place, item = data[at : at + 4]
        if how % 4 == 0 or not arrays:
            owner, key = (fields := list(fields_in(header)))[part % len(fields)]
            owner[key] = json.loads(json.dumps(_ITEMS[item % len(_ITEMS)]))
        else:
            name = sorted(arrays)[part % len(arrays)]
            arrays[name] = changed(arrays[name], how // 4 % 16, place, item)
    header = np.frombuffer(json.dumps(header).encode(), np.uint8)
    np.savez(packed := io.BytesIO(), plyward=header, **arrays)
    path = written(folder, "a.npz", packed.getvalue())
    if "evaluator" not in planning.files.kind_of(path):
        return use(planning.load(path))
    evaluator, nim = search.load_evaluator(path), TabularNim(21)
    if "Nim" in evaluator.game:
        evaluator.value(nim, nim.start())
    if "training" in planning.files.load_archive(path, _EVALUATORS)[0]:
        more = Limit(episodes=102, seconds=1)
        if isinstance(evaluator, search.LinearEvaluator):
            return search.train(nim, more, checkpoint=path)
        return search.train_network(nim, more, hidden=3, batch=32, threads=1, checkpoint=path)
    return None


def fields_in(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from fields_in(value[key])


def changed(array, how, place, item):
    flat = array.ravel().copy()
    if how < 5 or not flat.size:
        other = flat.view(np.uint8) if flat.dtype.names else flat.astype("?bifdQ"[item % 6])
        return (flat[:-1], flat[:0], np.tile(flat, 2), array[None], other)[how % 5]
    target = flat[flat.dtype.names[how % len(flat.dtype.names)]] if flat.dtype.names else flat
    target[place % flat.size] = np.array(_ITEMS[item % 15]).astype(target.dtype)
    return flat.reshape(array.shape)


def use(saved):
    """Hand what was loaded to the kernels that would trust it."""
    soon = Limit(iterations=5, seconds=1)
    if isinstance(saved, planning.Agent):
        state = saved.states[0] if getattr(saved, "features", None) is None else [0.5]
        with contextlib.suppress(OverflowError):  # a count past 64 bits stops at the kernel's door
            for _ in range(3):
                saved.observe(state, saved.act(state), 1.0, state)
    elif isinstance(saved, planning.MDP):
        check_table(saved)
        planning.solve(saved, limit=soon)
    elif isinstance(saved, planning.Solution):
        planning.simulate(saved.model, saved, Limit(episodes=2), horizon=1, seed=0)
        assert len(saved.q_values) == saved.model.n_states
    elif isinstance(saved, planning.POMDPSolution):
        saved.action()
        use(saved.policy)
    elif isinstance(saved, planning.AlphaPolicy):
        count = saved.vectors.shape[1]
        saved.action(np.full(count, 1 / count))
        if saved.model is not None:
            saved.simulate(limit=Limit(episodes=2), horizon=1, seed=0)
