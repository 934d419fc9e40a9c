"""Random playouts that show what a model's values look like, and whether compiling changed it."""

import dataclasses
import math
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from planning.compiler import Layout, NeedsInterpreter, Packed, Struct, identity, kernel, provides
from planning.compiler.records import field_names
from planning.errors import ModelError
from planning.model import Model, supports
from planning.randomness import make_rng
from planning.rules import MAX_ACTIONS, Rules, Store, values_in

KINDS = ("state", "action", "reward", "observation")
_PARTS = ("state", "player", "number of actions", "action", "next state", "reward", "observation")


class RunsDiffer(NeedsInterpreter):
    """A model compiles, but then behaves differently."""


@dataclass
class _Walk(Struct):
    rng: np.random.Generator
    scratch: Store
    steps: Store
    """Rows as `_PARTS` names them."""
    count: int = 0


@kernel
def _play(rules: Rules, walk: _Walk, start: Store, length: int) -> None:
    state = start[0]
    for _ in range(length):
        if rules.terminal(state):
            break
        choices = 0
        if provides(rules.model, "actions"):
            choices = rules.actions(state, walk.scratch, 0)
        action = rules.random_action(state, walk.scratch, walk.rng)
        after, reward = rules.sample(state, action, walk.rng)
        if provides(rules.model, "observations") or provides(rules.model, "sample_observation"):
            seen = rules.sample_observation(action, after, walk.rng)
        else:
            seen = 0
        walk.steps[walk.count] = (state, rules.player(state), choices, action, after, reward, seen)
        walk.count += 1
        state = after


class Playouts:
    """Seeded playouts, run in the interpreter, where a fault in the model has a true traceback."""

    def __init__(self, model: Model, count: int, length: int, seconds: float = math.inf) -> None:
        self.model = model
        self.starts: list[Any] = []
        self.steps: list[list[tuple[Any, ...]]] = []
        rules = Rules(model, model, {kind: [None] for kind in KINDS}, zero_sum=True)
        deadline = time.perf_counter() + seconds
        scratch = [None] * MAX_ACTIONS
        for seed in range(count):
            self.starts.append(model.sample_start(make_rng(seed)))
            walk = _Walk(make_rng(seed), scratch, [None] * length)
            state = self.starts[-1]
            while walk.count < length and not model.terminal(state):
                state = self._one_step(rules, walk, state)
                if time.perf_counter() > deadline:
                    break
            self.steps.append(walk.steps[: walk.count])
            if time.perf_counter() > deadline:
                break

    def _one_step(self, rules: Rules, walk: _Walk, state: Any) -> Any:
        before, shown = fingerprint(state), self.model.format(state)
        try:
            _play(rules, walk, [state], 1)
        except ModelError as error:
            if "check_model" not in str(error):
                raise
            from planning.check import check_state

            check_state(self.model, state)
            raise
        except Exception as error:
            error.add_note(f"while playing {type(self.model).__name__} from state {shown}")
            raise
        _, _, _, action, after, reward, _ = walk.steps[walk.count - 1]
        where = f"state {shown}, action {action!r}"
        if fingerprint(state) != before:
            raise ModelError(f"{where}: the state was changed in place; change a copy instead")
        check_reward(self.model, reward, where)
        return after

    def examples(self, kind: str) -> list[Any]:
        """The states, actions, rewards or observations that were met."""
        column = _PARTS.index("next state" if kind == "state" else kind)
        found = [step[column] for steps in self.steps for step in steps]
        return self.starts + found if kind == "state" else found

    def stores(self) -> dict[str, Packed]:
        """A one-row store for each kind of value."""
        stores = {}
        for kind in KINDS:
            examples = self.examples(kind) or [0]
            if kind == "reward":
                several = isinstance(examples[0], tuple)
                examples = [(0.0,) * self.model.players if several else 0.0]
            try:
                layout = Layout.of(examples[0])
                for other in dict.fromkeys(map(Layout.of, examples)):
                    layout = layout.merged(other)
            except NeedsInterpreter as error:
                raise NeedsInterpreter(f"in the {kind} {examples[-1]!r:.60}, {error}") from None
            stores[kind] = Packed(layout, examples[0], 1)
        return stores

    def compare(self, rules: Rules) -> None:
        """Replay compiled. Raises `NeedsInterpreter` where the two runs part."""
        parts = rules.state, None, None, rules.action, rules.state, rules.reward, rules.observation
        row = Layout("tuple", tuple(part._layout if part else Layout("int") for part in parts))
        example = tuple(part._example if part else 0 for part in parts)
        scratch = rules.new_store(rules.action, MAX_ACTIONS)
        for seed, (start, expected) in enumerate(zip(self.starts, self.steps, strict=True)):
            walk = _Walk(make_rng(seed), scratch, Packed(row, example, len(expected)))
            root = rules.new_store(rules.state, 1)
            root[0] = start
            try:
                _play(rules, walk, root, len(expected))
            except NeedsInterpreter as error:  # an overflow, unless the model did not compile
                raise RunsDiffer(*error.args) if "64-bit" in str(error) else error from None
            except (ArithmeticError, LookupError, TypeError, ValueError, AssertionError) as error:
                raise RunsDiffer(f"only compiled code raised {error!r}") from None
            steps = values_in(walk.steps, 0, walk.count)
            for wanted, got in zip(expected, steps, strict=False):
                for part, one, other in zip(_PARTS, wanted, got, strict=True):
                    if not _close(one, other):
                        raise self._differs(
                            wanted, f"the {part} is {one!r} but compiled is {other!r}"
                        )
            if len(steps) < len(expected):
                raise self._differs(expected[len(steps)], "only compiled code finds it terminal")

    def _differs(self, step: tuple[Any, ...], how: str) -> NeedsInterpreter:
        return RunsDiffer(
            f"compiled and interpreted runs differ at state {self.model.format(step[0])}, "
            f"action {step[3]!r}: {how}"
        )


def can_play(model: Model) -> bool:
    """Whether a model has what a playout needs."""
    return supports(model, "sample") and (
        provides(model, "actions") or provides(model, "random_action")
    )


def check_reward(model: Model, reward: Any, where: str) -> None:
    """Refuse a reward that is not one finite number, or one for each player."""
    several = isinstance(reward, tuple)
    if (several and len(reward) != model.players) or (not several and model.players > 2):
        raise ModelError(
            f"{where}: with {model.players} players, the reward must be a tuple of "
            f"{model.players} numbers, not {reward!r}"
        )
    for part in reward if several else (reward,):
        if not isinstance(part, (int, float, np.number, np.bool_)) or not math.isfinite(part):
            raise ModelError(f"{where}: the reward is {reward!r}, not a finite number")


def fingerprint(state: Any) -> object:
    """What a state holds now, to compare with what it holds later."""
    try:
        return repr(identity(state))
    except (TypeError, AttributeError, ValueError):  # opaque: nothing to compare
        return None


def _close(one: Any, other: Any) -> bool:
    """Equal but for the last bits, in which maths libraries differ."""
    if one is None or other is None:
        return one is other
    if dataclasses.is_dataclass(one):
        return all(_close(getattr(one, n), getattr(other, n)) for n in field_names(type(one)))
    if isinstance(one, tuple):
        return all(map(_close, one, other))
    if isinstance(one, np.ndarray) and one.dtype.kind != "f":
        return np.array_equal(one, other)
    if isinstance(one, np.ndarray):
        return np.allclose(one, other, rtol=max(1e-7, 100 * np.finfo(one.dtype).eps), atol=1e-9)
    if isinstance(one, (float, np.floating)):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9)
    return bool(one == other)
