"""An edit to a finding's method, as a researcher would make it, reaches the whole page."""

import html
import re

import nbformat
import pytest

from heldout.build.chapters import chapters
from heldout.build.execute import execute, read_notebook
from heldout.countries import country_name
from heldout.paths import cache_folder
from heldout.report.record import RESULTS_VARIABLE
from heldout.report.results import read_results
from support import SMALL_STUDY, downloaded, nbval, write

SHORT = {
    "pooling": {"k_grid": [4, 20, 60], "k_beyond": [0], "inner_groups": 3, "variant_seeds": 1},
    "ssl": {"pretrain_epochs": 2, "loco_epochs": 3, "stratified_epochs": 3, "pretrain_groups": 2}
    | {"stratified_folds": 2, "sweep_ratios": [2.3], "sweep_seeds": 1, "sweep_groups": 2},
    "zero_shot": {"min_tests": 100, "choice_groups": 3},
}
RERUNS = {"thresholds": [0.2], "threshold_seeds": 1, "threshold_groups": 3}
# Here a control only has to move, so its worlds can be too small to pass.
SMALL_CONTROLS = """
def control_worlds(method, seed, whole=control_worlds, **_):
    return whole(method, seed, countries=20, days=160, rows=3000, labelled=800, positives=300)
"""
EDITS = {
    "ssl": ("block(n, 32), block(32, 16)", "block(n, 32), block(32, 24), block(24, 16)"),
    "pooling": ('world.traits["subregion"]', 'world.traits["regime"]'),
}


def run(folder, name, edit=None):
    """The executed notebook and its result."""
    notebook = read_notebook(chapters()[name])
    if edit:
        (cell,) = (cell for cell in notebook.cells if edit[0] in cell.source)
        cell.source = cell.source.replace(*edit)
    notebook.cells.insert(2, nbformat.v4.new_code_cell(SMALL_CONTROLS))
    study = str(write(folder / "small.toml", SMALL_STUDY))
    parameters = {"study": study} | SHORT[name] | (RERUNS if name in EDITS else {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(RESULTS_VARIABLE, str(folder))
        patch.setenv("HELDOUT_JOBS", "1")
        ran, _ = execute(notebook, name, parameters)
    return ran, read_results(folder)[name]


def prose(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "\n".join(output.get("data", {}).get("text/markdown", "") for output in outputs)


def first_values(gates):
    return [gate["conditions"][0]["value"]["value"] for gate in gates.values()]


@pytest.fixture(scope="module", autouse=True)
def original(tmp_path_factory):
    """These runs have a cache to themselves, so that what they add to it can be counted."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HELDOUT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield {name: run(tmp_path_factory.mktemp(name), name) for name in SHORT}


@pytest.mark.parametrize(
    ("name", "old_words", "new_words"),
    [
        ("ssl", "layers of 32, 16 and 32 units", "layers of 32, 24, 16 and 32 units"),
        ("pooling", "the same subregion", "the same regime"),
    ],
)
def test_it_reaches_the_headline_the_control_the_thresholds_and_the_prose(
    original, tmp_path, name, old_words, new_words
):
    (old_page, old), (new_page, new) = original[name], run(tmp_path, name, EDITS[name])
    assert old["finding"]["key"]["value"] != new["finding"]["key"]["value"]
    assert old["answer"] != new["answer"]
    for part in ("control", "thresholds"):
        before, after = (first_values(result["metrics"][part]) for result in (old, new))
        assert len(before) == 2
        assert all(one != other for one, other in zip(before, after, strict=True))
    old_text, new_text = (" ".join(prose(page).split()) for page in (old_page, new_page))
    assert (old_words in old_text, old_words in new_text) == (True, False)
    assert new_words in new_text
    assert old["metrics"]["blind"] and new["metrics"]["blind"]


def test_an_edit_that_peeks_is_caught_and_cannot_be_promoted(tmp_path):
    edit = ('def pool(days, k, n="labelled")', 'def pool(days, k, n="positives")')
    page, result = run(tmp_path, "pooling", edit)
    assert (result["gate"]["oracle"], result["gate"]["promoted"]) == (True, False)
    assert "Its predictions moved" in prose(page)


@pytest.mark.parametrize("name", SHORT)
def test_another_kernel_gives_the_same_page_and_fits_nothing_again(original, tmp_path, name):
    """This is what lets nbval check the whole book without computing it twice."""
    nbformat.write(original[name][0], tmp_path / f"{name}.ipynb")
    stored = set(cache_folder().glob("folds/*.npz"))
    nbval(tmp_path / f"{name}.ipynb")
    assert set(cache_folder().glob("folds/*.npz")) == stored


@pytest.mark.parametrize("name", SHORT)
@pytest.mark.parametrize("tail", ["named", "positive-poor"])
def test_a_tail_table_links_each_country_and_equals_its_csv(original, world, name, tail):
    label = f"{name.replace('_', '-')}-{tail}-tail"
    outputs = [o for cell in original[name][0].cells for o in cell.get("outputs", [])]
    (table,) = (o.data["text/markdown"] for o in outputs if f"#tbl-{label}}}" in str(o))
    assert sorted(re.findall(r"/countries/(\w\w)\.html", table)) == sorted(world.tails[tail])
    assert table.startswith("<details") == (tail != "named")
    counts = world.panel.by_country().rename(index=country_name)
    rows = downloaded(table)
    for shown, row in zip(shown_rows(table), rows, strict=True):
        assert shown["Country"] == row["Country"]
        for title, cell in shown.items():
            stored = [row[column] for column in row if re.fullmatch(parts_of(title), column)]
            assert numbers(cell) == numbers(" ".join(stored)), (row["Country"], title)
        assert int(row["Positive days"]) == counts["positives"].get(row["Country"], 0)
        if name != "zero_shot" and 0 < int(row["Positive days"]) < 10:
            assert "found" in shown["Change"]
    assert any("Voidly" in column for column in rows[0]) or tail != "named"


def shown_rows(markdown):
    lines = [
        html.unescape(re.sub("<.*?>", "", line))
        for line in re.findall(r"(?m)^\| (.*) \|$", markdown)
    ]
    titles, _, *rows = (
        [re.sub(r"\\(.)", r"\1", cell) for cell in line.split(" | ")] for line in lines
    )
    return [dict(zip(titles, row, strict=True)) for row in rows]


def parts_of(title):
    """A column of the page becomes several in the CSV: its value, its interval and its counts."""
    return rf"{re.escape(title)}( \(.*\))?(, .*)?"


def numbers(words):
    words = re.sub(r"(?<=\d),(?=\d{3})", "", words).replace("\u2212", "-")
    return sorted(map(float, re.findall(r"-?\d+(?:\.\d+)?", words)))
