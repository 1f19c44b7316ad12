"""Links under .sources/, through which DVC watches the user's own files."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from medrepro.engines.entry import Model
from medrepro.engines.pins import ADAPTER, WEIGHTS, local_folder
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths
from schemas.params import Params


@dataclass(frozen=True)
class Link:
    place: Path
    key: str  # in params.yaml
    target: Path | None
    is_folder: bool
    holds: Sequence[str] = ()
    rows_of: str | None = None  # the data set whose rows the target holds
    untrained: str | None = None  # an adapter of this study, in a role that no training comes before


def users_path(text: str | None) -> Path | None:
    return Path(text).expanduser() if text else None


def model_links(params: Params, name: str | None, *role: str) -> list[Link]:
    entry = params.models.get(name or "")
    adapter = users_path(entry.adapter if entry and name not in params.finetune else None)
    helps = name if name in params.finetune and role != ("model", name) else None
    return [
        Link(paths.link(*role), f"models.{name}.id", local_folder(entry) if entry else None, True, WEIGHTS),
        Link(paths.link("adapter", *role), f"models.{name}.adapter", adapter, True, ADAPTER, untrained=helps),
    ]


def tested_links(params: Params, name: str) -> list[Link]:
    """DVC does not order stages through a link, so a tested model's stages also depend on a real folder."""
    stand_in = [] if name in params.finetune else [Link(paths.adapter(name), f"models.{name}", None, True)]
    return model_links(params, name, "model", name) + stand_in


def behind_links(model: Model, *role: str) -> Model:
    """Settings name the links to a local model and its adapter, never the user's own paths."""
    links = {"folder": paths.link(*role), "adapter": paths.link("adapter", *role)}
    if model.adapter == paths.adapter(model.name).as_posix():  # the study's own output
        del links["adapter"]
    linked = {name: link.as_posix() for name, link in links.items() if getattr(model, name)}
    return model.model_copy(update={**linked, "approved_for": []})  # an approval reruns no stage


def call_settings(params: Params, model: Model, *role: str) -> dict[str, Any]:
    """The fields of `CallSettings`."""
    return {"seed": params.seed, "max_failed": params.max_failed, "model": behind_links(model, *role)}


def absolute(links: list[Link]) -> list[Link]:
    """For making them in another folder."""
    return [replace(link, target=link.target and link.target.resolve()) for link in links]


def link_faults(links: list[Link]) -> list[str]:
    faults = []
    for link in links:
        if link.untrained:
            faults.append(
                f"finetune.{link.untrained}: an adapter can only be tested, and this one is named for the role "
                f"'{link.place.name.removeprefix('adapter-')}'. References and judges come before training, so that "
                "could make a cycle. Name another model there."
            )
        if link.target is None:
            continue
        target = link.target.resolve()
        if not (target.is_dir() if link.is_folder else target.is_file()):
            faults.append(f"{link.key}: there is no {'folder' if link.is_folder else 'file'} at {target}")
        elif lacking := [pattern for pattern in link.holds if not any(target.glob(pattern))]:
            faults.append(f"{link.key}: {target} has no {lacking[0]}")
        elif Path.cwd().is_relative_to(target):
            faults.append(f"{link.key}: {target} holds the study itself; give the files a folder of their own")
        elif any(target.is_relative_to(made.resolve()) for made in (paths.RUNS.parent, paths.REPORT, paths.SOURCES)):
            faults.append(f"{link.key}: the pipeline overwrites {target}; move it elsewhere")
    return list(dict.fromkeys(faults))


def make_links(links: list[Link]) -> None:
    shutil.rmtree(paths.SOURCES, ignore_errors=True)  # removes the links, never what they lead to
    paths.SOURCES.mkdir()
    for link in links:
        if link.target is None:
            write_text(link.place / "unset", "DVC warns of an empty folder.\n")
        else:
            link.place.symlink_to(".." / link.target, target_is_directory=link.is_folder)
    # An output of `check`. It names the targets, so that a checkout of params.yaml and dvc.lock with another path
    # in it makes that stage stale, as does deleting the folder.
    targets = "".join(f"{link.place.name} -> {link.target}\n" for link in links if link.target)
    write_text(
        paths.SOURCES / "README", f"Links to the files that params.yaml names. `dvc repro` makes them.\n{targets}"
    )
