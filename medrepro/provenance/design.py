"""The settings and links that `check` makes of a params.yaml, today's or an old one, without touching the study."""

from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, absolute, make_links
from medrepro.study.protocols import read_study
from medrepro.study.settings import resolved_models, stage_settings, wanted_links


class Unpinned(NamedTuple):
    id: str
    revision: str | None  # a branch or a tag


@dataclass(frozen=True)
class Design:
    root: Path  # a scratch folder with the settings and the links in their places
    kinds: dict[str, str]  # what each link leads to
    model_ids: list[str]
    unpinned: list[Unpinned]


@contextmanager
def design_of(text: bytes, commit_of: Callable[[Unpinned], str | None]) -> Iterator[Design | None]:
    """None if this code cannot follow it. Trust a settings file to be a stage's only if its hash is the lock's."""
    with TemporaryDirectory() as scratch:
        (file := Path(scratch, paths.PARAMS)).write_bytes(text)
        try:
            params = read_study(file)
            models = resolved_models(params, offline=True)
            unpinned = {
                name: Unpinned(model.id, params.models[name].revision)
                for name, model in models.items()
                if not model.pinned and not model.kind.served
            }
            for name, entry in unpinned.items():
                if commit := commit_of(entry):
                    models[name] = models[name].model_copy(update={"revision": commit})
            settings, links = stage_settings(params, models), absolute(wanted_links(params))
        except (MedreproError, LookupError, AssertionError, ValueError):  # it has not been through `check`'s gates
            yield None
            return
        with chdir(scratch):
            make_links(links)
            for path, values in settings.items():
                values.write(path)
        kinds = {str(link.place): _kind(link) for link in links}
        yield Design(Path(scratch), kinds, [m.id for m in models.values()], list(dict.fromkeys(unpinned.values())))


def _kind(link: Link) -> str:
    if link.rows_of:
        return "data"
    if link.key.startswith("models."):
        return "model"
    return "prompt" if "prompt" in link.key else "code"
