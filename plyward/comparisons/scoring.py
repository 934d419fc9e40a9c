"""The value of what an algorithm gives: exactly from a table if possible, or else from episodes.

Beside an exact solution, an episode is scored by what each action gave up, V*(s) - Q*(s, a), and
not by its rewards. The mean is the same, and most of the luck is gone.
"""

import dataclasses
from typing import Any

import numpy as np

import planning
from games.bots import Bot, Turn, UsersBot
from planning import MDP, POMDP, BeliefAgent, GoalSolution, Limit, Model
from planning.compiler import identity
from planning.learning.table import Table
from planning.mdp.rows import Floats
from planning.model import supports
from planning.pomdp.lookup import number_of
from planning.randomness import below, make_rng, stream_seed
from planning.result import Result
from planning.solvers.policies import row_weights
from plyward.comparisons.reference import Reference
from plyward.matches.play import own_copy
from plyward.workers.stopwatch import Stopwatch
from search.result import SearchResult

_ONLINE_EPISODES, _PYTHON_EPISODES, _COMPILED_EPISODES = 10, 100, 1000
_STREAM = 1 << 20  # apart from the streams that algorithms spawn from the same seed


@dataclasses.dataclass
class Meter:
    """What an online planner or a bot has spent, over its moves."""

    moves: int = 0
    seconds: float = 0.0
    calls: int | None = 0
    compiled: bool | None = None

    def add(self, answer: Any, seconds: float) -> None:
        """Count a move."""
        calls = getattr(answer, "steps", None) if isinstance(answer, Result) else None
        if isinstance(answer, SearchResult) and not answer.simulations:
            calls = answer.nodes
        self.moves, self.seconds = self.moves + 1, self.seconds + seconds
        self.calls = None if None in (calls, self.calls) else self.calls + calls  # type: ignore[operator]
        if isinstance(answer, Result):
            self.compiled = answer.compiled

    def measures(self) -> dict[str, Any]:
        """The means, as columns of the table."""
        moves = max(self.moves, 1)
        calls = self.calls / moves if self.calls else None
        return {
            "per": "move",
            "seconds": self.seconds / moves,
            "calls": calls,
            "compiled": self.compiled,
        }


@dataclasses.dataclass
class Scorer:
    """Scores one cell. Every algorithm meets the same luck under the same seed."""

    model: Model
    reference: Reference | None
    horizon: int
    episodes: int | None
    seed: int
    watch: Stopwatch
    allowed: float
    """The seconds after which a move has hung."""
    move_seconds: float | None = None
    meter: Meter = dataclasses.field(default_factory=Meter)

    def score(self, answer: Any, online: bool) -> tuple[float, str]:
        """The value of a policy, result, bot or agent, and how it was found."""
        hidden = supports(self.model, "sample_observation")
        if online or isinstance(answer, (Bot, BeliefAgent)):
            return self._play(answer, self.episodes or _ONLINE_EPISODES), "episodes"
        if self.reference is not None and (answer is None or not hidden):
            return self._exactly(self.reference, answer), "exact"
        if self.reference is not None and self.reference.follows_beliefs:
            agent = BeliefAgent(self.model, answer, seed=self._rng(0, 1))
            return self._play(agent, self.episodes or _ONLINE_EPISODES), "episodes"
        return self._simulate(answer), "episodes"

    def _exactly(self, reference: Reference, answer: Any) -> float:
        if isinstance(answer, planning.Solution) and answer.horizon:
            if answer.horizon == self.horizon:
                return planning.evaluate_policy(reference.table, answer, threads=1).value
            first = np.asarray(answer.policy)[0]  # as if planned afresh at each step
            answer = type(answer.policy)(first, answer.policy.labels)
        return reference.value_of(_weights(reference, answer))

    def _simulate(self, answer: Any) -> float:
        agent = getattr(answer, "agent", answer)
        if isinstance(answer, GoalSolution) or (
            isinstance(agent, planning.Agent) and _listed(agent)
        ):
            return self._play(_Knowing(answer), self.episodes or _PYTHON_EPISODES)
        quick = answer is None or isinstance(answer, (planning.Solution, planning.POMDPSolution))
        limit = Limit(episodes=self.episodes or (_COMPILED_EPISODES if quick else _PYTHON_EPISODES))
        policy = getattr(answer, "act", answer) if agent is answer else answer
        horizon = min(self.horizon, getattr(answer, "horizon", None) or self.horizon)
        return planning.simulate(
            self.model, policy, limit, horizon=horizon, seed=self._rng(0, 0)
        ).mean

    def _rng(self, *stream: int) -> np.random.Generator:
        return make_rng(stream_seed(self.seed, _STREAM, *stream))

    def _play(self, player: Any, episodes: int) -> float:
        play = self._on_beliefs if isinstance(player, BeliefAgent) else self._on_states
        returns = [play(player, self._rng(n, 0), self._rng(n, 1)) for n in range(episodes)]
        return float(np.mean(returns))

    def _timed(self, call: Any, *arguments: Any) -> tuple[Any, float]:
        self.watch.start(0, self.allowed)
        answer = call(*arguments)
        seconds = self.watch.stop()
        self.watch.start(0, self.allowed)  # the model's own step may hang too
        return answer, seconds

    def _on_states(self, bot: Bot, luck: np.random.Generator, rng: np.random.Generator) -> float:
        model, reference = self.model, self.reference
        bot.new_game(model)
        states, weight = [model.sample_start(luck)], 1.0
        total = 0.0 if reference is None else reference.solution.value
        for step in range(self.horizon):
            if model.terminal(state := states[-1]):
                return total
            mine = isinstance(bot, UsersBot)
            turn = Turn(rng, tuple(states[:-1]) if mine else (), self.move_seconds)
            answer, seconds = self._timed(
                bot.choose, model, own_copy(state) if mine else state, turn
            )
            self.meter.add(answer, seconds)
            if isinstance(answer, (SearchResult, planning.MPCResult)):
                action = answer.action
            else:
                action = model.legal_action(state, answer)
            after, reward = model.sample(state, action, luck)
            reward = reward if reference is None else -reference.gap(state, action, step)
            total += weight * reward
            states.append(after)
            weight *= model.discount
        if reference is not None and reference.cut:
            total -= weight * reference.worth(self.horizon)[reference.number_of(states[-1])]
        return total + self._rest(reference, states[-1], weight * reward)

    def _rest(self, reference: Reference | None, state: Any, loss: float) -> float:
        """What is given up beyond a discounted horizon, if each step loses as the last did."""
        if reference is None or reference.cut or self.model.terminal(state):
            return 0.0
        return loss / (1 - self.model.discount)

    def _on_beliefs(
        self, agent: BeliefAgent, luck: np.random.Generator, rng: np.random.Generator
    ) -> float:
        model, reference = self.model, self.reference
        if reference is not None and not reference.follows_beliefs:
            reference = None
        agent.reset(rng)
        state, weight = model.sample_start(luck), 1.0
        belief, total = (np.zeros(0), 0.0) if reference is None else reference.first_belief()
        for step in range(self.horizon):
            if model.terminal(state):
                return total
            action, seconds = self._timed(agent.act)
            self.meter.add(getattr(agent, "result", None), seconds)
            if isinstance(model, POMDP):
                own = number_of(model.action_labels, action)
            else:
                own = model.legal_action(state, action)
            state, reward = model.sample(state, own, luck)
            seen = model.sample_observation(own, state, luck)
            seen = model.observation_labels[seen] if isinstance(model, POMDP) else seen
            if reference is not None:
                table = reference.table
                gap, following = reference.belief_gap(
                    belief, number_of(table.action_labels, action), step
                )
                reward, belief = -gap, following[table.observation_labels.index(seen)]
            total, weight = total + weight * reward, weight * model.discount
            if not model.terminal(state):
                agent.observe(action, seen)
        return total + self._rest(reference, state, weight * reward)


