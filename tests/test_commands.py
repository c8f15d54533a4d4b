import io
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks.exports import write_exports
from heldout.commands.classifier import MODEL_FILE, StoredClassifier
from heldout.commands.scoring import find_baseline, score_days
from heldout.errors import HeldOutError
from heldout.sources.studies import load_study
from support import HEADER, ROOT, heldout, line, write


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "heldout", "--help"]
    imported = {
        row.split("|")[-1].strip()
        for row in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    }
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "numpy", "sklearn"}


def test_check_reports_a_bare_folder(tmp_path, study, panel):
    write(write_exports(study, tmp_path) / "wc_ZZ.csv", HEADER, line())
    found = json.loads(heldout("check", tmp_path, "--json", "-p", "rule.repeats=false").stdout)
    assert found.items() >= panel.totals().items()
    assert found["features"] == panel.all_features
    assert found["dropped"] == {"unknown country (ZZ)": 1}


def test_check_names_a_fault_and_can_exclude_it(tmp_path):
    write(tmp_path / "wc_IR.csv", HEADER, line(category="ANON"), line(tested=30))
    (tmp_path / "wc_UG.csv").write_text(f"{HEADER}\n2,LGBT,0,0,27,20")
    assert "wc_UG.csv, line 2" in heldout("check", tmp_path, fails=True).stderr
    assert "Only one country" in heldout("check", tmp_path, "-p", "exclude=UG").stdout


def test_check_takes_labels_from_incidents(tmp_path):
    exports = write(
        tmp_path / "all.csv",
        f"{HEADER},probe_cc",
        *(f"{line(category='ANON')},{code}" for code in ("IR", "NO")),
    )
    for listed, positives, problems in (("IR", 1, 0), ("CN", 0, 1)):
        incidents = write(
            tmp_path / "list.csv", "country,start,end", f"{listed},2022-03-14,2022-03-14"
        )
        found = json.loads(heldout("check", exports, "--incidents", incidents, "--json").stdout)
        assert (found["labelled"], found["positives"], len(found["problems"])) == (
            2,
            positives,
            problems,
        )


def test_score_gives_the_stored_models_scores(tmp_path, study, panel):
    model = StoredClassifier.fit(study, panel)
    write(tmp_path / "results" / MODEL_FILE, model.to_json())
    exports = write_exports(study, tmp_path / "exports")
    scored = pd.read_csv(
        io.StringIO(heldout("score", exports, "--study", tmp_path / "results").stdout)
    )
    np.testing.assert_allclose(scored["score"], model.score(panel)["score"], atol=1e-4)
    assert set(scored["kind"]) == {"simulated"}
    assert scored["score"].corr(panel.rows["label"]) > 0.5


def test_score_works_without_the_real_data_and_overwrites_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_DATA", str(tmp_path / "none"))
    days = write(
        tmp_path / "IR.csv",
        HEADER,
        line("2022-03-14", "ANON", 0, 500),
        line("2022-03-15", "ANON", 250, 500),
    )
    heldout("score", days, "--out", tmp_path / "scores.csv")
    assert list(pd.read_csv(tmp_path / "scores.csv")["flag"]) == [0, 1]
    assert "exists" in heldout("score", days, "--out", days, fails=True).stderr
    table = write(tmp_path / "table.csv", "country,date,x", "IR,2022-03-14,0.5")
    assert "needs these features" in heldout("score", table, fails=True).stderr


def test_a_damaged_model_is_refused(tmp_path):
    shutil.copytree(ROOT / "models/ooni-2022/model", tmp_path / "model")
    stored = json.loads((tmp_path / MODEL_FILE).read_text())
    write(tmp_path / MODEL_FILE, json.dumps(stored | {"lightgbm": stored["lightgbm"][:50]}))
    with pytest.raises(HeldOutError, match="not a whole model"):
        StoredClassifier.read(tmp_path)


def test_missing_quarto_and_bad_parameters_stop_before_any_computing(
    tmp_path, own_cache, monkeypatch
):
    assert (
        "neither a study setting"
        in heldout("report", "simulated", "-p", "typo=1", cwd=tmp_path, fails=True).stderr
    )
    assert (
        "No chapter is named"
        in heldout("report", "simulated", "--only", "typo", cwd=tmp_path, fails=True).stderr
    )
    monkeypatch.setenv("HELDOUT_QUARTO", str(tmp_path / "quarto"))
    assert "quarto.org" in heldout("report", "simulated", cwd=tmp_path, fails=True).stderr
    assert not list(tmp_path.iterdir())


def test_a_blank_feature_is_scored_as_missing(tmp_path, panel):
    table = pd.concat([panel.rows, panel.features[["block_rate", "tested"]]], axis=1)
    table.to_csv(tmp_path / "table.csv", index=False)
    table.head(3).assign(tested=np.nan).to_csv(tmp_path / "new.csv", index=False)
    model = find_baseline(str(tmp_path / "table.csv"))
    scored, notes = score_days(load_study(tmp_path / "new.csv"), model)
    x = table.head(3)[model.features].assign(tested=np.nan).to_numpy(np.float32)
    np.testing.assert_allclose(scored["score"], model.trees.predict_proba(x)[:, 1], atol=1e-4)
    assert notes == ["tested is blank throughout, and is scored as missing."]


def test_score_says_what_it_lacks_and_how_many_flags_hang_on_it(tmp_path):
    days = pd.date_range("2022-03-01", periods=40).strftime("%Y-%m-%d")
    rows = (line(day, "ANON", 3 * n, 500) for n, day in enumerate(days))
    done = heldout("score", write(tmp_path / "IR.csv", HEADER, *rows))
    assert "28 of 40 rows lack 28 earlier days" in done.stderr
    assert re.search(r"40 of 40 rows lack neighbouring .* could change [1-9]\d* of", done.stderr)
    assert done.stdout.splitlines()[1].startswith("IR,2022-03-01,0.")
