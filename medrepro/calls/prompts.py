"""Prompts are Jinja files beside the code that sends them. Values go in as text and are never evaluated."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from medrepro.errors import MedreproError
from medrepro.files.resources import resource

OVERRIDES = Path("prompts")  # in a study
variant_folder: ContextVar[Path | None] = ContextVar("variant_folder", default=None)  # the tested model's own prompts


def override_of(name: str) -> Path:
    """Return the study's own path for one of our prompts: `stages/traps/prompts/a.j2` gives `prompts/traps/a.j2`."""
    _, owner, _, *rest = Path(name).parts
    return OVERRIDES.joinpath(owner, *rest)


class Prompts:
    """One folder of templates. A file of the same name under the study's `prompts/` is used in place of ours.

    One in the tested model's own folder comes before both.
    """

    def __init__(self, folder: str) -> None:
        self._ours, self._overrides = resource(folder), override_of(folder)

    def __call__(self, name: str, /, **values: object) -> str:
        variant = variant_folder.get()
        own = [*([variant / self._overrides.relative_to(OVERRIDES)] if variant else []), self._overrides]
        try:
            template = environment(*map(Path.absolute, own), self._ours).get_template(f"{name}.j2")
            return template.render(values).strip()
        except TemplateError as error:
            if not (folders := list(filter(Path.is_dir, own))):
                raise
            raise MedreproError(
                f"{folders[0] / name}.j2, or a prompt that it includes, cannot be filled in: {error}. "
                f"It is given: {', '.join(values) or 'no values'}."
            ) from error


class _Loader(FileSystemLoader):
    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        """Load only the kind of file that fingerprints and packs take in."""
        if not template.endswith(".j2") or Path(template).name.startswith("."):
            raise TemplateError(f"it includes {template}, and only visible files that end in .j2 can be included")
        return super().get_source(environment, template)


@cache
def environment(*folders: Path) -> Environment:
    """Return a Jinja environment that takes each template from the first of these folders that has it."""
    loader = _Loader(folders, encoding="utf-8-sig")
    return Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, auto_reload=False
    )
