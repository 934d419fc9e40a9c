"""What a chess evaluator has learned of each piece on each square."""

from typing import Any

import numpy as np

import games
from games.chess.features import MATERIAL, SQUARE, TERMS
from plyward.plots.canvas import Figure
from search import LinearEvaluator

_PIECES = ("Pawn", "Knight", "Bishop", "Rook", "Queen", "King")
_PHASES = ("Opening", "Endgame")


def piece_squares(evaluator: LinearEvaluator | None = None) -> Any:
    """A board for each piece and phase, from White's side with its king on the e to h files.

    Colours are centipawns above the piece's average square. The default is the shipped evaluator.
    """
    if evaluator is None:
        evaluator = games.load("chess").default_evaluator()  # type: ignore[attr-defined]
    if not isinstance(evaluator, LinearEvaluator) or len(evaluator.weights) != 2 * TERMS:
        raise ValueError(f"piece_squares draws chess's full evaluator, not {evaluator!r:.80}")
    terms = evaluator.weights.astype(float).reshape(-1, 2).T
    squares = terms[:, SQUARE : SQUARE + 6 * 64].reshape(2, 6, 8, 8)
    pawn = terms[:, MATERIAL].mean() + squares[:, 0, 1:5].mean()  # as in `Chess.centipawns`
    squares[:, 0, [0, 7]] = squares[:, 5, :, :4] = np.nan  # the features never have these
    squares -= np.nanmean(squares, axis=(2, 3), keepdims=True)
    squares *= 100 / (pawn if pawn > 0 else 1.0)
    reach = np.nanpercentile(np.abs(squares), 98) or 1.0

    figure = Figure((12.5, 4.3), layout="constrained")
    panels = figure.subplots(2, 6, sharex=True, sharey=True)
    for (phase, piece), ax in np.ndenumerate(panels):
        image = ax.imshow(squares[phase, piece], "RdBu", vmin=-reach, vmax=reach, origin="lower")
        ax.set(facecolor="0.8", title=_PIECES[piece] * (phase == 0))
        ax.set_ylabel(_PHASES[phase] * (piece == 0))
        ax.set_xticks(range(8), list("abcdefgh"))
        ax.set_yticks(range(8), list("12345678"))
        ax.tick_params(length=0)
    figure.colorbar(image, ax=panels, label="Centipawns", extend="both", pad=0.02)
    return figure
