"""The copy of its code that medrepro 0.1.0 wrote into each study, and what the user has changed in it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from medrepro.files.hashing import md5
from medrepro.files.resources import PACKAGES, files_in, resource
from medrepro.provenance.terminal import some
from medrepro.study.install import COPIED, holds_copied_code, installed_version, pinned_version


@dataclass(frozen=True)
class Copy:
    unchanged: list[Path]
    edited: list[Path]
    added: list[Path]

    @property
    def changed_code(self) -> list[Path]:
        """List the files whose edit or addition can change what the copy computes, but for its prompts."""
        return [f for f in sorted(self.edited + self.added) if f.parts[0] in PACKAGES and not is_prompt(f)]


def is_prompt(file: Path) -> bool:
    """Tell whether a file is a template in one of the folders of prompts that a study can override."""
    return file.suffix == ".j2" and file.parts[2:3] == ("prompts",) and resource("/".join(file.parts[:3])).is_dir()


def read_copy() -> Copy:
    lines = resource("medrepro/provenance/copied.md5").read_text().splitlines()
    released = {Path(name): value for value, name in map(str.split, lines)}
    present = [file for file in released if file.is_file()]
    unchanged = [file for file in present if released[file] in _hashes(file.read_bytes())]
    found = (Path(name) for package in PACKAGES for name in files_in(package, Path(package)))
    return Copy(unchanged, sorted({*present} - {*unchanged}), [file for file in found if file not in released])


def _hashes(content: bytes) -> tuple[str, str]:
    return md5(content), md5(content.replace(b"\r\n", b"\n"))  # git may have changed the line ends


def unchecked() -> Iterator[str]:
    """Say what the installed code cannot check in a study that other code ran."""
    if holds_copied_code() and (changed := read_copy().changed_code):
        names = some(list(map(str, changed)))
        yield f"what the study's changes to medrepro {COPIED} do ({names}); --run-study-code lets its copy check it"
    elif not holds_copied_code() and pinned_version() != installed_version():
        yield f"the code of medrepro {pinned_version()}, which ran the study; {installed_version()} is installed"
