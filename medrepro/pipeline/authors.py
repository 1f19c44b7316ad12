"""Reads the prompts in a paper's repository as data. None of its code is run."""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.hashing import digest
from medrepro.pipeline import paths
from schemas.authors import AuthorsPrompts


@dataclass(frozen=True, kw_only=True)
class Repository:
    url: str
    commit: str
    files: Sequence[str]
    texts_in: Callable[[ast.Module], Mapping[str, str]]
    digest: str  # of all the texts at that commit

    def prompts(self, source: str | AuthorsPrompts) -> AuthorsPrompts:
        """Return the prompts in a copy of the repository, or in a pack, if they are those of the pinned commit."""
        found = source if isinstance(source, AuthorsPrompts) else self._read(Path(source).expanduser())
        if digest(found.texts) != self.digest:
            raise MedreproError(f"its prompts are not those of commit {self.commit}. {self._remedy}")
        return found

    def _read(self, folder: Path) -> AuthorsPrompts:
        texts: dict[str, str] = {}
        for file in (folder / name for name in self.files):
            try:
                texts |= self.texts_in(ast.parse(file.read_bytes()))
            except OSError as error:
                raise MedreproError(f"cannot read {file}: {error.strerror}. {self._remedy}") from error
            except (SyntaxError, ValueError, RecursionError) as error:
                raise MedreproError(f"{file} is not Python. {self._remedy}") from error
        return AuthorsPrompts(texts=texts)

    @property
    def _remedy(self) -> str:
        return f"Name a copy of {self.url} at that commit, such as {self.url}/archive/{self.commit}.zip unpacks to"


def read_authors_prompts(protocol: str) -> Mapping[str, str]:
    """Return the prompts that `check` has read for a protocol."""
    return AuthorsPrompts.read(paths.authors_prompts(protocol)).texts


def constants(module: ast.Module) -> dict[str, str]:
    """Return a module's names for texts: literals, other such names, and sums of those."""
    found: dict[str, str] = {}

    def pieces(node: ast.expr) -> Iterator[object]:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            yield from [*pieces(node.left), *pieces(node.right)]
        else:
            yield found.get(node.id) if isinstance(node, ast.Name) else getattr(node, "value", None)

    for line in module.body:
        if isinstance(line, ast.Assign) and isinstance(name := line.targets[0], ast.Name):
            parts = list(pieces(line.value))
            if all(isinstance(part, str) for part in parts):
                found[name.id] = "".join(map(str, parts))
    return found
