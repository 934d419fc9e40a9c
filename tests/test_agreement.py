"""One model, unchanged, gives one answer under every planner."""

from dataclasses import dataclass

import pytest

import games
import planning
import search
from planning import Limit


@dataclass(frozen=True)
class Quiz(planning.Model):
    """Answer (0) for the next prize and risk all, or quit (1). It is worth 3746.25."""

    chances: tuple = (0.9, 0.75, 0.5, 0.1)
    totals: tuple = (0, 100, 1100, 11_100, 61_100)

    def start(self):
        return 0

    def terminal(self, answered):
        return answered < 0

    def actions(self, answered):
        return range(int(answered == 4), 2)

    def outcomes(self, answered, action):
        if action == 1:
            yield 1, -1, self.totals[answered]
        else:
            yield self.chances[answered], answered + 1, 0
            yield 1 - self.chances[answered], -1, 0


def test_a_users_model_has_one_value_under_dp_lp_mcts_and_minimax():
    quiz = Quiz()
    solutions = [planning.solve(quiz, method) for method in ("vi", "pi", "mpi", "lp")]
    exact = search.minimax(quiz)
    sampled = search.mcts(quiz, None, Limit(simulations=300_000), seed=0)
    for result in (*solutions, exact):
        assert result.value == pytest.approx(3746.25, abs=1e-6)
    assert sampled.value == pytest.approx(3746.25, rel=0.03)
    assert all(result.compiled for result in (*solutions, exact, sampled))
    for answered, best in enumerate([0, 0, 0, 1]):
        actions = [solution.policy(answered) for solution in solutions]
        actions.append(search.minimax(quiz, answered).action)
        actions.append(search.mcts(quiz, answered, Limit(simulations=50_000), seed=0).action)
        assert actions == [best] * 6


def test_tic_tac_toe_is_a_draw_by_dp_and_by_minimax():
    game = games.load("tic_tac_toe")
    solution, found = planning.solve(game), search.minimax(game)
    assert len(solution.values) == 5478
    assert solution.value == pytest.approx(0, abs=1e-6)
    assert (found.value, found.proven) == (0, True)
