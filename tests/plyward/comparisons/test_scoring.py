import dataclasses
import itertools
import time
from dataclasses import dataclass

import numpy as np
import pytest
from support_bots import Pile, perfect, raises, timid
from support_comparisons import Corridor, by_algorithm, robot, walks

import planning
import plyward
from planning import Limit


def test_policies_are_scored_exactly_between_random_play_and_the_best():
    def lazy(model):
        return lambda place: {"walk": 0.25, "wait": 0.75}

    def guesses(model):
        return 0.3

    result = plyward.compare(
        problems=[Corridor()], algorithms=["vi", "lp", "random", lazy, guesses], seeds=1
    )
    rows = by_algorithm(result)

    def worth(chance):  # each step forward is discounted by this much, and the last pays at once
        return 2 * (chance * 0.5 / (1 - 0.5 * (1 - chance))) ** 3

    assert [rows[name]["value"] for name in ("vi", "lp", "random", "lazy")] == pytest.approx(
        [0.25, 0.25, worth(0.5), worth(0.25)], abs=1e-7
    )
    assert (rows["vi"]["regret"], rows["vi"]["score"], rows["vi"]["calls"]) == (0, 1, 6)
    assert rows["random"]["score"] == 0
    assert rows["lazy"]["regret"] == pytest.approx(0.25 - worth(0.25), abs=1e-7)
    assert (rows["guesses"]["value"], rows["guesses"]["error"]) == (None, pytest.approx(0.05))


def test_a_learners_score_on_a_labelled_table_is_that_of_its_greedy_policy_by_linear_algebra():
    table = robot()
    result = plyward.compare(problems=[table], algorithms=["sarsa"], budget={"calls": 60}, seeds=4)
    matrix = table.matrix().toarray()
    for row in result.rows:
        agent = planning.sarsa(table, Limit(steps=60), seed=row["seed"]).agent
        rows = [table.row(state, agent.greedy(state)) for state in range(2)]
        values = np.linalg.solve(np.eye(2) - 0.9 * matrix[rows], table.reward[rows])
        assert (row["value"], row["calls"]) == (pytest.approx(values[0]), 60)


def test_without_a_discount_a_policy_that_never_ends_pays_for_a_thousand_steps():
    class Costly(Corridor):
        def outcomes(self, place, action):
            return [(1.0, place + (action == "walk"), -1.0)]

    def waits(model):
        return lambda place: "wait"

    def waiting_bot(model, state):
        return "wait"

    result = plyward.compare(
        problems={"short": Costly(3, discount=1), "long": Costly(1500, discount=1)},
        algorithms=[walks, waits, waiting_bot],
        seeds=1,
        episodes=1,
    )
    values = [row["value"] for row in result.rows]
    assert values == pytest.approx([-3, -1000, -1000, -1500, -2000, -2000])


@pytest.mark.parametrize("horizon", [None, 4])
def test_scoring_by_episodes_agrees_with_scoring_by_the_table(horizon):
    def policy(model):
        return lambda place: {"walk": 0.7, "wait": 0.3}

    def bot(model, state, rng):
        return "walk" if rng.random() < 0.7 else "wait"

    settings = {"seeds": 20, "episodes": 30, "horizon": horizon}
    problems = [Corridor(slip=0.2, discount=0.9)]
    exact = plyward.compare(problems=problems, algorithms=[policy, bot], **settings)
    blind = plyward.compare(problems=problems, algorithms=[bot], max_transitions=0, **settings)
    truth, by_gaps, by_rewards = (
        *exact.summary(confidence=0.999),
        *blind.summary(confidence=0.999),
    )
    assert blind.rows[0]["regret"] is None
    for found in by_gaps, by_rewards:
        assert found["mean_lower"] < truth["mean"] < found["mean_upper"]
        assert found["mean_upper"] - found["mean_lower"] < 0.2


def test_pomdp_policies_are_scored_against_the_known_value_of_the_tiger_problem():
    def listens(model):
        return lambda belief: "listen"

    result = plyward.compare(
        problems=["tiger"], algorithms=["sarsop", listens, "random", "vi"], seeds=5, episodes=2
    )
    means = {row["algorithm"]: row for row in result.summary(confidence=0.999)}
    assert means["sarsop"]["mean"] == pytest.approx(19.3714, abs=1e-3)
    assert means["listens"]["mean_lower"] < -1 / 0.05 < means["listens"]["mean_upper"] < 0
    assert means["random"]["mean"] == pytest.approx((-1 - 45 - 45) / 3 / 0.05)
    assert result.remarks()[0]["note"] == "it needs to see the state, and this problem hides it"


