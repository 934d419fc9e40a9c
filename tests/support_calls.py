"""Each public call with sound arguments, for `support_wrong` to spoil one at a time."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import games
import planning
import search
from planning import Limit


class Call(NamedTuple):
    """`function(**arguments)` works, and gives the same on every run."""

    name: str
    function: Callable[..., Any]
    arguments: dict[str, Any]


P = np.array([[[0.5, 0.5, 0], [0, 1, 0]], [[0, 0.25, 0.75], [1, 0, 0]], [[0, 0, 1], [0.5, 0, 0.5]]])
R = np.array([[1.0, -1], [4, 0], [0, 2]])
SEEN = np.array([[0.75, 0.25], [0.5, 0.5], [0, 1]])
BELIEF = np.array([0.5, 0.25, 0.25])
SOON = 0.3


def call(name, function, **arguments):
    return Call(name, function, arguments)


def given(function, *fixed, **more):
    return lambda **arguments: function(*fixed, **more, **arguments)


def table_calls():
    table = planning.MDP(P, R, 0.9)
    solution, flat = planning.solve(table), sparse.csr_array(P.reshape(6, 3))
    soon, actions = Limit(seconds=SOON), np.array([0, 1, 1])

    def solved(make):
        return lambda **arguments: planning.solve(make(**arguments), limit=soon)

    yield call(
        "MDP",
        solved(planning.MDP),
        P=P,
        R=R,
        discount=0.9,
        allowed=np.ones((3, 2), bool),
        terminal=np.array([2]),
        start=BELIEF,
        player=actions,
        states=[0, 1, 2],
        layout="SAS",
    )
    yield call(
        "sparse MDP",
        solved(given(planning.MDP, discount=0.9)),
        P=flat,
        R=flat,
        start=1,
        s_indices=np.arange(6) // 2,
        a_indices=np.arange(6) % 2,
    )
    parts = ("first_row", "row_action", "first_entry", "successor", "probability", "reward")
    yield call(
        "from_rows",
        solved(given(planning.MDP.from_rows, discount=0.9)),
        n_actions=2,
        start=0,
        **{part: getattr(table, part) for part in parts},
    )
    yield call("replace", solved(table.replace), discount=0.5, start=BELIEF)
    solve = given(planning.solve, table, limit=soon)
    yield call("solve", solve, method="vi", tol=1e-7, threads=1, initial=BELIEF, criterion=None)
    yield call("horizon", solve, horizon=3, final=BELIEF)
    yield call(
        "constraints", lambda cost, budget: solve(constraints=[(cost, budget)]), cost=R, budget=12.0
    )
    for policy in actions, np.full((3, 2), 0.5):
        yield call("evaluate_policy", given(planning.evaluate_policy, table), policy=policy)
        yield call(
            "simulate",
            given(planning.simulate, table, limit=Limit(episodes=5)),
            policy=policy,
            horizon=5,
            confidence=0.9,
            seed=0,
            threads=1,
        )
    for name in "value_of", "q_values_at", "action_probabilities_at", "policy":
        yield call(name, lambda state, name=name: getattr(solution, name)(state), state=1)
    yield call("apply to a table", table.apply, state=1, action=1, seed=0)
    world = planning.domains.load("four_by_three")
    yield call("tabulate", planning.tabulate, model=world, max_states=99, limit=soon)
    yield call(
        "simulate a function",
        lambda action: planning.simulate(
            world, lambda state: action, Limit(episodes=2), horizon=3, seed=0
        ),
        action=1,
    )
    yield call(
        "lrtdp", given(planning.lrtdp, world, soon), heuristic=1.0, tol=1e-7, seed=0, max_states=99
    )
    yield call("check_model", given(planning.check_model, world), states=3, seed=0)
    yield call(
        "step",
        lambda action, max_episode_steps: stepped(world, action, max_episode_steps),
        action=1,
        max_episode_steps=5,
    )
    yield call("solve_matrix", games.solve_matrix, payoffs=R)
    yield call(
        "exploitability",
        games.exploitability,
        payoffs=R,
        row_strategy=BELIEF,
        column_strategy=np.array([0.5, 0.5]),
    )


def stepped(model, action, max_episode_steps):
    env = planning.to_gymnasium(model, max_episode_steps=max_episode_steps)
    env.reset(seed=0)
    return env.step(action)[:4]


def pomdp_calls():
    table, soon = planning.POMDP(P, SEEN, R, 0.5), Limit(seconds=SOON)
    solution, steps = planning.solve(table), np.array([0, 1, 1])
    policy, tiger = solution.policy, planning.domains.load("tiger")
    for seen in SEEN, sparse.csr_array(SEEN):
        yield call(
            "POMDP",
            lambda **arguments: planning.update_belief(
                planning.POMDP(P, R=R, **arguments), BELIEF, 0, 1
            ),
            O=seen,
            start=BELIEF,
        )
    yield call(
        "solve, a POMDP",
        given(planning.solve, table, limit=soon),
        belief=BELIEF,
        tol=0.01,
        horizon=None,
        seed=0,
    )
    for update in planning.update_belief, planning.observation_probability:
        yield call(update.__name__, given(update, table), belief=BELIEF, action=0, observation=1)
        yield call(
            f"{update.__name__} in a batch",
            given(update, table),
            action=steps,
            belief=np.tile(BELIEF, (3, 1)),
            observation=steps,
        )
    for history in planning.filter_beliefs, planning.smooth_beliefs:
        yield call(
            history.__name__,
            given(history, table),
            observations=steps,
            actions=steps,
            belief=BELIEF,
        )
    yield call(
        "AlphaPolicy",
        lambda **arguments: planning.simulate(
            table, planning.AlphaPolicy(**arguments), Limit(episodes=3), seed=0
        ),
        vectors=R.T.copy(),
        actions=np.array([0, 1]),
    )
    yield call("policy.value", policy.value, belief=BELIEF, step=0)
    yield call(
        "policy.simulate",
        given(policy.simulate, limit=Limit(episodes=3)),
        belief=BELIEF,
        horizon=4,
        threads=1,
        seed=0,
    )
    yield call(
        "BeliefAgent",
        lambda belief, action, seen: planning.BeliefAgent(table, solution, belief).observe(
            action, seen
        ),
        belief=BELIEF,
        action=0,
        seen=1,
    )

    def filtered(state, action, seen, particles):
        belief = planning.ParticleBelief(tiger, {state: 1.0}, particles, seed=0)
        return dict(belief.update(action, seen))

    yield call("ParticleBelief", filtered, state=1, action=0, seen=1, particles=50)
    few = Limit(simulations=30, seconds=SOON)
    yield call(
        "pomcp",
        given(search.pomcp, table, limit=few),
        belief=BELIEF,
        seed=0,
        threads=1,
        particles=None,
        exploration=0.3,
        megabytes=8.0,
        rollout_depth=None,
    )
    rocks = planning.domains.load("rock_sample", n=4, k=4)

    def observed(state, action, seen):
        agent = search.POMCPAgent(rocks, few, {state: 1.0}, seed=0, megabytes=8.0)
        agent.act()
        agent.observe(action, seen)
        return agent.act()

    yield call("POMCPAgent", observed, state=rocks.start(), action=5, seen=2)


def learning_calls():
    maze, car = map(planning.domains.load, ("dyna_maze", "mountain_car"))
    few, steps = Limit(steps=60, seconds=SOON), np.array([0, 1, 1, 0])
    common = {"seed": 0, "discount": 0.9, "max_episode_steps": 20, "history": 30}
    yield call(
        "dyna_q",
        given(planning.dyna_q, maze, few),
        planning_steps=2,
        alpha=0.5,
        epsilon=0.5,
        initial=0.0,
        stochastic=True,
        **common,
    )
    for learner, own in (
        (planning.dyna_q_plus, {"kappa": 0.1, "planning_steps": 2}),
        (planning.prioritized_sweeping, {"theta": 0.1, "planning_steps": 2}),
        (planning.trajectory_sampling, {"planning_steps": 2}),
        (planning.r_max, {"max_reward": 1.0, "known_after": 2}),
        (planning.q_learning, {"lam": 0.5, "traces": "dutch"}),
        (planning.expected_sarsa, {"epsilon": 0.5}),
        (planning.td_lambda, {"policy": np.arange(47) % 4}),
    ):
        yield call(learner.__name__, given(learner, maze, few, seed=0), **own)

    def observed(make, state, action, reward, after):
        agent = make()
        agent.act(state)
        agent.observe(state, action, reward, after)
        return agent.value(state), agent.greedy(after), agent.action_values(state)

    for name, make, state in (
        ("a model", lambda: planning.DynaQ(maze, seed=0), (2, 0)),
        ("no model", lambda: planning.DynaQ(4, seed=0), 3),
        ("tiles", lambda: planning.Sarsa(car, features="tiles", seed=0), (-0.5, 0.0)),
        (
            "tiles and no model",
            lambda: planning.Sarsa(3, features=planning.TileCoder.over(car), seed=0),
            np.array([-0.5, 0.0]),
        ),
    ):
        yield call(
            f"an agent with {name}",
            given(observed, make),
            state=state,
            action=1,
            reward=1.0,
            after=state,
        )
    yield call(
        "an agent's actions", lambda problem: planning.DynaQ(problem, seed=0).act(0), problem=3
    )
    low, high = np.array([-1.25, -0.125]), np.array([0.75, 0.125])
    yield call(
        "TileCoder",
        lambda **arguments: planning.sarsa(
            car, few, features=planning.TileCoder(**arguments), seed=0
        ),
        low=low,
        high=high,
        tiles=4,
        tilings=2,
        size=64,
    )
    yield call(
        "sarsa's actions",
        given(planning.sarsa, car, few, features="tiles", seed=0),
        actions=[0, 1, 2],
    )
    yield call(
        "fit_model",
        lambda **arguments: planning.solve(planning.fit_model(**arguments)),
        states=steps,
        actions=steps,
        rewards=steps / 2,
        next_states=1 - steps,
        all_actions=2,
        terminated=steps == 0,
        truncated=steps < 0,
        discount=0.5,
        unseen_value=1.0,
    )
    yield call(
        "mpc",
        given(planning.mpc, car, limit=Limit(iterations=1, seconds=SOON), seed=0),
        state=np.array([-0.5, 0.0]),
        horizon=3,
        samples=10,
        elite=0.2,
        repeats=1,
    )
    fit = given(planning.fitted_value_iteration, car, Limit(iterations=3, seconds=SOON), seed=0)
    yield call("fitted_value_iteration", fit, low=low, high=high, points=4, samples=1, tol=0.1)
    fitted = fit(points=4)
    yield call(
        "fitted values",
        lambda state: (fitted.policy(state), fitted.value_of(state)),
        state=np.array([-0.5, 0.0]),
    )


def search_calls():
    game = games.load("connect_four")
    state, few = game.parse("4453"), Limit(simulations=40, seconds=SOON)
    mcts = given(search.mcts, game, limit=few)
    yield call(
        "mcts",
        mcts,
        state=state,
        seed=0,
        threads=1,
        exploration=0.5,
        rollout_depth=None,
        widening=(2, 0.5),
        megabytes=8.0,
        tree=None,
        noise=0.0,
        selection="uct",
    )

    def batched(priors, values, batch):
        return mcts(evaluator=lambda states: (priors, values), batch=batch, seed=0)

    yield call("mcts in batches", batched, priors=np.ones((1, 7)), values=np.array([0.5]), batch=1)
    shallow = Limit(depth=2, seconds=SOON)
    yield call(
        "minimax",
        given(search.minimax, game, limit=shallow),
        state=state,
        lines=2,
        history=[game.start()],
        actions=[0, 3],
        megabytes=1,
        threads=1,
        table=None,
    )
    yield call(
        "TranspositionTable",
        lambda megabytes: search.minimax(
            game, None, shallow, table=search.TranspositionTable(megabytes)
        ),
        megabytes=1,
    )
    yield call(
        "Limit",
        lambda **parts: search.minimax(game, None, Limit(**parts, seconds=SOON)),
        depth=2,
        nodes=999,
    )
    small = games.load("tic_tac_toe")
    yield call("perft", given(games.perft, small), state=small.parse("513"), depth=2)
    weights = np.arange(game.feature_count) % 4 / 8
    yield call(
        "LinearEvaluator",
        lambda weights: search.evaluate(game, state, search.LinearEvaluator(weights)),
        weights=weights,
    )
    yield call(
        "fit_evaluator",
        given(search.fit_evaluator, game),
        states=[game.start(), state],
        values=np.array([0.5, -0.5]),
        ridge=1.0,
    )
    yield call(
        "train",
        given(search.train, game, Limit(episodes=1, seconds=SOON)),
        depth=1,
        seed=0,
        alpha=0.2,
        lam=0.5,
        epsilon=0.1,
        settling=9,
        checkpoint_seconds=9,
    )


def network_calls():
    game, pig = games.load("backgammon"), games.load("pig", target=20)
    state, shallow = game.parse("41"), Limit(depth=2, seconds=SOON)
    layers = {
        "first": np.arange(2.0 * pig.feature_count + 2).reshape(-1, 2) % 4 / 8,
        "last": R[:, :1].copy(),
    }

    def valued(first, last, **settings):
        return search.NeuralEvaluator([first, last], **settings).value(pig, pig.start())

    yield call("NeuralEvaluator", valued, **layers, activation="relu", inputs="features")
    yield call(
        "random",
        lambda hidden: search.NeuralEvaluator.random(pig, hidden, seed=0).sizes,
        hidden=(2, 3),
    )
    yield call("evaluate", given(search.evaluate, game), state=state)
    yield call("chances", given(search.chances, game, depth=1), state=state, action="13/9 24/23")
    yield call("move filter", given(search.minimax, game, state, shallow), width=2, margin=0.1)
    rolled = given(search.rollouts, game, limit=Limit(episodes=2, seconds=SOON))
    yield call("rollouts", rolled, state=state, actions=2, seed=0, threads=1)
    train = given(search.train_network, pig, Limit(episodes=4, seconds=SOON), hidden=2)
    yield call(
        "train_network",
        train,
        seed=0,
        alpha=0.01,
        settling=9.0,
        lam=0.5,
        epsilon=0.5,
        replay=1,
        batch=8,
        games_per_round=2,
        threads=1,
        optimiser="soap",
        targets="sampled",
    )


def built_in_calls(searched=False):
    """Every game and domain: its parameters, its notation and a state from the middle of play."""
    for registry in games, planning.domains:
        for name in registry.names():
            model, rng = registry.load(name), np.random.default_rng(0)
            state = model.sample_start(rng)
            for _ in range(4):
                after = model.apply(state, next(iter(model.actions(state))), rng)
                state = state if model.terminal(after) else after
            action = next(iter(model.actions(state)))
            yield call(f"apply to {name}", given(model.apply, seed=0), state=state, action=action)
            if searched and not hasattr(model, "observation_labels"):
                few = Limit(simulations=20, seconds=SOON)
                yield call(
                    f"search {name}", given(search.mcts, model, limit=few, seed=0), state=state
                )
            if type(model).__name__.lower() in name.replace("_", "") and "maze" not in name:
                fields = [field.name for field in dataclasses.fields(model) if field.init]
                defaults = {field: getattr(model, field) for field in fields}
                yield Call(f"load {name}", given(played, registry, name, searched), defaults)


def played(registry, name, searched, **parameters):
    model = registry.load(name, **parameters)
    if searched:
        return search.mcts(model, model.start(), Limit(simulations=20, seconds=SOON), seed=0)
    return model.apply(model.start(), next(iter(model.actions(model.start()))), 0)


GROUPS = {
    "tables": table_calls,
    "pomdps": pomdp_calls,
    "learning": learning_calls,
    "search": search_calls,
    "networks": network_calls,
    "built_in": built_in_calls,
    "built_in_searched": lambda: built_in_calls(searched=True),
}
