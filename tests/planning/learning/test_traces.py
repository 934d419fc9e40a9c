import numpy as np
import pytest

from planning.compiler import fold, kernel
from planning.learning.traces import Traces, mark_feature


def _features(indices, values, step):
    for column in range(indices.shape[1]):
        yield indices[step, column], values[step, column]


@kernel
def _replay(traces, indices, values, errors, factors):
    for step in range(len(errors)):
        fold(mark_feature, _features(indices, values, step), traces)
        traces.learn(errors[step])
        traces.decay(factors[step])


@pytest.mark.parametrize(("dtype", "replacing"), [(np.float64, False), (np.float32, True)])
def test_sparse_traces_equal_the_dense_textbook_update(dtype, replacing):
    rng = np.random.default_rng(0)
    indices, values = rng.integers(200, size=(400, 3)), rng.normal(size=(400, 3))
    errors, factors = rng.normal(size=400), rng.choice([0.0, 0.5, -0.5, -0.9], 400)
    weights, dense = np.zeros(200), np.zeros(200)
    for step in range(400):
        for index, value in zip(indices[step], values[step], strict=True):
            dense[index] = value + (0 if replacing else dense[index])
        weights += errors[step] * dense
        dense *= factors[step]
    traces = Traces(np.zeros(200, dtype), replacing)
    _replay(traces, indices, values, errors, factors)
    np.testing.assert_allclose(traces.weights, weights, atol=1e-5)


def test_negligible_traces_are_dropped():
    traces = Traces(np.zeros(1000))
    for index in range(1000):
        traces.mark(index, 1.0)
        traces.decay(0.1)
    assert traces.count <= 8


def test_growing_keeps_the_traces():
    traces = Traces(np.zeros(2))
    traces.mark(1, 2.0)
    traces.grow(np.zeros(4))
    traces.mark(1, 1.0)
    traces.mark(3, 1.0)
    traces.learn(1.0)
    assert traces.weights.tolist() == [0, 3, 0, 1]


@pytest.mark.parametrize("weights", [np.zeros(4, int), np.zeros((2, 2)), np.zeros(4)[::2]])
def test_unusable_weights_are_refused(weights):
    with pytest.raises(ValueError, match="float32 or float64 vector"):
        Traces(weights)
