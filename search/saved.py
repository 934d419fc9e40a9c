"""Opens a saved evaluator of either kind."""

from planning.files import StrPath, load_archive
from search import evaluators
from search.evaluators import LinearEvaluator
from search.neural import evaluator as neural
from search.neural.evaluator import NeuralEvaluator


def load_evaluator(path: StrPath) -> LinearEvaluator | NeuralEvaluator:
    """Read saved weights or a training checkpoint, linear or neural."""
    versions = {evaluators.KIND: evaluators.VERSION, neural.KIND: neural.VERSION}
    meta, arrays = load_archive(path, versions)
    kind = NeuralEvaluator if meta["kind"] == neural.KIND else LinearEvaluator
    return kind._from_archive(path, meta, arrays)
