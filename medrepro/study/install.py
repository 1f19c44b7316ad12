"""Which medrepro a study was made with, and the links through which DVC notices that the installed code has changed."""

import shutil
from importlib.metadata import version
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.resources import PACKAGES, resource
from medrepro.pipeline import paths

COPIED = "0.1.0"  # the release that wrote a copy of its code into each study, and no pin
COPIED_COMMAND = "python -m stages "
CODE_LINKS = {paths.link("code", package): package for package in PACKAGES}
OWN_LINKS = paths.link("own-code")


def installed_version() -> str:
    return version("medrepro")


def holds_copied_code() -> bool:
    return paths.PIPELINE.is_file() and f"{COPIED_COMMAND}check".encode() in paths.PIPELINE.read_bytes()


def pinned_version() -> str:
    """Return the version that the study in this folder is pinned to. A checkout of medrepro has no pin."""
    if holds_copied_code():
        return COPIED
    return paths.PIN.read_text("utf-8-sig", "replace").strip()[:40] if paths.PIN.is_file() else installed_version()


def require_pinned_version() -> None:
    if (pinned := pinned_version()) != installed_version():
        raise MedreproError(
            f"This study is pinned to medrepro {pinned}, and {installed_version()} is installed. Install that version, "
            "or run `medrepro upgrade`, which first says what would rerun and what it would cost."
        )


def watch_code(own_files: list[Path]) -> None:
    """Link the installed code and the study's own into .sources/. They are outputs of `check`, which an edit reruns."""
    for link, package in CODE_LINKS.items():
        link.symlink_to(resource(package))
    OWN_LINKS.mkdir()
    (OWN_LINKS / "README").write_text("Links to the study's own detectors and protocols.\n")
    for number, file in enumerate(own_files):
        (OWN_LINKS / f"{number}-{file.stem}").symlink_to("../.." / file)


def forget_another_install() -> bool:
    """Make `check` stale if its links lead to another install, or were turned into copies, and say whether it did."""
    link = paths.link("code", "stages")
    if another := link.exists() and link.resolve() != resource("stages").resolve():
        link.unlink() if link.is_symlink() else shutil.rmtree(link)
    return another


def is_code_link(path: str) -> bool:
    return Path(path) in (*CODE_LINKS, OWN_LINKS)