def test_every_family_keeps_to_a_budget_of_calls_or_says_why_it_cannot():
    result = plyward.compare(
        problems=[Corridor(20)],
        algorithms=["vi", "lrtdp", "dyna_q", "mcts", "minimax", "mpc:horizon=40", "pomcp"],
        budget={"calls": 30},
        seeds=1,
        episodes=1,
    )
    rows = by_algorithm(result)
    assert {name: row["note"] for name, row in rows.items() if row["status"] == "skipped"} == {
        "vi": "listing the model takes 40 calls, more than the budget",
        "mpc:horizon=40": "one sequence of actions can take 640 calls",
        "pomcp": "it is for problems with observations",
    }
    assert [rows[name]["per"] for name in ("dyna_q", "mcts")] == ["run", "move"]
    for name in "lrtdp", "dyna_q", "mcts", "minimax":
        assert 20 <= rows[name]["calls"] <= 45, name


def test_a_model_that_can_only_be_sampled_is_simulated_and_skips_the_solvers():
    @dataclass(frozen=True)
    class Sampled(planning.Model):
        compilable = False

        def start(self):
            return 0

        def terminal(self, state):
            return state == 1

        def actions(self, state):
            return (0, 1)

        def sample(self, state, action, rng):
            return 1, float(action)

    rows = by_algorithm(
        plyward.compare(
            problems=[Sampled], algorithms=["vi", "q_learning"], budget={"calls": 200}, seeds=1
        )
    )
    assert rows["vi"]["status"] == "skipped"
    assert "outcomes()" in rows["vi"]["note"]
    assert (rows["q_learning"]["value"], rows["q_learning"]["regret"]) == (1, None)


def test_compiling_is_not_charged_to_an_algorithm_but_going_over_its_time_is_marked():
    def compiles(model, limit):
        import numba

        assert limit == Limit(seconds=0.01)
        numba.njit(lambda x: x + 1)(1)
        return walks(model)

    def dawdles(model):
        time.sleep(0.1)
        return walks(model)

    compiled, slow = plyward.compare(
        problems=[Corridor()], algorithms=[compiles, dawdles], budget={"seconds": 0.01}, seeds=1
    ).rows
    assert compiled["compile_seconds"] > compiled["seconds"]
    assert "over its budget" in slow["note"]


def test_a_round_robin_ranks_bots_counts_their_mistakes_and_records_forfeits():
    result = plyward.compare(
        problems=[Pile(7)],
        algorithms=[perfect, "solve", timid, raises, "dyna_q"],
        games=4,
        opening_plies=0,
    )
    crossed = {(row["algorithm"], row["opponent"]): row for row in result.crosstable()}
    assert set(crossed) == set(itertools.permutations(["perfect", "solve", "timid", "raises"], 2))
    assert (crossed["perfect", "solve"]["wins"], crossed["perfect", "solve"]["losses"]) == (2, 2)
    assert crossed["timid", "solve"]["losses"] == crossed["timid", "raises"]["wins"] == 4
    ratings = result.ratings()
    assert [row["algorithm"] for row in ratings[2:]] == ["timid", "raises"]
    assert ratings[0]["elo"] == pytest.approx(ratings[1]["elo"])
    one_pair = dataclasses.replace(result, _rows=[r for r in result._rows if r["seed"] == 0])
    assert one_pair.ratings()[0]["elo_lower"] == ratings[0]["elo_lower"]  # replays are no evidence
    # From 7 it takes 1, which wins, and later throws the win away at 5.
    timids = [r for r in result.rows if (r["algorithm"], r["opponent"]) == ("timid", "perfect")]
    first = timids[1]
    assert (first["regret"], first["value"]) == (2, -1)
    notes = {row["algorithm"]: row["note"] for row in result.remarks()}
    assert notes["dyna_q"] == "it is for one player, and this is a game"
    assert "forfeited (crash): KeyError" in notes["raises"]
