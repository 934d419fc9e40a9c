"""A neural network over a game's features: its weights, and their file."""

import functools
import itertools
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planning.binding import bind
from planning.compiler import provides
from planning.compiler.lanes import aligned_zeros
from planning.compiler.snapshot import is_library
from planning.compiler.struct import settle_type
from planning.errors import MissingMethodError, ModelError
from planning.files import StrPath, load_archive, refusing_damage, save_archive
from planning.mdp.rows import as_floats
from planning.model import Model, require
from planning.parameters import whole
from planning.randomness import Seed, make_rng
from search.evaluators import LearnedEvaluator, describe, squash_range, value_range
from search.neural.network import MAX_ACTIVE, OUTPUTS, SPARE, Floats, Layer, Network, padded_widths

Activation = Literal["relu", "sigmoid"]

KIND, VERSION = "neural evaluator", 1
MAX_LAYERS, MAX_UNITS, MAX_WEIGHTS = 8, 4096, 1 << 28

_TYPICAL_FEATURES = 64  # sets the scale of the first layer's random weights


class NeuralEvaluator(LearnedEvaluator):
    """A float32 network with one or more hidden layers.

    For a game that lists its `results`, it gives the chance of each. Otherwise it gives the value,
    squashed into the game's `value_range` if there is one.

    Args:
        layers: A matrix for each layer, with a row for each input and then one of biases.
        inputs: The game's method that yields the features.
        game: Which game the weights are for.

    >>> import games
    >>> NeuralEvaluator.random(games.load("pig"), hidden=(32, 16), seed=0)
    NeuralEvaluator(104-32-16-1 relu for Pig(target=100, players=2))
    """

    def __init__(
        self,
        layers: Sequence[ArrayLike],
        *,
        activation: Activation = "relu",
        inputs: str = "features",
        game: Model | str = "",
    ) -> None:
        matrices = [np.asarray(as_floats("a layer", layer), np.float32) for layer in layers]
        if any(matrix.ndim != 2 for matrix in matrices) or any(
            below.shape[1] + 1 != len(above) for below, above in itertools.pairwise(matrices)
        ):
            raise ValueError("each layer must be a matrix with a row for each input and the bias")
        self.sizes = _checked_sizes(
            [len(m) - 1 for m in matrices[:1]] + [m.shape[1] for m in matrices]
        )
        """The number of inputs, then of units in each layer."""
        if not all(np.isfinite(matrix).all() for matrix in matrices):
            raise ValueError("a network's weights must be finite")
        if activation not in ("relu", "sigmoid"):
            raise ValueError(f"activation must be relu or sigmoid, not {activation!r:.80}")
        self.activation, self.inputs = activation, _checked_inputs(inputs)
        self.game = game if isinstance(game, str) else describe(game)
        self._weights = aligned_zeros(sum(rows * width for rows, width in self._shapes()) + SPARE)
        self._kept = threading.local()
        for layer, matrix in zip(self.layers, matrices, strict=True):
            layer[:] = matrix

    @classmethod
    def random(
        cls,
        game: Model,
        hidden: Sequence[int] | int = (128,),
        *,
        activation: Activation = "relu",
        inputs: str = "features",
        seed: Seed = None,
    ) -> Self:
        """An untrained network for a game."""
        hidden = hidden if isinstance(hidden, Sequence | np.ndarray) else (hidden,)
        sizes = _checked_sizes([_count(game, inputs), *hidden, len(results_of(game)) or 1])
        rng, layers = make_rng(seed), []
        for number, (rows, units) in enumerate(itertools.pairwise(sizes)):
            spread = (1 / (rows if number else _TYPICAL_FEATURES)) ** 0.5
            layers.append(spread * rng.standard_normal((rows + 1, units), np.float32))
        return cls(layers, activation=activation, inputs=inputs, game=game)

    def __repr__(self) -> str:
        shape = "-".join(map(str, self.sizes))
        return f"NeuralEvaluator({shape} {self.activation}{self.game and ' for '}{self.game})"

    @property
    def weights(self) -> Floats:
        """Every layer in one flat array, with rows padded by zeros."""
        return self._weights

    @property
    def layers(self) -> list[Floats]:
        """The matrices, as views of `weights`."""
        return self.split(self._weights)

    def split(self, flat: Floats) -> list[Floats]:
        """The matrices in any array that is laid out as `weights` is."""
        matrices, at = [], 0
        for (rows, width), units in zip(self._shapes(), self.sizes[1:], strict=True):
            matrices.append(flat[at : at + rows * width].reshape(rows, width)[:, :units])
            at += rows * width
        return matrices

    def _shapes(self) -> list[tuple[int, int]]:
        return [(n + 1, w) for n, w in zip(self.sizes, padded_widths(self.sizes), strict=False)]

    def copy(self) -> Self:
        """An evaluator with its own weights."""
        return type(self)(self.layers, **self.settings())

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self.settings(), self.arrays())  # a plain copy would lose its alignment

    def compile(self, game: Model) -> Network:
        """Each thread keeps its last, since making one takes longer than a shallow search."""
        interpreted = bind(game).interpreted
        made_for = game.__binding__, interpreted, self.game, self.activation, self.inputs  # type: ignore[attr-defined]
        if getattr(self._kept, "made_for", None) != made_for:
            self._kept.network, self._kept.made_for = self.new_network(game), made_for
        return self._kept.network  # type: ignore[no-any-return]

    def new_network(self, game: Model, changes: Floats | None = None) -> Network:
        """One with its own scratch space. With `changes`, laid out as `weights`, it can learn."""
        self.check_game(game)
        results = results_of(game)
        wanted = _count(game, self.inputs), len(results) or 1
        if wanted != (self.sizes[0], self.sizes[-1]):
            raise ValueError(
                f"{describe(game)} needs {wanted[0]} inputs and {wanted[1]} outputs, which "
                f"{self!r} does not have"
            )
        weights = self._weights.view()
        weights.flags.writeable = False  # one type for shared and private weights
        trusted = is_library(type(game))
        room = min(2 * wanted[0], MAX_ACTIVE) if trusted else MAX_ACTIVE
        first = Layer(self.sizes, self.activation == "relu", weights, changes, room)
        encoding = (
            getattr(type(game), self.inputs),
            getattr(type(game), f"changed_{self.inputs}", None),
        )
        bounds = value_range(game) if squash_range(game) == value_range(game) else None
        network = Network(bind(game), first, encoding, results, bounds, trusted)
        network._again = functools.partial(self.new_network, game)
        if not bind(game).interpreted:
            settle_type(network)
        return network

    def settings(self) -> dict[str, Any]:
        """All but the weights."""
        return {"activation": self.activation, "inputs": self.inputs, "game": self.game}

    def arrays(self) -> dict[str, Floats]:
        """The layers, by their names in a file."""
        return {f"layer{number}": layer for number, layer in enumerate(self.layers)}

    def save(self, path: StrPath) -> None:
        """Write an `.npz` file."""
        save_archive(path, KIND, VERSION, self.settings(), self.arrays())

    @classmethod
    def load(cls, path: StrPath) -> "NeuralEvaluator":
        """Read what `save` wrote, or the network in a training checkpoint."""
        return cls._from_archive(path, *load_archive(path, {KIND: VERSION}))

    @staticmethod
    def _from_archive(
        path: StrPath, meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]
    ) -> "NeuralEvaluator":
        with refusing_damage(path):
            return _rebuilt(meta, arrays)


