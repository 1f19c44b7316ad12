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


def resource(name: str) -> Path:
    """Return where the file or folder with this path in the repository is installed."""
    return (LIBRARY.parent if name.partition("/")[0] == LIBRARY.name else ROOT) / name
