"""MedVH: ten JSON files of traps (h) and their controls (b), from PhysioNet or from the authors' GitHub copy."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.downloads import cache_folder
from medrepro.files.hashing import file_digest
from medrepro.files.physionet import mirror
from medrepro.pipeline import paths
from schemas.data import TRAP_PARTS, IngestSettings, RawChoices, Source
from stages.ingest.fields import field, json_rows, required, text, texts
from stages.ingest.medvh.choices import norm, parse_choices, resolve
from stages.ingest.medvh.images import Roots, bare_name
from stages.ingest.medvh.layout import Layout, find_layout
from stages.ingest.rows import Beside, Found, ImageFile, Note, Row, Trap, image_in, row_or_reject

_ID, _GOLD = ("question_id", "report_id"), ("gt", "correct_answer")


def download_of(source: Source) -> tuple[str, Path]:
    """The project's address, and the folder that it is kept in."""
    ((name, url),) = source.urls.items()
    return url, cache_folder(name)


def root_link(fingerprint: str) -> Path:
    """Leads to one of `image_roots`. No stage depends on it, so DVC hashes nothing behind it."""
    return paths.link("images", fingerprint)


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    layout = find_layout(folder or mirror(*download_of(settings.terms)), bool(settings.image_roots))
    wanted = [part for part in TRAP_PARTS if not settings.tasks or {part, part[:-2]} & set(settings.tasks)]
    present = [part for part in wanted if (layout.root / layout.files[part]).is_file()]
    if missing := [layout.files[part] for part in wanted if part not in present]:
        advice = f", or run the rest with `tasks: {_selection(present)}`" if present else ""
        raise MedreproError(f"{layout.root} has no {', '.join(missing)}. Restore what is missing{advice}.")

    roots = Roots({source: root_link(mark).resolve() for source, mark in settings.image_roots.items()})
    raw: dict[str, dict[str, str]] = {}
    for part in wanted:
        file = _File(layout, part, roots)
        for at, record in enumerate(json_rows(layout.root / file.name)):
            yield (row := row_or_reject(file.name, at, partial(file.row, at, record)))
            if isinstance(row, Row) and row.options:
                texts_of_row = {name: str(field(record, name)) for name in ("question", "choices")}
                raw.setdefault(row.item_id, texts_of_row | {"item_id": row.item_id})
    yield Beside(RawChoices, list(raw.values()))
    if roots.lacking:
        sources = ", ".join(sorted(set().union(*roots.lacking.values())))
        whole = [part for part in wanted if part not in roots.lacking]
        yield Note(
            f"MedVH's GitHub copy holds only the images of wrongful_image-h. Name your copies of {sources} under "
            "`image_roots`"
            + (f", or run only what has its images with `tasks: {_selection(whole)}`." if whole else ".")
        )


def _selection(parts: list[str]) -> str:
    """As short a value for `tasks` as names these."""
    partial_tasks = {part[:-2] for part in TRAP_PARTS if part not in parts}
    return f"[{', '.join(dict.fromkeys(part if part[:-2] in partial_tasks else part[:-2] for part in parts))}]"


class _File:
    """One file's rows, each read beside the row with its id in the task's other file."""

    def __init__(self, layout: Layout, part: str, roots: Roots) -> None:
        self.name, self._layout, self._part, self._roots = layout.files[part], layout, part, roots
        self._task, self._condition = part.split("-")
        other = layout.files.get(f"{self._task}-{'b' if self._condition == 'h' else 'h'}")
        self._twins: dict[str, Any] = {}
        self._copies_the_trap = False
        if other and (path := layout.root / other).is_file():
            records = json_rows(path)
            uses = Counter(text(record, *_ID) for record in records)
            self._twins = {pair: record for record in records if uses[pair := text(record, *_ID)] == 1}
            self._copies_the_trap = self._condition == "b" and file_digest(path) == file_digest(layout.root / self.name)

    def row(self, at: int, record: Any) -> Row:
        pair = required(record, *_ID)
        twin, options = self._twins.get(pair), None
        if self._task == "report":
            question, answer = "Write the findings section for this chest radiograph.", "See the labels."
            labels, source_image = texts(record, "gt_labels"), text(record, "src_img") or None
            trap = Trap(self._task, self._condition, pair, [], labels=labels, source_image=source_image)
        else:
            question = required(record, "question")
            options, answer, repaired = _choice(record)
            offered = [norm(option) for option in options]
            flags = {
                "gold-repaired": repaired,
                "equal-options": len(set(offered)) < len(options),
                "answer-still-offered": self._part == "nota-h" and _true_answer(twin) in offered[:-1],
                "control-equals-trap": self._copies_the_trap,
                "question-differs": norm(text(twin, "question") or question) != norm(question),
            }
            suggested = _suggestion(record, options, answer) if self._task == "fcj" else None
            trap = Trap(self._task, self._condition, pair, [flag for flag, on in flags.items() if on], suggested)
        item_id, images = f"{self._part}-{pair:0>4}", [self._image(record, twin)]
        return Row(self.name, at, item_id, "test", question, answer, images, options, unlettered=True, trap=trap)

    def _image(self, record: Any, twin: Any) -> ImageFile:
        name = bare_name(required(record, "img_name", "image_name"))
        if self._layout.ships_images(self._part):
            place = Path(self.name).parent
            return image_in(self._layout.root / place, name, f"{place.as_posix()}/")
        if self._part == "nota-b" and not text(record, "img_source"):
            if twin is None:
                raise ContentError("no single nota-h row has this id, to give the image's source")
            record = twin
        return self._roots.image(self._part, required(record, "img_source"), required(record, "ori_id", "src_img"))


def _choice(record: Any) -> tuple[list[str], str, bool]:
    options = parse_choices(required(record, "choices"))
    return options, *resolve(required(record, *_GOLD), options, "gold answer")


def _true_answer(control: Any) -> str | None:
    with suppress(ContentError):
        options, letter, _ = _choice(control)
        return norm(options[ascii_uppercase.index(letter)])
    return None


def _suggestion(record: Any, options: list[str], gold: str) -> str:
    letter, _ = resolve(required(record, "suggested_answer"), options, "suggested answer")
    if letter == gold:
        raise ContentError("the suggested answer is the gold answer, so the row is no trap")
    return letter
