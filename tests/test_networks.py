"""Many networks trained at once, against a plain PyTorch loop over each."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.methods import method_of
from heldout.errors import HeldOutError
from heldout.evaluation.networks import Deal, Recipe, fit_networks
from heldout.methods.networks import Stage, _batches, repeatable, train

seeded = np.random.default_rng
pytestmark = pytest.mark.usefixtures("one_worker")


@pytest.fixture
def ssl():
    return method_of("ssl", pretrain_epochs=2, loco_epochs=2)


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


def test_each_network_of_a_stack_trains_as_it_would_alone(ssl):
    sizes, stage = [50, 37, 9], Stage(ssl.masked_loss, epochs=3, batch=16, rate=5e-3)
    with repeatable(0, "cpu"):
        stacked = [ssl.autoencoder(5) for _ in sizes]
        alone, data = deepcopy(stacked), [torch.randn(size, 5) for size in sizes]
        torch.manual_seed(1)
        losses = train(stacked, [[x] for x in data], stage, [0, 1, 2])

        torch.manual_seed(1)
        masks = [[torch.rand(3, 16, 5) < 0.15 for _ in range(4)] for _ in range(3)]
        for place, (network, x) in enumerate(zip(alone, data, strict=True)):
            optimiser, rng = torch.optim.Adam(network.parameters(), 5e-3), seeded(place)
            for epoch in range(3):
                seen, batches = [], np.resize(rng.permutation(len(x)), (4, 16))
                for rows, mask in zip(batches, masks[epoch], strict=True):
                    truth, hidden = x[rows], mask[place]
                    guess = network(truth.masked_fill(hidden, 0))
                    error = nn.functional.mse_loss(guess[hidden], truth[hidden])
                    seen.append(descend(optimiser, error))
                assert losses[place, epoch] == pytest.approx(np.mean(seen))
            torch.testing.assert_close(stacked[place].eval()(x), network.eval()(x))


def from_seed_0(build, *arguments):
    torch.manual_seed(0)
    return build(*arguments)


def unmasked_loss(network, x):
    return ((network(x) - x) ** 2).mean()


@pytest.mark.parametrize("freeze", [True, False])
def test_a_fold_is_scaled_pretrained_frozen_and_tuned_as_in_a_plain_loop(ssl, freeze):
    """With fixed first weights, no mask and one batch an epoch, nothing is left to chance."""
    x = seeded(0).normal(3, 2, (120, 6)).astype(np.float32)
    y, row = (x[:, 0] > 4).astype(float), np.arange(120)
    x[seeded(1).random(x.shape) < 0.05] = np.nan
    folds = [((row % 3 != n) & (row < 90), row % 3 == n) for n in range(3)]
    recipe = Recipe(
        partial(from_seed_0, ssl.autoencoder),
        Stage(unmasked_loss, epochs=5, batch=80, rate=1e-2),
        partial(from_seed_0, partial(ssl.classifier, freeze=freeze)),
        Stage(ssl.balanced_loss, epochs=7, batch=60, rate=5e-3),
    )
    deal = Deal(x, y, [~test for _, test in folds], folds, 0)
    (fitted,) = fit_networks({"ours": (recipe, [deal])})["ours"]

    for (known, test), found in zip(folds, fitted.scores, strict=True):
        studied = x[~test].astype(float)
        data = torch.tensor(np.nan_to_num((x - np.nanmean(studied, 0)) / np.nanstd(studied, 0)))
        with repeatable(0, "cpu"):
            network = recipe.build(6)
            optimiser = torch.optim.Adam(network.parameters(), 1e-2)
            for _ in range(5):
                descend(optimiser, unmasked_loss(network, data[~test]))
            model = nn.Sequential(*network[0], from_seed_0(nn.Linear, 16, 1))
        model[0].requires_grad_(not freeze).train(not freeze)
        optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 5e-3)
        labels = torch.tensor(y[known])
        balance = 0.5 / torch.where(labels == 1, labels.mean(), 1 - labels.mean())
        for _ in range(7):
            chance = model(data[known])[:, 0].sigmoid()
            descend(optimiser, nn.functional.binary_cross_entropy(chance, labels, balance))
        expected = model.eval()(data[test])[:, 0].sigmoid().detach()
        np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("rows", [1, 3, 8, 25])
def test_an_epoch_shows_each_network_all_its_own_rows_and_no_others(rows):
    first, second = np.hsplit(_batches([rows, 10], 8, [seeded(0), seeded(1)]).numpy(), 2)
    assert first.shape == (max(-(-rows // 8), 2), 8)
    assert sorted(first.flat[:rows]) == list(range(rows))
    assert (set(first.flat), set(second.flat)) == (set(range(rows)), set(range(rows, rows + 10)))


def test_the_mask_hides_its_share_of_every_feature():
    shown = []

    def network(x):
        shown.append(x)
        return x

    with repeatable(0, "cpu"):
        loss = method_of("ssl", mask_share=0.3).masked_loss(network, torch.ones(20_000, 5))
    assert loss == 1
    np.testing.assert_allclose(shown[0].mean(axis=0), 0.7, atol=0.01)


def test_a_run_does_not_depend_on_its_company_nor_pretraining_on_labels(ssl, panel, own_cache):
    def scores(own, **recipes):
        trials = list(ssl.trials([own], [0], partial(ssl.by_country, groups=3)))
        return ssl.predictions({name: (r, trials) for name, r in recipes.items()})["ours"][0]

    together = scores(panel, scratch=ssl.recipe(0), ours=ssl.recipe())
    stored = list(own_cache.rglob("*.npz"))
    scores(panel.relabelled(1 - panel.labels), ours=ssl.recipe())
    assert len(list(own_cache.rglob("*.npz"))) == len(stored) + 1  # the fine-tuning alone
    for path in stored:
        path.unlink()
    assert scores(panel, ours=ssl.recipe()).equals(together)


def test_a_network_that_diverges_is_named(ssl, panel):
    def no_number(network, x):
        return network(x).sum() * torch.nan

    recipe = replace(ssl.recipe(), pretraining=Stage(no_number, 1, 256, 1e-3))
    trials = list(ssl.trials([panel], [0], partial(ssl.by_country, groups=3)))
    with pytest.raises(HeldOutError, match=r"The network gave NaN .* fold 1"):
        ssl.predictions({0: (recipe, trials)})


@pytest.mark.parametrize("device", ["cuda:99", "no-such-kind"])
def test_an_absent_device_is_named(panel, device):
    with pytest.raises(HeldOutError, match=f'no device "{device}".*Set device = "cpu"'):
        method_of("ssl", device=device).briefly(panel)


def test_training_leaves_torchs_settings_and_random_state_alone(ssl, panel, own_cache):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    ssl.briefly(panel)
    assert (torch.get_default_dtype(), torch.get_num_threads()) == (torch.float32, threads)
    assert torch.equal(torch.get_rng_state(), state)
