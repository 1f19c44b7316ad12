"""Which of CheXpert's labels a report asserts or suspects: by our phrase lists, or by the user's own function."""

import runpy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.config import suggest
from medrepro.files.hashing import file_digest
from stages.traps import phrases

NO_FINDING = "No Finding"
LABELS = [NO_FINDING, *phrases.PHRASES]


@dataclass(frozen=True)
class Labeller:
    name: str
    label: Callable[[str], list[str]]


def checked_labels(names: Iterable[object], where: str) -> list[str]:
    known = {label.casefold(): label for label in LABELS}
    found = set()
    for name in (" ".join(str(name).split()) for name in names):
        if name.casefold() not in known:
            raise MedreproError(f"{where}: '{name}' is not one of CheXpert's labels, {suggest(name, LABELS)}")
        found.add(known[name.casefold()])
    return sorted(found)


def load_labeller(link: Path) -> Labeller:
    """Load `label(report)` from the Python file that params.yaml names, or else use our phrase lists."""
    if not link.is_file():
        return Labeller(f"medrepro phrase lists v{phrases.VERSION}", lambda text: sorted(phrases.findings(text)))
    file = link.resolve()
    where = f"traps.labeller ({file.name})"
    try:
        function = runpy.run_path(str(file))["label"]
    except Exception as error:
        raise MedreproError(f"{where}: cannot take `label(report)` from it: {error!r}") from error

    def label(text: str) -> list[str]:
        try:
            names = function(text)
        except Exception as error:
            raise MedreproError(f"{where} failed on a report: {error!r}") from error
        if not isinstance(names, list | set | frozenset | tuple):  # a dict's keys would all count as findings
            raise MedreproError(f"{where} gave a {type(names).__name__}. It must give a list of the labels it finds.")
        return checked_labels(names, where)

    return Labeller(f"{file.name} (sha256 {file_digest(file)[:12]})", label)
