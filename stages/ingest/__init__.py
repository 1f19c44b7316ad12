"""Turn a source into items. Every source row ends as an item, a reject with its reason, or outside the sample."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.hashing import digest
from medrepro.files.tables import Table, write_table
from schemas.data import IngestSettings, Items, Manifest, Positions, Rejects, TrapItems
from stages import paths
from stages.ingest import dicom_sample, gut_vlm, medframeqa, medvh, medxpertqa, pathvqa, table, vqa_rad
from stages.ingest.card import make_card
from stages.ingest.items import groups, item, sample, screen
from stages.ingest.pixels import ImageStore
from stages.ingest.privacy import withholding
from stages.ingest.rows import Note, Reader, Reject

READERS: dict[str, Reader] = {
    "dicom-sample": dicom_sample.read,
    "gut-vlm": gut_vlm.read,
    "medframeqa": medframeqa.read,
    "medvh": medvh.read,
    "medxpertqa": medxpertqa.read,
    "pathvqa": pathvqa.read,
    "table": table.read,
    "vqa-rad": vqa_rad.read,
}


def run(dataset: str) -> None:
    settings = IngestSettings.read(paths.settings("ingest", dataset))
    folder = paths.link("data", dataset).resolve() if settings.local else None
    ingest(dataset, settings, folder, paths.DATA / dataset)


def ingest(dataset: str, settings: IngestSettings, folder: Path | None, out: Path) -> None:
    private = settings.terms.access == "credentialed"
    with withholding(dataset) if private else nullcontext():
        found = list(READERS[settings.source](settings, folder))
        notes = [note.text for note in found if isinstance(note, Note)]
        store = ImageStore(out / "images", eager=settings.limit is None)
        rows, rejects = screen([row for row in found if not isinstance(row, Note)], store)
        _write(Rejects, rejects, out / "rejects.parquet")

        total, account = len(rows) + len(rejects), _account(rejects, notes, private)
        if not total:
            raise MedreproError(f"{dataset}: the source holds no rows.")
        if not rows or sum(not reject.by_protocol for reject in rejects) / total > settings.max_rejected:
            store.keep([])
            advice = f", or raise datasets.{dataset}.max_rejected ({settings.max_rejected:g})" if rows else ""
            raise MedreproError(
                f"{dataset}: {len(rejects)} of {total} rows were rejected.{account}\n{out / 'rejects.parquet'} "
                f"lists them all. Mend the source{advice}."
            )

        chosen, group_of = sample(rows, settings.limit, settings.seed), groups(rows, store)
        images = store.keep([image for row in chosen for image in row.images])
        items = [item(row, store, group_of[row.item_id]) for row in sorted(chosen, key=lambda row: row.item_id)]
        train = {key for r in rows if r.split == "train" for key in (group_of[r.item_id], *map(store.digest, r.images))}
        taken = {row.item_id for row in chosen}
        _write(TrapItems if chosen[0].trap else Items, items, out / "items.parquet")
        _write(Positions, (row for row in rows if row.item_id not in taken), out / "unsampled.parquet")
        Manifest(
            dataset=dataset,
            source=settings.source,
            terms=settings.terms,
            local=settings.local,
            content_hash=digest(items),
            source_rows=total,
            items=dict(sorted(Counter(row.split for row in chosen).items())),
            unsampled=len(rows) - len(items),
            rejects=len(rejects),
            images=images,
            card=make_card(items, train, rejects, notes, settings.terms),
        ).write(out / "manifest.json")
    counts = f"{total} rows, {len(items)} items on {images} images, {len(rejects)} rejected"
    print(f"{dataset}: {counts}{account}", file=sys.stderr)


def _account(rejects: list[Reject], notes: list[str], private: bool) -> str:
    """The first rows of each cause, then the notes."""
    by_cause, lines = defaultdict(list), []
    for reject in rejects:
        by_cause[reject.cause].append(reject)
    for alike in by_cause.values():
        lines += [f"{r.source_file}, row {r.source_row}: {r.cause if private else r.reason[:300]}" for r in alike[:2]]
        lines[-1] += f", and {len(alike) - 2} more like it" if len(alike) > 2 else ""
    return "".join(f"\n  {line}" for line in lines + notes)


def _write(schema: type[Table], rows: Iterable[Any], path: Path) -> None:
    """Rows are dictionaries, or objects with the columns as attributes."""
    columns = list(schema.to_schema().columns)
    records = (row if isinstance(row, dict) else {name: getattr(row, name) for name in columns} for row in rows)
    try:
        write_table(schema, records, path)
    except MedreproError as error:  # a failed check quotes its cases
        raise ContentError(f"{path} could not be written", str(error)) from error
