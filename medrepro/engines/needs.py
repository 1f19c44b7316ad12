"""What a model needs before it can answer, found without loading it or opening a connection."""

import json
import os
import re
from importlib.util import find_spec

from medrepro.calls.types import Call, Failure
from medrepro.engines.entry import ModelEntry
from medrepro.engines.pins import local_folder
from medrepro.files.hub import cached

NO_SCHEMAS = "its replies cannot be held to a JSON schema (if its server can do that, set `json_schema: true`)"


def key_fault(entry: ModelEntry) -> str | None:
    if not entry.api_key_env or re.fullmatch(r"[!-~]+", key := os.environ.get(entry.api_key_env, "").strip()):
        return None
    return "holds spaces or other characters that no key has" if key else "is not set"


def blockers(name: str, entry: ModelEntry) -> list[str]:
    found = []
    if (fault := key_fault(entry)) and not entry.batch:
        found.append(f"models.{name}: the environment variable {entry.api_key_env} {fault}. Export the key under it.")
    packages = ["ray"] if entry.replicas else []
    if not entry.ray_address:  # on a cluster, the workers run the model, and this machine need not be able to
        packages += [*entry.spec.packages, *(["bitsandbytes", "accelerate"] if entry.int8 else [])]
    if missing := next((package for package in packages if not find_spec(package)), None):
        command = "make vllm, as docs/engines.md says" if missing == "vllm" else f"pip install {' '.join(packages)}"
        found.append(f"models.{name}: {missing} is not installed. Run: {command}")
    if entry.sees_images and entry.has_weights and _reads_text_only(entry):
        found.append(text_only(name, entry))
    return found


def unmet(call: Call, entry: ModelEntry) -> Failure | None:
    """Return a failure if the call asks for more than its model gives."""
    if call.request.schema and not entry.follows_schemas:
        return Failure(call.key, NO_SCHEMAS)
    if not (lacking := call.request.wants - entry.gives):
        return None
    hint = " (if its server does, set `logprobs: true`)" if lacking <= entry.spec.keys else ""
    return Failure(call.key, f"this `engine: {entry.engine}` model gives no {' or '.join(sorted(lacking))}{hint}")


def text_only(name: str, entry: ModelEntry) -> str:
    return f"models.{name}: {entry.id} reads text only. Add `vision: false` to run it without images."


def _reads_text_only(entry: ModelEntry) -> bool:
    """Say whether the model's config, if it is on this disk, shows a text-only model. The engine checks again."""
    folder = local_folder(entry) or cached(entry.id, "model", entry.revision, ["config.json"])
    try:
        text = (folder / "config.json").read_text(encoding="utf-8") if folder else "{}"
        causal = all(name.endswith("ForCausalLM") for name in json.loads(text)["architectures"])
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return causal and not any(word in text for word in ("vision", "visual", "image", "img", "patch"))
