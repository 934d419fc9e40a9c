"""The cases of the wide benchmark. Each gives our call and the peer's, at some size."""

import functools
import inspect
import math
import os
import random
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import chess.pgn
import gymnasium
import networkx as nx
import numpy as np
import pandas as pd
import pyspiel
import wide_plain as plain
from matplotlib.backends.backend_agg import FigureCanvasAgg
from mdp_families import dense
from open_spiel.python.algorithms import mcts as python_mcts
from open_spiel.python.algorithms.minimax import alpha_beta_search
from scipy import optimize, sparse
from scipy.sparse.linalg import spsolve
from wide_models import Battery, Clobber, Corridor, Pendulum, Sailing

import games
import games.chess
import planning
import plyward
import search
from planning import Limit
from plyward import plots


class Case(NamedTuple):
    """`covers` are the public names that it times. `peer` names what it is compared with."""

    title: str
    covers: list[str]
    tiny: int
    usual: int
    unit: str
    peer: str
    make: Callable[..., Any]

    @property
    def sizes(self) -> str:
        return f"{self.tiny:,}, {self.usual:,} {self.unit}"

    @property
    def takes_model(self) -> bool:
        return "new" in inspect.signature(self.make).parameters

    def prepare(self, size: int, compiled: bool = True) -> tuple[Any, Any]:
        def new(cls: type, *fields: Any) -> Any:
            return (cls if compiled else type(cls.__name__, (cls,), {"compilable": False}))(*fields)

        calls = self.make(size, new) if self.takes_model else self.make(size)
        return calls if isinstance(calls, tuple) else (calls, None)


CASES: list[Case] = []
COMMANDS = {
    "--help": "",
    "solve gambler": "",
    "solve tiger": "",
    "analyse kalah --bot mcts:simulations=1000": "",
    "play tic_tac_toe --bot minimax": "quit\n",
    "match kalah mcts:simulations=100 random --games 10": "",
    "train kalah --episodes 100 --output {scratch}/weights.npz": "",
    "compare {scratch}/experiment.toml --redo": "",
    "uci": "position startpos\ngo depth 4\n",
}
"""Each command line, and what is typed to it."""
EXPERIMENT = 'problems = ["forest"]\nalgorithms = ["solve", "dyna_q"]\nseeds = 3\n'


def case(title: str, tiny: int, usual: int, unit: str, peer: str = "", also: str = "") -> Any:
    """Add a case. Its title starts with the name that it times, and `also` lists any others."""

    def add(make: Callable[..., Any]) -> Any:
        covers = [title.partition(",")[0], *also.split()]
        CASES.append(Case(title, covers, tiny, usual, unit, peer, make))
        return make

    return add


def scratch(name: str) -> Path:
    return Path(os.environ["PLYWARD_SCRATCH"]) / name


def quantecon(*problem: Any) -> list[Callable[[], Any]]:
    """Several methods, of which the quickest counts."""

    def solve(method: str, k: int) -> Any:
        from quantecon.markov import DiscreteDP

        return DiscreteDP(*problem).solve(method, epsilon=2e-6, k=k, max_iter=10**6)

    return [functools.partial(solve, *each) for each in (("mpi", 2), ("mpi", 20), ("pi", 0))]


# Tables and their solvers


@case("solve, a model", 10, 5000, "states", "NumPy", "Model")
def _(size, new):
    model = new(Battery, size)
    return lambda: planning.solve(model), lambda: plain.value_iteration(model)


@case("solve, discount 1", 9, 2500, "states", "NumPy")
def _(size, new):
    model = new(Sailing, size)
    return lambda: planning.solve(model), lambda: plain.value_iteration(model)


@case("solve, horizon 50", 10, 5000, "states", "NumPy")
def _(size, new):
    model = new(Battery, size)
    return lambda: planning.solve(model, horizon=50), lambda: plain.value_iteration(model, 0, 50)


@case("solve, average", 10, 1000, "states")
def _(size):
    table = planning.tabulate(Battery(size))
    return lambda: planning.solve(table, criterion="average")


