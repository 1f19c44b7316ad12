"""Three public sets of people's verdicts: EVOUNA, K-QA and Gut-VLM's reports."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.hashing import digest
from medrepro.files.sheets import delimited_records
from medrepro.files.text import read_json, read_text
from schemas.data import IngestSettings
from stages.ingest.fields import folded, text
from stages.ingest.gut_vlm import video_of
from stages.ingest.released import changes, download, one_file
from stages.ingest.rows import Found, Reject, TextRow, row_or_reject

_SYSTEMS = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")  # the first answers in a few words, the others in sentences
_RELATIONS = ("entailment", "neutral", "contradiction")
_PHYSICIANS = ("label_0", "label_1", "label_2")


def _released(
    rows: Callable[[Path], Iterator[Found]], settings: IngestSettings, folder: Path | None
) -> Iterator[Found]:
    (name,) = settings.terms.checksums
    path = one_file(folder or download(settings), name)
    yield from changes(settings.terms, path)
    yield from rows(path)


def _row(place: tuple[str, int], item_id: str, cluster: str, ratings: Sequence[bool] = (), **columns: Any) -> TextRow:
    """Make a row. A hash of its cluster puts it in the half `dev` or `test`, whatever the study's seed."""
    if empty := [name for name in ("question", "reference", "candidate") if not columns[name]]:
        raise ContentError(f"the {empty[0]} is empty")
    group = digest(cluster)[:16]
    split, asks = ("dev", "test")[int(group, 16) % 2], digest(cluster, columns["reference"], columns["candidate"])
    truth = "wrong" if columns["wrong"] else "right"
    return TextRow(*place, item_id, split, group, columns | {"ratings": list(ratings)}, asks, truth)


def _evouna(path: Path) -> Iterator[Found]:
    if not isinstance(records := read_json(path), list) or not all(isinstance(each, dict) for each in records):
        raise MedreproError(f"{path} must hold a list of objects, one for each question.")
    for number, record in enumerate(records):
        for at, system in enumerate(_SYSTEMS, start=number * len(_SYSTEMS)):
            if record.get("improper") is True:
                yield Reject(path.name, at, "its annotators marked the question as improper", by_protocol=True)
            elif "/" in text(record, "golden_answer"):  # a study gives its judge one reference
                yield Reject(path.name, at, "the reference is a list of aliases", by_protocol=True)
            else:
                yield row_or_reject(path.name, at, partial(_answer, (path.name, at), number, system, record))


def _answer(place: tuple[str, int], number: int, system: str, record: dict[str, Any]) -> TextRow:
    if not isinstance(right := record.get(f"judge_{system}"), bool):
        raise ContentError("the verdict is neither true nor false")
    question = text(record, "question")
    return _row(
        place,
        f"q{number:04}-{system}",
        question,
        task="answer",
        question=question,
        reference=text(record, "golden_answer"),
        candidate=text(record, f"answer_{system}"),
        wrong=not right,
        subset="short" if system == "fid" else "long",
    )


def _k_qa(path: Path) -> Iterator[Found]:
    required = ["question", "answer", "claim", "majority_label", *_PHYSICIANS]
    for at, record in delimited_records(path, read_text(path)[0], required).items():
        yield row_or_reject(path.name, at, partial(_claim, (path.name, at), record))


def _claim(place: tuple[str, int], record: dict[str, Any] | ContentError) -> TextRow:
    """Make the row of a claim. The physicians said whether a long answer entails it, so that is the reference."""
    if isinstance(record, ContentError):
        raise record
    majority, *each = labels = [text(record, name).lower() for name in ("majority_label", *_PHYSICIANS)]
    if set(labels) - set(_RELATIONS):
        raise ContentError(f"a label is none of {', '.join(_RELATIONS)}")
    question, answer, claim = (text(record, name) for name in ("question", "answer", "claim"))
    return _row(
        place,
        f"c{digest(question, answer, claim)[:12]}",
        question,
        [label != "entailment" for label in each],
        task="passage",
        question=question,
        reference=answer,
        candidate=claim,
        wrong=majority != "entailment",
        subset=majority,
    )


def _gut_vlm(path: Path) -> Iterator[Found]:
    if not isinstance(reports := read_json(path), dict):
        raise MedreproError(f"{path} must hold an object that lists each image's name once.")
    at = 0
    for image, report in reports.items():
        if not isinstance(tags := report.get("annotations") if isinstance(report, dict) else None, dict):
            tags = {"": None}
        for span, tag in tags.items():
            yield row_or_reject(path.name, at, partial(_sentence, (path.name, at), image, span, report, tag))
            at += 1


def _sentence(place: tuple[str, int], image: str, span: str, report: Any, tag: Any) -> TextRow:
    if (verdict := text(tag, "type")) not in ("correct", "incorrect"):
        raise ContentError("the sentence is tagged neither correct nor incorrect")
    stem, sentence, corrected = image.rpartition(".")[0], text(tag, "text"), text(report, "corrections")
    return _row(
        place,
        f"{stem}-{span}",
        video_of(stem),
        task="passage",
        question="Describe this endoscopy image.",
        reference=corrected,
        candidate=sentence,
        wrong=verdict == "incorrect",
        subset="verbatim" if folded(sentence) in folded(corrected) else "reworded",
    )


read_evouna, read_k_qa, read_gut_vlm = (partial(_released, rows) for rows in (_evouna, _k_qa, _gut_vlm))
