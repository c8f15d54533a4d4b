"""A study's exact files, by checksum."""

import hashlib
import tomllib
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

lazy import pooch
lazy from tqdm import tqdm

from heldout.errors import HeldOutError
from heldout.files import sha256
from heldout.paths import ROOT, data_folder
from heldout.sources.incidents import read_incidents
from heldout.study import Study


@dataclass(frozen=True)
class PinnedFile:
    path: Path
    url: str
    checksum: str
    # An incident list is known by its events, so that a copy without its free text passes too.
    events: str | None = None

    def is_intact(self) -> bool:
        if not self.path.is_file():
            return False
        if sha256(self.path) == self.checksum:
            return True
        try:
            return self.events is not None and events_checksum(self.path) == self.events
        except HeldOutError:
            return False


def events_checksum(path: Path) -> str:
    events = read_incidents([path])[0].to_csv(index=False, lineterminator="\n")
    return hashlib.sha256(events.encode()).hexdigest()


def pinned_files(name: str) -> list[PinnedFile]:
    listing = ROOT / "data" / "checksums" / f"{name}.toml"
    if not listing.is_file():
        raise HeldOutError(f"No checksums are known for {name!r}.")
    return [
        PinnedFile(
            data_folder() / origin["folder"] / file,
            origin["url"] + quote(origin.get("remote_names", {}).get(file, file)),
            checksum,
            origin.get("events", {}).get(file),
        )
        for origin in tomllib.loads(listing.read_text("utf-8"))["origin"]
        for file, checksum in origin["files"].items()
    ]


def is_downloaded(name: str) -> bool:
    """True once any file is there: half a download is a fault to report, not absent data."""
    return any(file.path.exists() for file in pinned_files(name))


def has_our_events(study: Study) -> bool:
    """Whether its events, and any counts of Tor's, are the pinned files and not a user's own."""
    if study.data is None or not (study.data.checksums and study.data.incidents):
        return False
    pinned = [file.path for file in pinned_files(study.data.checksums)]
    named = map(study.locate, [*study.data.incidents, *study.data.tor])
    return all(place in pinned for place in named)


def optional_files(study: Study, folder: str) -> list[Path]:
    """A folder of pinned files that only a study with our events uses, and can do without."""
    if study.data is None or study.data.checksums is None or not has_our_events(study):
        return []
    files = [f for f in pinned_files(study.data.checksums) if f.path.parent == study.locate(folder)]
    if not any(file.path.exists() for file in files):
        return []
    verify(files)
    return [file.path for file in files]


def verify(files: list[PinnedFile]) -> None:
    faulty = [file.path for file in files if not file.is_intact()]
    if faulty:
        fault = "differs from its checksum" if faulty[0].exists() else "is missing"
        raise HeldOutError(
            f"{faulty[0]} {fault} ({len(faulty)} of {len(files)} files need downloading). "
            "Run `heldout download`, or set HELDOUT_DATA to the folder that holds them."
        )


def download(files: list[PinnedFile]) -> None:
    pooch.get_logger().setLevel("WARNING")
    for file in tqdm([file for file in files if not file.is_intact()], "Downloading", unit="file"):
        try:
            pooch.retrieve(file.url, f"sha256:{file.checksum}", file.path.name, file.path.parent)
        except (OSError, ValueError) as error:
            raise HeldOutError(
                f"Could not download {file.url}: {error}\nFinished files are kept; run it again."
            ) from None