@case("solve, sparse arrays", 10, 10_000, "states", "quantecon", "MDP")
def _(size):
    P, R, states, actions = plain.table(Battery(size))
    return (
        lambda: planning.solve(planning.MDP(P, R, 0.95, s_indices=states, a_indices=actions)),
        quantecon(R, P, 0.95, states, actions),
    )


@case("solve, dense arrays", 150, 1_000_000, "entries", "quantecon")
def _(size):
    P, R, _ = dense(math.isqrt(size // 6), 6)
    return lambda: planning.solve(planning.MDP(P, R, 0.9)), quantecon(R, P, 0.9)


@case("solve, lp", 10, 200, "states", "SciPy")
def _(size):
    P, R, states, _ = plain.table(Battery(size))
    table, own = planning.tabulate(Battery(size)), sparse.eye(size, format="csr")[states]
    return (
        lambda: planning.solve(table, "lp"),
        lambda: optimize.linprog(np.ones(size), 0.95 * P - own, -R, bounds=(None, None)),
    )


@case("evaluate_policy", 10, 10_000, "states", "SciPy")
def _(size):
    table = planning.tabulate(Battery(size))
    policy, P = np.array(planning.solve(table).policy), table.matrix()

    def theirs():
        rows = np.flatnonzero(table.row_action == policy[table.row_state()])
        return spsolve(sparse.eye(size, format="csr") - 0.95 * P[rows], table.reward[rows])

    return lambda: planning.evaluate_policy(table, policy), theirs


@case("tabulate", 10, 5000, "states", "Python")
def _(size, new):
    model = new(Battery, size)
    return lambda: planning.tabulate(model), lambda: plain.table(model)


@case("lrtdp", 9, 400, "states", "NumPy")
def _(size, new):
    model = new(Sailing, size)
    return lambda: planning.lrtdp(model, heuristic=0), lambda: plain.value_iteration(model)


@case("simulate", 1, 1000, "episodes", "Python")
def _(size, new):
    model = new(Battery)
    return (
        lambda: planning.simulate(model, None, Limit(episodes=size), horizon=30, seed=0),
        lambda: plain.random_play(model, size, 30),
    )


@case("check_model", 5, 100, "states")
def _(size, new):
    model = new(Battery, 5000)
    return lambda: planning.check_model(model, states=size)


@case("load, CSV", 10, 5000, "states", "pandas")
def _(size):
    path, frame = scratch("table.csv"), planning.tabulate(Battery(size)).to_pandas()
    for column in ("state", "next_state"):
        frame[column] = [f"c{state.charge}p{state.price}" for state in frame[column]]
    frame.to_csv(path, index=False)

    def theirs():
        read = pd.read_csv(path)
        return pd.factorize(pd.concat([read.state, read.next_state])), pd.factorize(read.action)

    return lambda: planning.load(path, 0.95), theirs


@case("load, saved and read", 10, 10_000, "states", "SciPy")
def _(size):
    table, path = planning.tabulate(Battery(size)), scratch("table.npz")
    P = table.matrix()
    return (
        lambda: (table.save(path), planning.load(path)),
        lambda: (sparse.save_npz(path, P), sparse.load_npz(path)),
    )


@case("from_gymnasium", 16, 1000, "states")
def _(size):
    side = math.isqrt(size)
    lake = ["S" + "F" * (side - 1), *["F" * side] * (side - 2), "F" * (side - 1) + "G"]
    env = gymnasium.make("FrozenLake-v1", desc=lake)
    return lambda: planning.from_gymnasium(env, 0.99)


@case("to_gymnasium", 1, 1000, "steps", "FrozenLake")
def _(size):
    def walk(env):
        env.reset()
        for _ in range(size):
            if any(env.step(1)[2:4]):
                env.reset()

    ours, theirs = planning.to_gymnasium(Sailing()), gymnasium.make("FrozenLake-v1")
    return lambda: walk(ours), lambda: walk(theirs)


@case("from_networkx, solved", 9, 2500, "nodes", "networkx")
def _(size):
    graph = nx.grid_2d_graph(*[math.isqrt(size)] * 2)
    nx.set_edge_attributes(graph, {edge: 1 + hash(edge) % 9 for edge in graph.edges}, "weight")
    return (
        lambda: planning.solve(planning.from_networkx(graph, start=(1, 1), terminal=[(0, 0)])),
        lambda: nx.single_source_dijkstra(graph, (0, 0)),
    )


@case("load, a game and a domain", 1, 10, "times", also="names")
def _(size):
    return lambda: [(games.load("hex"), planning.domains.load("golf")) for _ in range(size)]


# Learning


def _learner(name: str, also: str, planning_steps: int | None = None, **options: Any) -> None:
    @case(name, 10, 10_000, "steps", "Python" * (planning_steps is not None), also)
    def _(size, new):
        model, learn = new(Sailing), getattr(planning, name)
        return (
            lambda: learn(model, Limit(steps=size), seed=0, discount=0.95, **options),
            planning_steps is not None and (lambda: plain.dyna(model, size, planning_steps)),
        )


_learner("q_learning", "QLearning Agent Limit", 0)
_learner("sarsa", "Sarsa", 0)
_learner("expected_sarsa", "ExpectedSarsa", 0)
_learner("td_lambda", "TDLambda", lam=0.8)
_learner("dyna_q", "DynaQ", 5)
_learner("dyna_q_plus", "DynaQPlus", 5)
_learner("prioritized_sweeping", "PrioritizedSweeping")
_learner("trajectory_sampling", "TrajectorySampling", 5)
_learner("r_max", "RMax", max_reward=0)


@case("sarsa, tiles", 10, 10_000, "steps", also="TileCoder")
def _(size, new):
    model, tiles = new(Pendulum), planning.TileCoder(*Pendulum.bounds)
    return lambda: planning.sarsa(model, Limit(steps=size), features=tiles, lam=0.9, seed=0)


@case("Agent, act and observe", 1, 1000, "steps", "Python")
def _(size):
    model = Sailing()
    agent = planning.DynaQ(model, seed=0)

    def ours():
        state = model.start()
        for _ in range(size):
            action = agent.act(state)
            after, reward = plain.sample(model, state, action)
            agent.observe(state, action, reward, after, done := model.terminal(after))
            state = model.start() if done else after

    return ours, lambda: plain.dyna(model, size, 5)


@case("load_agent, saved and read", 9, 2500, "states")
def _(size):
    model, path = Sailing(size), scratch("agent.npz")
    agent = planning.dyna_q(model, Limit(steps=40 * size), seed=0).agent
    return lambda: (agent.save(path), planning.load_agent(path, model))


def _log(size: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    states = rng.integers(size // 30 + 2, size=size + 1)
    actions, rewards = rng.integers(3, size=size), rng.random(size).round(2)
    return {"state": states[:-1], "action": actions, "reward": rewards, "next_state": states[1:]}


@case("fit_model", 10, 100_000, "steps", "SciPy", "LearnedModel")
def _(size):
    log = _log(size).values()
    return lambda: planning.fit_model(*log, discount=0.9), lambda: plain.counted_model(*log)


@case("load_log", 10, 50_000, "steps", "pandas", "load_log")
def _(size):
    pd.DataFrame(_log(size)).to_csv(path := scratch("log.csv"), index=False)
    return (
        lambda: planning.load_log(path, 0.9),
        lambda: plain.counted_model(*(c.to_numpy() for _, c in pd.read_csv(path).items())),
    )


@case("mpc", 10, 300, "samples", "NumPy", "MPC")
def _(size, new):
    model, rng = new(Pendulum), np.random.default_rng(0)
    return (
        lambda: planning.mpc(model, None, Limit(iterations=3), samples=size, horizon=30, seed=0),
        lambda: plain.cross_entropy(size, 30, 3, rng),
    )


@case("fitted_value_iteration", 25, 2500, "points", "NumPy")
def _(size, new):
    model, points = new(Pendulum), math.isqrt(size)
    return (
        lambda: planning.fitted_value_iteration(model, points=points, seed=0),
        lambda: plain.gridded_values(points),
    )


# POMDPs


def _moving_right(size: int) -> tuple[Any, Any, Any]:
    cells = np.arange(size)
    moves = 0.1 * sparse.eye(size) + 0.9 * sparse.eye(size, format="csr")[(cells - 1) % size]
    door = np.where(cells % 3 == 0, 0.85, 0.15)
    return moves.tocsr(), np.array([1 - door, door]), np.full(size, 1 / size)


@case("update_belief", 4, 1000, "states", "SciPy", "start_belief observation_probability")
def _(size):
    model, parts = Corridor(size), _moving_right(size)
    belief = planning.start_belief(model)
    planning.observation_probability(model, belief, "right", 1)
    return lambda: planning.update_belief(model, belief, "right", 1), lambda: plain.forward(
        *parts, [1]
    )


def _history(name: str, theirs: Any) -> None:
    @case(name, 3, 1000, "steps", "SciPy")
    def _(size):
        model, parts, seen = Corridor(100), _moving_right(100), [1, 0, 0] * (size // 3)
        actions = ["right"] * len(seen)
        return lambda: getattr(planning, name)(model, seen, actions), lambda: theirs(*parts, seen)


_history("filter_beliefs", plain.forward)
_history("smooth_beliefs", plain.smoothed)


@case("ParticleBelief, update", 10, 10_000, "particles", "NumPy")
def _(size, new):
    model, rng = new(Corridor, 2 * size), np.random.default_rng(0)
    belief, cells = (
        planning.ParticleBelief(model, particles=size, seed=0),
        rng.integers(2 * size, size=size),
    )
    return lambda: belief.update("right", 1), lambda: plain.particle_step(cells, 2 * size, rng)


@case("tabulate_pomdp", 4, 2000, "states", also="POMDP")
def _(size, new):
    model = new(Corridor, size)
    return lambda: planning.tabulate_pomdp(model)


@case("solve, a POMDP", 2, 30, "iterations", also="AlphaPolicy")
def _(size):
    model = Corridor(10)
    return lambda: planning.solve(model, limit=Limit(iterations=size))


@case("save_cassandra, and read", 4, 1000, "states")
def _(size):
    table, path = planning.tabulate_pomdp(Corridor(size)), scratch("corridor.pomdp")
    return lambda: (planning.save_cassandra(table, path), planning.load(path))


@case("load_policy, saved and read", 2, 300, "vectors", "NumPy", "load_policy")
def _(size):
    vectors, path = np.random.default_rng(0).random((size, 100)), scratch("policy.alpha")
    policy = planning.AlphaPolicy(vectors, np.zeros(size, int))
    return (
        lambda: (policy.save(path), planning.load_policy(path)),
        lambda: (np.savetxt(path, vectors), np.loadtxt(path)),
    )


@case("BeliefAgent, act and observe", 1, 100, "steps")
def _(size):
    model = Corridor(10)
    agent = planning.BeliefAgent(model, planning.solve(model, limit=Limit(iterations=5)))
    return lambda: [(agent.act(), agent.observe(step % 2)) for step in range(size)]


@case("pomcp", 10, 1000, "simulations", also="POMCPAgent")
def _(size, new):
    model = new(Corridor, 100)
    return lambda: search.pomcp(model, None, Limit(simulations=size), seed=0)


# Games

SPIEL = pyspiel.load_game("clobber")


def spiel_mcts(simulations: int) -> Any:
    rollouts = pyspiel.RandomRolloutEvaluator(1, 0)
    return pyspiel.MCTSBot(SPIEL, rollouts, 2.0, simulations, 1000, False, 0, False)


@case("mcts", 10, 1000, "simulations", "OpenSpiel C++", "Tree")
def _(size, new):
    game, limit, root = new(Clobber), Limit(simulations=size), SPIEL.new_initial_state()
    state, peer = game.start(), spiel_mcts(size)
    return lambda: search.mcts(game, state, limit, seed=0), lambda: peer.mcts_search(root)


@case("minimax", 2, 4, "plies", "OpenSpiel Python", "TranspositionTable")
def _(size, new):
    game, depth = new(Clobber), min(size, 6)  # two more plies are about ten times the work
    state, limit = game.start(), Limit(depth=depth)
    return (
        lambda: search.minimax(game, state, limit),
        lambda: alpha_beta_search(SPIEL, None, lambda _: 0.0, depth),
    )


@case("perft", 1, 3, "plies", "Python")
def _(size, new):
    game, depth = new(Clobber), min(size, 4)
    state = game.start()
    return lambda: games.perft(game, state, depth), lambda: plain.perft(game, state, depth)


@case("evaluate", 1, 100, "states", "Python", "LinearEvaluator")
def _(size, new):
    game, weights = new(Clobber), np.random.default_rng(0).normal(size=60) / 9
    state, evaluator = game.start(), search.LinearEvaluator(weights)
    return (
        lambda: [search.evaluate(game, state, evaluator) for _ in range(size)],
        lambda: [
            math.tanh(sum(weights[i] * x for i, x in game.features(state))) for _ in range(size)
        ],
    )


@case("fit_evaluator", 10, 5000, "states", "NumPy")
def _(size, new):
    game, states, rng = new(Clobber), [], random.Random(0)
    while len(states) < size:
        state = game.start() if not states or game.terminal(states[-1]) else states[-1]
        states.append(game.step(state, rng.choice(list(game.actions(state))))[0])
    values = np.sin(np.arange(size)) / 2
    return (
        lambda: search.fit_evaluator(game, states, values),
        lambda: plain.least_squares(game, states, values),
    )


@case("train", 1, 100, "games")
def _(size, new):
    game = new(Clobber)
    return lambda: search.train(game, Limit(episodes=size), seed=0)


@case("match", 2, 20, "games", "OpenSpiel C++", "bot Bot Clock SPRT GameRecord")
def _(size):
    game, rng = Clobber(), random.Random(0)

    def theirs():
        bot = spiel_mcts(50)
        for number in range(size):
            state = SPIEL.new_initial_state()
            while not state.is_terminal():
                mine = state.current_player() == number % 2
                state.apply_action(bot.step(state) if mine else rng.choice(state.legal_actions()))

    return lambda: plyward.match(
        game, games.bot("mcts:simulations=50"), "random", size, seed=0
    ), theirs


@case("compare, and read", 1, 20, "seeds", also="load_comparison")
def _(size):
    def ours():
        (path := scratch("results.jsonl")).unlink(missing_ok=True)
        plyward.compare(
            problems=["forest"], algorithms=["solve", "dyna_q"], seeds=size, results=path
        )
        return plyward.load_comparison(path)

    return ours


@case("from_openspiel, MCTS", 10, 300, "simulations", "OpenSpiel Python")
def _(size):
    game, root = games.from_openspiel("clobber"), SPIEL.new_initial_state()
    peer = python_mcts.MCTSBot(SPIEL, 2.0, size, python_mcts.RandomRolloutEvaluator())
    return lambda: search.mcts(
        game, None, Limit(simulations=size), seed=0
    ), lambda: peer.mcts_search(root)


@case("from_pettingzoo, MCTS", 5, 30, "simulations")
def _(size):
    game = games.from_pettingzoo("tictactoe_v3")
    return lambda: search.mcts(game, None, Limit(simulations=size), seed=0)


@case("solve_matrix", 9, 2500, "payoffs", "SciPy", "exploitability")
def _(size):
    side = math.isqrt(size)
    payoffs = np.random.default_rng(0).random((side, side))
    return (
        lambda: games.solve_matrix(payoffs),
        lambda: optimize.linprog(np.ones(side), -payoffs.T, -np.ones(side)),
    )


# Backgammon and networks


def _opening() -> tuple[Any, Any]:
    game = games.load("backgammon")
    return game, game.parse("4HPwATDgc/ABMA 41")


@case("minimax, backgammon at depth 1", 1, 100, "moves", also="NeuralEvaluator")
def _(size):
    (game, state), limit = _opening(), Limit(depth=1)
    return lambda: [search.minimax(game, state, limit) for _ in range(size)]


@case("chances", 1, 100, "positions")
def _(size):
    game, state = _opening()
    return lambda: [search.chances(game, state) for _ in range(size)]


@case("rollouts", 2, 36, "games")
def _(size):
    game, state = _opening()
    return lambda: search.rollouts(game, state, Limit(episodes=size), actions=["13/8"], seed=0)


@case("train_network", 10, 1000, "games")
def _(size):
    game = games.load("pig", target=20)
    return lambda: search.train_network(game, Limit(episodes=size), hidden=32, seed=0)


@case("load_evaluator, saved and read", 10, 10_000, "weights", "NumPy")
def _(size):
    evaluator, path = (
        search.LinearEvaluator(np.random.default_rng(0).random(size)),
        scratch("w.npz"),
    )
    return (
        lambda: (evaluator.save(path), search.load_evaluator(path)),
        lambda: (np.savez(path, evaluator.weights), np.load(path)["arr_0"]),
    )


# Chess


@functools.cache
def _chess_game(seed: int) -> chess.pgn.Game:
    board, rng = chess.Board(), random.Random(seed)
    while board.ply() < 60 and not board.is_game_over():
        board.push(rng.choice(list(board.legal_moves)))
    game = chess.pgn.Game.from_board(board)
    game.headers["Result"] = board.result() if board.is_game_over() else "1/2-1/2"
    return game


def _pgn_reader(name: str) -> None:
    @case(name, 1, 20, "games", "python-chess")
    def _(size):
        (path := scratch("games.pgn")).write_text(
            "".join(f"{_chess_game(n % 20)}\n\n" for n in range(size))
        )

        def theirs():
            with path.open() as file:
                return [chess.pgn.read_game(file) for _ in range(size)]

        return lambda: list(getattr(games.chess, name)(path)), theirs


_pgn_reader("read_pgn")
_pgn_reader("labelled_positions")


@case("read_epd", 1, 200, "lines", "python-chess")
def _(size):
    lines = [_chess_game(n % 20).end().board().epd() for n in range(size)]
    (path := scratch("suite.epd")).write_text("\n".join(lines))
    return lambda: list(games.chess.read_epd(path)), lambda: list(map(chess.Board.from_epd, lines))


@case("Chess, minimax", 100, 30_000, "nodes")
def _(size):
    game, board = games.load("chess"), _chess_game(1).end().board()
    return lambda: search.minimax(game, board, Limit(nodes=size))


@case("UciBot, one move", 1, 1000, "nodes")
def _(size):
    game, turn = games.load("chess"), games.Turn(np.random.default_rng(0))
    bot = games.chess.UciBot(shutil.which("stockfish") or "/usr/games/stockfish", nodes=size)
    return lambda: bot.choose(game, game.start(), turn)


# Plots, each drawn to pixels


def _drawn(draw: Callable[[], Any]) -> Callable[[], None]:
    def run() -> None:
        FigureCanvasAgg(draw().figure).draw()

    return run


@case("grid", 9, 400, "cells")
def _(size):
    solution = planning.solve(Sailing(size))
    return _drawn(lambda: plots.grid(solution))


@case("learning_curves", 10, 1000, "episodes", also="bands")
def _(size):
    runs = [planning.q_learning(Sailing(9), Limit(episodes=size), seed=seed) for seed in range(5)]
    return _drawn(lambda: plots.learning_curves(runs))


@case("convergence", 10, 1000, "states", also="bounds")
def _(size):
    table = planning.tabulate(Battery(size))
    return _drawn(lambda: plots.convergence(table))


@case("beliefs", 3, 300, "steps")
def _(size):
    model = Corridor(10)
    history = planning.filter_beliefs(model, [1] * size, ["right"] * size)
    return _drawn(lambda: plots.beliefs(model, history))


def _policy_plot(name: str) -> None:
    @case(name, 1, 10, "iterations")
    def _(size):
        solution = planning.solve(Corridor(2), limit=Limit(iterations=size))
        return _drawn(lambda: getattr(plots, name)(solution))


_policy_plot("alpha_vectors")
_policy_plot("policy_graph")


@case("search_tree", 10, 1000, "simulations")
def _(size):
    search.mcts(Clobber(), None, Limit(simulations=size), tree=(tree := search.Tree()), seed=0)
    return _drawn(lambda: plots.search_tree(tree))


@case("piece_squares", 1, 1, "evaluator")
def _(size):
    return _drawn(plots.piece_squares)
