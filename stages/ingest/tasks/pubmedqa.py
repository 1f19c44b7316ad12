"""PubMedQA's labelled questions. The corpus is every row's CONTEXTS; LONG_ANSWER would give the answer away."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from medrepro.files.content import ContentError
from schemas.data import IngestSettings
from schemas.text_items.tasks import VERDICTS
from stages.ingest.fields import clean, field, required, texts
from stages.ingest.released import find_files, one_file
from stages.ingest.rows import Found, Reject, row_or_reject
from stages.ingest.tasks.copies import json_object, own_copy
from stages.ingest.tasks.studies import Study, with_corpus

QUESTIONS, TEST = "ori_pqal.json", "test_ground_truth.json"
TEST_SET = "test_set.json"  # the 500 test questions alone, as the authors' script splits them off


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    folder = own_copy(settings, folder)
    name, path = next(iter(find_files(folder, [QUESTIONS, TEST_SET]).items()))
    records = json_object(path)
    if name == QUESTIONS:
        test = json_object(one_file(folder, TEST))
    else:
        test = {pmid: field(record, "final_decision") for pmid, record in records.items()}
    rows = (row_or_reject(name, at, partial(_study, *row, test)) for at, row in enumerate(records.items()))
    yield from with_corpus(name, rows)
    for at, pmid in enumerate(test):
        if pmid not in records:
            yield Reject(TEST, at, f"its id is not in {QUESTIONS}", pmid)


def _study(pmid: str, record: Any, test: Mapping[str, Any]) -> Study:
    question, answer = required(record, "QUESTION"), required(record, "final_decision").lower()
    if not (pmid.isascii() and pmid.isdigit()):
        raise ContentError("its key is not a PubMed id", pmid)
    if answer not in VERDICTS:
        raise ContentError(f"final_decision is none of {', '.join(VERDICTS)}", answer)
    if clean(test.get(pmid, answer)).lower() != answer:
        raise ContentError(f"{TEST} gives it another answer", pmid)
    if not (passages := [" ".join(text.split()) for text in texts(record, "CONTEXTS") if text]):
        raise ContentError("no text under CONTEXTS")
    topics = sorted(set(texts(record, "MESHES")) - {""})
    return Study(pmid, "test" if pmid in test else "train", question, answer, topics, passages)
