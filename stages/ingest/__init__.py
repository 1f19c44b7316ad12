"""Turn a source into items. Every source row ends as an item, a reject with its reason, or outside the sample."""

import sys
from collections import Counter
from dataclasses import asdict
from string import ascii_uppercase
from typing import Any

from tqdm import tqdm

from medrepro.errors import MedreproError
from medrepro.files.hashing import digest
from medrepro.files.tables import write_table
from medrepro.images import decode_image, pixel_digest, save_png
from schemas.data import IngestSettings, Items, Manifest, Positions, Rejects, Source, in_sample_order
from stages import paths
from stages.ingest import dicom_sample, vqa_rad
from stages.ingest.rows import Reader, Reject, Row

READERS: dict[str, Reader] = {"dicom-sample": dicom_sample.read, "vqa-rad": vqa_rad.read}


def run(dataset: str) -> None:
    settings = IngestSettings.read(paths.settings("ingest", dataset))
    source, out = Source.named(settings.source), paths.DATA / dataset
    folder = paths.link("data", dataset).resolve() if settings.local else None
    rows, rejects, digests = _screen(list(READERS[settings.source](source, folder)))

    write_table(Rejects, map(asdict, rejects), out / "rejects.parquet")
    total = len(rows) + len(rejects)
    if not rows or len(rejects) / total > settings.max_rejected:
        raise MedreproError(
            f"{dataset}: {len(rejects)} of {total} rows were rejected.{_first(rejects)}\n{out / 'rejects.parquet'} "
            f"lists them all. Mend the source, or raise datasets.{dataset}.max_rejected ({settings.max_rejected:g})."
        )

    chosen = _sample(rows, settings)
    files = {digests[image.name]: image for row in chosen.values() for image in row.images}
    (out / "images").mkdir(exist_ok=True)
    for name, image in tqdm(files.items(), desc="writing images", leave=False, disable=None):
        save_png(decode_image(image.read(), image.name), out / "images" / f"{name}.png")
    items = [_item(chosen[item_id], digests) for item_id in sorted(chosen)]
    write_table(Items, items, out / "items.parquet")
    write_table(Positions, (vars(row) for row in rows if row.item_id not in chosen), out / "unsampled.parquet")
    Manifest(
        dataset=dataset,
        source=settings.source,
        terms=source,
        local=settings.local,
        content_hash=digest(items),
        source_rows=total,
        items=dict(sorted(Counter(item["split"] for item in items).items())),
        unsampled=len(rows) - len(items),
        rejects=len(rejects),
        images=len(files),
    ).write(out / "manifest.json")
    counts = f"{total} rows, {len(items)} items on {len(files)} images, {len(rejects)} rejected"
    print(f"{dataset}: {counts}{_first(rejects)}", file=sys.stderr)


def _first(rejects: list[Reject]) -> str:
    return "".join(f"\n  {reject.source_file}, row {reject.source_row}: {reject.reason}" for reject in rejects[:5])


def _screen(found: list[Row | Reject]) -> tuple[list[Row], list[Reject], dict[str, str]]:
    """Usable rows, rejects, and the pixel hash of each image by its name."""
    rows, rejects = [], []
    digests: dict[str, str] = {}
    ids = Counter(row.item_id for row in found if isinstance(row, Row))
    for row in tqdm(found, desc="reading rows", leave=False, disable=None):
        if isinstance(row, Reject):
            rejects.append(row)
        elif reason := _text_fault(row, ids[row.item_id]) or _image_fault(row, digests):
            rejects.append(Reject(row.source_file, row.source_row, reason))
        else:
            rows.append(row)
    return rows, rejects, digests


def _text_fault(row: Row, uses_of_id: int) -> str | None:
    if uses_of_id > 1:
        return f"{uses_of_id} rows have the id {row.item_id}"
    if not row.question or not row.answer:
        return f"the {'answer' if row.question else 'question'} is empty"
    if row.options is not None and row.answer not in list(ascii_uppercase[: len(row.options)]):
        return "the answer is not among the options"
    return None


def _image_fault(row: Row, digests: dict[str, str]) -> str | None:
    try:
        for image in row.images:
            if image.name not in digests:
                digests[image.name] = pixel_digest(decode_image(image.read(), image.name))
    except MedreproError as error:
        return str(error)
    return None


def _sample(rows: list[Row], settings: IngestSettings) -> dict[str, Row]:
    chosen: dict[str, Row] = {}
    for split in {row.split for row in rows}:
        by_id = {row.item_id: row for row in rows if row.split == split}
        chosen |= {item_id: by_id[item_id] for item_id in in_sample_order(by_id, settings.seed)[: settings.limit]}
    return chosen


def _unlettered(options: list[str]) -> list[str]:
    """Letters go by position. A source's own are dropped only if every option has its own: "C. difficile" stays."""
    bare = [option.removeprefix(f"{letter}. ") for letter, option in zip(ascii_uppercase, options, strict=False)]
    return bare if all(map(str.__ne__, bare, options)) else options


def _item(row: Row, digests: dict[str, str]) -> dict[str, Any]:
    images = [digests[image.name] for image in row.images]
    yes_no = row.options is None and row.answer.lower().rstrip(".") in ("yes", "no")
    return {
        "item_id": row.item_id,
        "split": row.split,
        "hub_row": row.hub_row,
        "question": row.question,
        "options": row.options and _unlettered(row.options),
        "answer": row.answer.lower().rstrip(".") if yes_no else row.answer,
        "kind": "yes_no" if yes_no else "choice" if row.options else "open",
        "images": [f"images/{name}.png" for name in images],
        "group": digest(sorted(images))[:16],
    }
