"""Opening input files, compressed or not, and refusing what is too large to read."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
lazy from bs4 import UnicodeDammit

from heldout.errors import HeldOutError

MAX_BYTES = 4 * 2**30
MAX_JSON_BYTES = 2**29
# Peak memory for each byte of input, as measured and rounded up. A table's cells seldom repeat.
COUNTS_MEMORY, TABLE_MEMORY, JSON_MEMORY = 2.5, 6, 6
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _open_zip(path: Path, mode: str) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise HeldOutError(f"{path}: an archive of {len(names)} files. Unpack it.")
        return archive.open(names[0])


COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
COMPRESSED[".zip"] = _open_zip


def plain_name(path: Path) -> Path:
    """The name without the suffix of its compression."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    if not path.is_file():
        raise HeldOutError(f"{path}: no such file.")
    try:
        with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise HeldOutError(f"{path}: cannot be read, or is cut off: {error}.") from None


def decode(content: bytes) -> str:
    if content.isascii():  # which spares most runs the import
        return content.decode()
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""


def unpacked_size(path: Path) -> int:
    """In bytes. Counting stops once it is past the limit."""
    with opened(path) as file:
        if plain_name(path) == path:
            return path.stat().st_size
        size = 0
        while size <= MAX_BYTES and (block := file.read(2**22)):
            size += len(block)
        return size


def check_size(paths: Sequence[Path], memory_a_byte: float = COUNTS_MEMORY) -> None:
    name = str(paths[0]) if len(paths) == 1 else "The input"
    size = 0
    for path in paths:
        size += unpacked_size(path)
        if size > MAX_BYTES:
            raise HeldOutError(
                f"{name} is past the limit of {MAX_BYTES // 2**30} GiB, unpacked. Use a shorter "
                "period or fewer countries."
            )
    check_memory(name, size * memory_a_byte)


def check_memory(name: str, needed: float) -> None:
    """The system ends a process that outgrows a container's memory without a word, so ask first."""
    process = psutil.Process()
    used = process.memory_info()
    room = [psutil.virtual_memory().available + psutil.swap_memory().free]
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            room.append(int(Path(limit).read_text()) - used.rss)
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - used.vms)
    free = max(min(room), 0)
    if needed > free:
        raise HeldOutError(
            f"{name} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} "
            "GB is free. Use a shorter period or fewer countries."
        )
