"""SOAP (Vyas and others, 2024): Adam, in the eigenbasis of each layer's gradients.

A board's features are strongly correlated, which holds back a step size for each weight alone.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from search.neural.network import Floats

_MOMENTUM, _SCALE_MEMORY, _BASIS_MEMORY = 0.9, 0.99, 0.95
LONGEST_ROTATED = 1024
"""A longer side of a matrix keeps its own axes."""


class Soap:
    """The optimiser's memory. Its `arrays` and `steps` are all that a checkpoint must keep."""

    def __init__(self, layers: Sequence[Floats]) -> None:
        self.steps = 0
        self.arrays: dict[str, Floats] = {}
        for number, layer in enumerate(layers):
            for name in ("mean", "square"):
                self.arrays[f"{name}{number}"] = np.zeros(layer.shape, np.float32)
            for axis, size in enumerate(layer.shape):
                if size <= LONGEST_ROTATED:
                    self.arrays[f"gram{number}_{axis}"] = np.zeros((size, size), np.float32)
                    self.arrays[f"basis{number}_{axis}"] = np.eye(size, dtype=np.float32)

    def restore(self, steps: int, arrays: Mapping[str, Floats]) -> None:
        """Take up from a checkpoint."""
        self.steps = steps
        for name, array in self.arrays.items():
            if arrays[name].shape != array.shape or not np.isfinite(arrays[name]).all():
                raise ValueError(f"its {name} does not fit the network")
            array[:] = arrays[name]

    def step(self, layers: Sequence[Floats], downhill: Sequence[Floats], alpha: float) -> None:
        """Move the layers, given the negative gradient of each."""
        self.steps += 1
        alpha *= (1 - _SCALE_MEMORY**self.steps) ** 0.5 / (1 - _MOMENTUM**self.steps)
        for number, (layer, gradient) in enumerate(zip(layers, downhill, strict=True)):
            mean, square = self.arrays[f"mean{number}"], self.arrays[f"square{number}"]
            if self.steps % 4 == 1:
                self._track(number, gradient)
            rotated = self._rotate(number, gradient, back=False)
            mean += (1 - _MOMENTUM) * (rotated - mean)
            square += (1 - _SCALE_MEMORY) * (rotated * rotated - square)
            layer += self._rotate(number, alpha * mean / (np.sqrt(square) + 1e-8), back=True)

    def _track(self, number: int, gradient: Floats) -> None:
        """Follow the gradients' covariance, and now and then its eigenvectors."""
        renew = self.steps % (20 if self.steps < 400 else 100) == 1
        mean = self.arrays[f"mean{number}"]
        if renew:
            mean[:] = self._rotate(number, mean, back=True)
        for axis, side in enumerate((gradient, gradient.T)):
            if (gram := self.arrays.get(f"gram{number}_{axis}")) is not None:
                gram += (1 - _BASIS_MEMORY) * (side @ side.T - gram)
                if renew:
                    self.arrays[f"basis{number}_{axis}"][:] = np.linalg.eigh(gram)[1]
        if renew:
            mean[:] = self._rotate(number, mean, back=False)

    def _rotate(self, number: int, matrix: Floats, back: bool) -> Floats:
        if (left := self.arrays.get(f"basis{number}_0")) is not None:
            matrix = (left if back else left.T) @ matrix
        if (right := self.arrays.get(f"basis{number}_1")) is not None:
            matrix = matrix @ (right.T if back else right)
        return matrix
