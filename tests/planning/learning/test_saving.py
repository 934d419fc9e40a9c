from pathlib import Path

import pytest
from support_learning import AGENTS, MAZE, make, own_loop, random_table

import planning
from planning import Limit
from planning.files import load_archive, save_archive

DATA = Path(__file__).parents[2] / "stored"
CAR = planning.domains.load("mountain_car")


@pytest.mark.parametrize("name", AGENTS)
def test_a_resumed_agent_trains_exactly_as_an_unsaved_one(name, tmp_path):
    table, _ = random_table()
    agent = make(name, table)
    agent.train(table, Limit(steps=400), max_episode_steps=30)
    agent.save(tmp_path / "agent.npz")
    resumed = planning.load(tmp_path / "agent.npz")
    one, other = (each.train(table, Limit(steps=3000)) for each in (agent, resumed))
    assert one.rewards.tolist() == other.rewards.tolist()
    assert agent.values.tolist() == resumed.values.tolist()
    assert (repr(resumed), resumed.simulated_steps) == (repr(agent), agent.simulated_steps)


@pytest.mark.parametrize(
    ("name", "problem", "model", "options"),
    [
        *[(name, 4, MAZE, {}) for name in AGENTS],
        ("sarsa", MAZE, MAZE, {"initial": 1}),
        ("sarsa", CAR, CAR, {"features": "tiles"}),
        ("td_lambda", 3, CAR, {"features": planning.TileCoder.over(CAR), "lam": 0}),
    ],
)
def test_an_agent_saved_between_act_and_observe_continues_exactly(
    name, problem, model, options, tmp_path
):
    agent = make(name, problem, **options)
    _, state = own_loop(agent, model, 1500)
    action = agent.act(state)
    agent.save(tmp_path / "agent.npz")
    resumed = planning.load_agent(tmp_path / "agent.npz", model if problem is model else None)
    after, reward = model.step(state, action)
    for each in agent, resumed:
        each.observe(state, action, reward, after)
    assert own_loop(agent, model, 500, after) == own_loop(resumed, model, 500, after)
    assert agent.action_values(state) == resumed.action_values(state)


def test_an_agent_that_has_seen_nothing_can_be_saved(tmp_path):
    make("prioritized_sweeping", 4).save(tmp_path / "agent.npz")
    resumed = planning.load_agent(tmp_path / "agent.npz")
    assert own_loop(resumed, MAZE, 99) == own_loop(make("prioritized_sweeping", 4), MAZE, 99)


def test_what_is_not_saved_is_asked_for(tmp_path):
    make("dyna_q", MAZE).save(tmp_path / "agent.npz")
    with pytest.raises(ValueError, match=r"load_agent\(path, model\)"):
        planning.load_agent(tmp_path / "agent.npz").act(MAZE.start())
    make("td_lambda", 4, policy=lambda state: 2).save(tmp_path / "agent.npz")
    with pytest.raises(ValueError, match="had a policy"):
        planning.load_agent(tmp_path / "agent.npz")
    assert planning.load_agent(tmp_path / "agent.npz", policy=lambda state: 2).act(0) == 2


@pytest.mark.parametrize(
    "array",
    [
        "learner.values.first", "learner.values.widths", "learner.planner.experience.heads",
        "learner.planner.experience.arrivals", "learner.planner.queue.places", "first_action",
    ],
)  # fmt: skip
def test_a_file_whose_indices_disagree_is_refused(array, tmp_path):
    meta, arrays = load_archive(DATA / "agent_1.npz", {"agent": 1})
    for damaged in arrays[array] + 1000, arrays[array][:-1], arrays[array].astype(float):
        save_archive(tmp_path / "agent.npz", "agent", 1, meta, arrays | {array: damaged})
        with pytest.raises(planning.FormatError, match="is damaged"):
            planning.load_agent(tmp_path / "agent.npz")
