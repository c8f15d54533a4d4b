"""Training steps of a small network, compiled: forward, backward and Adam.

The network is so small that a framework's overhead would be most of its cost. Matrices are
float32, and their widths are padded with zeros to a multiple of `WIDTH`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from heldout.methods.lanes import WIDTH, fma, load, same, sqrt, store, where_positive

Matrix = NDArray[np.float32]
# The defaults of torch.nn.BatchNorm1d and torch.optim.Adam.
EPSILON, _MOMENTUM = 1e-5, 0.1
_BETA_1, _BETA_2, _ADAM_EPSILON = 0.9, 0.999, 1e-8

_compiled = njit(cache=True, nogil=True, error_model="numpy")


class Layer(NamedTuple):
    """A hidden layer is linear, batch normalisation and ReLU. The last one is linear alone."""

    weights: Matrix  # (inputs + 2, outputs): a row for each input, then the gain and the shift
    running: Matrix  # (2, outputs): the mean and the variance
    gradient: Matrix  # like the weights, as are Adam's two moments
    first_moment: Matrix
    second_moment: Matrix
    transposed: Matrix  # (outputs in use, inputs)
    inverse_sd: Matrix  # (1, outputs)
    centred: Matrix  # (batch, outputs), as are the next two
    output: Matrix
    slope: Matrix  # of the loss


@_compiled
def multiply(a: Matrix, b: Matrix, out: Matrix, inner: int) -> None:
    """out[: len(a)] = a[:, :inner] @ b[:inner]. Eight rows at once keep the processor busy."""
    whole = len(a) - len(a) % 8
    for j in range(0, out.shape[1], WIDTH):
        for i in range(0, whole, 8):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = same(0)
            for k in range(inner):
                row = load(b, k, j)
                s0, s1 = fma(same(a[i, k]), row, s0), fma(same(a[i + 1, k]), row, s1)
                s2, s3 = fma(same(a[i + 2, k]), row, s2), fma(same(a[i + 3, k]), row, s3)
                s4, s5 = fma(same(a[i + 4, k]), row, s4), fma(same(a[i + 5, k]), row, s5)
                s6, s7 = fma(same(a[i + 6, k]), row, s6), fma(same(a[i + 7, k]), row, s7)
            sums = s0, s1, s2, s3, s4, s5, s6, s7
            for offset in range(8):
                store(out, i + offset, j, sums[offset])
        for i in range(whole, len(a)):
            total = same(0)
            for k in range(inner):
                total = fma(same(a[i, k]), load(b, k, j), total)
            store(out, i, j, total)


@_compiled
def _normalise(layer: Layer) -> None:
    """Batch normalisation and ReLU, from `centred` (which holds the linear step) to `output`."""
    values, (batch, outputs), inputs = layer.centred, layer.centred.shape, len(layer.weights) - 2
    for j in range(0, outputs, WIDTH):
        total = squares = same(0)
        for i in range(batch):
            total = total + load(values, i, j)
        mean = total / same(batch)
        for i in range(batch):
            centred = load(values, i, j) - mean
            store(values, i, j, centred)
            squares = squares + centred * centred
        inverse_sd = same(1) / sqrt(squares / same(batch) + same(EPSILON))
        store(layer.inverse_sd, 0, j, inverse_sd)
        for row, seen in enumerate((mean, squares / same(batch - 1))):
            before = load(layer.running, row, j)
            store(layer.running, row, j, fma(same(_MOMENTUM), seen - before, before))
        factor = load(layer.weights, inputs, j) * inverse_sd
        shift = load(layer.weights, inputs + 1, j)
        for i in range(batch):
            scaled = fma(load(values, i, j), factor, shift)
            store(layer.output, i, j, where_positive(scaled, scaled))


@_compiled
def _normalise_backward(layer: Layer) -> None:
    """Carry `slope` back through ReLU and batch normalisation."""
    slopes, (batch, outputs), inputs = layer.slope, layer.slope.shape, len(layer.weights) - 2
    for j in range(0, outputs, WIDTH):
        total = along = same(0)
        for i in range(batch):
            slope = where_positive(load(layer.output, i, j), load(slopes, i, j))
            store(slopes, i, j, slope)
            total, along = total + slope, along + slope * load(layer.centred, i, j)
        inverse_sd = load(layer.inverse_sd, 0, j)
        store(layer.gradient, inputs, j, along * inverse_sd)
        store(layer.gradient, inputs + 1, j, total)
        factor = load(layer.weights, inputs, j) * inverse_sd
        mean, tilt = total / same(batch), along * inverse_sd * inverse_sd / same(batch)
        for i in range(batch):
            slope = load(slopes, i, j) - fma(load(layer.centred, i, j), tilt, mean)
            store(slopes, i, j, slope * factor)


@_compiled
def _add_bias(layer: Layer) -> None:
    for j in range(0, layer.output.shape[1], WIDTH):
        bias = load(layer.weights, len(layer.weights) - 1, j)
        for i in range(len(layer.output)):
            store(layer.output, i, j, load(layer.centred, i, j) + bias)


@_compiled
def _add_bias_backward(layer: Layer) -> None:
    for j in range(0, layer.slope.shape[1], WIDTH):
        total = same(0)
        for i in range(len(layer.slope)):
            total = total + load(layer.slope, i, j)
        store(layer.gradient, len(layer.weights) - 1, j, total)


@_compiled
def _adam(layer: Layer, step_size: float, correction: float) -> None:
    for i in range(len(layer.weights)):
        for j in range(0, layer.weights.shape[1], WIDTH):
            gradient = load(layer.gradient, i, j)
            first, second = load(layer.first_moment, i, j), load(layer.second_moment, i, j)
            first = fma(same(1 - _BETA_1), gradient - first, first)
            second = fma(same(1 - _BETA_2), gradient * gradient - second, second)
            store(layer.first_moment, i, j, first)
            store(layer.second_moment, i, j, second)
            step = first / fma(sqrt(second), same(correction), same(_ADAM_EPSILON))
            store(layer.weights, i, j, load(layer.weights, i, j) - same(step_size) * step)


@njit(inline="always")
def _forward(layers: Any, inputs: Matrix) -> None:
    for depth in range(len(layers)):
        layer, below = layers[depth], layers[depth - 1].output if depth else inputs
        multiply(below, layer.weights, layer.centred, below.shape[1])
        if depth < len(layers) - 1:
            _normalise(layer)
        else:
            _add_bias(layer)


@njit(inline="always")
def _descend(layers: Any, inputs: Matrix, rate: float, decay: NDArray[np.float64]) -> None:
    """One step down from the last layer's `slope`. `decay` holds Adam's betas to the power t."""
    decay[0] *= _BETA_1
    decay[1] *= _BETA_2
    for depth in range(len(layers) - 1, -1, -1):
        layer, below = layers[depth], layers[depth - 1].output if depth else inputs
        if depth < len(layers) - 1:
            _normalise_backward(layer)
        else:
            _add_bias_backward(layer)
        multiply(below.T, layer.slope, layer.gradient, len(below))
        if depth:
            transposed, weights = layer.transposed, layer.weights
            for j in range(len(transposed)):
                for i in range(transposed.shape[1]):
                    transposed[j, i] = weights[i, j]
            multiply(layer.slope, transposed, layers[depth - 1].slope, len(transposed))
        _adam(layer, rate / (1 - decay[0]), 1 / math.sqrt(1 - decay[1]))


@_compiled
def draw_batches(rows: int, batch: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """One epoch, as (steps, batch) row numbers. The last batch is filled from the first."""
    order = np.empty(-(-rows // batch) * batch, np.intp)
    for i in range(rows):
        other = int(rng.random() * (i + 1))
        order[i] = order[other]
        order[other] = i
    for i in range(rows, len(order)):
        order[i] = order[i - rows]
    return order.reshape(-1, batch)


@_compiled
def draw_mask(mask: Matrix, features: int, share: float, rng: np.random.Generator) -> int:
    """Set that share of the first columns to 1 and the rest to 0, and count the ones."""
    count = bits = left = 0
    bar = round(share * 2**16)
    for i in range(len(mask)):
        for j in range(features):
            # One draw serves three cells.
            if not left:
                bits, left = int(rng.random() * 2.0**48), 3
            hidden = (bits & 0xFFFF) < bar
            mask[i, j] = hidden
            count, bits, left = count + hidden, bits >> 16, left - 1
    return count


@_compiled
def learn_to_rebuild(
    layers: Any, x: Matrix, share: float, epochs: int, rate: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Lower the squared error on masked cells. Returns its mean in each epoch."""
    last, decay, losses = layers[-1], np.ones(2), np.zeros(epochs)
    inputs, mask = np.zeros_like(last.output), np.zeros_like(last.output)
    squares = np.zeros((1, WIDTH), np.float32)
    for epoch in range(epochs):
        batches = draw_batches(len(x), len(inputs), rng)
        for rows in batches:
            masked = max(1, draw_mask(mask, len(last.transposed), share, rng))
            for i in range(len(rows)):
                for j in range(0, x.shape[1], WIDTH):
                    store(inputs, i, j, load(x, rows[i], j) * (same(1) - load(mask, i, j)))
            _forward(layers, inputs)
            total = same(0)
            for i in range(len(rows)):
                for j in range(0, x.shape[1], WIDTH):
                    error = (load(last.output, i, j) - load(x, rows[i], j)) * load(mask, i, j)
                    store(last.slope, i, j, error * same(2 / masked))
                    total = total + error * error
            store(squares, 0, 0, total)
            losses[epoch] += squares.sum() / masked / len(batches)
            _descend(layers, inputs, rate, decay)
    return losses


@_compiled
def learn_to_classify(
    layers: Any, x: Matrix, y: Matrix, epochs: int, rate: float, rng: np.random.Generator
) -> None:
    """Lower the cross-entropy of the first output. `y` holds each row's label and weight."""
    last, decay = layers[-1], np.ones(2)
    inputs = np.zeros((len(last.output), x.shape[1]), np.float32)
    for _ in range(epochs):
        for rows in draw_batches(len(x), len(inputs), rng):
            for i in range(len(rows)):
                for j in range(0, x.shape[1], WIDTH):
                    store(inputs, i, j, load(x, rows[i], j))
            _forward(layers, inputs)
            for i in range(len(rows)):
                # In float64, so that maths libraries' last bits are rounded away.
                chance = 1 / (1 + math.exp(-np.float64(last.output[i, 0])))
                last.slope[i, 0] = (chance - y[rows[i], 0]) * y[rows[i], 1] / len(rows)
            _descend(layers, inputs, rate, decay)
