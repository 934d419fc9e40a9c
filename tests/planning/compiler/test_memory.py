"""Memory stays flat over many searches and many models."""

import sys

import pytest
from support_models import run_script

SCRIPT = """
    import gc, os
    from dataclasses import dataclass
    import numpy as np
    import planning, search
    from planning import Limit

    def make(prize):
        @dataclass(frozen=True)
        class Fill(planning.Model):
            prizes: np.ndarray

            def start(self):
                return np.zeros(400), 0

            def terminal(self, state):
                return state[1] == 4

            def actions(self, state):
                for cell in range(5):
                    if state[0][cell] == 0:
                        yield cell

            def outcomes(self, state, cell):
                board = state[0].copy()
                board[cell] = 1
                yield 1.0, (board, state[1] + 1), self.prizes[cell]

        return Fill(np.full(10_000, prize))

    def megabytes():
        gc.collect()
        with open("/proc/self/statm") as status:
            return int(status.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def use(model):
        assert search.mcts(model, None, Limit(simulations=50), seed=0).compiled
        assert search.minimax(model, None, Limit(depth=3)).compiled

    kept = make(1.0)
    for rounds, new in (100, True), (1000, False), (1000, True):
        before = megabytes()
        for number in range(rounds):
            use(make(float(number)) if new else kept)
        print(megabytes() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_over_a_thousand_searches_and_a_thousand_models(tmp_path):
    _, searches, models = map(float, run_script(tmp_path, SCRIPT).split())
    assert searches < 8  # one leaked board in each simulation would be 150 MB
    assert models < 8  # each leaked model would be 80 kB
