"""The committed notebooks and results are what the code computes today."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import reduce
from operator import getitem

import joblib
import nbformat
import papermill
import pytest

from heldout.build.chapters import chapters
from heldout.build.execute import read_notebook
from heldout.build.front_page import front_page
from heldout.build.model_card import model_card
from heldout.build.publish import outputs_digest, with_headlines
from heldout.evaluation.loaded import FULL_SIZE, VOIDLYS_SIZE
from heldout.paths import committed_results
from heldout.report.results import read_results
from heldout.sources.download import is_downloaded
from support import ROOT, nbval

COMMITTED = read_results(committed_results("ooni-2022"))
# Far below any effect that the book states. Signs, verdicts and words must match exactly.
TOLERANCE = 1e-3
UNCOMPARED = ("/versions", "/outputs_sha256")
FINDINGS = ("pooling", "zero_shot", "ssl")


@pytest.fixture(scope="module")
def validations(books, tmp_path_factory):
    """`books` has just filled this run's empty cache, so every number here was computed afresh.

    With its folds cached a notebook keeps one core busy, so several run side by side.
    """

    def validate(chapter, results):
        if is_downloaded("ooni-2022"):
            return nbval(chapters()[chapter])
        shutil.copytree(books["simulated"] / "results", results, dirs_exist_ok=True)
        nbval(books["simulated"] / f"notebooks/{chapter}.ipynb", HELDOUT_RESULTS=str(results))

    pool = ThreadPoolExecutor(min(joblib.cpu_count(), 4))
    yield {name: pool.submit(validate, name, tmp_path_factory.mktemp(name)) for name in chapters()}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("chapter", chapters())
def test_nbval(chapter, validations):
    validations[chapter].result()


def test_nbval_fails_on_a_falsified_number(books, tmp_path):
    genuine = (books["simulated"] / "notebooks/panel.ipynb").read_text()
    (tmp_path / "panel.ipynb").write_text(
        genuine.replace("9,722 country-days", "9,723 country-days")
    )
    with pytest.raises(AssertionError, match=r"(?s)nbval failed.*mismatch"):
        nbval(tmp_path / "panel.ipynb")


@pytest.mark.parametrize("keep_counts", [False, True])
def test_nbval_fails_on_a_notebook_without_outputs(tmp_path, keep_counts):
    notebook = read_notebook(chapters()["panel"])
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=cell.execution_count if keep_counts else None)
    nbformat.write(notebook, tmp_path / "panel.ipynb")
    with pytest.raises(AssertionError, match="the notebook has no"):
        nbval(tmp_path / "panel.ipynb")


@pytest.mark.parametrize("chapter", chapters())
def test_a_page_and_its_result_come_from_one_run(chapter):
    notebook = read_notebook(chapters()[chapter])
    assert outputs_digest(notebook) == COMMITTED[chapter]["outputs_sha256"], "run `make publish`"
    assert "nbval-" not in nbformat.writes(notebook), "every output is compared"


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}/{key}")
    else:
        yield path, value


def differences(fresh, committed):
    ours, theirs = (
        {path: value for path, value in leaves(result) if not path.startswith(UNCOMPARED)}
        for result in (fresh, committed)
    )
    return [
        path
        for path in sorted({*ours, *theirs})
        if ours.get(path, "missing") != pytest.approx(theirs.get(path), abs=TOLERANCE)
    ]


@pytest.mark.parametrize("chapter", chapters())
def test_committed_results_match_a_fresh_run(chapter, real_data, books):
    fresh = read_results(books["ooni-2022"] / "results")[chapter]
    assert differences(fresh, COMMITTED[chapter]) == []


@pytest.mark.parametrize(
    ("path", "alter"),
    [
        ("metrics/steps/pretraining/sign", lambda sign: 1 - abs(sign)),
        ("metrics/steps/pretraining/value", lambda value: value + 0.002),
        ("gate/promoted", lambda promoted: not promoted),
        ("gate/close", lambda close: not close),
        ("gate/seeds/passed", lambda passed: passed + 1),
        ("answer", lambda words: words.replace("not promoted", "promoted") + "."),
    ],
)
def test_that_comparison_sees_a_changed_sign_or_verdict(path, alter):
    altered = deepcopy(COMMITTED["ssl"])
    *parents, key = path.split("/")
    holder = reduce(getitem, parents, altered)
    holder[key] = alter(holder[key])
    assert differences(altered, COMMITTED["ssl"]) == [f"/{path}"]


def test_a_verdict_that_flips_between_seeds_is_never_shown_as_firm(books):
    simulated = read_results(books["simulated"] / "results")
    for results, tried in ((COMMITTED, [10, 10, 5]), (simulated, [2, 2, 2])):
        for result in results.values():
            seeds = result.get("gate", {}).get("seeds", {"tried": 0, "passed": 0})
            if 0 < seeds["passed"] < seeds["tried"]:
                assert "but close" in result["answer"]
                assert "{passed} of {tried} seeds".format(**seeds) in result["answer"]
        assert [results[name]["gate"]["seeds"]["tried"] for name in FINDINGS] == tried


@pytest.mark.parametrize("chapter", FINDINGS)
def test_each_gate_can_pass(chapter, books):
    metrics = read_results(books["ooni-2022"] / "results")[chapter]["metrics"]
    for control in (gates for name, gates in metrics.items() if name.startswith("control")):
        assert [gate["promoted"] for gate in control.values()] == [True, False]
    assert "control" in metrics


@pytest.mark.parametrize("chapter", FINDINGS)
def test_each_finding_is_blind_to_held_out_labels_and_has_its_tail_table(chapter, books):
    for book in books.values():
        result = read_results(book / "results")[chapter]
        assert result["metrics"]["blind"] is True
        assert len(result["tables"]["named_tail"]["data"]) == 16


@pytest.mark.parametrize("chapter", ["pooling", "ssl"])
def test_only_a_study_larger_than_voidlys_runs_at_two_sizes(chapter, books):
    sizes = [read_results(book / "results")[chapter]["metrics"]["sizes"] for book in books.values()]
    assert list(map(list, sizes)) == [[VOIDLYS_SIZE, FULL_SIZE], [FULL_SIZE]]


def test_written_conclusions_match_their_results():
    results = {name: COMMITTED[name] for name in chapters()}
    readme = (ROOT / "README.md").read_text()
    assert (ROOT / "_summary.md").read_text() == front_page(results)
    assert (committed_results("ooni-2022") / "model-card.md").read_text() == model_card(
        results["baseline"]
    )
    assert with_headlines(readme, results) == readme
    results["pooling"] = json.loads(json.dumps(results["pooling"]))
    results["pooling"]["gate"]["promoted"] ^= True
    assert (ROOT / "_summary.md").read_text() != front_page(results)
    assert with_headlines(readme, results) != readme


def test_arithmetic_on_the_published_tables(books):
    claims = read_results(books["simulated"] / "results")["claims"]
    # 14,893 of the 65,536 ways to toss 16 coins give ten heads or more.
    assert claims["metrics"]["firmness"]["sign_test_p"] == pytest.approx(14_893 / 65_536, abs=1e-4)
    assert (
        claims["metrics"]["firmness"].items()
        >= {"spare_countries": 0, "covered": 11, "constant_gainers": 15}.items()
    )
    agrees = [row[1] == "agrees" for row in claims["tables"]["own_tables"]["data"]]
    assert agrees == [False, True, False, False, True, True, False, False, False, True]


def test_every_figure_shows_in_jupyterlab():
    outputs = [
        o
        for path in chapters().values()
        for c in read_notebook(path).cells
        for o in c.get("outputs", [])
    ]
    figures = [o.data for o in outputs if 'class="chart"' in o.data["text/markdown"]]
    assert len(figures) > 10
    assert all(figure["application/vnd.plotly.v1+json"]["data"] for figure in figures)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"k_gird": [4]}, "unknown name"), ({"inner_groups": "5"}, "valid integer")],
)
def test_plain_papermill_refuses_bad_parameters_too(parameters, message):
    with pytest.raises(papermill.PapermillExecutionError, match=message):
        papermill.execute_notebook(
            chapters()["pooling"], None, {"study": "simulated"} | parameters, progress_bar=False
        )
