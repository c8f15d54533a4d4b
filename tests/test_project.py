"""The project as a newcomer meets it: installed elsewhere, rendered plainly, or extended."""

import os
import re
import subprocess
import sys
import sysconfig

import nbformat
import pytest

from heldout.build.quarto import find_quarto, render
from heldout.errors import HeldOutError
from heldout.report.results import read_results
from support import ROOT, heldout

LAYERS = ["sources", "panel", "methods", "evaluation", "report", "build", "commands"]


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


@pytest.mark.parametrize(("source", "options"), [("wheel", []), ("git", ["--only", "panel"])])
def test_an_installed_copy_builds_the_book(checkout, tmp_path, books, source, options):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    alone = ["--no-deps", "--no-build-isolation"]
    if source == "git":
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
        for step in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
            run("git", *step, cwd=checkout)
    run(
        *pip,
        "wheel",
        *alone,
        "-w",
        tmp_path,
        f"git+{checkout.as_uri()}" if source == "git" else checkout,
    )
    checkout.rename(tmp_path / "moved")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    run(
        *pip,
        "--python",
        tmp_path / "env/bin/python",
        "install",
        "--no-deps",
        *tmp_path.glob("*.whl"),
    )
    # The new environment borrows this one's libraries, to spare CI a second torch.
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    variables = os.environ | {"HELDOUT_QUARTO": find_quarto()}
    run(tmp_path / "env/bin/heldout", "report", "simulated", *options, cwd=tmp_path, env=variables)
    built, expected = (
        read_results(book / "results")
        for book in (tmp_path / "_book/simulated", books["simulated"])
    )
    assert built["panel"] == expected["panel"]
    assert options or built == expected
    assert str(packages) in run(
        tmp_path / "env/bin/python", "-c", "import heldout; print(heldout)", cwd=tmp_path
    )


def test_quarto_renders_a_plain_clone_and_a_broken_reference_is_caught(checkout):
    with (checkout / "references.qmd").open("a") as page:
        page.write("\nSee @fig-nowhere.\n")
    with pytest.raises(HeldOutError, match=r"^[^\n]*\n[^\n]*fig-nowhere[^\n]*$"):
        render(find_quarto(), checkout)
    assert "Our verdict" in (checkout / "_book/notebooks/pooling.html").read_text()
    assert list(checkout.glob("_book/site_libs/**/plotly.min.js"))


def test_the_documented_finding_takes_one_notebook_and_one_line(checkout):
    blocks = re.findall(
        r"```(markdown|python)\n(.*?)```", (ROOT / "docs/adding-a-finding.md").read_text(), re.S
    )
    make = {"markdown": nbformat.v4.new_markdown_cell, "python": nbformat.v4.new_code_cell}
    notebook = nbformat.v4.new_notebook(cells=[make[kind](source) for kind, source in blocks])
    notebook.cells[2].metadata.tags = ["parameters"]
    nbformat.write(notebook, checkout / "notebooks/deeper.ipynb")
    settings = checkout / "_quarto.yml"
    settings.write_text(
        settings.read_text().replace("  appendices:", "    - notebooks/deeper.ipynb\n  appendices:")
    )
    variables = os.environ | {"PYTHONPATH": str(checkout / "lib"), "HELDOUT_QUARTO": find_quarto()}
    heldout("report", "simulated", "--only", "deeper", "-p", "depth=5", cwd=checkout, env=variables)
    assert read_results(checkout / "_book/simulated/results")["deeper"]["params"]["depth"] == 5
    assert (
        "Deeper trees"
        in (checkout / "_book/simulated/index.html").read_text().split("tbl-findings")[-1]
    )
