"""Tree search on any model: MCTS, POMCP and minimax, with evaluators and their training."""

from search.alphabeta import *  # noqa: F403
from search.montecarlo import *  # noqa: F403
from search.online import *  # noqa: F403