def _listed(agent: planning.Agent) -> bool:
    """Whether a learner keeps a table."""
    return isinstance(agent._learner.values, Table)


def _best(agent: planning.Agent, state: Any) -> list[Any]:
    values = agent.action_values(state)
    most = max(value for _, value in values)
    return [action for action, value in values if value == most]


def _choices(answer: Any, model: Model) -> list[tuple[Any, list[Any]]]:
    """The states that a learner or LRTDP has met, and its best actions in each."""
    if isinstance(answer, GoalSolution):
        pairs = answer.policy.items()
        if isinstance(model, MDP):
            return [(model.state_labels.index(s), [model.action_labels.index(a)]) for s, a in pairs]
        return [(state, [action]) for state, action in pairs]
    agent = getattr(answer, "agent", answer)
    return [(state, _best(agent, state)) for state in agent.states if not model.terminal(state)]


def _weights(reference: Reference, answer: Any) -> Floats:
    """The probability of each of the table's rows. With nothing to go by, the choice is uniform."""
    table: Any = reference.table
    agent = getattr(answer, "agent", answer)
    if isinstance(answer, GoalSolution) or (isinstance(agent, planning.Agent) and _listed(agent)):
        known = _choices(answer, reference.model)
    elif isinstance(agent, planning.Agent):
        states = table.state_labels
        states = range(len(states)) if reference.model is table else states
        known = [(s, _best(agent, s)) for s in states if not reference.model.terminal(s)]
    elif answer is None:
        known = []
    else:
        return row_weights(table, getattr(answer, "act", answer))
    weights = reference.uniform()
    for state, actions in known:
        if len(rows := reference.rows_of(state)) > len(actions):
            for row in rows.values():
                weights[row] = 0.0
            for action in actions:
                weights[rows[identity(action)]] = 1 / len(actions)
    return weights


class _Knowing(Bot):
    """Follows a learner or LRTDP, as `_weights` has it, where there is no table."""

    def __init__(self, answer: Any) -> None:
        self.answer = answer
        self.known: dict[Any, list[Any]] | None = None

    def choose(self, game: Model, state: Any, turn: Turn) -> Any:
        if self.known is None:
            self.known = {identity(s): actions for s, actions in _choices(self.answer, game)}
        actions = self.known.get(identity(state)) or list(game.actions(state))
        return actions[below(turn.rng, len(actions))]
