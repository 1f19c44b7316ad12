"""The real download code, with real wget, against servers on loopback."""

import hashlib
import shutil
import subprocess

import httpx2
import pytest

from medrepro.files.downloads import fetch
from medrepro.files.hub import DownloadError
from medrepro.files.physionet import mirror
from tests.hub import Files, running
from tests.ingesting import faults, ingested, repin
from tests.medvh_tree import build_tree

pytestmark = pytest.mark.usefixtures("study")
needs_wget = pytest.mark.skipif(not shutil.which("wget"), reason="wget is not installed")

PASSWORD = "p@ss:w/ord #ü%41"
MEDVH = {"source": "medvh", "accept": "physionet-credentialed-1.5.0"}
PROJECT = "/files/medvh/1.0.1/"
DATA = bytes(range(256)) * 400


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    settings = {"MEDREPRO_CACHE": tmp_path / "cache", "NETRC": tmp_path / "netrc", "no_proxy": "127.0.0.1"}
    for name, value in (settings | {"PHYSIONET_USERNAME": "me", "PHYSIONET_PASSWORD": PASSWORD}).items():
        monkeypatch.setenv(name, str(value))
    with running(Files()) as files:
        repin(monkeypatch, "medvh", urls={"medvh": files.url + PROJECT})
        yield files


def publish(server, files):
    server.login = f"me:{PASSWORD}"
    sums = "".join(f"{hashlib.sha256(data).hexdigest()} {name}\n" for name, data in files.items())
    for name, data in (files | {"SHA256SUMS.txt": sums.encode()}).items():
        server.serve(PROJECT + name, data)
    return server.url + PROJECT


@needs_wget
def test_medvh_downloads_privately_and_then_needs_no_login(server, tmp_path, monkeypatch, capfd):
    tree = build_tree(tmp_path, "physionet", "a mark é")
    top = tree.root.parent
    publish(server, {p.relative_to(top).as_posix(): p.read_bytes() for p in top.rglob("*") if p.is_file()})
    commands, run = [], subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda words, **more: commands.append(words) or run(words, **more))
    assert not faults(MEDVH)
    downloaded = ingested(MEDVH)
    assert downloaded.items == ingested(tree.entry).items
    assert (tmp_path / "cache/medvh").stat().st_mode & 0o777 == 0o700
    shown = f"{commands} {capfd.readouterr()}"
    assert not [word for word in ("p@ss", "p%40ss", "a mark") if word in shown]
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not [word for word in (b"p@ss", b"p%40ss") if word in written]

    server.asked.clear()
    monkeypatch.delenv("PHYSIONET_PASSWORD")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert (faults(MEDVH), ingested(MEDVH, tasks=["report"]).manifest.items, server.asked) == ([], {"test": 4}, [])
    next((tmp_path / "cache").rglob("*.jpg")).unlink()
    assert len(faults(MEDVH)) == 2


def test_a_missing_login_or_wget_is_a_fault_that_says_what_to_do(server, tmp_path, monkeypatch):
    monkeypatch.delenv("PHYSIONET_PASSWORD")
    monkeypatch.setenv("PATH", "")
    (tmp_path / "netrc").write_text("default login other password secret\n")
    wget, login = faults(MEDVH)
    assert "needs wget. Install it" in wget
    assert "Set PHYSIONET_USERNAME and PHYSIONET_PASSWORD" in login
    assert not faults(MEDVH | {"path": "a-copy"})
    assert not server.asked


@needs_wget
def test_a_wrong_password_stops_at_the_first_file_and_netrc_serves_too(server, tmp_path, monkeypatch):
    url = publish(server, {"a.jpg": DATA})
    server.login = "me:other"
    with pytest.raises(DownloadError, match="user name or password was refused") as error:
        mirror(url, tmp_path / "copy")
    assert PASSWORD not in str(error.value)
    assert set(server.asked) == {f"{PROJECT}SHA256SUMS.txt"}
    monkeypatch.delenv("PHYSIONET_PASSWORD")
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password other\n")
    assert (mirror(url, tmp_path / "copy") / "a.jpg").read_bytes() == DATA


@needs_wget
def test_wget_carries_on_after_a_cut_and_mends_a_damaged_file(server, tmp_path):
    url = publish(server, {"a.jpg": DATA, "b/c.jpg": DATA})
    server.cuts[f"{PROJECT}b/c.jpg"] = 3
    with pytest.raises(DownloadError, match="Run again to carry on"):
        mirror(url, tmp_path / "copy")
    server.sent.clear()
    assert (mirror(url, tmp_path / "copy") / "b/c.jpg").read_bytes() == DATA
    assert server.sent[1:] == [(f"{PROJECT}b/c.jpg", len(DATA) * 7 // 8)]
    (tmp_path / "copy/a.jpg").write_bytes(b"damaged")
    assert (mirror(url, tmp_path / "copy") / "a.jpg").read_bytes() == DATA


@needs_wget
def test_a_bad_checksum_or_a_name_that_climbs_is_refused(server, tmp_path):
    url = publish(server, {"a.jpg": DATA, "secret.jpg": DATA})
    server.serve(f"{PROJECT}secret.jpg", DATA[::-1])
    with pytest.raises(DownloadError, match=r"1 of the files .* failed their checksums.* entry 2 of") as error:
        mirror(url, tmp_path / "cache/medvh")
    assert "secret" not in str(error.value)
    assert [path.name for path in tmp_path.glob("cache/medvh/*.jpg")] == ["a.jpg"]
    publish(server, {"../a.jpg": DATA})
    with pytest.raises(DownloadError, match="not a list of checksums for files inside"):
        mirror(url, tmp_path / "cache/medvh")


@pytest.mark.parametrize("ranges", [True, False])
def test_a_plain_download_carries_on_after_a_cut(server, tmp_path, ranges):
    server.serve("/a", DATA)
    server.cuts["/a"], server.ranges, path = 3, ranges, tmp_path / "cache/a"
    with pytest.raises(DownloadError, match="Run again to carry on"):
        fetch(f"{server.url}/a", path, lambda part: part.read_bytes() == DATA)
    assert not path.exists()
    fetch(f"{server.url}/a", path, lambda part: part.read_bytes() == DATA)
    assert (path.read_bytes(), server.sent[-1]) == (DATA, ("/a", len(DATA) * 7 // 8 * ranges))


def test_offline_opens_no_connection(server, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(DownloadError, match="HF_HUB_OFFLINE"):
        ingested(MEDVH)
    with pytest.raises(DownloadError, match="HF_HUB_OFFLINE"):
        fetch(f"{server.url}/a", tmp_path / "cache/a", bool)
    assert not server.asked
    assert not (tmp_path / "cache").exists()


def test_a_certificate_that_cannot_be_verified_is_not_tried_again(server, tmp_path, monkeypatch):
    tries = []

    def unverified(url, _):
        tries.append(url)
        raise httpx2.ConnectError("[SSL: CERTIFICATE_VERIFY_FAILED] unable to get local issuer certificate")

    monkeypatch.setattr("medrepro.files.downloads._continue", unverified)
    with pytest.raises(DownloadError, match=r"trying again will not help.*give your copy as the `path`"):
        fetch(f"{server.url}/a.zip", tmp_path / "cache/a.zip", lambda _: True)
    assert len(tries) == 1
