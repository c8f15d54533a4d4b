import os
import shutil
import subprocess
import sys

import pytest

from heldout.evaluation.loaded import LoadedStudy
from heldout.paths import data_folder
from heldout.sources.download import is_downloaded
from heldout.study import Boosting, Simulator, Study
from support import ROOT, serving_folder

# The real book runs at full length. The simulated one shows that the same path takes other data.
_SHORTER = "seeds=2 pretrain_epochs=4 loco_epochs=4 stratified_epochs=4 choice_groups=5"
_SHORTER += " booster.trees=30 variant_seeds=1 sweep_seeds=1 budget_seeds=1 threshold_seeds=1"
SHORTENED = [f"--parameter={change}" for change in _SHORTER.split()]


def pytest_collection_modifyitems(items):
    """Files that wait for the books run last."""
    waiting = {test.path for test in items if "books" in test.fixturenames}
    items.sort(key=lambda test: test.path in waiting)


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


@pytest.fixture
def one_worker(monkeypatch):
    """For small jobs, which take less time than workers need to start."""
    monkeypatch.setenv("HELDOUT_JOBS", "1")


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
def world(study):
    return LoadedStudy.read(study)


@pytest.fixture(scope="session")
def quick_world(world):
    """The same data, with a baseline of few trees."""
    return LoadedStudy(
        world.settings.model_copy(update={"booster": Boosting(trees=10)}), world.inputs
    )


@pytest.fixture(scope="session")
def inputs(world):
    return world.inputs


@pytest.fixture(scope="session")
def panel(world):
    return world.panel


@pytest.fixture(scope="session", autouse=True)
def building(request, cold_cache, tmp_path_factory):
    """Starts both books at once, so that the cores that other tests leave idle work on them."""
    out, builds = tmp_path_factory.mktemp("site") / "sub-path", {}
    if any("books" in test.fixturenames for test in request.session.items):
        for study, options in {
            "ooni-2022": ["--out", out, "--companion", "simulated"],
            "simulated": ["--out", out / "simulated", "--companion", "..", *SHORTENED],
        }.items():
            log = tmp_path_factory.mktemp(study) / "log"
            with log.open("w") as file:
                command = [sys.executable, "-m", "heldout", "report", study, *options]
                builds[log] = subprocess.Popen(command, stdout=file, stderr=file)
    yield out, builds
    for build in builds.values():
        build.terminate()
        build.wait()


@pytest.fixture(scope="session")
def books(building):
    """Both books as `make report` lays them out, one folder below the server's root."""
    out, builds = building
    for log, build in builds.items():
        assert build.wait() == 0, log.read_text()
        assert "Traceback" not in log.read_text()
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
