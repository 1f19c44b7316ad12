"""What a report says of replies that were made elsewhere."""

import json
from collections.abc import Mapping
from pathlib import Path

from medrepro.engines.entry import Model
from medrepro.files.tables import read_columns
from reports.claims import listed
from schemas.replies import IMPORTED_RECORD, Replies
from schemas.report import RenderSettings


def with_file_hashes(settings: RenderSettings, runs: Path) -> RenderSettings:
    """Replace the name of each file of imported replies by its hash, which the stages' records hold."""

    def hashed(model: Model) -> Model:
        pins = {
            dataset: json.loads(records[0, 0])
            for dataset in sorted(settings.datasets)
            for file in runs.glob(f"*/{dataset}/{model.name}/*/{IMPORTED_RECORD}")
            if len(records := read_columns(Replies, file, ["model"]))
        }
        return model.model_copy(update={"replies": {dataset: pin["file_sha256"] for dataset, pin in pins.items()}})

    models = {name: hashed(model) if model.is_imported else model for name, model in settings.models.items()}
    return settings.model_copy(update={"models": models})


def files_of(model: Model, digits: int) -> str:
    """Name the files of a model that `with_file_hashes` has been over."""
    if not model.replies:
        return "the results of the tested models"
    return "files with the SHA-256 " + ", ".join(f"{pin[:digits]} for {name}" for name, pin in model.replies.items())


def import_caveats(models: Mapping[str, Model]) -> list[str]:
    if not (names := [name for name, model in models.items() if model.is_imported]):
        return []
    return [
        f"The replies of {listed(names)} are imported. Their prompts and decoding are not known here, nor is it "
        "checked that the named model made them."
    ]
