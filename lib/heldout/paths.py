"""Where the book's sources, the data and the cache are."""

import os
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).parent
INSTALLED = (PACKAGE / "book").is_dir()
ROOT = PACKAGE / "book" if INSTALLED else PACKAGE.parents[1]
# The study whose notebooks and results are committed.
PUBLISHED_STUDY = "ooni-2022"


def data_folder() -> Path:
    default = (Path.cwd() if INSTALLED else ROOT) / "data" / "raw"
    return Path(os.environ.get("HELDOUT_DATA") or default).absolute()


def cache_folder() -> Path:
    default = platformdirs.user_cache_path("heldout") if INSTALLED else ROOT / ".cache"
    return Path(os.environ.get("HELDOUT_CACHE") or default).absolute()


def committed_results(study_name: str) -> Path:
    return ROOT / "models" / study_name
