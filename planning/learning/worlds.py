"""What a learner acts in: a model, a live Gymnasium environment, or the user's own loop."""

import numbers
import sys
from collections.abc import Iterable, Mapping
from typing import Any, Final

import numpy as np

from planning.compiler import Struct, identity, provides
from planning.compiler.marks import compiles_as
from planning.compiler.store import digest
from planning.errors import IllegalActionError, ModelError
from planning.learning.parts import Step
from planning.model import Model, require, supports
from planning.parameters import whole
from planning.rules import MAX_ACTIONS, Rules, Store


def _same_words(store: Store, one: Any, other: Any) -> bool:
    return digest(store, one) == digest(store, other)


@compiles_as(_same_words)
def same(store: Store, one: Any, other: Any) -> bool:
    """Whether two values of the kind that `store` holds are equal."""
    return identity(one) == identity(other)


class _Asked:
    """A policy where there is no model, which `planning.choosers` would need."""

    def __init__(self, policy: Any) -> None:
        if not (callable(policy) or hasattr(policy, "__getitem__")):
            raise TypeError(f"policy must be a function, a mapping or a vector, not {policy!r:.80}")
        self.policy = policy

    def choose(self, rules: None, state: Any, stage: int, scratch: Store, rng: Any) -> Any:
        action = self.policy(state) if callable(self.policy) else self.policy[state]
        if isinstance(action, Mapping):
            return list(action)[rng.choice(len(action), p=list(action.values()))]
        return action


class World(Struct):
    """Lists the legal actions of each state, and may hold a policy that chooses among them."""

    interpreted: Final[bool]
    python_only = ("own",)

    def __init__(self, rules: Any, rng: np.random.Generator, policy: Any) -> None:
        self.interpreted = rules is None or rules.interpreted
        self.rules, self.rng, self.policy = rules, rng, policy
        self.state: Store = [None]
        self.scratch: Store = None

    def own(self, state: Any) -> Any:
        """A caller's state, in a form that cannot change under us."""
        return plain(state)

    def actions(self, state: Any, out: Store, at: int) -> int:
        """Write the legal actions to `out` at `at`, and give the index after the last."""
        raise NotImplementedError

    def decide(self, state: Any, coder: Any, step: Step) -> Any:
        """The policy's action in the state last shown, or without one the learner's."""
        if self.policy is None:
            return coder.action(step, step.choice)
        wanted = self.policy.choose(self.rules, state, 0, self.scratch, self.rng)
        for choice in range(step.width):
            if same(coder.actions, coder.action(step, choice), wanted):
                return coder.action(step, choice)
        raise IllegalActionError("the policy chose an action that is not legal in its state")


class ModelWorld(World):
    """A model, compiled or interpreted."""

    def __init__(self, rules: Rules, rng: np.random.Generator, policy: Any) -> None:
        super().__init__(rules, rng, policy)
        self.state = rules.new_store(rules.state, 1)

    def own(self, state: Any) -> Any:
        return state.copy() if isinstance(state, np.ndarray) else state

    def actions(self, state: Any, out: Store, at: int) -> int:
        return int(self.rules.actions(state, out, at))

    def reset(self) -> tuple[Any, bool]:
        state = self.rules.sample_start(self.rng)
        return state, self.rules.terminal(state)

    def step(self, state: Any, action: Any) -> tuple[Any, float, bool, bool]:
        """The next state, the reward, and whether the episode terminated or was truncated."""
        after, reward = self.rules.sample(state, action, self.rng)
        return after, float(self.rules.reward_to(0, 0, reward)), self.rules.terminal(after), False


class FixedActions(World):
    """A world that the user runs, with the same actions in every state."""

    def __init__(self, problem: Any, rng: np.random.Generator, policy: Any) -> None:
        super().__init__(None, rng, None if policy is None else _Asked(policy))
        self.choices = listed_actions(problem)

    def actions(self, state: Any, out: Store, at: int) -> int:
        out[at : at + len(self.choices)] = self.choices
        return at + len(self.choices)


