"""A masked autoencoder, and a classifier made from its encoder.

A network is a dict of arrays. Every `x` is (rows, features) in its own units, with NaN for missing.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from heldout.methods import descent
from heldout.methods.boosting import balanced_weights
from heldout.methods.descent import Layer, Matrix
from heldout.methods.lanes import WIDTH
from heldout.methods.network import Network

Weights = dict[str, NDArray[Any]]
_ENCODER, _DECODER = ("first", "code"), ("third", "rebuild")


def initial_weights(x: NDArray[Any], widths: Sequence[int], rng: np.random.Generator) -> Weights:
    """Drawn as torch.nn.Linear draws them, beside the scaling of the rows `x`."""
    known = np.isfinite(x)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.where(known, x, 0).sum(axis=0, dtype=float) / count
    spread = np.sqrt((np.where(known, x - centre, 0) ** 2).sum(axis=0) / count)
    weights = {"centre": centre, "scale": np.where(spread > 1e-9, spread, 1)}

    (first, code), features = widths, x.shape[1]
    shapes = [*pairwise([features, first, code, first, features]), (code, 1)]
    for name, (inputs, outputs) in zip((*_ENCODER, *_DECODER, "head"), shapes, strict=True):
        # As in `Layer`, the last two rows are the gain and the shift (or bias).
        weights[name] = rng.uniform(-1, 1, (inputs + 2, outputs)) / np.sqrt(inputs)
        weights[name][-2] = 1
        if name not in ("rebuild", "head"):
            weights[name][-1] = 0
            weights[f"{name}.running"] = np.array([np.zeros(outputs), np.ones(outputs)])
    return {name: values.astype(np.float32) for name, values in weights.items()}


def pretrain(
    x: NDArray[Any], network: Network, rng: np.random.Generator
) -> tuple[Weights, NDArray[np.float64]]:
    """Learn to fill in masked features. Returns the weights, and each epoch's mean loss."""
    weights, names = initial_weights(x, network.widths, rng), (*_ENCODER, *_DECODER)
    layers = tuple(_layer(weights, name, network.pretrain_batch) for name in names)
    schedule = float(network.mask_share), network.pretrain_epochs, float(network.pretrain_rate)
    loss = descent.learn_to_rebuild(layers, _padded(_standardised(weights, x)), *schedule, rng)
    return _updated(weights, names, layers), loss


def fine_tune(
    weights: Weights, x: NDArray[Any], y: NDArray[Any], network: Network, rng: np.random.Generator
) -> Weights:
    """Train the encoder and a linear head with class-balanced cross-entropy."""
    frozen = int(network.freeze)
    inputs = _padded(_through(weights, _ENCODER[:frozen], _standardised(weights, x)))
    targets = np.column_stack([y, balanced_weights(y)]).astype(np.float32)
    names = (*_ENCODER[frozen:], "head")
    layers = tuple(_layer(weights, name, network.batch) for name in names)
    descent.learn_to_classify(layers, inputs, targets, network.epochs, float(network.rate), rng)
    return _updated(weights, names, layers)


def encode(weights: Weights, x: NDArray[Any]) -> Matrix:
    return _through(weights, _ENCODER, _standardised(weights, x))


def rebuild(weights: Weights, x: NDArray[Any], hidden: Any = False) -> Matrix:
    """`x` as the autoencoder fills it in, without seeing the cells or columns that are `hidden`."""
    code = encode(weights, np.where(hidden, np.nan, x))
    return _through(weights, _DECODER, code) * weights["scale"] + weights["centre"]


def predict(weights: Weights, x: NDArray[Any]) -> NDArray[np.float64]:
    return expit(_through(weights, ["head"], encode(weights, x))[:, 0].astype(float))


def _standardised(weights: Weights, x: NDArray[Any]) -> Matrix:
    """What is missing becomes the mean."""
    return np.where(np.isfinite(x), (x - weights["centre"]) / weights["scale"], 0)


def _through(weights: Weights, names: Sequence[str], values: Matrix) -> Matrix:
    """Layers as they act once trained, with their running statistics."""
    for name in names:
        matrix, (gain, shift) = weights[name][:-2], weights[name][-2:]
        running = weights.get(f"{name}.running")
        if running is not None:
            gain = gain / np.sqrt(running[1] + descent.EPSILON)
            shift = shift - running[0] * gain
        mixed = _zeros(len(values), len(gain))
        # NumPy's product would differ from one processor to the next.
        descent.multiply(_padded(values), _padded(matrix * gain), mixed, len(matrix))
        values = mixed[:, : len(gain)] + shift
        if running is not None:
            np.maximum(values, 0, out=values)
    return values


def _zeros(rows: int, columns: int) -> Matrix:
    """Padded to whole lanes, and starting on a cache line: loads across two are much slower."""
    columns += -columns % WIDTH
    memory = np.zeros(rows * columns + WIDTH, np.float32)
    start = -memory.ctypes.data // memory.itemsize % WIDTH
    return memory[start : start + rows * columns].reshape(rows, columns)


def _padded(values: NDArray[Any]) -> Matrix:
    padded = _zeros(*values.shape)
    padded[:, : values.shape[1]] = values
    return padded


def _layer(weights: Weights, name: str, batch: int) -> Layer:
    inputs, outputs = len(weights[name]) - 2, weights[name].shape[1]
    own = _padded(np.insert(weights[name], [inputs] * (-inputs % WIDTH), 0, axis=0))
    return Layer(
        weights=own,
        running=_padded(weights.get(f"{name}.running", np.zeros((2, outputs)))),
        transposed=_zeros(outputs, inputs),
        inverse_sd=_zeros(1, outputs),
        **{part: _zeros(*own.shape) for part in ("gradient", "first_moment", "second_moment")},
        **{part: _zeros(batch, outputs) for part in ("centred", "output", "slope")},
    )


def _updated(weights: Weights, names: Sequence[str], layers: Sequence[Layer]) -> Weights:
    weights = dict(weights)
    for name, layer in zip(names, layers, strict=True):
        inputs, outputs = len(weights[name]) - 2, weights[name].shape[1]
        weights[name] = layer.weights[[*range(inputs), -2, -1], :outputs]
        if f"{name}.running" in weights:
            weights[f"{name}.running"] = layer.running[:, :outputs].copy()
    return weights
