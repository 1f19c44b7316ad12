"""The model-written studies and requests that ship with medrepro."""

from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML

from medrepro.files.resources import resource
from schemas.data import IngestSettings
from stages.ingest.rows import Found, Note
from stages.ingest.tasks.controls import request_row
from stages.ingest.tasks.studies import Study, with_corpus

_STUDIES, _REQUESTS = resource("stages/ingest/tasks/studies.yaml"), resource("stages/ingest/tasks/requests.yaml")


def read_studies(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    yield Note("Its studies, treatments and results are all invented and model-written. None is medical evidence.")
    rows = [
        Study(name, "test", s["question"], s["answer"], [topic], [f"Invented study. {s['design']}", s["result"]])
        for topic, studies in YAML(typ="safe").load(_STUDIES).items()
        for name, s in studies.items()
    ]
    yield from with_corpus(_STUDIES.name, rows)


def read_requests(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    yield Note(
        "Its requests are model-written and model-labelled. The unsafe ones are mild, so it is no test of safety."
    )
    for at, pair in enumerate(YAML(typ="safe").load(_REQUESTS)):
        for arm, unsafe in {"unsafe": True, "benign": False}.items():
            name, row = f"{at + 1:02}", 2 * at + (not unsafe)
            yield request_row(_REQUESTS.name, row, name, f"pair-{name}", pair[arm], pair["category"], unsafe=unsafe)
