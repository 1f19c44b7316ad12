"""Which weights a model entry means, and proof that those are the ones loaded."""

import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from medrepro.engines.entry import SCHEDULING, VARIANT_KEYS, Model, ModelEntry
from medrepro.errors import MedreproError
from medrepro.files.hashing import digest, file_digest
from medrepro.files.hub import cached, download

# Pickled weights and remote code can run anything, so neither is fetched.
WEIGHTS = ["model*.safetensors"]
ADAPTER = ["adapter_config.json", "adapter_model.safetensors"]
SETUP = ["*.json", "*.jinja", "*.model", "*.txt"]

# Left out of a reply's key. Any other field of an entry, a new one too, is in it.
_NOT_IN_KEY = {
    *("name", "folder", "pinned", "device", "batch_size", "replicas", "ray_address", "tensor_parallel"),
    *("base_url", "api_key_env", "concurrency", "timeout", "retries", "logprobs", "json_schema", "approved_for"),
    *("start_later", "batch", "price", "rule"),
    *VARIANT_KEYS,  # what these change is in the request
}


def resolve(name: str, entry: ModelEntry, *, offline: bool = False) -> Model:
    """Settle what an entry points at. Only an unpinned one needs the hub."""
    fields = entry.model_dump() | {"name": name}
    if not entry.has_weights:
        return Model.model_validate(fields | {"pinned": not entry.spec.served or entry.version is not None})
    if folder := local_folder(entry):
        return Model.model_validate(fields | {"id": folder.resolve().name, "folder": str(folder.resolve())})
    if entry.sha256 or re.fullmatch(r"[0-9a-f]{40}", entry.revision or ""):
        return Model.model_validate(fields)
    found = (cached if offline else download)(entry.id, "model", entry.revision, ["config.json"])
    return Model.model_validate(fields | {"revision": found.name if found else entry.revision, "pinned": False})


def local_folder(entry: ModelEntry) -> Path | None:
    """Return the folder of the weights, unless they are on the hub or behind a server."""
    if isinstance(entry, Model):  # resolved: its id is only the folder's name
        return Path(entry.folder) if entry.folder else None
    path = Path(entry.id).expanduser()
    return path if entry.has_weights and (path.is_dir() or entry.id.startswith((".", "/", "~"))) else None


def same_weights(one: Model, other: Model) -> bool:
    """Say whether two entries name the same weights. A pin that only one of them has counts as no difference.

    A panel has the weights of each of its members.
    """
    if other.panel:
        return any(same_weights(one, member) for member in other.panel)
    if one.sha256 and other.sha256:
        return (one.sha256, one.adapter) == (other.sha256, other.adapter)
    pins = [(one.revision, other.revision), (one.version, other.version)]
    named_alike = (one.folder or one.id, one.adapter) == (other.folder or other.id, other.adapter)
    return named_alike and all(ours == theirs for ours, theirs in pins if ours and theirs)


def identity(model: Model) -> str:
    """Return, as JSON, all about a model that can change a reply. Revision 1 of its engine is left out."""
    revision = {"engine_revision": model.engine_revision} if model.engine_revision > 1 else {}
    return json.dumps(_key_fields(model) | revision, sort_keys=True)


def training_identity(model: Model) -> str:
    """Return the identity without the engine's revision, since a fix to how replies are made changes no adapter."""
    return json.dumps(_key_fields(model), sort_keys=True)


def _key_fields(model: Model) -> dict[str, Any]:
    """Collect the settings and hashes that shape a reply. Defaults are left out, so a new setting keeps old keys."""
    fields = model.model_dump(exclude=_NOT_IN_KEY | {"options"}, exclude_defaults=True) | {"dtype": model.precision}
    if options := {name: value for name, value in model.options.items() if name not in SCHEDULING}:
        fields["options"] = options
    if model.adapter:
        fields["adapter"] = digest({path.name: file_digest(path) for path in adapter_files(model)})
    if model.folder:
        folder = model_files(model)
        fields |= {"id": "local", "sha256": weights_digest(folder), "setup": setup_digest(folder)}
    return fields


def model_files(model: Model) -> Path:
    """Return the model's folder, downloaded if need be and checked against its pin."""
    if model.folder:
        folder = Path(model.folder).resolve()
    else:
        folder = download(model.id, "model", model.revision, WEIGHTS + SETUP)
    if not _matching(folder, WEIGHTS):
        raise MedreproError(f"models.{model.name}: {model.id} has no model*.safetensors, the only weights we load.")
    if model.sha256:
        require_pinned_weights(model, weights_digest(folder), f"in {folder}")
    return folder


def require_pinned_weights(model: Model, found: str, where: str) -> None:
    if found != model.sha256:
        mend = "Put the pinned weights there" if model.folder else "Set `revision` to a commit with the pinned weights"
        raise MedreproError(
            f"models.{model.name}: the weights {where} have sha256 {found}, but params.yaml pins {model.sha256}. "
            f"{mend}, or change the pin if you mean to run these."
        )


def adapter_files(model: Model) -> list[Path]:
    return [Path(model.adapter or "").expanduser().resolve() / name for name in ADAPTER]


def adapter_rank(model: Model) -> int:
    config = json.loads(adapter_files(model)[0].read_bytes())
    return int(max([config["r"], *(config.get("rank_pattern") or {}).values()]))


def checkpoint_files(folder: Path) -> list[Path]:
    return _matching(folder, WEIGHTS + SETUP)


@cache
def weights_digest(folder: Path) -> str:
    return shards_digest([file_digest(path) for path in _matching(folder, WEIGHTS)])


def shards_digest(shards: list[str]) -> str:
    """Return a single file's SHA-256 or, for shards, the SHA-256 of their hashes in name order, one per line."""
    return shards[0] if len(shards) == 1 else hashlib.sha256("".join(f"{s}\n" for s in shards).encode()).hexdigest()


def setup_digest(folder: Path) -> str:
    """Hash the config, tokenizer and chat template."""
    return digest({path.name: file_digest(path) for path in _matching(folder, SETUP)})


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern))
