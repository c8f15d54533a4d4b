"""The scripts behind `make setup`, against stand-ins for package indexes and for Quarto."""

import os
import platform
import re
import runpy
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib import metadata
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

from heldout.paths import ROOT

PINS = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / "constraints.txt").read_text()))
CPU_TORCH = f"{PINS['torch']}+cpu"


def script(name, *words, cwd=None, **variables):
    command = [shutil.which("sh"), ROOT / "scripts" / name, *words]
    return subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)


def test_every_pin_installs_on_the_oldest_python_that_we_allow():
    oldest = (ROOT / ".python-version").read_text().strip()
    assert metadata.metadata("heldout")["Requires-Python"] == f">={oldest}"
    needs = {
        found.name: found.metadata.get("Requires-Python", "")
        for found in metadata.distributions()
        if PINS.get(found.name) == found.version
    }
    assert "numpy" in needs
    assert not {name for name, versions in needs.items() if oldest not in SpecifierSet(versions)}


@pytest.fixture
def indexes(tmp_path):
    """Serves folders of `tmp_path` as package indexes, and lists the ones that were asked."""
    asked = set()

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.add(self.path.split("/")[1])

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def offer_torch(index, version):
    (index / "torch").mkdir(parents=True)
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\nRequires-Dist: sympy",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any",
        "RECORD": "",
    }
    with zipfile.ZipFile(index / f"torch/torch-{version}-py3-none-any.whl", "w") as wheel:
        for name, content in files.items():
            wheel.writestr(f"torch-{version}.dist-info/{name}", content)


@pytest.mark.skipif(platform.system() != "Linux", reason="Only Linux's torch brings CUDA")
@pytest.mark.parametrize(
    ("offers", "installed", "indexes_asked"),
    [
        ({"usual": CPU_TORCH, "pytorch": CPU_TORCH}, [CPU_TORCH], {"usual"}),
        ({"usual": PINS["torch"], "pytorch": CPU_TORCH}, [CPU_TORCH], {"usual", "pytorch"}),
        ({"usual": PINS["torch"]}, [], {"usual", "pytorch"}),
    ],
)
def test_a_cpu_torch_comes_from_the_first_index_with_one(
    tmp_path, indexes, offers, installed, indexes_asked
):
    address, asked = indexes
    for name, version in offers.items():
        offer_torch(tmp_path / name, version)
    done = script(
        "install-torch.sh",
        sys.executable,
        PATH=os.environ["PATH"],
        TORCH_INDEX=f"{address}/pytorch",
        PIP_INDEX_URL=f"{address}/usual",
        PIP_CONFIG_FILE=os.devnull,
        PIP_TARGET=str(tmp_path / "target"),
        PIP_NO_CACHE_DIR="1",
        PIP_DISABLE_PIP_VERSION_CHECK="1",
    )
    found = metadata.distributions(path=[str(tmp_path / "target")])
    assert (done.returncode, [torch.version for torch in found]) == (0, installed)
    assert asked == indexes_asked
    assert ("CUDA" in done.stderr) == (not installed)


def program(path, line):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("version", "kept"),
    [("1.9.1", True), ("1.10.0", True), ("2.0.3", True), ("1.8.27", False), ("0.9.640", False)],
)
def test_an_old_quarto_is_not_accepted(tmp_path, version, kept):
    program(tmp_path / "bin/quarto", f"echo {version}")
    program(tmp_path / ".venv/bin/pip", 'echo "$@"')
    (tmp_path / "bin/awk").symlink_to(shutil.which("awk"))
    install = partial(script, "install-quarto.sh", "1.9.38", cwd=tmp_path, PATH=tmp_path / "bin")
    assert install().stdout == ("" if kept else "install quarto-cli==1.9.38\n")
    named = install(HELDOUT_QUARTO="quarto")
    assert (named.returncode, named.stdout) == (0 if kept else 1, "")


@pytest.fixture
def check_mac(monkeypatch):
    def check(machine, libomp):
        main = runpy.run_path(ROOT / "scripts/check_system.py")["main"]
        with monkeypatch.context() as patch:
            patch.setattr(platform, "system", lambda: "Darwin")
            patch.setattr(platform, "machine", lambda: machine)
            patch.setattr(Path, "exists", lambda _: libomp)
            main()

    return check


@pytest.mark.parametrize("libomp", [True, False])
def test_a_mac_is_told_about_libomp_when_it_lacks_it(check_mac, capsys, libomp):
    check_mac("arm64", libomp)
    assert ("brew install libomp" in capsys.readouterr().err) != libomp


def test_an_intel_mac_is_stopped_before_the_install(check_mac):
    with pytest.raises(SystemExit, match="Intel Mac"):
        check_mac("x86_64", True)
