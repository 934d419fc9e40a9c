"""Tree search on any model: MCTS, POMCP and minimax, with evaluators and their training."""

from search.alphabeta import *  # noqa: F403
from search.evaluators import LinearEvaluator as LinearEvaluator
from search.evaluators import evaluate as evaluate
from search.montecarlo import *  # noqa: F403
from search.neural import *  # noqa: F403
from search.online import *  # noqa: F403
from search.result import SearchResult as SearchResult
from search.saved import load_evaluator as load_evaluator
from search.training import *  # noqa: F403
