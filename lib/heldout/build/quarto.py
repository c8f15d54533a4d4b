"""Finding Quarto, and rendering a prepared book with it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from heldout.errors import HeldOutError
from heldout.paths import ROOT

_BROKEN_REFERENCE = re.compile(
    r".*Unable to resolve (?:crossref|link target).*|.*citation .* not found.*"
)


def find_quarto() -> str:
    if named := os.environ.get("HELDOUT_QUARTO"):
        found = shutil.which(named)
    else:
        # `make` installs one in .tools; the quarto-cli package puts one beside Python.
        folders = [os.environ.get("PATH", ""), ROOT / ".tools" / "bin", Path(sys.executable).parent]
        found = shutil.which("quarto", path=os.pathsep.join(map(str, folders)))
    advice = (
        "Install it from https://quarto.org/docs/get-started/, with `pip install quarto-cli`, or "
        "with `conda install -c conda-forge quarto` in an activated environment. HELDOUT_QUARTO "
        "names one that is not on PATH."
    )
    if not found:
        raise HeldOutError(f"Quarto is needed to build the book, and was not found. {advice}")
    if subprocess.run([found, "--version"], capture_output=True).returncode:
        raise HeldOutError(f"Quarto at {found} does not run. {advice}")
    return str(Path(found).absolute())


def render(quarto: str, project: Path) -> None:
    done = subprocess.run(
        [quarto, "render", "--no-execute"],
        cwd=project,
        env=os.environ | {"HELDOUT_PYTHON": sys.executable},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    # Quarto exits with 0 on a broken reference.
    broken = _BROKEN_REFERENCE.findall(done.stdout)
    if done.returncode or broken:
        raise HeldOutError(
            "Quarto could not render the book:\n" + ("\n".join(broken) or done.stdout[-3000:])
        )
