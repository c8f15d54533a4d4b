"""What the manual of the last release showed keeps working."""

import io
import os
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import heldout
from benchmarks.exports import write_exports
from heldout.build.chapters import check_parameters
from heldout.cli import app
from heldout.commands.diff import diff
from heldout.evaluation import splits
from heldout.evaluation.bootstrap import Estimate
from heldout.evaluation.classify import cross_predict
from heldout.evaluation.gates import Condition, Gate
from heldout.methods.boosting import Booster
from heldout.report import figures, score_tables, tables, text
from heldout.report.chapter import Chapter, say
from heldout.report.magics import PROSE_MAGICS
from heldout.report.prose import fill
from heldout.report.results import read_results
from support import ROOT, SMALL_STUDY, write
from support import heldout as command

PARAMETERS = {
    "events": "budget budgets alarm_share trace design_year known_cases",
    "panel": "concentration",
    "baseline": "stratified_folds train_share",
    "pooling": "k_grid k_beyond inner_groups variant_seeds mean_margin tail_gain tail_share "
    "median_slack",
    "zero_shot": "min_tests inner_folds r2_bar median_gain_bar tail_share",
    "ssl": "rows_per_label pretrain_epochs loco_epochs stratified_epochs stratified_folds "
    "pretrain_groups sweep_ratios sweep_seeds sweep_groups stratified_margin median_margin device",
    "tail": "noise_positives budgets budget_seeds reveal_share groups development_share "
    "mean_margin tail_gain tail_share ceiling",
}
OPTIONS = {
    "report": "--out -p --only --chapter --incidents --jobs --scheduler --companion --site-url "
    "--code-url",
    "diff": "--all",
    "check": "-p --incidents --json",
    "score": "-p --incidents --study --out",
    "alerts": "--per-year --country --since",
    "fetch": "--out --source --until --since --country --api",
    "download": "",
}


@pytest.mark.parametrize("chapter", PARAMETERS)
def test_each_chapters_parameters(chapter):
    assert set(PARAMETERS[chapter].split()) <= set(check_parameters(chapter, {}))


@pytest.mark.parametrize("name", OPTIONS)
def test_each_commands_options(name):
    options = get_command(app).commands[name].params
    assert set(OPTIONS[name].split()) <= {word for option in options for word in option.opts}


def test_a_study_and_a_comparison(quick_world):
    assert (quick_world.settings.seed, quick_world.seeds[0]) == (42, 42)
    assert list(quick_world.panel.rows) == ["country", "date", "label"]
    assert list(quick_world.tails) == ["named", "positive-poor"]
    result = heldout.compare(quick_world, model=Booster(depth=2, trees=5), features=None, margin=1)
    assert result.promoted is False
    assert (len(result.gate.conditions), result.gate.seeds) == (2, {"tried": 1, "passed": 0})
    assert (result.gate.support, result.gate.close) == (1, False)
    assert list(result.table) == ["baseline", "model", "difference", "low", "high"]
    assert {"positives", "f1", "baseline_f1", "difference"} <= set(result.countries)
    assert {"label", "score", "flag", "baseline_score", "baseline_flag"} <= set(result.predictions)
    assert result.gains["mean_f1"].value == (result.scores.mean_f1 - result.baseline.mean_f1).value


GAIN = Estimate(np.array([0.031, *[0.01] * 20, *[0.052] * 20]))


@pytest.mark.parametrize(
    ("blank", "words"),
    [
        ("0.361 | score", "36.1"),
        ("0.031 | points", "+3.1"),
        ("0.36 | percent", "36%"),
        ("1204 | count", "1,204"),
        ("0.361 | number", "0.36"),
        ("gain | interval", "3.1 (1.0 to 5.2)"),
        ("gain | interval('points')", "+3.1 (+1.0 to +5.2)"),
        ("gain | moves('mean F1')", "raises mean F1 by 3.1 points (+1.0 to +5.2)"),
        ("gain | change", "a gain of 3.1 points (+1.0 to +5.2)"),
        ("gain | by_sign('helps', 'hurts', 'is unclear')", "helps"),
        ("gate | verdict", "promoted"),
        ("gate | firmness", "countries"),
        ("['IR', 'JO'] | names", "Iran and Jordan"),
        ("['a', 'b', 'c'] | listing", "a, b and c"),
        ("day | day", "14 March 2022"),
        ("'7' | published", "published"),
        ("'7' | simulated", "simulated"),
    ],
)
def test_each_filter(blank, words):
    gate, day = Gate([Condition("Gain", GAIN, 0)]), pd.Timestamp("2022-03-14")
    assert words in fill(f"{{{{ {blank} }}}}", {"gain": GAIN, "gate": gate, "day": day})


def test_a_chapter_written_in_python_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_RESULTS", str(tmp_path))
    chapter = Chapter("mine", {"study": str(write(tmp_path / "small.toml", SMALL_STUDY))})
    split = splits.leave_one_country_out(chapter.panel)
    scores = chapter.score(cross_predict(chapter.panel, Booster.of(chapter.study), split))
    gate = Gate([Condition("Gain", GAIN, 0)])
    say(text.escape("*plain*"))
    chapter.verdict(gate, "It helps.", title="Mine", idea="Try", key_name="Mean F1", key=GAIN)
    chapter.gate(gate)
    chapter.figure(
        "gain", figures.intervals({"": {"Mine": GAIN}}, "Gain"), "Seen.", "A dot.", title="Up"
    )
    chapter.table("scores", score_tables.scores_table({"Baseline": scores}), "Held out.")
    cells = [tables.score, tables.percent, tables.gain, tables.count, tables.published]
    table = pd.DataFrame([[cell(0.5) for cell in cells]], pd.Index(["IR"], name="country"))
    chapter.table("cells", table, "Each kind.")
    chapter.effect("Mine", GAIN)
    chapter.record(name=1)
    chapter.front_page(lesson="Learned.")
    chapter.finish(["It is short."])
    result = read_results(tmp_path)["mine"]
    assert "Our verdict" in result["answer"]
    assert (result["metrics"], result["front_page"]) == ({"name": 1}, {"lesson": "Learned."})
    assert (result["effects"]["Mine"]["value"], result["caveats"][0]) == (0.031, "It is short.")
    assert result["tables"]["cells"]["data"][0][:4] == ["Iran", 50.0, 50, 50.0]
    assert {"say", "answer", "figure", "table", "front_page", "caveats"} <= set(PROSE_MAGICS)


@pytest.mark.parametrize("name", ["alerts", "check", "score"])
def test_a_command_that_needs_no_network_never_imports_torch(tmp_path, study, name):
    exports = write_exports(study, tmp_path / "exports")
    log = command(name, exports, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = set(re.findall(r"(?m)^import time:.*\| +(\w+)", log))
    assert "pandas" in imported
    assert "torch" not in imported


@pytest.mark.parametrize("release", ["5758213", "49c3128"])
def test_an_earlier_releases_results_and_model_still_open(tmp_path, study, release):
    archive = subprocess.run(["git", "archive", release, "models"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs a clone with its history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    folder = tmp_path / "models/ooni-2022"
    assert {*read_results(folder)} >= {"baseline", "pooling", "zero_shot", "ssl"}
    assert "Key numbers" in diff(str(folder), "ooni-2022")
    scored = command("score", write_exports(study, tmp_path / "exports"), "--study", folder).stdout
    scores = pd.read_csv(io.StringIO(scored))["score"]
    assert (len(scores), scores.between(0, 1).all(), scores.nunique() > 100) == (1200, True, True)
