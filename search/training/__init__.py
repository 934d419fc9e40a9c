"""Learning a linear evaluator's weights, from labelled positions or from self-play."""

from search.training.fit import fit_evaluator
from search.training.session import TrainingResult
from search.training.train import train

__all__ = ["TrainingResult", "fit_evaluator", "train"]
