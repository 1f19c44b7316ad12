"""Prompts are Jinja files beside the code that sends them. Values go in as text and are never evaluated."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined, TemplateError

from medrepro.errors import MedreproError
from medrepro.files.resources import resource

OVERRIDES = Path("prompts")  # in a study


def override_of(name: str) -> Path:
    """Return the study's own path for one of our prompts: `stages/traps/prompts/a.j2` gives `prompts/traps/a.j2`."""
    _, owner, _, *rest = Path(name).parts
    return OVERRIDES.joinpath(owner, *rest)


class Prompts:
    """One folder of templates. A file of the same name under the study's `prompts/` is used in place of ours."""

    def __init__(self, folder: str) -> None:
        self._ours, self._overrides = resource(folder), override_of(folder)

    def __call__(self, name: str, /, **values: object) -> str:
        own = self._overrides.absolute()
        try:
            return environment(own, self._ours).get_template(f"{name}.j2").render(values).strip()
        except TemplateError as error:
            if not own.is_dir():
                raise
            raise MedreproError(
                f"{self._overrides / name}.j2, or a prompt that it includes, cannot be filled in: {error}. "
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
