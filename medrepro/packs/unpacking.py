"""Lays a pack out in the current folder, as the `check` and `ingest` stages would leave a study."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text
from medrepro.files.config import Config
from medrepro.files.tables import read_table
from medrepro.images import load_image, pixel_digest
from medrepro.packs.archive import Archive
from medrepro.packs.sealing import Seal, quoted_in
from medrepro.pipeline import paths
from medrepro.pipeline.links import Link, make_links
from medrepro.pipeline.runner import run_stage
from schemas import pack as layout
from schemas import slices
from schemas.data import Manifest, read_items
from schemas.params import Params

UNPACKED = Path("pack")


def extract(archive: Archive, own_files: list[Path]) -> None:
    """Unpack every member, and put these of the study's own files where its stages look for them."""
    write_text(Path(".gitignore"), "*\n")
    UNPACKED.mkdir()
    archive.extract(UNPACKED)
    for file in own_files:
        file.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(UNPACKED / layout.OWN / file, file)


def unpack(archive: Archive, params: Params, settings: Mapping[Path, Config], links: list[Link]) -> None:
    """Write the settings, data and links. A link to a file about a data set's rows leads into the pack."""
    for path, values in settings.items():
        values.write(path)
    make_links([link for link in links if link.is_folder])
    paths.DATA.mkdir()
    for name in params.datasets:
        if archive.manifest.datasets[name].held == "clear":
            _take_data(archive, name)
        else:
            _take_own_data(archive, name)
    _open_seals(archive, params)
    make_links([_into_the_pack(archive, link) for link in links])


def _take_data(archive: Archive, name: str) -> None:
    prefix, folder = f"{layout.DATA}/{name}/", paths.DATA / name
    inside = {member.removeprefix(prefix) for member in archive.manifest.members if member.startswith(prefix)}
    if not {"manifest.json", "items.parquet"} <= inside:
        raise archive.damaged(f"the data set {name} is missing")
    shutil.move(UNPACKED / prefix, folder)
    manifest, items = Manifest.read(folder / "manifest.json"), read_items(folder)
    if any(image not in inside for images in items.get_column("images", default=[]) for image in images):
        raise archive.damaged(f"an item of {name} names an image that is not in it")
    sliced = read_table(slices.Slices, folder / slices.FILE).to_dicts() if slices.FILE in inside else []
    hashes = {manifest.content_hash, slices.content_hash(items.to_dicts(), sliced)}
    if (manifest.dataset, hashes) != (name, {archive.manifest.datasets[name].content_hash}):
        raise archive.damaged(f"its {name} is another data set than it lists")
    if any(pixel_digest(load_image(file)) != file.stem for file in folder.glob("images/*")):
        raise archive.damaged(f"an image of {name} is not the one that its items name")


def _take_own_data(archive: Archive, name: str) -> None:
    run_stage("ingest", name)
    manifest, packed = Manifest.read(paths.DATA / name / "manifest.json"), archive.manifest.datasets[name]
    if manifest.content_hash != packed.content_hash:
        advice = "Name the same release" if manifest.local else "Install the version of medrepro that wrote the pack"
        raise MedreproError(
            f"Your copy of {name} has the content hash {manifest.content_hash[:12]}, and the study's had "
            f"{packed.content_hash[:12]}. {advice}."
        )


def _open_seals(archive: Archive, params: Params) -> None:
    pack = archive.manifest
    seal = cache(lambda *names: Seal([paths.DATA / name for name in names], pack.salt))
    sealed = {name for name in params.datasets if pack.datasets[name].held == "sealed"}
    for member in (member for member in pack.members if member.endswith(layout.SEALED)):
        if keys := [name for name in quoted_in(member, params) if name in sealed]:
            clear = member.removesuffix(layout.SEALED)
            with (UNPACKED / clear).open("xb") as file:
                file.writelines(seal(*keys).opened(UNPACKED / member, clear))
            (UNPACKED / member).unlink()


def _into_the_pack(archive: Archive, link: Link) -> Link:
    if link.target is None or link.rows_of is None or link.is_folder:
        return link
    files = sorted((UNPACKED / layout.FILES / link.rows_of / link.place.name).glob("*"))
    if len(files) != 1 or not files[0].is_file():
        raise archive.damaged(f"the file of {link.key} is missing")
    return replace(link, target=files[0])
