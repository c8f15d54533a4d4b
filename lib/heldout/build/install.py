"""Puts a finished book in its folder, touching only files that a build wrote there."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from heldout.errors import HeldOutError
from heldout.files import write_whole
from heldout.paths import cache_folder
from heldout.sources.discovery import BOOK_MANIFEST

_INCOMING = ".incoming-"


def read_manifest(out: Path) -> dict[str, Any]:
    """The `files` that builds wrote in `out`, and the `signatures` of the chapters there."""
    if not (out / BOOK_MANIFEST).is_file():
        return {"files": [], "signatures": {}}
    try:
        manifest = json.loads((out / BOOK_MANIFEST).read_text("utf-8"))
        return {"files": list(manifest["files"]), "signatures": dict(manifest["signatures"])}
    except ValueError, KeyError, TypeError:
        raise HeldOutError(f"{out / BOOK_MANIFEST} is damaged. Choose another --out.") from None


def refuse_to_overwrite(out: Path, files: Iterable[str]) -> None:
    ours = set(read_manifest(out)["files"])
    for name in files:
        target = out / name
        in_the_way = [folder for folder in target.parents if folder.is_file()]
        if target.is_dir() or (name not in ours and (target.exists() or target.is_symlink())):
            in_the_way.append(target)
        if in_the_way:
            raise HeldOutError(
                f"{in_the_way[0]} is in the book's way, and no build wrote it. Move it, or choose "
                "another --out."
            )


def install(site: Path, out: Path, signatures: dict[str, str], protect: bool = True) -> None:
    files = sorted(path.relative_to(site).as_posix() for path in site.rglob("*") if path.is_file())
    if protect:
        refuse_to_overwrite(out, files)
    out.mkdir(parents=True, exist_ok=True)
    lock = hashlib.sha256(bytes(out.resolve())).hexdigest()
    with FileLock(cache_folder() / "locks" / lock):
        # No other build is writing here, so these were left by one that was killed.
        for left in out.glob(f"{_INCOMING}{'[a-z0-9_]' * 8}"):
            shutil.rmtree(left, ignore_errors=True)
        # The slow copy goes beside the old book. Only quick renames touch the book itself, and
        # they run in a thread, which an interrupt does not stop half way.
        with tempfile.TemporaryDirectory(dir=out, prefix=_INCOMING) as incoming:
            shutil.copytree(site, incoming, dirs_exist_ok=True, copy_function=shutil.copyfile)
            with ThreadPoolExecutor(1) as thread:
                thread.submit(_swap_in, Path(incoming), out, files, signatures).result()


def _swap_in(incoming: Path, out: Path, files: list[str], signatures: dict[str, str]) -> None:
    stale = sorted(set(read_manifest(out)["files"]) - set(files))
    write_whole(out / BOOK_MANIFEST, json.dumps({"files": files + stale, "signatures": {}}))
    for name in files:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (incoming / name).replace(out / name)
    for name in stale:
        if (out / name).parent.resolve().is_relative_to(out.resolve()) and not (
            out / name
        ).is_dir():
            (out / name).unlink(missing_ok=True)
            with suppress(OSError):
                (out / name).parent.rmdir()
    write_whole(out / BOOK_MANIFEST, json.dumps({"files": files, "signatures": signatures}))