class LiveWorld(FixedActions):
    """A Gymnasium environment, which is seeded at its first reset."""

    def __init__(self, env: Any, rng: np.random.Generator, policy: Any) -> None:
        super().__init__(env, rng, policy)
        self.env = env
        self.seed: int | None = int(rng.integers(1 << 31))

    def reset(self) -> tuple[Any, bool]:
        state, _ = self.env.reset(seed=self.seed)
        self.seed = None
        return plain(state), False

    def step(self, state: Any, action: Any) -> tuple[Any, float, bool, bool]:
        after, reward, terminated, truncated, _ = self.env.step(action)
        return plain(after), float(reward), bool(terminated), bool(truncated)


def plain(state: Any) -> Any:
    """An observation as numbers and tuples, since an environment may reuse its arrays."""
    if type(state) is int:
        return state
    if isinstance(state, np.ndarray):
        return tuple(state.ravel().tolist()) if state.ndim else state.item()
    if isinstance(state, dict):
        return tuple((key, plain(state[key])) for key in sorted(state))
    if type(state) in (tuple, list):
        return tuple(map(plain, state))
    return state.item() if isinstance(state, np.generic) else state


def is_env(problem: Any) -> bool:
    """Whether this is a Gymnasium environment. One cannot exist unless Gymnasium is imported."""
    gymnasium = sys.modules.get("gymnasium")
    if gymnasium is not None and isinstance(problem, gymnasium.vector.VectorEnv):
        raise ValueError("a learner takes one environment, not a vector of them")
    return gymnasium is not None and isinstance(problem, gymnasium.Env)


def listed_actions(problem: Any) -> list[Any]:
    """The actions of an environment, of a count of them, or of a list."""
    if is_env(problem):
        space = problem.action_space
        if not isinstance(space, sys.modules["gymnasium"].spaces.Discrete):
            raise ValueError(
                f"the action space {space} is not supported: a learner needs Discrete actions. "
                "Wrap the environment to offer a few, or plan on a model of it with planning.mpc"
            )
        whole("the number of actions", space.n, 1, MAX_ACTIONS)
        return list(range(int(space.start), int(space.start + space.n)))
    if isinstance(problem, numbers.Integral):
        return list(range(whole("the number of actions", problem, 1, MAX_ACTIONS)))
    if not isinstance(problem, Iterable) or isinstance(problem, str):
        raise TypeError(
            "a learner takes a planning.Model, a Gymnasium environment, a number of actions or a "
            f"list of them, not {problem!r:.80}"
        )
    actions = list(problem)
    whole("the number of actions", len(actions), 1, MAX_ACTIONS)
    if len(set(map(identity, actions))) < len(actions):
        raise ValueError(f"an action is listed twice in {actions!r:.200}")
    return actions


def check_single(model: Model, purpose: str) -> None:
    """Refuse a model that is not one player's, fully observed."""
    require(model, "sample", purpose)
    name = type(model).__name__
    if model.players != 1:
        raise ModelError(f"{purpose} is for one player, and {name} has {model.players}")
    if supports(model, "sample_observation"):
        raise ModelError(f"{purpose} needs to see the state, and {name} has observations")


def check_countable(problem: Any, purpose: str) -> None:
    """Refuse continuous states, no two of which a table would find alike."""
    remedy = "q_learning, sarsa, expected_sarsa and td_lambda take features=TileCoder(low, high)"
    if is_env(problem) and not _countable(problem.observation_space):
        raise ValueError(
            f"the observation space {problem.observation_space} is not supported: {purpose} keeps "
            f"a table, so it needs discrete observations; {remedy}"
        )
    bounded = isinstance(problem, Model) and provides(problem, "bounds")
    if bounded and not supports(problem, "starts"):
        parts = plain(problem.start())
        if any(type(x) is float for x in (parts if isinstance(parts, tuple) else [parts])):
            name = type(problem).__name__
            raise ModelError(f"{purpose} keeps a table, and {name} is continuous; {remedy}")


def _countable(space: Any) -> bool:
    spaces = sys.modules["gymnasium"].spaces
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.values() if isinstance(space, spaces.Dict) else space
        return all(map(_countable, parts))
    numeric = spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box
    return isinstance(space, numeric) and space.dtype.kind in "biu"
