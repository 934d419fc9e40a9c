from dataclasses import dataclass

import pytest
from support_pomdp import Leaky, OneStep

import planning
import search
from planning import Limit, ModelError

TIGER = planning.domains.load("tiger")
ROCKS = planning.domains.load("rock_sample")


@dataclass(frozen=True)
class Guess(planning.Model):
    """Peeking costs 0.1 and shows the coin. A right guess pays 1. Nothing is listed but actions."""

    compilable = False

    def sample_start(self, rng):
        return "heads" if rng.random() < 0.5 else "tails"

    def terminal(self, state):
        return state == "over"

    def actions(self, state):
        return ["peek", "heads", "tails"]

    def sample(self, state, action, rng):
        return (state, -0.1) if action == "peek" else ("over", float(action == state))

    def sample_observation(self, action, state, rng):
        return state


def test_it_listens_when_unsure_and_opens_when_sure(shared):
    for model in TIGER, planning.load(shared / "pomdp" / "tiger.95.POMDP"):
        for left, best in (0.5, "listen"), (0.85, "listen"), (0.999, "open-right"):
            moves = [search.pomcp(model, [left, 1 - left], seed=seed).move for seed in range(10)]
            assert moves.count(best) >= 8


def test_values_approach_the_exact_ones_at_a_fixed_depth():
    result = search.pomcp(TIGER, limit=Limit(simulations=1_000_000, depth=3), seed=0)
    assert result.value == pytest.approx(2.3098, abs=0.5)
    assert sum(result.visits.values()) == result.simulations == 1_000_000


def test_the_belief_does_not_starve_after_two_simulations(shared):
    for model in TIGER, planning.load(shared / "pomdp" / "tiger.95.POMDP"):
        agent = search.POMCPAgent(model, Limit(simulations=2), seed=0)
        agent.act()
        agent.observe("listen", "tiger-left")
        assert agent.belief[0] == pytest.approx(0.85)
        assert agent.search().simulations == 2


def test_rollouts_stop_at_a_terminal_state():
    assert search.pomcp(OneStep(), seed=0).value == 1
    with pytest.raises(ValueError, match="episode is over"):
        search.pomcp(OneStep(), {1: 1.0})


def test_it_pays_for_information_that_it_cannot_read_from_the_state():
    agent = search.POMCPAgent(Guess(), Limit(simulations=1500), seed=0)
    assert agent.act() == "peek"
    assert agent.result.values["heads"] == pytest.approx(0.5, abs=0.25)
    assert not agent.result.compiled
    agent.observe("tails")
    assert agent.act() == "tails"
    assert agent.result.reused > 300


def test_actions_that_would_reveal_the_state_are_refused():
    with pytest.raises(ModelError, match=r"action 'take' is legal in .* hidden state"):
        search.pomcp(Leaky(), seed=0)


def test_the_subtree_of_what_happened_keeps_its_visits():
    agent = search.POMCPAgent(ROCKS, Limit(simulations=5000), seed=0)
    first = agent.search()
    assert agent.search().reused == first.simulations
    moves = agent.result.visits
    agent.observe("east", "none")
    second = agent.search()
    assert second.reused == moves["east"]
    assert sum(second.visits.values()) == moves["east"] + 5000 - 1  # its first visit was a rollout


def test_threads_share_the_simulations_and_repeat_with_a_seed():
    one, other = (search.pomcp(ROCKS, seed=3, threads=2) for _ in range(2))
    assert one.values == other.values
    assert sum(one.visits.values()) == 10_000


def test_a_full_tree_still_gives_a_legal_move():
    agent = search.POMCPAgent(ROCKS, Limit(simulations=3000), megabytes=0.01, seed=0)
    assert agent.simulate(limit=Limit(episodes=1), horizon=10, seed=0).episodes == 1
    assert agent.result.nodes < 200


def test_rock_sample_returns_are_near_the_published_ones():
    agent = search.POMCPAgent(ROCKS, Limit(simulations=3000))
    run = planning.simulate(ROCKS, agent, Limit(episodes=40), seed=0, confidence=0.999)
    assert 14 < run.lower < 20.7 < run.upper


def test_a_model_too_large_to_tabulate_runs_online():
    model = planning.domains.load("rock_sample", n=15, k=15)
    run = search.POMCPAgent(model, Limit(simulations=500)).simulate(limit=Limit(episodes=2), seed=0)
    assert run.mean > 10 * 0.95**14  # what driving straight out earns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"exploration": -1}, "exploration"),
        ({"rollouts": "smart"}, "rollouts"),
        ({"particles": 0}, "particles"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        search.pomcp(TIGER, **options)


def test_a_model_without_observations_is_told_what_it_lacks():
    with pytest.raises(ModelError, match="observations"):
        search.pomcp(planning.domains.load("gambler"))
