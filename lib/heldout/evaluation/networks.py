"""Pretrains and fine-tunes a notebook's network in every fold, through the engine's cache."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, cycle, islice
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from heldout.evaluation.engine import Arrays, run_batches
from heldout.evaluation.splits import Mask
from heldout.methods.boosting import balanced_weights
from heldout.methods.networks import Stage, frozen_and_rest, repeatable, train

# Past these, a stack of networks outgrows the processor's cache and gets no quicker.
_PRETRAINED_AT_ONCE, _TUNED_AT_ONCE = 25, 100


@dataclass(frozen=True)
class Recipe:
    """`build` takes the number of features. `classifier` turns what it built into one logit."""

    build: Callable[[int], nn.Module]
    pretraining: Stage  # its loss takes (network, x)
    classifier: Callable[[nn.Module], nn.Module]
    tuning: Stage  # its loss takes (network, x, y, weights that balance the classes)
    device: str = "cpu"


class Deal(NamedTuple):
    """One seed's folds of one table, which take the pretrainings in turn."""

    x: NDArray[Any]  # (rows, features), with NaN for missing
    y: NDArray[Any]
    pretrained_on: Sequence[Mask]
    folds: Sequence[tuple[Mask, Mask]]  # the rows to train on, and those to score
    seed: int


class Fitted(NamedTuple):
    scores: list[NDArray[Any]]  # one array a fold
    pretraining_loss: NDArray[Any]  # (pretrainings, epochs)


def fit_networks[Name: Hashable](
    work: Mapping[Name, tuple[Recipe, Sequence[Deal]]],
) -> dict[Name, list[Fitted]]:
    """Several recipes at once, so that they share the workers and any equal pretrainings."""
    jobs = [
        [
            (recipe.build, recipe.pretraining, recipe.device, deal.x, some)
            for some in _chunks(_seeded(deal.pretrained_on, deal.seed, 0), _PRETRAINED_AT_ONCE)
        ]
        for recipe, deals in work.values()
        for deal in deals
    ]
    pretrained = (
        [
            {name: stack[n] for name, stack in c.items()}
            for c in chunks
            for n in range(len(c["loss"]))
        ]
        for chunks in run_batches(_pretrain, jobs, "Pretraining")
    )
    starts = {name: list(islice(pretrained, len(deals))) for name, (_, deals) in work.items()}
    tuning = []
    for name, (recipe, deals) in work.items():
        folds = [
            (start, deal.x, deal.y, *rows, seed)
            for deal, own in zip(deals, starts[name], strict=True)
            for start, (rows, seed) in zip(cycle(own), _seeded(deal.folds, deal.seed, 1))
        ]
        tuning.append([(recipe, some) for some in _chunks(folds, _TUNED_AT_ONCE)])
    fitted = {}
    for name, chunks in zip(work, run_batches(_tune, tuning, "Fine-tuning"), strict=True):
        scores = chain.from_iterable(chunk.values() for chunk in chunks)
        fitted[name] = [
            Fitted(list(islice(scores, len(deal.folds))), np.array([s["loss"] for s in own]))
            for deal, own in zip(work[name][1], starts[name], strict=True)
        ]
    return fitted


def _seeded(folds: Sequence[Any], seed: int, stage: int) -> list[tuple[Any, int]]:
    seeds = np.random.SeedSequence([seed, stage]).generate_state(len(folds))
    return list(zip(folds, seeds.tolist(), strict=True))


def _chunks(items: list[Any], most: int) -> Iterator[list[Any]]:
    size = -(-len(items) // -(-len(items) // most))
    return (items[start : start + size] for start in range(0, len(items), size))


def _scaling(x: NDArray[Any]) -> Arrays:
    known = np.ma.masked_invalid(x.astype(float))
    spread = known.std(axis=0).filled(1)
    return {"centre": known.mean(axis=0).filled(0), "scale": np.where(spread > 1e-9, spread, 1)}


def _tensor(values: NDArray[Any], device: str) -> Tensor:
    return torch.tensor(values, dtype=torch.get_default_dtype(), device=device)


def _standardised(x: NDArray[Any], scaling: Arrays, device: str) -> Tensor:
    """What is missing becomes the mean."""
    return _tensor(np.where(np.isfinite(x), (x - scaling["centre"]) / scaling["scale"], 0), device)


def _pretrain(
    build: Callable[[int], nn.Module],
    stage: Stage,
    device: str,
    x: NDArray[Any],
    folds: list[tuple[Mask, int]],
) -> Arrays:
    networks, examples, scalings, seeds = [], [], [], [seed for _, seed in folds]
    with repeatable(seeds[0], device):
        for rows, seed in folds:
            torch.default_generator.manual_seed(seed)
            networks.append(build(x.shape[1]).to(device))
            scalings.append(_scaling(x[rows]))
            examples.append([_standardised(x[rows], scalings[-1], device)])
        loss = train(networks, examples, stage, seeds)
    states = [
        scaling | {f"state.{name}": t.cpu().numpy() for name, t in network.state_dict().items()}
        for network, scaling in zip(networks, scalings, strict=True)
    ]
    return {name: np.stack([state[name] for state in states]) for name in states[0]} | {
        "loss": loss
    }


def _tune(recipe: Recipe, folds: list[tuple[Any, ...]]) -> Arrays:
    networks, examples, tests, device = [], [], [], recipe.device
    seeds = [fold[-1] for fold in folds]
    with repeatable(seeds[0], device):
        for start, x, y, training, test, seed in folds:
            pretrained = recipe.build(x.shape[1])
            weights = {
                name: torch.tensor(start[f"state.{name}"]) for name in pretrained.state_dict()
            }
            pretrained.load_state_dict(weights)
            torch.default_generator.manual_seed(seed)
            frozen, rest = frozen_and_rest(recipe.classifier(pretrained).to(device))
            known, new = (
                frozen(_standardised(x[rows], start, device)) for rows in (training, test)
            )
            targets = y[training], balanced_weights(y[training])
            networks.append(rest)
            examples.append([known, *(_tensor(values, device) for values in targets)])
            tests.append(new)
        train(networks, examples, recipe.tuning, seeds)
        logits = [network.eval()(x).detach() for network, x in zip(networks, tests, strict=True)]
    return {f"fold {n}": own.sigmoid().flatten().cpu().numpy() for n, own in enumerate(logits)}
