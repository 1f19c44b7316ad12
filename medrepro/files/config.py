"""Validated settings, with errors that name the key."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from medrepro.errors import MedreproError
from medrepro.files.atomic import write_text


def suggest(word: str, known: list[str]) -> str:
    """The end of a sentence that rejects `word`."""
    if near := get_close_matches(word, known, n=1):
        return f"did you mean '{near[0]}'?"
    return f"choose from: {', '.join(sorted(known))}" if known else "none is defined"


def problems(error: ValidationError) -> list[str]:
    """One line per fault. Values are left out, since one may be a secret put in the wrong place."""
    lines = []
    for fault in error.errors():
        where = ".".join(map(str, fault["loc"]))
        what = "is missing" if fault["type"] == "missing" else fault["msg"].removeprefix("Value error, ")
        lines.append(f"{where}: {what}" if where else what)
    return lines


class Config(BaseModel):
    # Built on first use: a stage imports many more of these than it reads.
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = list(cls.model_fields)
        if isinstance(data, dict) and (unknown := [str(key) for key in data if key not in known]):
            raise ValueError("; ".join(f"unknown key '{key}', {suggest(key, known)}" for key in unknown))
        return data

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except ValidationError as error:
            raise MedreproError(f"{path}: {'; '.join(problems(error))}. Run `dvc repro` to rebuild it.") from error

    def json_text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"

    def write(self, path: Path) -> None:
        write_text(path, self.json_text())
