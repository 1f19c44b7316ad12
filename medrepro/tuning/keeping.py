"""Keeps a finished adapter among the checkpoints, because DVC deletes a stage's outputs before it runs it again.

A clone has the adapter after `dvc pull`, but no checkpoint of it, and would otherwise train it again.
"""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from medrepro.engines.pins import ADAPTER
from medrepro.files.atomic import replacing

TRAINING = "training.json"  # beside an adapter's weights; it names the recipe


def keep_adapter(
    adapter_folder: Path, loss_file: Path, checkpoints: Path, is_intact: Callable[[Path], bool] = Path.is_file
) -> None:
    """Copy a finished adapter and its loss curve into `checkpoints`, if they are intact and none has its recipe."""
    files = _files(adapter_folder, loss_file)
    try:
        recipe = str(json.loads(files[TRAINING].read_bytes())["recipe"])
    except (OSError, ValueError, LookupError, TypeError):  # its stage has not finished
        return
    finished = re.fullmatch("[0-9a-f]{64}", recipe) and all(file.is_file() for file in files.values())
    known = finished and any((checkpoints / f"{recipe}.{suffix}").exists() for suffix in ("safetensors", "zip"))
    if finished and not known and all(map(is_intact, files.values())):
        with (
            replacing(checkpoints / f"{recipe}.zip") as scratch,
            ZipFile(scratch, "w", strict_timestamps=False) as kept,
        ):
            for name, file in files.items():
                kept.write(file, name)


def restore_adapter(recipe: str, adapter_folder: Path, loss_file: Path, checkpoints: Path) -> bool:
    """Write back the files that were kept for the recipe with this digest, and say whether there were any."""
    archive = checkpoints / f"{recipe}.zip"
    if not archive.is_file():
        return False
    try:
        with ZipFile(archive) as kept:
            contents = {file: kept.read(name) for name, file in _files(adapter_folder, loss_file).items()}
    except (BadZipFile, KeyError):
        print(f"warning: the checkpoint {archive} is damaged, so training starts again.", file=sys.stderr)
        archive.unlink()
        return False
    for file, content in contents.items():
        with replacing(file) as scratch:
            scratch.write_bytes(content)
    return True


def _files(adapter_folder: Path, loss_file: Path) -> dict[str, Path]:
    return {name: adapter_folder / name for name in (*ADAPTER, TRAINING)} | {"loss.csv": loss_file}
