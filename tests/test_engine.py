import os
import shutil
import subprocess
import sys
import threading
import time
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.methods import method_of
from heldout.errors import HeldOutError
from heldout.evaluation import engine, splits
from heldout.evaluation.classify import cross_predict
from heldout.fingerprint import fingerprint
from heldout.methods.boosting import Booster


def evaluate(world):
    """The baseline, and the methods of two notebooks, whose code no worker can import."""
    panel, ssl = world.panel, method_of("ssl", pretrain_epochs=2, loco_epochs=2)
    baseline = cross_predict(panel, Booster(), splits.leave_one_country_out(panel))
    pooled = method_of("pooling").held_out(world, panel, 0, groups=3)
    trials = list(ssl.trials([panel] * 2, [0, 1], ssl.by_country))
    networks = ssl.predictions({n: (ssl.recipe(freeze=n), trials) for n in (True, False)})
    return pd.concat([baseline, pooled, *networks[True], *networks[False]])


def test_results_do_not_depend_on_the_number_of_workers(world, own_cache, monkeypatch):
    found = []
    for jobs in ("1", "2"):
        monkeypatch.setenv("HELDOUT_JOBS", jobs)
        found.append(evaluate(world))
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


def key_in_a_new_process(script, *paths):
    script += "\nfrom heldout.fingerprint import fingerprint, own_code_by_value"
    script += "\nwith own_code_by_value(): print(fingerprint(thing))"
    path = os.pathsep.join([*map(str, paths), *sys.path])
    return subprocess.check_output(
        [sys.executable, "-B", "-c", script], env=os.environ | {"PYTHONPATH": path}
    )


def edit(*paths):
    for path in paths:
        with path.open("a") as file:
            file.write("# edited\n")


def test_keys_follow_our_code_but_not_the_layers_that_only_show_results(checkout):
    script, lib = "from heldout.evaluation.classify import cross_predict as thing", checkout / "lib"
    first = key_in_a_new_process(script, lib)
    for layer in ("report", "build", "commands"):
        edit(*(lib / "heldout" / layer).glob("*.py"))
    assert key_in_a_new_process(script, lib) == first
    edit(lib / "heldout/panel/grid.py")
    assert key_in_a_new_process(script, lib) != first


NOTEBOOK = """
import dataclasses, mine.model
WORDS = {"one", "two", "three", "four"}
@dataclasses.dataclass
class Model:
    depth: int = 2
    def fit(self):
        return super().fit(), Model, WORDS, mine.model.score()
thing = Model()
thing.itself = thing
"""


@pytest.mark.parametrize(
    "model",
    [
        "def score():\n    from . import helper\n",
        "lazy from . import helper\ndef score():\n    return helper\n",
    ],
)
def test_a_notebooks_class_keeps_its_key_until_a_module_that_it_uses_changes(tmp_path, model):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").write_text("from . import model\n")
    (tmp_path / "mine/model.py").write_text(model)
    (tmp_path / "mine/helper.py").touch()
    first = key_in_a_new_process(NOTEBOOK, tmp_path)
    assert key_in_a_new_process("\n\n" + NOTEBOOK, tmp_path) == first
    edit(tmp_path / "mine/helper.py")
    assert key_in_a_new_process(NOTEBOOK, tmp_path) != first


def test_an_edit_to_a_notebooks_method_is_fitted_again_and_nothing_else_is(
    panel, own_cache, one_worker
):
    def run(**edits):
        ssl, before = method_of("ssl"), len(list(own_cache.rglob("*.npz")))
        for name, source in edits.items():
            setattr(ssl, name, eval(source, vars(ssl)))
        return list(ssl.briefly(panel)["score"]), len(list(own_cache.rglob("*.npz"))) - before

    first, _ = run()
    assert run(stratified_margin="0.5") == (first, 0)
    for edit in (
        {"mask_share": "0.3"},
        {"block": "lambda n_in, n_out: nn.Sequential(nn.Linear(n_in, n_out), nn.Tanh())"},
        {"balanced_loss": "lambda network, x, y, weights: (network(x)[:, 0] - y).square().mean()"},
    ):
        assert run(**edit)[0] != first


MODULE = """
import numpy as np
from sklearn.linear_model import LogisticRegression

def view(x):
    return np.nan_to_num(x[:, :{columns}])

class Model:
    def fit(self, x, y):
        self.inner = LogisticRegression().fit(view(x), y)
        return self

    def predict_proba(self, x):
        return self.inner.predict_proba(view(x))
"""
SESSION = """
import importlib, pathlib, sys, heldout, mine
sizes = {"countries": 8, "days": 40, "rows": 300, "labelled": 250, "positives": 80}
study = heldout.load("simulated", {f"simulator.{name}": n for name, n in sizes.items()})
print(heldout.compare(study, mine.Model()).scores.brier.value)
for source in sys.argv[1:]:
    pathlib.Path(mine.__file__).write_text(source)
    print(heldout.compare(study, mine.Model()).scores.brier.value)
    importlib.reload(mine)
    print(heldout.compare(study, mine.Model()).scores.brier.value)
"""


def test_an_edited_module_is_scored_anew_once_it_is_reloaded(tmp_path, own_cache):
    def session(*edits):
        command = [sys.executable, "-B", "-c", SESSION, *edits]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    (tmp_path / "mine.py").write_text(MODULE.format(columns=1))
    old, edited_only, reloaded = session(MODULE.format(columns=2))
    assert old == edited_only != reloaded
    assert session() == [reloaded]
    shutil.rmtree(own_cache)
    assert session() == [reloaded]


def test_keys_follow_what_a_function_closes_over_and_an_estimators_settings():
    def scaled(factor):
        return lambda x: x * factor

    def things():
        trees = [HistGradientBoostingClassifier(max_iter=count) for count in (1, 2)]
        arrays = [np.zeros(4), np.zeros((2, 2)), np.zeros(4, int), np.array(["a", None])]
        frames = [pd.DataFrame({name: [value]}) for name in "ab" for value in ("x", "y", 1)]
        functions = [scaled(1), scaled(2), cache(scaled(1)), cache(scaled(2))]
        return [*functions, "1", 1, 1.0, *trees, *arrays, *frames]

    keys = [fingerprint(thing) for thing in things()]
    assert len(set(keys)) == len(keys)
    assert keys == [fingerprint(thing) for thing in things()]


def test_a_log_gets_no_progress_bar(own_cache, tmp_path, capfd):
    engine.run(noting, [(2, tmp_path / "log")], "Squaring")
    assert capfd.readouterr().err == ""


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
def test_a_cluster_gives_the_local_results(world, own_cache, monkeypatch, cluster, lose_a_worker):
    local = evaluate(world)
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
    pd.testing.assert_frame_equal(evaluate(world), local, check_exact=True)
    assert [5 <= count < total for count in done_at_the_loss] == [True] * lose_a_worker
    assert sum(group.duration for group in cluster.scheduler.computations[0].groups) > 0


def test_a_bad_scheduler_address_is_a_plain_error():
    pytest.importorskip("distributed")
    with pytest.raises(HeldOutError, match="No Dask scheduler"):
        engine.connect("nonsense://127.0.0.1")
