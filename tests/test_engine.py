import os
import shutil
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from heldout.errors import HeldOutError
from heldout.evaluation import engine, splits
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.ssl import run_networks
from heldout.fingerprint import fingerprint
from heldout.methods.boosting import Booster
from heldout.methods.network import Network


def evaluate(panel):
    split = splits.leave_one_country_out(panel)
    (run,) = run_networks(panel, [(Network(pretrain_epochs=2, epochs=2), split)])
    return pd.concat([cross_predict(panel, Booster(), split), run.predictions])


def test_results_do_not_depend_on_the_number_of_workers(panel, own_cache, monkeypatch):
    found = []
    for jobs in ("1", "3"):
        monkeypatch.setenv("HELDOUT_JOBS", jobs)
        found.append(evaluate(panel))
        shutil.rmtree(own_cache)
    pd.testing.assert_frame_equal(*found, check_exact=True)


def noting(number, log):
    with log.open("a") as file:
        file.write(f"{number}\n")
    if number < 0:
        raise ValueError("stopped")
    return {"square": np.array(number**2)}


def test_a_rerun_computes_only_what_is_missing_or_damaged(own_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_JOBS", "1")
    log = tmp_path / "log"
    with pytest.raises(ValueError, match="stopped"):
        engine.run(noting, [(2, log), (-1, log)], "")
    assert [r["square"] for r in engine.run(noting, [(3, log), (2, log)], "")] == [9, 4]
    assert log.read_text().split() == ["2", "-1", "3"]
    for path in own_cache.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:40])
    assert engine.run(noting, [(2, log)], "")[0]["square"] == 4


def test_keys_follow_data_parameters_and_code(panel):
    flipped = panel.relabelled(1 - panel.labels)
    parts = [
        panel.design(),
        flipped.design(),
        panel.design(panel.own_features),
        Booster(),
        Booster(seed=1),
    ]
    for body in ("return 1", "return 2"):
        notebook = {"__name__": "__main__"}
        exec(f"class Model:\n def fit(self): {body}", notebook)
        parts.append(notebook["Model"]())
    assert len({fingerprint(part) for part in parts}) == len(parts)
    assert fingerprint(panel.design()) == fingerprint(parts[0])


def test_keys_follow_code_that_is_only_imported(checkout):
    def key():
        script = (
            "from heldout.evaluation.pooling import *; from heldout.fingerprint import *; "
            "print(fingerprint(pooling_folds))"
        )
        return subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": str(checkout / "lib")}
        )

    def edit(name):
        with (checkout / "lib/heldout" / name).open("a") as file:
            file.write("# edited\n")

    first = key()
    edit("report/text.py")
    assert key() == first
    edit("panel/grid.py")
    assert key() != first


def test_any_scikit_learn_classifier_fits_in(panel):
    rows = cross_predict(
        panel, HistGradientBoostingClassifier(max_iter=10), splits.country_groups(panel, 3, 0)
    )
    assert rows["score"].corr(rows["label"]) > 0.3


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


@pytest.mark.parametrize("lose_a_worker", [False, True])
def test_a_cluster_gives_the_local_results(panel, own_cache, monkeypatch, cluster, lose_a_worker):
    local = evaluate(panel)
    total = len(list(own_cache.rglob("*.npz")))
    shutil.rmtree(own_cache)
    monkeypatch.setenv("HELDOUT_SCHEDULER", cluster.scheduler_address)
    done_at_the_loss = []

    def stop_a_worker():
        deadline = time.monotonic() + 60
        while len(done := list(own_cache.rglob("*.npz"))) < 5 and time.monotonic() < deadline:
            time.sleep(0.002)
        os.kill(cluster.workers[0].pid, 9)
        done_at_the_loss.append(len(done))

    if lose_a_worker:
        threading.Thread(target=stop_a_worker, daemon=True).start()
    pd.testing.assert_frame_equal(evaluate(panel), local, check_exact=True)
    assert [5 <= count < total for count in done_at_the_loss] == [True] * lose_a_worker
    assert sum(group.duration for group in cluster.scheduler.computations[0].groups) > 0


def test_a_bad_scheduler_address_is_a_plain_error():
    pytest.importorskip("distributed")
    with pytest.raises(HeldOutError, match="No Dask scheduler"):
        engine.connect("nonsense://127.0.0.1")
