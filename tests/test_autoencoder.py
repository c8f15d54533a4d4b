"""The compiled network against plain torch.nn, given the same weights, batches and masks."""

import numpy as np
import pytest
import torch
from heldout.evaluation.ssl import run_networks
from heldout.methods.network import Network
from torch import nn

from heldout.errors import HeldOutError
from heldout.evaluation import splits
from heldout.methods import autoencoder, descent

seeded = np.random.default_rng


def plain_model(weights):
    def linear(name, bias=True):
        matrix = torch.tensor(weights[name])
        layer = nn.Linear(len(matrix) - 2, matrix.shape[1], bias)
        layer.weight.data = matrix[:-2].T.clone()
        if bias:
            layer.bias.data = matrix[-1]
        return layer

    blocks = [
        nn.Sequential(linear(name, False), nn.BatchNorm1d(weights[name].shape[1]), nn.ReLU())
        for name in ("first", "code", "third")
    ]
    return nn.Sequential(*blocks, linear("rebuild")), nn.Sequential(*blocks[:2], linear("head"))


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.item()


@pytest.mark.parametrize(
    ("features", "widths", "batch", "freeze"),
    [(13, (32, 16), 16, True), (13, (32, 16), 16, False), (35, (20, 5), 21, False)],
)
def test_it_trains_as_torch_does(features, widths, batch, freeze):
    torch.set_num_threads(1)
    x = seeded(0).normal(3, 2, (300, features)).astype(np.float32)
    y = (x[:, 0] > 4).astype(float)
    x[seeded(1).random(x.shape) < 0.05] = np.nan
    recipe = Network(widths, 0.15, 3, 4 * batch, freeze=freeze, epochs=2, batch=batch, rate=5e-3)
    pretrained, losses = autoencoder.pretrain(x, recipe, seeded(2))
    tuned = autoencoder.fine_tune(pretrained, x[:200], y[:200], recipe, seeded(3))

    rng = seeded(2)
    rebuilder, classifier = plain_model(autoencoder.initial_weights(x, widths, rng))
    centre, scale = np.nanmean(x, 0), np.nanstd(x, 0)
    data = torch.tensor(np.nan_to_num((x - centre) / scale))
    optimiser = torch.optim.Adam(rebuilder.parameters(), 1e-3)
    for loss in losses:
        seen = []
        for rows in descent.draw_batches(300, 4 * batch, rng):
            drawn = np.zeros((len(rows), features), np.float32)
            descent.draw_mask(drawn, features, 0.15, rng)
            truth, mask = data[rows], torch.tensor(drawn).bool()
            guess = rebuilder(truth.masked_fill(mask, 0))
            seen.append(descend(optimiser, nn.functional.mse_loss(guess[mask], truth[mask])))
        assert loss == pytest.approx(np.mean(seen), abs=1e-5)
    hidden = np.arange(features) == 1
    filled = rebuilder.eval()(data * torch.tensor(~hidden)).detach().numpy() * scale + centre
    np.testing.assert_allclose(autoencoder.rebuild(pretrained, x, hidden), filled, atol=1e-4)

    classifier.train()[0].requires_grad_(not freeze).train(not freeze)
    optimiser = torch.optim.Adam([p for p in classifier.parameters() if p.requires_grad], 5e-3)
    labels, rng = torch.tensor(y[:200], dtype=torch.float32), seeded(3)
    balance = 0.5 / torch.where(labels == 1, labels.mean(), 1 - labels.mean())
    for rows in np.concatenate([descent.draw_batches(200, batch, rng) for _ in range(2)]):
        logits = classifier(data[rows])[:, 0]
        loss = nn.functional.binary_cross_entropy_with_logits(logits, labels[rows], balance[rows])
        descend(optimiser, loss)
    expected = classifier.eval()(data)[:, 0].sigmoid().detach()
    np.testing.assert_allclose(autoencoder.predict(tuned, x), expected, atol=1e-4)


@pytest.mark.parametrize("rows", [1, 3, 8, 25])
def test_an_epoch_shows_every_row_in_full_batches(rows):
    batches = descent.draw_batches(rows, 8, seeded(0))
    assert batches.shape == (-(-rows // 8), 8)
    assert sorted(batches.flat[:rows]) == list(range(rows))
    assert set(batches.flat) == set(range(rows))


def test_every_order_is_as_likely_and_every_cell_as_often_masked():
    rng = seeded(0)
    orders = [descent.draw_batches(3, 3, rng)[0] for _ in range(6000)]
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    np.testing.assert_allclose(counts, [1000] * 6, atol=100)
    mask = np.zeros((20_000, 16), np.float32)
    assert descent.draw_mask(mask, 13, 0.15, rng) == mask.sum()
    np.testing.assert_allclose(mask.mean(axis=0), [0.15] * 13 + [0] * 3, atol=0.01)
    np.testing.assert_allclose(np.corrcoef(mask[:, :13].T), np.eye(13), atol=0.03)


def test_a_run_does_not_depend_on_its_company_nor_pretraining_on_labels(panel, own_cache):
    split, recipe = splits.country_groups(panel, 3, 0), Network(pretrain_epochs=2, epochs=2)
    together = run_networks(panel, [(recipe.from_scratch(), split), (recipe, split)])[1]
    stored = list(own_cache.rglob("*.npz"))
    run_networks(panel.relabelled(1 - panel.labels), [(recipe, split)])
    assert len(list(own_cache.rglob("*.npz"))) == len(stored) + len(split.folds)
    for path in stored:
        path.unlink()
    assert run_networks(panel, [(recipe, split)])[0].predictions.equals(together.predictions)


def test_another_device_is_refused():
    with pytest.raises(HeldOutError, match="CPU only"):
        Network(device="cuda")
