"""Files that come with medrepro, such as prompts and templates.

Name each by a literal path in the repository: `medrepro.study.fingerprints` finds a stage's files by those literals.
"""

from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[1]
IN_WHEEL = "medrepro/carried-files"  # no package name, so that nothing in it can be imported under two names
_CARRIED = LIBRARY.parent / IN_WHEEL
# The folder that holds `stages`, `schemas`, `reports` and `studies`. In a checkout, that is the checkout itself.
ROOT = _CARRIED if _CARRIED.is_dir() else LIBRARY.parent
PACKAGES = ("medrepro", "reports", "schemas", "stages")
STUDY_FILES = (".gitignore", ".gitattributes", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "prompts/README.md")
_MADE = ("reports/out/", "reports/private/")  # by a study that ran in the checkout


def resource(name: str) -> Path:
    """Return where the file or folder with this path in the repository is installed."""
    return (LIBRARY.parent if name.partition("/")[0] == LIBRARY.name else ROOT) / name


def files_in(name: str, place: Path | None = None) -> list[str]:
    """List a file, or the files in a folder, without what running the code or opening it in an editor leaves there."""
    place, litter = place or resource(name), (".", "__pycache__", _CARRIED.name)
    found = (file.relative_to(place) for file in place.rglob("*") if file.is_file())
    names = (f"{name}/{file.as_posix()}" for file in found if not any(part.startswith(litter) for part in file.parts))
    return [name] if place.is_file() else sorted(each for each in names if not each.startswith(_MADE))
