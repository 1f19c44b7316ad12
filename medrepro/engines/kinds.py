"""What each value of `engine` takes, needs and gives, known without importing it."""

from collections.abc import Sequence, Set
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Kind:
    keys: Set[str]  # of `ModelEntry`, beyond those that every entry takes
    served: bool  # its weights are not ours to load or hash: `version` pins it, and prompts leave this machine
    precision: str  # if the entry names no `dtype`
    batch_size: int = 16  # if the entry names none; a served model has its `concurrency`
    gives: Set[str] = frozenset()  # the fields of a reply that it fills beyond the text
    continues_replies: bool = False
    follows_schemas: bool = False
    packages: Sequence[str] = ()  # that are not installed with medrepro


_WEIGHTS = {"revision", "sha256", "dtype", "batch_size", "replicas", "ray_address"}
_CHAT = _WEIGHTS | {"processor", "quantization", "chat_template", "context", "adapter"}
_CONNECTION = {"base_url", "api_key_env", "concurrency", "timeout", "retries"}

KINDS = {
    "transformers": Kind(
        keys=_CHAT | {"device"},
        served=False,
        precision="float32",
        gives={"logprobs", "entropies", "hidden"},
        continues_replies=True,
        follows_schemas=True,
    ),
    "nli": Kind(keys=_WEIGHTS | {"device", "labels"}, served=False, precision="float32"),
    "vllm": Kind(
        keys=_CHAT | {"tensor_parallel", "options"},
        served=False,
        precision="auto",
        batch_size=256,
        gives={"logprobs"},
        continues_replies=True,
        follows_schemas=True,
        packages=["vllm"],
    ),
    "openai": Kind(
        keys=_CONNECTION | {"version", "server", "logprobs", "json_schema", "extra_body"},
        served=True,
        precision="served",
    ),
}
