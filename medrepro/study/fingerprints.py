"""The code that each stage runs, as a file of hashes that the stage depends on.

DVC cannot watch an installed package file by file. `check` watches all of it through links, and writes these lists, so
that an edit or an upgrade reruns only the stages whose list it changes.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path

import grimp

from medrepro.calls.prompts import override_of
from medrepro.files.config import Config
from medrepro.files.hashing import md5
from medrepro.files.resources import PACKAGES, files_in, resource
from medrepro.pipeline import paths
from medrepro.study.protocols import running, steps_of
from schemas.data.source import MANIFESTS, Source
from schemas.params import Params
from schemas.replies import CallSettings

_RESOURCE = re.compile(rb'(resource|Prompts)\("([^"]+)"\)')
_INERT = {"medrepro.errors"}  # an exception class, which shapes no output
_PUBLIC = [
    "medrepro.answers",
    "medrepro.detectors",
    "medrepro.images",
    "medrepro.stats",
]  # a study's code may call them


class Fingerprint(Config):
    """The MD5 of each file that a stage runs or fills in."""

    installed: dict[str, str]  # by its path in medrepro's repository
    own: dict[str, str]  # by its path in the study

    @property
    def files(self) -> dict[str, str]:
        return self.installed | self.own


def fingerprints(params: Params, settings: Mapping[Path, Config]) -> dict[Path, Config]:
    """Return one for each stage's settings file."""
    hash_of = cache(lambda name: md5(resource(name).read_bytes()))
    named_in = cache(lambda name: _RESOURCE.findall(resource(name).read_bytes()))

    def fingerprint(
        modules: Iterable[str], data: Iterable[str] = (), own: Iterable[Path] = (), variant: str | None = None
    ) -> Fingerprint:
        own_files = set(own)
        sources = {file for module in [*modules, *(_PUBLIC if own_files else [])] for file in _sources(module)}
        installed = sources | set(data)
        for kind, name in {found for file in sources for found in named_in(file)}:
            ours = set(files_in(name.decode()))
            if kind == b"Prompts":
                own_files |= set(override_of(name.decode()).rglob("[!.]*.j2"))
                ours = {file for file in ours if override_of(file) not in own_files}
                if variant:
                    own_files |= set(Path(variant, *override_of(name.decode()).parts[1:]).rglob("[!.]*.j2"))
            installed |= ours
        return Fingerprint(
            installed={name: hash_of(name) for name in sorted(installed)},
            own={str(file): md5(file.read_bytes()) for file in sorted(own_files)},
        )

    chapters = [f"reports.{name}" for name, protocol in running(params).items() if protocol.design]
    found = {paths.settings(name): fingerprint([f"stages.{name}"]) for name in ("score", "compare")}
    found[paths.settings("render")] = fingerprint(["stages.render", *chapters])
    for name, entry in params.datasets.items():
        reader = Source.reader_of(entry.source).partition(":")[0]
        found[paths.settings("ingest", name)] = fingerprint(
            ["stages.ingest", reader], [f"{MANIFESTS}/{entry.source}.yaml"]
        )
    for file, step in {step.settings_file: step for step in steps_of(params)}.items():
        modules = [f"stages.{step.stage.module}", *_engines(settings[file])]
        found[file] = fingerprint(modules, own=step.stage.own_code(step.block).values(), variant=step.passes.prompts)
    return {paths.fingerprint(file): each for file, each in found.items()}


def _engines(settings: Config) -> Iterator[str]:
    """Yield the modules of the engines that a stage with these settings may load."""
    if isinstance(settings, CallSettings):
        yield from settings.model.engine_modules
    for _, value in settings:
        yield from _engines(value) if isinstance(value, Config) else ()


@cache
def _graph() -> grimp.ImportGraph:
    return grimp.build_graph(*PACKAGES, cache_dir=None, exclude_type_checking_imports=True)


@cache
def _sources(module: str) -> list[str]:
    """List the files of a module, of all that it imports, and of the packages that hold them."""
    modules, todo = set[str](), {module}
    while todo:
        modules.add(current := todo.pop())
        todo |= {*_graph().find_modules_directly_imported_by(current), current.rpartition(".")[0]}
        todo -= {"", *modules, *_INERT}
    stems = (module.replace(".", "/") for module in modules)
    return [f"{stem}/__init__.py" if resource(stem).is_dir() else f"{stem}.py" for stem in stems]
