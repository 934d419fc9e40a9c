"""One call of `Agent.train`: checks the limit, follows a world that changes, gathers the result."""

from typing import TYPE_CHECKING, Any

from planning.binding import falls_back
from planning.budget import UNLIMITED, Budget, ProgressOption
from planning.compiler import provides
from planning.errors import ModelError
from planning.learning.episodes import Record, play
from planning.learning.run import Phase, Run
from planning.learning.worlds import is_env
from planning.limit import Limit, Stop
from planning.model import Model
from planning.parameters import whole

if TYPE_CHECKING:
    from planning.learning.agent import Agent

HISTORY = 1 << 21
"""How many steps a run keeps one by one, at 12 bytes each."""

# How long an episode may go on without finding a new state: some seconds' worth of steps.
_COMPILED_PATIENCE, _INTERPRETED_PATIENCE, _LEAST_PATIENCE = 5_000_000, 300_000, 100_000


def train(
    agent: "Agent", problem: Any, limit: Limit, cutoff: Any, history: int, progress: ProgressOption
) -> Run:
    """See `Agent.train`."""
    if not (isinstance(problem, Model) or is_env(problem)):
        raise TypeError(
            f"{agent.name} trains in a planning.Model or a Gymnasium environment, "
            f"not {problem!r:.80}"
        )
    agent._around.attach(problem)
    budget = Budget(agent.name, limit, "steps", ("episodes",), progress, lambda: _details(record))
    if limit is None or not limit.given():
        raise ValueError(f"{agent.name} needs a limit, such as Limit(episodes=100)")
    record = Record(whole("history", history, 0), budget.allowed("episodes"))
    if cutoff is None and isinstance(problem, Model):
        cutoff = getattr(problem, "max_episode_steps", None)
    if cutoff is not None:
        record.cutoff = whole("max_episode_steps", cutoff, 1)
    open_ended = cutoff is None and limit.steps is None and limit.seconds is None
    if open_ended and isinstance(problem, Model) and not provides(problem, "terminal"):
        raise ModelError(
            f"an episode of {type(problem).__name__} cannot end, as it has no terminal(): "
            "set max_episode_steps=, or limit the run by steps or seconds"
        )
    training = _Training(agent, record, budget, open_ended)
    updates = agent.simulated_steps
    with budget:
        training.follow(problem)
        return Run(
            stop=budget.stop or Stop.EPISODES,
            seconds=budget.seconds,
            compiled=not training.world.interpreted,
            agent=agent,
            steps=record.steps,
            simulated_steps=agent.simulated_steps - updates,
            total_reward=record.total,
            episode_steps=record.lengths[: record.episodes],
            episode_returns=record.returns[: record.episodes],
            episode_terminated=record.terminated[: record.episodes],
            rewards=record.rewards[: record.steps],
            _rows=record.rows[: record.steps],
            _phases=training.phases,
        )


def _details(record: Record) -> dict[str, float]:
    recent = record.returns[max(record.episodes - 100, 0) : record.episodes]
    return {"episodes": record.episodes, "return": float(recent.mean()) if len(recent) else 0.0}


class _Training:
    def __init__(self, agent: "Agent", record: Record, budget: Budget, open_ended: bool) -> None:
        self.agent, self.record, self.budget, self.open_ended = agent, record, budget, open_ended
        self.rng = agent._world_rng()
        self.phases: list[Phase] = []
        self.world: Any = None

    def follow(self, problem: Any) -> None:
        """Play on through each change of a model, which comes at a count of the agent's steps."""
        agent, record = self.agent, self.record
        while self.budget.stop is None and record.episodes < record.last_episode:
            changes_at = getattr(problem, "changes_at", None)
            left = UNLIMITED if changes_at is None else changes_at - agent.steps
            if left > 0:
                record.last_step = record.steps + left
                began, record.visits = record.steps, record.visits[:0]
                _play_in(problem, self)
                self.phases.append(Phase(problem, record.steps - began, record.visits))
            if changes_at is None or agent.steps < changes_at:
                return
            problem = problem.changed()


@falls_back
def _play_in(problem: Any, training: _Training) -> None:
    """If a model has to be interpreted from some point on, what was learned until then stands."""
    agent, record, earlier = training.agent, training.record, training.world
    world = training.world = agent._around.world(problem, training.rng)
    coder, planner = agent._around.coder(world), agent._learner.planner
    if earlier is not None and not record.between:
        if earlier.rules.source is problem:  # the step that failed has lost the state
            record.end_episode(False)
        else:
            world.state[0] = earlier.state[0]
    if training.open_ended:
        patience = _INTERPRETED_PATIENCE if world.interpreted else _COMPILED_PATIENCE
        cost = 1 + (min(planner.steps, 1000) // 10 if planner else 0)
        record.patience = max(patience // cost, _LEAST_PATIENCE)
    if record.episodes < record.last_episode:
        play(world, coder, agent._learner, agent._step, record, training.budget)
