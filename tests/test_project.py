"""The project as a newcomer meets it: installed elsewhere, rendered plainly, or extended."""

import ast
import html
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from graphlib import TopologicalSorter
from importlib import metadata

import jsonschema
import pytest
import yaml

from heldout.build.chapters import book_settings, chapters
from heldout.build.credits import footer
from heldout.build.install import read_manifest
from heldout.build.quarto import find_quarto, render
from heldout.errors import HeldOutError
from heldout.report.magics import PROSE_MAGICS
from heldout.report.results import read_results
from support import ROOT, SMALL_STUDY, contents, heldout, write, write_notebook

LAYERS = ["sources", "panel", "methods", "evaluation", "events", "report", "build", "commands"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("layer", LAYERS)
def test_nothing_imports_against_the_flow(layer):
    code = "".join(path.read_text() for path in (ROOT / "lib/heldout" / layer).glob("*.py"))
    assert not set(re.findall(r"from heldout\.(\w+)", code)) & set(
        LAYERS[LAYERS.index(layer) + 1 :]
    )


def test_no_modules_import_each_other_in_a_circle():
    imports = {}
    for path in (ROOT / "lib/heldout").rglob("*.py"):
        name = ".".join(path.relative_to(ROOT / "lib").with_suffix("").parts)
        found = [
            node for node in ast.walk(ast.parse(path.read_text())) if type(node) is ast.ImportFrom
        ]
        imports[name] = {node.module for node in found}
        imports[name] |= {f"{node.module}.{alias.name}" for node in found for alias in node.names}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("heldout.report.magics") < order.index("heldout.report.chapter")


def cells_of(document):
    return re.findall(r"(?s)```(?:markdown|python)\n(.*?)```", document.read_text())


def install_elsewhere(checkout, home):
    """As a wheel made from its git repository, in a new environment at `home`/.venv."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        run("git", *step, cwd=checkout)
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", home, f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    run(sys.executable, "-m", "venv", "--without-pip", home / ".venv")
    run(*pip, "--python", home / ".venv/bin/python", "install", "--no-deps", *home.glob("*.whl"))
    # The new environment borrows this one's libraries, to spare a second download.
    (packages,) = home.glob(".venv/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))


def test_an_installed_copy_runs_the_documented_findings(checkout, tmp_path, monkeypatch):
    # The first release's way: a notebook beside ours, and a line in _quarto.yml.
    older = [
        c.replace("deeper", "older") for c in cells_of(ROOT / "tests/first_release/finding.md")
    ]
    write_notebook(checkout / "notebooks/older.ipynb", *older)
    settings = checkout / "_quarto.yml"
    listed = "    - notebooks/older.ipynb\n  appendices:"
    settings.write_text(settings.read_text().replace("  appendices:", listed))
    home = write(tmp_path / "home/small.toml", SMALL_STUDY).parent
    write_notebook(home / "my.ipynb", *cells_of(ROOT / "docs/adding-a-finding.md"))
    monkeypatch.setenv("HELDOUT_QUARTO", find_quarto())
    monkeypatch.delenv("PYTHONPATH", raising=False)
    install_elsewhere(checkout, home)
    python = home / ".venv/bin/python"
    assert str(home) in run(python, "-c", "import heldout; print(heldout)", cwd=home)

    only = ["--only", "my", "--only", "older", "-p", "depth=5"]
    run(".venv/bin/heldout", "report", "small.toml", "--chapter", "my.ipynb", *only, cwd=home)
    results = read_results(home / "_book/small/results")
    assert results["my"]["params"]["depth"] == results["older"]["params"]["depth"] == 5
    front = (home / "_book/small/index.html").read_text().split("<main")[1]
    assert all(f"notebooks/{name}.html" in front for name in ("my", "older"))
    page = html.unescape((home / "_book/small/notebooks/my.html").read_text())
    assert "<code>.venv/bin/heldout report small.toml --chapter my.ipynb --only my -p" in page

    monkeypatch.setenv("PATH", f"{python.parent}{os.pathsep}{os.environ['PATH']}")
    given = ["-k", "python3", "-l", "python", "-p", "study", "small.toml", "-p", "depth", "5"]
    run(python, "-m", "papermill", "my.ipynb", "ran.ipynb", *given, cwd=home)
    answer = json.dumps(results["my"]["answer"].splitlines()[-1], ensure_ascii=False)[1:-1]
    assert answer in (home / "ran.ipynb").read_text()


def test_quarto_renders_a_plain_clone_and_a_broken_reference_is_caught(checkout):
    with (checkout / "references.qmd").open("a") as page:
        page.write("\nSee @fig-nowhere.\n")
    with pytest.raises(HeldOutError, match=r"^[^\n]*\n[^\n]*fig-nowhere[^\n]*$"):
        render(find_quarto(), checkout)
    pages = {path.stem: path.read_text() for path in checkout.glob("_book/**/*.html")}
    assert "Our verdict" in pages["pooling"]
    assert "#ref-ooni" in pages["references"]
    for page in pages.values():
        assert not re.search(f"%%({'|'.join(PROSE_MAGICS)})", re.sub("<[^>]+>", "", page))
        assert not re.search('<script[^>]* src="https?:', page)
    assert list(checkout.glob("_book/site_libs/**/plotly.min.js"))


def test_a_chapters_command_keeps_the_other_committed_chapters(real_data, tmp_path, monkeypatch):
    out = tmp_path / "book"
    words = ["report", "ooni-2022", "--out", out]
    with monkeypatch.context() as without_data:
        without_data.setenv("HELDOUT_DATA", str(tmp_path / "none"))
        heldout(*words)
        before = contents(out)
        heldout(*words, "--only", "panel", fails=True)
        assert contents(out) == before
    log = heldout(*words, "--only", "panel").stderr
    assert re.findall(r"Running (\w+)", log) == ["panel", "claims", "countries"]
    assert set(read_manifest(out)["signatures"]) == set(chapters())
    assert all("metrics" in result for result in read_results(out / "results").values())
    assert "not executed" in (out / "notebooks/ssl.html").read_text()
    assert "not executed" not in (out / "notebooks/panel.html").read_text()


def test_the_committed_settings_credit_what_a_build_would():
    settings = book_settings()
    assert settings["book"]["page-footer"]["center"] == footer(settings["heldout"]["sources"])


def test_the_citation_file_meets_its_schema():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    file = f"rs_metadata/data/cff-{citation['cff-version']}.schema.json"
    schema = json.loads(metadata.distribution("rs-metadata").locate_file(file).read_text())
    assert schema["$id"].startswith("https://citation-file-format.github.io/")
    jsonschema.validate(citation, schema)
    assert citation["version"] == metadata.version("heldout")
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(citation | {"license": "Any"}, schema)
