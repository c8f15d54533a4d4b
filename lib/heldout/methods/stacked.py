"""Many copies of one small network, trained side by side as a single torch model.

The network is so small that Python overhead would be most of its cost. Every weight therefore has
a leading axis of copies, and activations are (copies, channels, batch). Copies share no weight, no
batch statistic and no gradient.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from heldout.methods.boosting import balanced_weights
from heldout.methods.network import Network

Arrays = dict[str, NDArray[Any]]
# As in torch.nn.BatchNorm1d.
_EPSILON, _MOMENTUM = 1e-5, 0.1


def initial_weights(x: NDArray[Any], widths: Sequence[int], rng: np.random.Generator) -> Arrays:
    """One copy's weights, drawn as torch.nn.Linear draws them, and the scaling of its rows `x`."""
    known = np.ma.masked_invalid(x.astype(float))
    spread = known.std(axis=0).filled(0)
    weights = {"centre": known.mean(axis=0).filled(0), "scale": np.where(spread > 1e-9, spread, 1)}

    def draw(outputs: int, inputs: int) -> NDArray[Any]:
        return rng.uniform(-1, 1, (outputs, inputs)) / np.sqrt(inputs)

    first, code = widths
    # A bias before batch normalisation has no effect, so these layers have none.
    for layer, (inputs, outputs) in enumerate(pairwise([x.shape[1], first, code, first])):
        weights[f"{layer}.weight"] = draw(outputs, inputs)
        weights |= {f"{layer}.{name}": np.ones(outputs) for name in ("gain", "variance")}
        weights |= {f"{layer}.{name}": np.zeros(outputs) for name in ("shift", "mean")}
    for name, outputs, inputs in (("rebuild", x.shape[1], first), ("head", 1, code)):
        weights[f"{name}.weight"] = draw(outputs, inputs)
        weights[f"{name}.bias"] = draw(outputs, inputs)[:, 0]
    return {name: values.astype(np.float32) for name, values in weights.items()}


class Stack:
    def __init__(self, copies: Sequence[Arrays], device: str = "cpu") -> None:
        self.device = device
        self.weights = {
            name: self.tensor(np.stack([c[name] for c in copies])) for name in copies[0]
        }

    def tensor(self, values: NDArray[Any]) -> Tensor:
        return torch.tensor(values, device=self.device)

    def arrays(self) -> Arrays:
        return {name: values.detach().cpu().numpy() for name, values in self.weights.items()}

    def optimiser(self, parts: Sequence[int | str], rate: float) -> torch.optim.Adam:
        trained = [
            self.weights[name].requires_grad_()
            for part in parts
            for kind in ("weight", "bias", "gain", "shift")
            if (name := f"{part}.{kind}") in self.weights
        ]
        return torch.optim.Adam(trained, rate, fused=True)

    def standardised(self, x: Tensor, rows: Tensor) -> Tensor:
        """(copies, batch) row numbers as (copies, features, batch); missing becomes the mean."""
        picked = x.index_select(0, rows.reshape(-1)).view(*rows.shape, -1).mT.contiguous()
        centre, scale = self.weights["centre"][..., None], self.weights["scale"][..., None]
        return picked.sub_(centre).div_(scale).nan_to_num_()

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        bias, weight = self.weights[f"{name}.bias"], self.weights[f"{name}.weight"]
        return torch.baddbmm(bias[..., None], weight, inputs)

    def training_layer(self, layer: int, inputs: Tensor) -> Tensor:
        """Linear, batch normalisation and ReLU."""
        weight, gain, shift, mean, variance = self._layer_weights(layer)
        mixed = torch.bmm(weight, inputs)
        channels, batch = gain.numel(), mixed.shape[2]
        # One group a channel is batch normalisation, through a much faster CPU kernel.
        normal, batch_mean, inverse_sd = torch.native_group_norm(
            mixed.view(1, channels, batch),
            *(gain.view(-1), shift.view(-1), 1, channels, batch, channels, _EPSILON),
        )
        unbiased = (inverse_sd.detach().pow(-2) - _EPSILON) * (batch / (batch - 1))
        mean.lerp_(batch_mean.detach().view_as(mean), _MOMENTUM)
        variance.lerp_(unbiased.view_as(variance), _MOMENTUM)
        return normal.relu_().view_as(mixed)

    @torch.no_grad()
    def fixed_layer(self, layer: int) -> tuple[Tensor, Tensor]:
        """The bias and weight that equal the layer with its running statistics, before ReLU."""
        weight, gain, shift, mean, variance = self._layer_weights(layer)
        factor = gain / (variance + _EPSILON).sqrt()
        return (shift - mean * factor)[..., None], weight * factor[..., None]

    def _layer_weights(self, layer: int) -> list[Tensor]:
        return [
            self.weights[f"{layer}.{k}"] for k in ("weight", "gain", "shift", "mean", "variance")
        ]


