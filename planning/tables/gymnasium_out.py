"""Makes a Gymnasium environment of a model, importing Gymnasium only then."""

from typing import Any

from planning.binding import bind
from planning.model import Model
from planning.parameters import whole


def to_gymnasium(
    model: Model,
    *,
    actions: Any = None,
    vectors: bool = False,
    strict: bool = False,
    max_episode_steps: int | None = None,
    render_mode: str | None = None,
) -> Any:
    """A `gymnasium.Env` that samples the model. `env.state` is the model's own state.

    A model small enough to tabulate has `Discrete` spaces, numbered as `tabulate` numbers them.
    Otherwise, or with `vectors`, an observation is the state's numbers in a `Box`, or its text.
    A POMDP shows only its observations. In a game the agent moves for `info["player"]`.

    `actions` lists every action, or is a space for continuous ones; without a table they are found
    by sampling. `info["action_mask"]` marks the legal ones. Any other raises if `strict`, and
    otherwise plays the first legal action, so that an agent gains nothing by it.
    """
    from gymnasium.envs.registration import EnvSpec

    from planning.tables.model_env import ModelEnv

    bind(model)
    if max_episode_steps is not None:
        whole("max_episode_steps", max_episode_steps, 1)

    def make(**options: Any) -> ModelEnv:
        return ModelEnv(model, actions, vectors, strict, max_episode_steps, **options)

    env = make(render_mode=render_mode)
    env.spec = EnvSpec("plyward/Model-v0", make, kwargs={"render_mode": render_mode})
    return env
