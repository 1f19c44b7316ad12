"""What a replay needs from its own user: consent, and copies of what the pack leaves out.

A path in a pack's params only tells that there was one. It is never opened.
"""

import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.packs.portable import text_digest
from schemas.data import DatasetEntry
from schemas.pack import Pack
from schemas.params import Params


def data_key(dataset: str) -> str:
    return f"datasets.{dataset}.path"


@dataclass
class Supplies:
    given: Mapping[str, Path]  # absolute, by the key in the params that each stands for
    accepted: Collection[str]
    _wanted: dict[str, str] = field(default_factory=dict)  # each key that was asked for, with its option
    _unaccepted: list[str] = field(default_factory=list)

    def with_own_data(self, params: Params, pack: Pack) -> Params:
        entries = {
            name: self._entry(name, entry, inside=pack.datasets[name].held == "clear")
            for name, entry in params.datasets.items()
        }
        return params.model_copy(update={"datasets": entries})

    def own_file(self, key: str, pack: Pack) -> Path | None:
        """Return the user's copy of a file that the pack leaves out, once its hash has been checked."""
        file = self._path(key, f"--path {shlex.quote(key)}=PATH")
        if file and (not file.is_file() or text_digest(file) != pack.asked.get(key)):
            raise MedreproError(f"{file} is not the file that the study had as {key}. Ask its authors for theirs.")
        return file

    def require_all(self) -> None:
        """Raise one error that names everything that is lacking."""
        lacking = [option for key, option in self._wanted.items() if key not in self.given]
        consents = [f"--accept {shlex.quote(licence)}" for licence in dict.fromkeys(self._unaccepted)]
        needs = [f"name your own copy of what it leaves out with {' '.join(lacking)}"] if lacking else []
        needs += [f"read its data's terms and add {' '.join(consents)}"] if consents else []
        if needs:
            raise MedreproError(f"To replay this pack, {', and '.join(needs)}")
        if spare := sorted(self.given.keys() - self._wanted.keys()):
            raise MedreproError(f"The replay has no use for a path as {spare[0]}. Leave that option out.")

    def _entry(self, name: str, entry: DatasetEntry, *, inside: bool) -> DatasetEntry:
        terms = entry.terms
        if terms.access != "open" and terms.licence not in self.accepted:
            self._unaccepted.append(terms.licence)
        if inside or not terms.takes_path:
            return entry.model_copy(update={"path": None, "image_roots": None})
        path, roots = self._path(data_key(name), f"--data {name}=PATH"), {}
        for source in entry.image_roots or {}:
            key = f"datasets.{name}.image_roots.{source}"
            if root := self._path(key, f"--path {shlex.quote(key)}=PATH"):
                roots[source] = str(root)
        return entry.model_copy(update={"path": path and str(path), "image_roots": roots or None})

    def _path(self, key: str, option: str) -> Path | None:
        self._wanted[key] = option
        if (path := self.given.get(key)) and not path.exists():
            raise MedreproError(f"There is nothing at {path}. Mend the path in {option}.")
        return path