def epochs_of_batches(
    row_sets: Sequence[NDArray[np.intp]], epochs: int, batch: int, rng: np.random.Generator
) -> Iterator[NDArray[np.intp]]:
    """For each epoch, (steps, copies, batch) row numbers. A short set starts over."""
    steps = -(-max(map(len, row_sets)) // batch)
    for _ in range(epochs):
        orders = [np.resize(rng.permutation(rows), (steps, batch)) for rows in row_sets]
        yield np.stack(orders, axis=1)


def pretrain(
    stack: Stack,
    x: NDArray[Any],
    epochs: Iterable[NDArray[np.intp]],
    network: Network,
    rng: np.random.Generator,
) -> NDArray[Any]:
    """Learn to fill in masked features. Returns the (copies, epochs) mean loss."""
    data = stack.tensor(x)
    optimiser = stack.optimiser([0, 1, 2, "rebuild"], network.pretrain_rate)
    losses = [torch.empty(len(stack.weights["centre"]), 0)]
    for steps in epochs:
        masks = draw_masks(len(steps), x.shape[1], steps.shape[2], network.mask_share, rng)
        total = torch.zeros(len(losses[0]), device=stack.device)
        for rows, mask in zip(stack.tensor(steps), stack.tensor(masks), strict=True):
            truth = stack.standardised(data, rows)
            hidden = truth * (1 - mask)
            for layer in range(3):
                hidden = stack.training_layer(layer, hidden)
            error = (stack.linear("rebuild", hidden) - truth).flatten(1)
            loss = (error * error) @ (mask.view(-1) / mask.sum().clamp(min=1))
            optimiser.zero_grad()
            loss.sum().backward()
            optimiser.step()
            total += loss.detach()
        losses.append(total.cpu()[:, None] / len(steps))
    return torch.cat(losses, dim=1).numpy()


def draw_masks(
    steps: int, features: int, batch: int, share: float, rng: np.random.Generator
) -> NDArray[Any]:
    return (rng.random((steps, features, batch), np.float32) < share).astype(np.float32)


def fine_tune(
    stack: Stack,
    x: NDArray[Any],
    y: NDArray[Any],
    row_sets: Sequence[NDArray[np.intp]],
    epochs: Iterable[NDArray[np.intp]],
    network: Network,
) -> None:
    """Train the encoder and a linear head with class-balanced cross-entropy."""
    data, labels = stack.tensor(x), stack.tensor(y.astype(np.float32))
    class_weights = np.ones((len(row_sets), 2), np.float32)
    for copy, rows in enumerate(row_sets):
        class_weights[copy, y[rows].astype(int)] = balanced_weights(y[rows])
    negative, positive = stack.tensor(class_weights).T[..., None]
    optimiser = stack.optimiser([1, "head"] if network.freeze else [0, 1, "head"], network.rate)
    frozen_bias, frozen_weight = stack.fixed_layer(0)
    for steps in epochs:
        # Batches are prepared in blocks: large enough to hide Python, small enough for the cache.
        for block in stack.tensor(steps).split(8):
            rows = block.transpose(0, 1).flatten(1)
            inputs, targets = stack.standardised(data, rows), labels[rows]
            if network.freeze:
                inputs = torch.baddbmm(frozen_bias, frozen_weight, inputs).relu_()
            weights = torch.where(targets == 1, positive, negative) / network.batch
            batches = (part.split(network.batch, dim=-1) for part in (inputs, targets, weights))
            for hidden, target, weight in zip(*batches, strict=True):
                if not network.freeze:
                    hidden = stack.training_layer(0, hidden)
                logits = stack.linear("head", stack.training_layer(1, hidden))[:, 0]
                optimiser.zero_grad()
                # The gradient of weighted cross-entropy; the loss itself is never needed.
                logits.backward((logits.detach().sigmoid() - target) * weight)
                optimiser.step()


@torch.no_grad()
def predict(stack: Stack, x: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[Any]:
    """(copies, n) scores of (copies, n) row numbers."""
    hidden = stack.standardised(stack.tensor(x), stack.tensor(rows))
    for layer in range(2):
        hidden = torch.baddbmm(*stack.fixed_layer(layer), hidden).relu_()
    return stack.linear("head", hidden)[:, 0].sigmoid().cpu().numpy()
