"""Says what this machine lacks, before anything is installed. Runs on any Python 3."""

import platform
import sys
from importlib.util import find_spec
from pathlib import Path

# Where LightGBM's wheel for macOS looks: Homebrew's folder, then MacPorts'.
LIBOMP = ("/opt/homebrew/opt/libomp/lib/libomp.dylib", "/opt/local/lib/libomp/libomp.dylib")


def obstacle():
    """Why the install cannot succeed, if so."""
    if sys.version_info < (3, 15):  # noqa: UP036
        return "Python 3.15 or newer is needed. Name one with `make PYTHON=python3.15`."
    if not find_spec("ensurepip"):
        return "This Python cannot make an environment. On Debian or Ubuntu, install python3-venv."
    if platform.system() == "Darwin" and platform.machine() == "x86_64":
        return (
            "torch has no wheels for an Intel Mac, or for an Intel Python under "
            "Rosetta. Use an arm64 Python on Apple silicon, or a Linux container."
        )
    return None


def main():
    problem = obstacle()
    if problem:
        sys.exit(problem)
    if platform.system() == "Darwin":
        print("Held Out has been run on Linux only.", file=sys.stderr)
        if not any(Path(library).exists() for library in LIBOMP):
            print("LightGBM will not load without libomp: brew install libomp", file=sys.stderr)


if __name__ == "__main__":
    main()
