"""Which weights a model entry means, and proof that those are the ones loaded."""

import hashlib
import json
import re
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from medrepro.engines.entry import Model, ModelEntry
from medrepro.errors import MedreproError
from medrepro.files.hashing import digest, file_digest
from medrepro.files.hub import snapshot

# Pickled weights and remote code can run anything, so neither is fetched.
_WEIGHTS = ["model*.safetensors"]
_SETUP = ["*.json", "*.jinja", "*.model", "*.txt"]

# Left out of a reply's key. Any other field of an entry, a new one too, is in it.
_NOT_IN_KEY = {"name", "folder", "pinned", "device", "batch_size"}


def resolve(name: str, entry: ModelEntry) -> Model:
    """Settle what an entry points at. Only an unpinned one needs the hub."""
    fields = entry.model_dump() | {"name": name}
    if folder := local_folder(entry):
        return Model.model_validate(fields | {"id": folder.resolve().name, "folder": str(folder)})
    if entry.sha256 or re.fullmatch(r"[0-9a-f]{40}", entry.revision or ""):
        return Model.model_validate(fields)
    commit = snapshot(entry.id, "model", entry.revision, ["config.json"], prefer_cache=False).name
    return Model.model_validate(fields | {"revision": commit, "pinned": False})


def local_folder(entry: ModelEntry) -> Path | None:
    path = Path(entry.id).expanduser()
    return path if path.is_dir() or entry.id.startswith((".", "/", "~")) else None


def identity(model: Model) -> str:
    """All about a model that can change a reply. Settings at their default are left out, so new ones keep old keys."""
    fields = model.model_dump(exclude=_NOT_IN_KEY, exclude_defaults=True) | {"dtype": model.dtype}
    if model.folder:
        folder = model_files(model)
        fields |= {"id": "local", "sha256": weights_digest(folder), "setup": setup_digest(folder)}
    return json.dumps(fields, sort_keys=True)


def model_files(model: Model) -> Path:
    """The model's folder, downloaded if need be and checked against its pin."""
    if model.folder:
        folder = Path(model.folder).resolve()
    else:
        folder = snapshot(model.id, "model", model.revision, _WEIGHTS + _SETUP)
    if not _matching(folder, _WEIGHTS):
        raise MedreproError(f"models.{model.name}: {model.id} has no model*.safetensors, the only weights we load.")
    if model.sha256 and (found := weights_digest(folder)) != model.sha256:
        raise MedreproError(
            f"models.{model.name}: the weights in {folder} have sha256 {found}, but params.yaml pins {model.sha256}. "
            "Set `revision` to a commit with the pinned weights, or change the pin if you mean to run these."
        )
    return folder


@cache
def weights_digest(folder: Path) -> str:
    """A single file's SHA-256; for shards, the SHA-256 of their hashes in name order, one per line."""
    shards = [file_digest(path) for path in _matching(folder, _WEIGHTS)]
    return shards[0] if len(shards) == 1 else hashlib.sha256("".join(f"{s}\n" for s in shards).encode()).hexdigest()


def setup_digest(folder: Path) -> str:
    """Hash of the config, tokenizer and chat template."""
    return digest({path.name: file_digest(path) for path in _matching(folder, _SETUP)})


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted(path for path in folder.iterdir() if any(fnmatch(path.name, pattern) for pattern in patterns))
