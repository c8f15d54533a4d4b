import hashlib
from functools import partial
from http.server import SimpleHTTPRequestHandler
from urllib.parse import urlsplit

import pytest

from heldout.errors import HeldOutError
from heldout.files import sha256
from heldout.sources.download import (
    PinnedFile,
    download,
    events_checksum,
    optional_files,
    pinned_files,
    verify,
)
from heldout.sources.studies import load_study
from support import checked, contents, serving, write


def test_pinned_files_are_fetched_checked_and_repaired(tmp_path):
    checksum = hashlib.sha256(write(tmp_path / "remote/#a b.csv", "rows").read_bytes()).hexdigest()
    with serving(partial(SimpleHTTPRequestHandler, directory=tmp_path / "remote")) as origin:
        good = PinnedFile(tmp_path / "raw/a.csv", f"{origin}/%23a%20b.csv", checksum)
        write(good.path, "damaged")
        with pytest.raises(HeldOutError, match="differs from its checksum"):
            verify([good])
        download([good])
        for bad in (
            PinnedFile(tmp_path / "raw/b.csv", good.url, "0" * 64),
            PinnedFile(tmp_path / "raw/c.csv", f"{origin}/gone", checksum),
        ):
            with pytest.raises(HeldOutError, match="Could not download"):
                download([bad])
    download([good])  # nothing is asked for once it is whole
    assert list(contents(tmp_path / "raw").values()) == [b"rows\n"]


def test_every_file_of_the_study_has_an_address_at_a_fixed_commit():
    urls = [urlsplit(file.url) for file in pinned_files("ooni-2022")]
    assert len(set(urls)) == 2 * 198 + 248 + 6
    assert all(len(url.path.split("/")[3]) == 40 and not url.fragment for url in urls)


def test_a_list_is_known_by_its_events(tmp_path):
    whole = write(tmp_path / "whole.csv", "country,start,end,story", "Iran,2022-03-14,,Long")
    copy = PinnedFile(tmp_path / "copy.csv", "", "0" * 64, events_checksum(whole))
    for row, is_intact in (("IR,2022-03-14,", True), ("IR,2022-03-15,", False), ("IR,20", False)):
        write(copy.path, "country,start,end", row)
        assert copy.is_intact() == is_intact


def test_a_study_needs_only_the_pinned_files_that_it_names(tmp_path, monkeypatch, real_data):
    for name in ("ooni-2022/cir", "keepiton/stop-2022.csv"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).symlink_to(real_data / name)
    monkeypatch.setenv("HELDOUT_DATA", str(tmp_path))
    lines = ['checksums = "ooni-2022"', 'exports = ["ooni-2022/cir"]']
    study = write(tmp_path / "mine.toml", "[data]", *lines, 'incidents = "keepiton/stop-2022.csv"')
    assert checked(study)["incidents"]["periods"] == [["2022-01-01", "2022-12-31"]]
    with pytest.raises(HeldOutError, match="is missing"):
        checked("ooni-2022")


def test_optional_files_come_with_the_download_and_may_be_absent_but_not_half(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("HELDOUT_DATA", str(tmp_path / "raw"))
    study, remote = load_study("ooni-2022"), write(tmp_path / "remote/rows", "rows")
    pinned = pinned_files("ooni-2022")
    assert optional_files(study, "tor-relay") == []
    with serving(partial(SimpleHTTPRequestHandler, directory=remote.parent)) as origin:
        relay = [file for file in pinned if file.path.parent.name == "tor-relay"]
        served = [PinnedFile(file.path, f"{origin}/rows", sha256(remote)) for file in relay[:2]]
        listing = [file for file in pinned if file not in relay] + served
        monkeypatch.setattr("heldout.sources.download.pinned_files", lambda name: listing)
        download(served[:1])
        with pytest.raises(HeldOutError, match="is missing"):
            optional_files(study, "tor-relay")
        download(served)
    assert optional_files(study, "tor-relay") == [file.path for file in served]
    assert optional_files(study, "ioda") == []
    for other in (load_study("ooni-2022", {"data.incidents": remote}), load_study("simulated")):
        assert optional_files(other, "tor-relay") == []
