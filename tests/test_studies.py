import pytest

from heldout.build.chapters import chapters, check_parameters, open_study, parse_changes
from heldout.errors import HeldOutError
from heldout.report.parameters import running_parameters
from heldout.report.results import read_results
from support import write


@pytest.mark.parametrize(
    ("assignment", "changes"),
    [
        ("tail=NO,na", {"tail": ["NO", "na"]}),
        ("exclude=NO", {"exclude": ["NO"]}),
        ("title=2022", {"title": "2022"}),
        ("rule.threshold=1e-3", {"rule.threshold": 0.001}),
        ("booster.thin=false", {"booster.thin": False}),
        ("k_grid=4", {"chapters.pooling.k_grid": [4]}),
        ("pooling.k_grid=[4, 8]", {"chapters.pooling.k_grid": [4, 8]}),
        (
            "stratified_folds=3",
            {"chapters.baseline.stratified_folds": 3, "chapters.ssl.stratified_folds": 3},
        ),
    ],
)
def test_values_keep_their_types(assignment, changes):
    assert parse_changes([assignment]) == changes
    open_study("simulated", changes)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("k_gird=4", "neither a study setting nor a parameter"),
        ("pooling.k=4", "k: unknown name"),
        ("k_grid=many", "valid number"),
        ("k_grid=[]", "at least 1 item"),
        ("inner_groups=true", "valid integer"),
        ("pooling.mean_margin=nan", "finite"),
        ("rule.threshold=10", "less than 1"),
        ("mask_share=15", "mask_share.*less than 1"),
        ("tail=Atlantis", "not a country"),
        ("seed", "NAME=VALUE"),
        ("name=../elsewhere", "only letters"),
    ],
)
def test_bad_parameters_are_refused(assignment, message):
    with pytest.raises(HeldOutError, match=message):
        open_study("simulated", parse_changes([assignment]))


@pytest.mark.parametrize("chapter", chapters())
def test_defaults_pass_their_own_checks(chapter):
    defaults = check_parameters(chapter, {})
    assert check_parameters(chapter, defaults) == defaults


VERSION_1 = """
format_version = 1
name = "mine"
title = "Mine"
seed = 7
tail = ["NO", "Turkey"]
exclude = ["UG"]
bootstrap_draws = 200
data.exports = ["counts"]
data.incidents = "list.csv"
data.regimes = "regimes.csv"
data.labels = "incidents"
data.kind = "measured"
rule.categories = ["NEWS"]
rule.row_tests = 1
rule.label_tests = 2
rule.category_tests = 3
rule.z = 2
rule.threshold = 0.2
booster = { kind = "exact", depth = 2, trees = 10, rate = 0.3, thin = false }
chapters.pooling.k_grid = [1, 2]
"""


def test_a_version_1_study_opens_whole(tmp_path):
    study = open_study(str(write(tmp_path / "mine.toml", VERSION_1)), {})
    assert (study.tail, study.rule.z, study.booster.kind) == (["NO", "TR"], 2, "exact")
    assert study.locate("counts") == tmp_path / "counts"


def test_the_parameters_that_labels_had_reach_the_two_findings(tmp_path):
    older = "chapters.labels = { thresholds = [0.3], threshold_seeds = 1, groups = 4 }"
    newer = "chapters.ssl.threshold_groups = 7"
    study = open_study(str(write(tmp_path / "mine.toml", VERSION_1, older, newer)), {})
    moved = {"thresholds": [0.3], "threshold_seeds": 1}
    assert study.chapters["pooling"] == moved | {"threshold_groups": 4, "k_grid": [1, 2]}
    assert study.chapters["ssl"] == moved | {"threshold_groups": 7}


def test_later_formats_are_refused_by_name(tmp_path):
    with pytest.raises(HeldOutError, match=r"format_version 2.*Upgrade"):
        open_study(str(write(tmp_path / "mine.toml", "format_version = 2")), {})
    write(tmp_path / "panel.json", '{"format_version": 2}')
    with pytest.raises(HeldOutError, match=r"format_version 2.*Upgrade"):
        read_results(tmp_path)


def test_a_running_notebook_is_checked_against_its_own_parameters():
    earlier = ['study: str = "a"\nk: int = 1', "# Parameters\nk = 2"]
    history = [*earlier, 'study = "a"\ndepth = 6', "# Parameters\ndepth = 5"]
    assert running_parameters("mine", {"In": history, "k": 2, "depth": 5})[1] == {"depth": 5}
    assert running_parameters("panel", {"concentration": 0.5})[1] == {"concentration": 0.5}
