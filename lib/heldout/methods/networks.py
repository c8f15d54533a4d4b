"""Trains any PyTorch module for many folds at once.

The networks are so small that Python's overhead is most of a step, so one step serves them all.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.func import functional_call, stack_module_state, vmap

from heldout.errors import HeldOutError

_TORCHS_STATE = threading.Lock()


@dataclass(frozen=True)
class Stage:
    """A spell of training with Adam. `loss` takes one network, and a batch of each tensor."""

    loss: Callable[..., Tensor]
    epochs: int
    batch: int
    rate: float


@contextmanager
def repeatable(seed: int, device: str) -> Iterator[None]:
    """One thread, one seed, and double precision where the device has it.

    In single precision, two processors' roundings grow until they act like different seeds.
    """
    try:
        torch.zeros(1, device=device).item()
    except (AssertionError, RuntimeError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise HeldOutError(
            f'torch offers no device "{device}" on this machine: {cause}. Set device = "cpu", or '
            "install a build of torch that has it."
        ) from None
    with _TORCHS_STATE, torch.random.fork_rng([]):
        precision, threads = torch.get_default_dtype(), torch.get_num_threads()
        torch.set_default_dtype(torch.float32 if device.startswith("mps") else torch.float64)
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_default_dtype(precision)
            torch.set_num_threads(threads)


class _Objective(nn.Module):
    def __init__(self, network: nn.Module, loss: Callable[..., Tensor]) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, *batch: Tensor) -> Tensor:
        return self.loss(self.network, *batch)


def train(
    networks: Sequence[nn.Module],
    examples: Sequence[Sequence[Tensor]],
    stage: Stage,
    seeds: Sequence[int],
) -> NDArray[np.float64]:
    """Train each network in place on its own tensors. Returns (networks, epochs) mean losses.

    All take as many steps as the one with most rows. The others fill an epoch by starting over.
    """
    objectives = [_Objective(network, stage.loss) for network in networks]
    parameters, buffers = stack_module_state(objectives)
    trained = [stack for stack in parameters.values() if stack.requires_grad]
    optimiser = torch.optim.Adam(trained, stage.rate, fused=True)
    losses_of = vmap(
        lambda state, *batch: functional_call(objectives[0], state, batch), randomness="different"
    )
    tensors = [torch.cat(parts) for parts in zip(*examples, strict=True)]
    sizes, state = [len(own[0]) for own in examples], parameters | buffers
    dealers = [np.random.default_rng(seed) for seed in seeds]
    losses = torch.zeros(stage.epochs, len(networks), device=tensors[0].device)
    for epoch in range(stage.epochs):
        batches = _batches(sizes, stage.batch, dealers).to(losses.device)
        for rows in batches:
            batch = (t.index_select(0, rows).unflatten(0, (len(sizes), -1)) for t in tensors)
            loss = losses_of(state, *batch)
            optimiser.zero_grad()
            loss.sum().backward()
            optimiser.step()
            losses[epoch] += loss.detach() / len(batches)
    for place, objective in enumerate(objectives):
        objective.load_state_dict({name: stack[place] for name, stack in state.items()}, False)
    return losses.T.cpu().numpy()


def _batches(sizes: Sequence[int], batch: int, dealers: Sequence[np.random.Generator]) -> Tensor:
    """One epoch as (steps, networks * batch) places among all networks' rows, laid end to end."""
    steps, starts = -(-max(sizes) // batch), np.cumsum([0, *sizes[:-1]])
    orders = [
        start + np.resize(dealer.permutation(size), (steps, batch))
        for start, size, dealer in zip(starts, sizes, dealers, strict=True)
    ]
    return torch.from_numpy(np.hstack(orders))


def frozen_and_rest(network: nn.Module) -> tuple[nn.Module, nn.Module]:
    """The first layers that no step can change, which need computing only once, and the others."""

    def is_frozen(layer: Any) -> bool:
        moving = [p.requires_grad for p in layer.parameters()]
        return not any(moving) and not any(part.training for part in layer.modules())

    if type(network) is not nn.Sequential:
        return nn.Identity(), network
    count = len(list(takewhile(is_frozen, network)))
    return network[:count], network[count:]
