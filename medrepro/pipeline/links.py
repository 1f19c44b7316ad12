"""Links under .sources/, through which DVC watches the user's own files."""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from medrepro.engines.entry import ITEM_ID, Model
from medrepro.engines.pins import ADAPTER, WEIGHTS, local_folder
from medrepro.files.atomic import write_text
from medrepro.pipeline import paths
from schemas.params import Params


@dataclass(frozen=True, kw_only=True)
class Link:
    """A link to what params.yaml names under `key`. With no target, a stand-in folder takes its place."""

    place: Path
    key: str
    target: Path | None
    is_folder: bool = False
    holds: Sequence[str] = ()  # patterns of the files that the folder must have
    rows_of: str | None = None  # the data set whose rows the target holds
    replies_of: str | None = None  # the tested model whose replies it holds
    imported: bool = False  # the stage copies what it reads there into its record, so a pack needs no copy
    remedy: str = ""
    untrained: str | None = None  # an adapter of this study, in a role that no training comes before


def users_path(text: str | None) -> Path | None:
    return Path(text).expanduser() if text else None


def is_windows_path(path: Path) -> bool:
    """Say whether a path leads nowhere here because it has a drive letter or backslashes."""
    return bool(re.search(r"^[A-Za-z]:/|\\", str(path))) and not path.exists()


def model_links(params: Params, name: str | None, *role: str) -> list[Link]:
    """Return the links to a model's local folder and to its local adapter."""
    entry, trained_here = params.models.get(name or ""), name in params.finetune
    folder = local_folder(entry) if entry else None
    if entry and not entry.spec.served and is_windows_path(Path(entry.id)):  # no name on the hub looks like one
        folder = Path(entry.id)
    return [
        Link(place=paths.link(*role), key=f"models.{name}.id", target=folder, is_folder=True, holds=WEIGHTS),
        Link(
            place=paths.link("adapter", *role),
            key=f"models.{name}.adapter",
            target=users_path(entry.adapter if entry and not trained_here else None),
            is_folder=True,
            holds=ADAPTER,
            untrained=name if trained_here and role != ("model", name) else None,
        ),
    ]


def with_voters(params: Params, names: Iterable[str]) -> list[str]:
    """List these models, each panel followed by its members."""
    return [each for name in names for each in [name, *(params.models[name].members if name in params.models else [])]]


def member_links(params: Params, names: Iterable[str]) -> list[Link]:
    """Return the links to the local folders and adapters of the members of any panel among these models."""
    members = [member for name in names for member in with_voters(params, [name])[1:]]
    links = (link for name in dict.fromkeys(members) for link in model_links(params, name, "model", name))
    return [link for link in links if link.target]


def replies_link(params: Params, dataset: str, name: str, *, folder: bool = False) -> Link:
    """Return the link to a model's imported replies: to their table, or to the folder that has a file per item."""
    entry = params.models.get(name)
    path = users_path(entry.replies.get(dataset) if entry else None)
    per_item = path is not None and ITEM_ID in path.name
    return Link(
        place=paths.link("replies", dataset, name),
        key=f"models.{name}.replies.{dataset}",
        target=path.parent if path and per_item else path,
        is_folder=per_item or folder,
        rows_of=dataset,
        imported=True,
    )


def behind_links(model: Model, *role: str) -> Model:
    """Replace the user's paths to a local model and its adapter by their links, which is all that settings name."""
    links = {"folder": paths.link(*role), "adapter": paths.link("adapter", *role)}
    if model.adapter == paths.adapter(model.name).as_posix():  # the study's own output
        del links["adapter"]
    linked = {name: link.as_posix() for name, link in links.items() if getattr(model, name)}
    replies = {dataset: Path(path).name for dataset, path in model.replies.items()}
    no_rerun: dict[str, object] = {
        "approved_for": [],
        "price": None,
        "start_later": False,
    }  # a change to these makes no stage stale
    panel = [behind_links(member, "model", member.name) for member in model.panel]
    return model.model_copy(update={**linked, "replies": replies, "panel": panel, **no_rerun})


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
        if is_windows_path(link.target):
            faults.append(
                f"{link.key}: {link.target} is a Windows path, and this is not Windows. Write it with / and no drive "
                "letter. Under WSL, C:\\data is /mnt/c/data."
            )
        elif not (target.is_dir() if link.is_folder else target.is_file()):
            missing = f"{link.key}: there is no {'folder' if link.is_folder else 'file'} at {target}"
            faults.append(f"{missing}. {link.remedy}" if link.remedy else missing)
        elif lacking := [pattern for pattern in link.holds if not any(target.glob(pattern))]:
            faults.append(f"{link.key}: {target} has no {lacking[0]}")
        elif Path.cwd().is_relative_to(target):
            faults.append(f"{link.key}: {target} holds the study itself; give the files a folder of their own")
        elif any(target.is_relative_to(made.resolve()) for made in (paths.RUNS.parent, paths.REPORT, paths.SOURCES)):
            faults.append(f"{link.key}: the pipeline overwrites {target}; move it elsewhere")
    return list(dict.fromkeys(faults))


def make_links(links: list[Link], root: Path = Path()) -> None:
    """Make the links in the study, or in a scratch folder `root`. Their targets are relative to the study."""
    shutil.rmtree(root / paths.SOURCES, ignore_errors=True)  # removes the links, never what they lead to
    (root / paths.SOURCES).mkdir()
    for link in links:
        if link.target is None:
            write_text(root / link.place / "unset", "DVC warns of an empty folder.\n")
        else:
            (root / link.place).symlink_to(".." / link.target if root == Path() else link.target.resolve())
    # An output of `check`. It names the targets, so that a checkout of params.yaml and dvc.lock with another path
    # in it makes that stage stale, as does deleting the folder.
    targets = "".join(f"{link.place.name} -> {link.target}\n" for link in links if link.target)
    about = "Links to the files that params.yaml names. `dvc repro` makes them."
    write_text(root / paths.SOURCES / "README", f"{about}\n{targets}")
