"""Turn a source into items. Every source row ends as an item, a reject with its reason, or outside the sample."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.tables import Table, write_table
from medrepro.pipeline import paths
from schemas import slices
from schemas.data import Card, IngestSettings, Manifest, Positions, Rejects, Source, items_table
from schemas.slices import Slices, content_hash
from schemas.text_items.tasks import beside_file
from stages.ingest.card import make_card, make_text_card
from stages.ingest.doubts import doubts
from stages.ingest.items import check_question, groups, item, sample, screen
from stages.ingest.pixels import ImageStore
from stages.ingest.privacy import withholding
from stages.ingest.rows import Beside, Note, Reader, Reject, Row, TextRow
from stages.ingest.slicing import slice_rows


def run(dataset: str) -> None:
    settings = IngestSettings.read(paths.settings("ingest", dataset))
    folder = paths.link("data", dataset).resolve() if settings.local else None
    ingest(dataset, settings, folder, paths.DATA / dataset)


def ingest(dataset: str, settings: IngestSettings, folder: Path | None, out: Path) -> None:
    terms = settings.terms
    private = terms.access == "credentialed"
    with withholding(dataset) if private else nullcontext():
        read: Reader = resolve_name(Source.reader_of(settings.source))
        found = list(read(settings, folder))
        notes = [note.text for note in found if isinstance(note, Note)]
        store = ImageStore(out / "images", eager=settings.limit is None)
        check = partial(check_question, store, images_optional=settings.images_optional)
        questions, unfit = screen([row for row in found if isinstance(row, Row)], check)
        plain, repeated = screen([row for row in found if isinstance(row, TextRow)])
        place = {(r.source_file, r.source_row): at for at, r in enumerate(found) if not isinstance(r, Note | Beside)}
        rejects = [*(row for row in found if isinstance(row, Reject)), *unfit, *repeated]
        rejects.sort(key=lambda reject: place[reject.source_file, reject.source_row])
        _write(Rejects, rejects, out / "rejects.parquet")

        rows: Sequence[Row | TextRow] = questions or plain
        total = len(rows) + len(rejects)
        if not total:
            raise MedreproError(f"{dataset}: the source holds no rows.")
        if not rows or sum(not reject.by_protocol for reject in rejects) / total > settings.max_rejected:
            store.keep([])
            advice = f", or raise datasets.{dataset}.max_rejected ({settings.max_rejected:g})" if rows else ""
            raise MedreproError(
                f"{dataset}: {len(rejects)} of {total} rows were rejected.{_account(rejects, notes, private)}\n"
                f"{out / 'rejects.parquet'} lists them all. Mend the source{advice}."
            )

        if questions:
            items, images, card = _questions(questions, store, settings, rejects, notes)
        else:
            chosen = sorted(sample(plain, settings.limit, settings.seed), key=lambda row: row.item_id)
            items = [{"item_id": r.item_id, "split": r.split, "group": r.group, **r.columns} for r in chosen]
            images, card = 0, make_text_card(chosen, rejects, notes)
        if sliced := list(slice_rows(settings.slices, rows, items, notes)):
            _write(Slices, sliced, out / slices.FILE)
            card = card.model_copy(update={"notes": list(dict.fromkeys([*card.notes, *notes]))})
        taken = {item["item_id"] for item in items}
        _write(items_table(settings.source, terms), items, out / "items.parquet")
        _write(Positions, (row for row in rows if row.item_id not in taken), out / "unsampled.parquet")
        for beside in (each for each in found if isinstance(each, Beside)):
            _write(beside.table, beside.rows, beside_file(beside.table, out))
        Manifest(
            dataset=dataset,
            source=settings.source,
            terms=terms,
            local=settings.local,
            content_hash=content_hash(items, sliced),
            source_rows=total,
            items=dict(sorted(Counter(item["split"] for item in items).items())),
            unsampled=len(rows) - len(items),
            rejects=len(rejects),
            images=images,
            card=card,
        ).write(out / "manifest.json")
    account = _account(rejects, notes, private)
    on_images = f" on {images} images" if images else ""
    print(f"{dataset}: {total} rows, {len(items)} items{on_images}, {len(rejects)} rejected{account}", file=sys.stderr)


def _questions(
    rows: list[Row], store: ImageStore, settings: IngestSettings, rejects: list[Reject], notes: list[str]
) -> tuple[list[dict[str, Any]], int, Card]:
    """The sample's items, how many images they keep, and their card. Doubts about them are added to `notes`."""
    chosen, group_of = sample(rows, settings.limit, settings.seed), groups(rows, store)
    images = store.keep([image for row in chosen for image in row.images])
    items = [item(row, store, group_of[row.item_id]) for row in sorted(chosen, key=lambda row: row.item_id)]
    train = {key for r in rows if r.split == "train" for key in (group_of[r.item_id], *map(store.digest, r.images))}
    notes += doubts(chosen, store)
    if images and (alone := sum(not row.images for row in chosen)):
        notes.append(f"{alone:,} of {len(chosen):,} items have no image, and are asked as text alone.")
    return items, images, make_card(items, train, rejects, notes, settings.terms)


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
    records = (row if isinstance(row, dict) else {name: getattr(row, name, None) for name in columns} for row in rows)
    try:
        write_table(schema, records, path)
    except MedreproError as error:  # a failed check quotes its cases
        raise ContentError(f"{path} could not be written", str(error)) from error
