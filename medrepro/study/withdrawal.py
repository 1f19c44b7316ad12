"""Takes back a report that shows examples of a data set which has since been marked as not to be shared."""

import json
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from medrepro.pipeline import paths
from medrepro.pipeline.last_report import set_report_aside
from schemas.data import Source
from schemas.params import Params

_SHELF = re.compile(rb'"model":"([^"]+)","dataset":"([^"]+)","total":')  # in the data of the page's example browser


def withdraw_report(params: Params) -> None:
    """Move such a report to its private place, and delete its page from the DVC cache, where `dvc push` reads it."""
    terms = {name: entry.terms for name, entry in params.datasets.items() if entry.source in Source.names()}
    closed = {name for name in terms if not terms[name].redistributable or terms[name].access == "credentialed"}

    def exposes(page: Path) -> bool:
        shelves = _SHELF.findall(page.read_bytes()) if closed and page.is_file() else []
        return any(closed & {dataset.decode(), params.trained_on.get(model.decode())} for model, dataset in shelves)

    if exposes(paths.REPORT / "index.html"):
        set_report_aside()
        print(
            f"warning: the report showed rows that may no longer be shared, so it was taken out of {paths.REPORT} and "
            "the DVC cache. If you have pushed or sent it before, delete those copies yourself.",
            file=sys.stderr,
        )
    if exposes(paths.LAST_REPORT / "index.html"):
        _delete_cached_pages(exposes)


def _delete_cached_pages(exposes: Callable[[Path], bool]) -> None:
    """Those of earlier runs go too, since `dvc push` can send other commits and the run cache."""
    from dvc.repo import Repo  # slow to import

    if not Path(".dvc").is_dir():
        return
    with Repo(config={"core": {"no_scm": True}}) as repo:
        cache = Path(repo.cache.local.path)
    for listing in cache.glob("*/*.dir"):
        with suppress(ValueError):  # a damaged listing leads to no page
            pages = [entry["md5"] for entry in json.loads(listing.read_bytes()) if entry["relpath"] == "index.html"]
            for page in filter(exposes, (cache / value[:2] / value[2:] for value in pages)):
                page.unlink()
