"""How much of a test an adapter has seen."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from medrepro.files.hashing import digest
from medrepro.files.tables import read_table, write_table
from medrepro.pipeline.cases import Case
from medrepro.pipeline.evidence import Number, Observation
from schemas.finetune import TrainedOn

_FILE = "trained_on.parquet"


def fingerprint(case: Case) -> str:
    """Hash a question with its images, ignoring case, punctuation and the order of its options."""
    texts = [case.question.text, *case.question.options.values()]
    question, *options = (re.findall(r"\w+", text.casefold()) for text in texts)
    return digest(question, sorted(options), _images(case))


def _images(case: Case) -> list[str]:
    return sorted({picture.digest for picture in case.pictures})


def write_trained_on(cases: Iterable[Case], adapter: Path, *, shown_images: bool) -> None:
    rows = (
        {"item_id": case.item_id, "images": _images(case) if shown_images else [], "question": fingerprint(case)}
        for case in cases
    )
    write_table(TrainedOn, rows, adapter / _FILE)


def overlap(tested: list[Case], adapter: Path) -> Iterator[Number]:
    """Yield how many tested images and questions an adapter was trained on, if this study trained it."""
    if not (adapter / _FILE).is_file():
        return
    trained = read_table(TrainedOn, adapter / _FILE)
    images, questions = set(trained["images"].explode()), set(trained["question"])
    seen = {
        "seen_image": {case.item_id: not images.isdisjoint(_images(case)) for case in tested},
        "seen_question": {case.item_id: fingerprint(case) in questions for case in tested},
    }
    for metric, items in seen.items():
        yield Number("training", metric, {i: Observation("ok", found) for i, found in items.items()}, judged=False)
