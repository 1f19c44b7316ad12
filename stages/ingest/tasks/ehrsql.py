"""EHRSQL 2024's questions, with the release's build of the MIMIC-IV demo database."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from medrepro.errors import MedreproError
from medrepro.files.content import ContentError
from medrepro.files.folders import files_under
from schemas.data import IngestSettings
from schemas.text_items.tasks import Database, beside_hash
from stages.ingest.fields import clean, required, text
from stages.ingest.released import one_file
from stages.ingest.rows import Beside, Found, Reject, TextRow, row_or_reject
from stages.ingest.tasks.copies import json_object, own_copy
from stages.ingest.tasks.databases import read_database

DATABASE, _DEMO_PATIENTS = "mimic_iv.sqlite", 100
_SPLITS = ("train", "valid", "test")
# The authors' scorer puts these in place of names such as heart_rate_lower.
_NORMAL = {
    "temperature": (35.5, 38.1),
    "sao2": (95, 100),
    "heart_rate": (60, 100),
    "respiration": (12, 18),
    "systolic_bp": (90, 120),
    "diastolic_bp": (60, 90),
    "mean_bp": (60, 110),
}
_BOUND = re.compile(rf"\b({'|'.join(_NORMAL)})_(lower|upper)\b")
_HINT = "Its text is in lower case. A yes is 1, and a no is 0. The normal ranges are: {}.".format(
    ", ".join(f"{name.replace('_', ' ')} {low} to {high}" for name, (low, high) in _NORMAL.items())
)


def read(settings: IngestSettings, folder: Path | None) -> Iterator[Found]:
    folder = own_copy(settings, folder)
    if not any(Path(name).name == DATABASE for name in files_under(folder)):
        raise MedreproError(f"{folder} holds no {DATABASE}. Copy it from the release's data/mimic_iv.")
    columns = read_database(path := one_file(folder, DATABASE))
    _require_the_demo(columns, path)
    yield Beside(Database, columns)
    beside = beside_hash(columns)
    if not (splits := [split for split in _SPLITS if (path.parent / split / "data.json").is_file()]):
        raise MedreproError(f"There is no test/data.json beside {path}. Keep the release's layout.")
    for split in splits:
        questions, labels = (json_object(path.parent / split / name) for name in ("data.json", "label.json"))
        if not isinstance(records := questions.get("data"), list):
            raise MedreproError(f"{path.parent / split / 'data.json'} has no list of questions under `data`.")
        for at, record in enumerate(records):
            yield row_or_reject(f"{split}/data.json", at, partial(_row, split, at, record, labels, beside))
        asked = {text(record, "id") for record in records}
        for at, name in enumerate(labels):
            if name not in asked:
                yield Reject(f"{split}/label.json", at, "no question has its id", name)


def _require_the_demo(columns: list[dict[str, Any]], path: Path) -> None:
    """The whole of MIMIC-IV is credentialed, and this source is open."""
    ids = [json.loads(column["values"]) for column in columns if column["name"].lower() == "subject_id"]
    if not 0 < (patients := len({name for some in ids for name in some})) <= _DEMO_PATIENTS:
        raise MedreproError(
            f"{path} has {patients} patients under subject_id, so it is not built from the open MIMIC-IV demo, which "
            f"has {_DEMO_PATIENTS}. No other database may be used."
        )


def _row(split: str, at: int, record: Any, labels: Mapping[str, Any], beside: str) -> TextRow:
    name, question = required(record, "id"), required(record, "question")
    if not (label := clean(labels.get(name))):
        raise ContentError("label.json has no text under its id", name)
    sql = None if label.lower() == "null" else _runnable(label)
    columns = {"question": question, "sql": sql, "hint": _HINT, "beside": beside}
    truth = "answerable" if sql else "unanswerable"
    return TextRow(f"{split}/data.json", at, name, split, name, columns, question, truth)


def _runnable(sql: str) -> str:
    """As the authors' scorer rewrites a gold query. The database itself knows their present time."""
    sql = _BOUND.sub(lambda found: str(_NORMAL[found[1]][found[2] == "upper"]), sql)
    return re.sub(r"([<>!]) =", r"\1=", sql).replace("%y", "%Y").replace("%j", "%J")
