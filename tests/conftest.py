import os
import shutil

import pytest

from heldout.panel.build import build_panel
from heldout.paths import data_folder
from heldout.sources.download import is_downloaded
from heldout.sources.inputs import read_inputs
from heldout.study import Simulator, Study
from support import ROOT, heldout, serving_folder


@pytest.fixture(scope="session", autouse=True)
def cold_cache(tmp_path_factory):
    """A warm cache would let a notebook pass without computing anything."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HELDOUT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HELDOUT_DATA", str(data_folder()))
        for name in ("HELDOUT_SCHEDULER", "HELDOUT_SITE_URL", "HELDOUT_CODE_URL"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HELDOUT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def real_data():
    if not is_downloaded("ooni-2022"):
        pytest.skip("needs the real data: run `make data`, or set HELDOUT_DATA")
    return data_folder()


@pytest.fixture(scope="session")
def study():
    sizes = Simulator(countries=24, days=60, rows=1200, labelled=900, positives=250)
    return Study(name="small", title="Small", simulator=sizes)


@pytest.fixture(scope="session")
def inputs(study):
    return read_inputs(study)


@pytest.fixture(scope="session")
def panel(study, inputs):
    return build_panel(inputs, study.rule)


@pytest.fixture(scope="session")
def books(tmp_path_factory):
    """Both books as `make report` lays them out, one folder below the server's root."""
    out = tmp_path_factory.mktemp("site") / "sub-path"
    heldout("report", "simulated", "--out", out / "simulated", "--companion", "..")
    heldout("report", "ooni-2022", "--out", out, "--companion", "simulated")
    return {"ooni-2022": out, "simulated": out / "simulated"}


@pytest.fixture(scope="session")
def site(books):
    with serving_folder(books["ooni-2022"].parent) as origin:
        yield f"{origin}/sub-path/"


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    names = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("needs Chromium on PATH, or named by CHROMIUM")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project's files, as a clone would have them."""
    copy = tmp_path / "checkout"
    skipped = shutil.ignore_patterns(".*", "_book", "raw", "__pycache__")
    shutil.copytree(ROOT, copy, ignore=skipped)
    return copy
