"""Plyward's exceptions and warnings."""

import os
import sys
import warnings
from pathlib import Path

_ROOT = Path(__file__).parent.parent
_LIBRARY = tuple(f"{_ROOT / name}{os.sep}" for name in ("planning", "search", "games", "plyward"))


class ModelError(ValueError):
    """A model breaks the rules of the interface."""


class MissingMethodError(ModelError):
    """A planner needs a method that the model does not have."""


class IllegalActionError(ValueError):
    """An action is not legal in the state where it was tried."""


class FormatError(ValueError):
    """A file cannot be read as what it should be."""


class InterpretedWarning(RuntimeWarning):
    """A model runs in the interpreter, because it could not be compiled faithfully."""


class ConvergenceWarning(RuntimeWarning):
    """An algorithm stopped short of the answer that was asked for."""


def in_library(filename: str) -> bool:
    """Whether a source file is Plyward's own."""
    return filename.startswith(_LIBRARY)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the user's line, however deep in the library the cause was found."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and in_library(frame.f_code.co_filename):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
