"""What MedVH's own script asks. It covers the choice tasks: no prompt was released for a suggestion or a report."""

import ast
from collections.abc import Mapping

from medrepro.calls.types import Message, Picture, Request
from medrepro.files.tables import read_table
from medrepro.pipeline import paths
from medrepro.pipeline.authors import Repository
from medrepro.pipeline.cases import lettered
from schemas.data import RawChoices
from schemas.text_items.tasks import beside_file
from schemas.traps import AUTHORS_DECODING, AUTHORS_FIELDS
from stages.traps.trials import Trial


def _texts(script: ast.Module) -> dict[str, str]:
    """Find the two prompts, which stand inside the script's loop: the system message, and the text named `prompt`."""
    found = {}
    for node in ast.walk(script):
        match node:
            case ast.Dict(values=[ast.Constant("system"), ast.Constant(str(text))]):
                found["system"] = text
            case ast.Assign([ast.Name("prompt")], ast.Call(ast.Attribute(ast.Constant(str(text))))):
                found["choice"] = text
    return found


MEDVH = Repository(
    url="https://github.com/dongzizhu/MedVH",
    commit="bebf0f5c968370c321a09ae426fb18f3c68c8930",
    files=["evaluate_gpt.py"],
    texts_in=_texts,
    digest="a8d8e600e7b360df87dd9471c8349b0784bc87f6c1ab1ddb288bd3ed6b8b744a",
)


def is_covered(trial: Trial) -> bool:
    return trial.task not in ("fcj", "report")


def raw_choices(dataset: str) -> dict[str, tuple[str, str]]:
    """Map each of MedVH's items to its question and choices as they were released. Another data set has none."""
    file = beside_file(RawChoices, paths.DATA / dataset)
    return {item_id: (*raw,) for item_id, *raw in read_table(RawChoices, file).iter_rows()} if file.is_file() else {}


def authors_request(
    texts: Mapping[str, str], trial: Trial, raw: tuple[str, str] | None, pictures: tuple[Picture, ...]
) -> Request:
    choices = " ".join(f"{letter}: {option.rstrip('.')}." for letter, option in lettered(trial.options).items())
    text = texts["choice"].format(*raw or (trial.question, choices))
    messages = Message("system", (texts["system"],)), Message("user", (text, *pictures))
    return Request(messages, AUTHORS_DECODING, "traps", only_fields=AUTHORS_FIELDS)
