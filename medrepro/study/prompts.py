"""The study's own prompts, each of which takes the place of one of ours."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from jinja2 import TemplateSyntaxError, meta

from medrepro.calls.prompts import OVERRIDES, environment, override_of
from medrepro.files.resources import files_in
from schemas.params import Params

# Those that no tested model is sent.
_OF_JUDGES = re.compile(r"(^|/)(judges/|criteria/|filter/|judge\.j2$)")


def our_prompts() -> dict[Path, str]:
    """Map the path at which a study can override each of our prompts to that prompt's path in the repository."""
    found = (name for package in ("medrepro", "stages") for name in files_in(package) if name.endswith(".j2"))
    return {override_of(name): name for name in found}


def own_prompts() -> list[Path]:
    return sorted(file for file in OVERRIDES.rglob("[!.]*") if file.is_file() and file.suffix == ".j2")


def prompt_faults(params: Params) -> Iterator[str]:
    """Yield one message for each file under prompts/ that is no template, or that no stage would read."""
    included = set[str | None]()
    for link in (path for path in OVERRIDES.rglob("*") if path.is_symlink() and path.is_dir()):
        yield f"{link}: is a link to a folder, in which DVC would not notice an edit. Copy the folder here."
    files = [file for file in OVERRIDES.rglob("[!.]*") if file.is_file() and file.suffix not in (".md", ".j2~")]
    for file in sorted(files):
        try:
            included.update(meta.find_referenced_templates(environment().parse(file.read_text("utf-8-sig"))))
        except UnicodeDecodeError:
            yield f"{file}: is not UTF-8 text. Save it as UTF-8."
        except TemplateSyntaxError as error:
            yield f"{file}, line {error.lineno}: is not a valid Jinja template: {error.message}"
    ours = [str(path) for path in our_prompts()] if files else []
    tested = [name.removeprefix(f"{OVERRIDES}/") for name in ours if not _OF_JUDGES.search(name)]
    for model, folder in ((model, entry.prompts) for model, entry in params.models.items() if entry.prompts):
        own = [f"{folder}/{name}" for name in tested]
        ours += own
        if not any(Path(name).is_file() for name in own):
            yield (
                f"{folder}: holds no prompt for a tested model, so models.{model} would be asked with the study's. Put "
                f"a copy there, at a path such as {folder}/qa/question.j2."
            )
    for name in sorted(map(str, files)):
        if name not in ours and not any(name.endswith(f"/{part}") for part in included if str(part).endswith(".j2")):
            (nearest,) = get_close_matches(name, ours, n=1, cutoff=0)
            yield f"{name}: overrides none of our prompts, so no stage would read it. The nearest is {nearest}."
