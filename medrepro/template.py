"""What a new study starts with. A wheel carries it inside this package; in a checkout it is the checkout itself."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from medrepro.errors import MedreproError

IN_WHEEL = "medrepro/_template"
_LIBRARY = Path(__file__).resolve().parent
_PARTS = [
    *("dvc.yaml", "params.yaml", "studies", "stages", "schemas", "reports", "docs", "constraints.txt"),
    *(".gitignore", ".gitattributes", ".dvcignore", ".dvc/config", ".dvc/.gitignore"),
]
_MADE = ("reports/out", "reports/private", IN_WHEEL)


def root() -> Path:
    """The installed dvc.yaml, stages and templates lie here."""
    carried = _LIBRARY.parent / IN_WHEEL
    return carried if carried.is_dir() else _LIBRARY.parent


def source_files(folder: Path, *parts: str) -> Iterator[Path]:
    """Relative to the folder, without what running the code or opening it in an editor leaves there."""
    for part in parts:
        if not (folder / part).is_dir():
            yield Path(part)
        for path in sorted((folder / part).rglob("*")):
            name = path.relative_to(folder)
            litter = any(word.startswith((".", "__pycache__")) for word in name.parts)
            if path.is_file() and not litter and not any(map(name.is_relative_to, _MADE)):
                yield name


def files() -> dict[Path, Path]:
    """By their place in a study. The library is not among them."""
    return {name: root() / name for name in source_files(root(), *_PARTS)}


def require_empty(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MedreproError(f"{folder} is in the way. Name a folder that is new or empty.")


def write_study(folder: Path) -> None:
    """It gets a copy of the library too, so that it holds all the code that its lock file hashes."""
    from dulwich.repo import Repo  # here, since the build reads this module with no dependency installed

    require_empty(folder)
    library = {name: _LIBRARY.parent / name for name in source_files(_LIBRARY.parent, _LIBRARY.name)}
    for name, source in (files() | library | {Path("README.md"): _LIBRARY / "study_readme.md"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    # Even inside another repository: DVC refuses to work in a folder that git ignores.
    Repo.init(str(folder)).close()
