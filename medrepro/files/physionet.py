"""A credentialed PhysioNet project, fetched by `wget`: the server takes a password from no other client.

The credentials reach `wget` inside the URLs on its standard input, so they are in no argument or file, and follow no
redirect to another host. Its output is dropped, and no message names a listed file: those names are part of the data.
"""

import netrc
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import quote, urlsplit

from tqdm import tqdm

from medrepro.files.downloads import claim, require_online
from medrepro.files.hashing import file_digest
from medrepro.files.hub import DownloadError

SUMS = "SHA256SUMS.txt"
_VERIFIED = ".verified"
_USER, _PASSWORD = "PHYSIONET_USERNAME", "PHYSIONET_PASSWORD"
_BATCH = 25  # files per run of wget, which goes on to the end of its list after a failure
_FLAGS = (
    "--no-config --no-netrc --no-hsts --no-iri --quiet --continue --tries=3 --waitretry=0 --timeout=60 "
    "--force-directories --no-host-directories --restrict-file-names=nocontrol --input-file=-"
)
_FAILURES = {
    3: "it could not write a file. Check the free space",
    4: "the connection failed. Run again to carry on from where it stopped",
    5: "the server's certificate could not be verified",
    6: f"the user name or password was refused. Check {_USER} and {_PASSWORD}, or your .netrc",
    8: "the server refused a file. Check that your account is credentialed and has signed the project's agreement",
}


def download_faults(url: str, folder: Path) -> Iterator[str]:
    """What `mirror` would lack. A finished download needs nothing."""
    if (folder / _VERIFIED).exists() and all((folder / name).exists() for name in [SUMS, *_listed(folder)]):
        return
    if not shutil.which("wget"):
        yield "the download needs wget. Install it, or give the `path` of a copy"
    if not _credentials(url):
        yield (
            f"the download needs your PhysioNet login. Set {_USER} and {_PASSWORD}, or add `machine "
            f"{urlsplit(url).hostname} login NAME password PASSWORD` to ~/.netrc (mode 600), or give the `path` of "
            "a copy"
        )


def mirror(url: str, folder: Path) -> Path:
    """Bring `folder` in line with the project's list of checksums, fetching only what is missing or differs."""
    if not (folder / _VERIFIED).exists():
        require_online(url)
    with claim(folder):
        if (folder / _VERIFIED).exists() and _listed(folder) and not _lacking(folder, _listed(folder)):
            return folder
        require_online(url)
        (folder / _VERIFIED).unlink(missing_ok=True)
        if faults := list(download_faults(url, folder)):
            raise DownloadError(f"Cannot download {url}: {'; '.join(faults)}.")
        (folder / SUMS).unlink(missing_ok=True)
        _wget(url, folder, [SUMS])  # alone, so that a wrong password is not tried on every file
        if not (sums := _listed(folder)):
            raise DownloadError(f"{url}{SUMS} is not a list of checksums for files inside the project.")
        lacking = _lacking(folder, sums)
        for _ in range(2):  # a resumed file may have had a damaged start
            for at in tqdm(range(0, len(lacking), _BATCH), desc="downloading", leave=False, disable=None):
                _wget(url, folder, lacking[at : at + _BATCH])
            lacking = _lacking(folder, {name: sums[name] for name in lacking})
            for name in lacking:
                (folder / name).unlink(missing_ok=True)
        if lacking:
            raise DownloadError(
                f"{len(lacking)} of the files from {url} failed their checksums twice, and were deleted. The first is "
                f"entry {list(sums).index(lacking[0]) + 1} of {folder / SUMS}. Run again, or give a `path`."
            )
        (folder / _VERIFIED).touch()
    return folder


def _listed(folder: Path) -> dict[str, str]:
    """Each file's checksum. Empty if the list is missing or malformed, or names a file outside the folder."""
    sums = {}
    text = (folder / SUMS).read_text(encoding="utf-8", errors="replace") if (folder / SUMS).exists() else ""
    for line in filter(str.strip, text.splitlines()):
        match = re.fullmatch(r"([0-9a-fA-F]{64}) [ *]?([^/\0][^\0]*)", line)
        if not match or ".." in (name := PurePosixPath(match[2])).parts or name.is_absolute():
            return {}
        sums[str(name)] = match[1].lower()
    sums.pop(SUMS, None)
    return sums


def _lacking(folder: Path, sums: dict[str, str]) -> list[str]:
    return [name for name in sums if not (folder / name).is_file() or file_digest(folder / name) != sums[name]]


def _credentials(url: str) -> tuple[str, str] | None:
    user, password = os.environ.get(_USER, ""), os.environ.get(_PASSWORD, "")
    if not (user and password):
        try:
            user, _, password = netrc.netrc(os.environ.get("NETRC")).hosts[urlsplit(url).hostname or ""]
        except (OSError, KeyError, ValueError, netrc.NetrcParseError):  # the last would quote the file
            return None
    return (user, password) if user and password else None


def _wget(url: str, folder: Path, names: Sequence[str]) -> None:
    parts = urlsplit(url)
    login = ":".join(quote(word, safe="") for word in _credentials(url) or ())
    base = parts._replace(netloc=f"{login}@{parts.netloc}").geturl()
    status = subprocess.run(
        ["wget", *_FLAGS.split(), f"--cut-dirs={parts.path.count('/') - 1}"],
        input="".join(f"{base}{quote(name)}\n" for name in names).encode(),
        cwd=folder,
        capture_output=True,
    ).returncode
    if status:
        raise DownloadError(f"wget cannot download {url}: {_FAILURES.get(status, f'it ended with status {status}')}.")
