"""What a model needs before it can answer, found without loading it or opening a connection."""

import json
import os
import re
from importlib.util import find_spec

from medrepro.engines.entry import ModelEntry
from medrepro.engines.pins import local_folder
from medrepro.files.hub import cached


def blockers(name: str, entry: ModelEntry) -> list[str]:
    found = []
    if entry.api_key_env and not re.fullmatch(r"[!-~]+", key := os.environ.get(entry.api_key_env, "").strip()):
        fault = "holds spaces or other characters that no key has" if key else "is not set"
        found.append(f"models.{name}: the environment variable {entry.api_key_env} {fault}. Export the key under it.")
    # On a cluster, the workers run vLLM, and this machine need not have it.
    for extra, needed in {"vllm": entry.engine == "vllm" and not entry.ray_address, "ray": entry.replicas}.items():
        if needed and not find_spec(extra):
            found.append(f"models.{name}: {extra} is not installed. Run: .venv/bin/pip install -e '.[{extra}]'")
    if entry.engine in ("transformers", "vllm") and entry.vision and _reads_text_only(entry):
        found.append(text_only(name, entry))
    return found


def text_only(name: str, entry: ModelEntry) -> str:
    return f"models.{name}: {entry.id} reads text only. Add `vision: false` to run it without images."


def _reads_text_only(entry: ModelEntry) -> bool:
    """From its config, if that is on this disk. The engine has the last word when it loads."""
    folder = local_folder(entry) or cached(entry.id, "model", entry.revision, ["config.json"])
    try:
        text = (folder / "config.json").read_text(encoding="utf-8") if folder else "{}"
        causal = all(name.endswith("ForCausalLM") for name in json.loads(text)["architectures"])
    except (OSError, ValueError, LookupError, TypeError):
        return False
    return causal and not any(word in text for word in ("vision", "visual", "image", "img", "patch"))
