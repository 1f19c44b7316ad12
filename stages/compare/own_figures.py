"""The user's own tables of printed figures, from `compare.published`."""

import re
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from medrepro.files.config import problems
from medrepro.files.content import ContentError
from medrepro.files.records import read_records
from schemas.comparison import PrintedFigure
from schemas.params import Params

_COLUMNS = ["id", "value", "source"]
_DECIMAL_COMMA = re.compile(r"[-+]?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,}))")  # 1,234 could be either


def own_figures(params: Params) -> list[PrintedFigure]:
    """List the figures in the order given. One with no `unit` gets that in which the report prints its number."""
    figures = [
        figure
        for entry in params.compare.published
        for figure in (_read(Path(entry).expanduser()) if isinstance(entry, str) else [entry])
    ]
    return [figure.model_copy(update={"unit": figure.unit or _unit_of(figure.id)}) for figure in figures]


def _read(path: Path) -> Iterator[PrintedFigure]:
    if not path.is_file():
        raise ContentError(f"there is no file at {path.resolve()}")
    table = read_records(path, _COLUMNS, None, None)
    if not table.rows:
        raise ContentError(f"{path} holds no figures")
    for number, row in table.rows.items():
        if isinstance(row, ContentError):
            raise ContentError(f"{path}, row {number}: {row.cause}")
        cells = {name: _text(row.get(name)) for name in [*_COLUMNS, "unit"]}
        value = cells["value"].replace("−", "-").removesuffix("%").rstrip()
        value = value.replace(",", ".") if _DECIMAL_COMMA.fullmatch(value) else value
        unit = "percent" if cells["value"].endswith("%") else cells["unit"].lower() or None
        try:
            yield PrintedFigure.model_validate(cells | {"value": value, "unit": unit})
        except ValidationError as error:
            raise ContentError(f"{path}, row {number}: {'; '.join(problems(error))}") from error


def _text(cell: Any) -> str:
    return " ".join(str(cell or "").replace("\u200b", "").split())


def _unit_of(number_id: str) -> str:
    protocol, *_, metric = number_id.split("/")
    chapter = protocol.isidentifier() and find_spec(f"reports.{protocol}") and import_module(f"reports.{protocol}")
    style = part.style_of(metric) if (part := getattr(chapter, "PART", None)) else "percent"
    return "plain" if style in ("plain", "mean", "p") else "percent"