def _rebuilt(meta: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> NeuralEvaluator:
    layers = [arrays[f"layer{n}"] for n in range(sum(name.startswith("layer") for name in arrays))]
    return NeuralEvaluator(
        layers, activation=meta["activation"], inputs=meta["inputs"], game=str(meta["game"])
    )


def network_for(game: Model, evaluator: object) -> NeuralEvaluator:
    """The network that a caller gave, or else the game's own."""
    if evaluator is None and provides(game, "default_evaluator"):
        evaluator = game.default_evaluator()  # type: ignore[attr-defined]
    if not isinstance(evaluator, NeuralEvaluator):
        raise TypeError(
            f"this needs a NeuralEvaluator, not {evaluator!r:.80}: search.train_network makes one"
        )
    return evaluator


def results_of(game: Model) -> tuple[float, ...]:
    """The rewards that a game can end with, in order, or none if it does not list them."""
    results = tuple(map(float, getattr(game, "results", None) or ()))
    mirrored = game.players == 1 or results == tuple(-result for result in reversed(results))
    ordered = all(low < high for low, high in itertools.pairwise(results))
    if results and not (
        2 <= len(results) <= OUTPUTS and ordered and mirrored and game.discount == 1
    ):
        raise ModelError(
            f"results must be 2 to {OUTPUTS} rewards in rising order, with the negative of each if "
            f"there are two players, in a game with no discount; not {results!r:.80}"
        )
    return results


def _checked_sizes(sizes: Sequence[int]) -> tuple[int, ...]:
    whole("the number of hidden layers", len(sizes) - 2, 1, MAX_LAYERS)
    checked = (
        whole("the number of inputs", sizes[0], 1),
        *(whole("each size in hidden", units, 1, MAX_UNITS) for units in sizes[1:-1]),
        whole("the number of outputs", sizes[-1], 1, OUTPUTS),
    )
    count = sum(rows * width for rows, width in zip(checked, padded_widths(checked), strict=False))
    whole("the number of weights", count, 1, MAX_WEIGHTS)
    return checked


def _checked_inputs(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"([a-z]\w*_)?features", name):
        raise ValueError(f"inputs must name a method that ends in 'features', not {name!r:.80}")
    return name


def _count(game: Model, inputs: str) -> int:
    """`features` has `feature_count` indices, `classic_features` has `classic_feature_count`."""
    require(game, _checked_inputs(inputs), "a neural evaluator")
    if not provides(game, name := f"{inputs[:-1]}_count"):
        raise MissingMethodError(f"{type(game).__name__} has {inputs}() but no {name}")
    return int(getattr(game, name))
