"""Finding Quarto, and rendering a prepared book with it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from heldout.errors import HeldOutError
from heldout.paths import ROOT

SITE = "_book"
OLDEST = (1, 9)
_ADVICE = (
    "Install it from https://quarto.org/docs/get-started/, with `pip install quarto-cli`, or "
    "with `conda install -c conda-forge quarto` in an activated environment. HELDOUT_QUARTO "
    "names one that is not on PATH."
)
_BROKEN_REFERENCE = re.compile(
    r".*Unable to resolve (?:crossref|link target).*|.*citation .* not found.*"
)


def version(quarto: str) -> tuple[int, ...]:
    """Empty for a program that does not run."""
    done = subprocess.run([quarto, "--version"], capture_output=True, text=True)
    found = re.search(r"\d+(\.\d+)+", done.stdout)
    return tuple(map(int, found[0].split("."))) if found and not done.returncode else ()


def find_quarto() -> str:
    """The first that is new enough."""
    if named := os.environ.get("HELDOUT_QUARTO"):
        candidates = [shutil.which(named)]
    else:
        # `make` installs one in .tools; the quarto-cli package puts one beside Python.
        folders = [*os.get_exec_path(), ROOT / ".tools" / "bin", Path(sys.executable).parent]
        candidates = [shutil.which("quarto", path=str(folder)) for folder in folders]
    faults = []
    for quarto in dict.fromkeys(filter(None, candidates)):
        if (found := version(quarto)) >= OLDEST:
            return str(Path(quarto).absolute())
        fault = "is version " + ".".join(map(str, found)) if found else "does not run"
        faults.append(f"{quarto} {fault}")
    raise HeldOutError(
        f"Quarto {OLDEST[0]}.{OLDEST[1]} or newer is needed to build the book, and "
        f"{' and '.join(faults) or 'none was found'}. {_ADVICE}"
    )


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
