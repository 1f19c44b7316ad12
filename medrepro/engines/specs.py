"""The table of engines. A row says what an engine takes, needs and gives, and is read without importing the engine."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Any, Literal

Dtype = Literal["float32", "bfloat16", "float16"]


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A change to an engine after which some of its stored replies are wrong, and have to be asked for again."""

    revision: int  # 2 for an engine's first fix, 3 for its next
    summary: str  # a sentence for users on what it mended
    affects: Callable[[Any], bool]  # takes a `ModelEntry`, and should read only fields that are in a reply's key


@dataclass(frozen=True, kw_only=True)
class EngineSpec:
    """Everything that the rest of medrepro knows about one engine."""

    loader: str  # "module:Class"; it is a text so that a stage depends only on the engine that it uses
    keys: Set[str]  # of `ModelEntry`, beyond those that every entry takes
    served: bool  # its weights are not ours to load or hash: `version` pins it, and prompts leave this machine
    precision: str  # if the entry names no `dtype`
    batch_size: int = 16  # if the entry names none; a served model has its `concurrency`
    gives: Set[str] = frozenset()  # the fields of a reply that it fills beyond the text
    continues_replies: bool = False
    follows_schemas: bool = False
    checkpoint_defaults: bool = False  # it can apply a checkpoint's own top-k and penalties, as `vllm serve` does
    needs_gpu: bool = False  # so that its replicas ask a cluster for one, even if that shows none
    nli: bool = False  # it scores pairs of premise and hypothesis, and cannot write
    imported: bool = False  # its replies were made elsewhere, so it has no loader and can be asked nothing
    panel: bool = False  # it stands for other models that vote, so it has no loader either
    bitsandbytes: bool = False  # it quantises with that library, so `quantization` can only be int8
    trainable: bool = False  # an adapter can be trained from its weights, and run on it
    training_dtype: Dtype | None = None  # if the entry names no `dtype`; None is the trainer's default
    packages: Sequence[str] = ()  # that are not installed with medrepro
    fixes: Sequence[Fix] = ()  # oldest first

    @property
    def takes_chat_template(self) -> bool:
        return "chat_template" in self.keys


RAY_LOADER = "medrepro.engines.replicas:RayEngine"  # it runs another engine, for an entry with `replicas`

_WEIGHTS = {"revision", "sha256", "dtype", "batch_size", "replicas", "ray_address"}
_CHAT = _WEIGHTS | {"processor", "quantization", "chat_template", "context", "adapter"}
_CONNECTION = {"base_url", "api_key_env", "concurrency", "timeout", "retries", "start_later", "batch", "price"}

ENGINES = {
    "transformers": EngineSpec(
        loader="medrepro.engines.chat:ChatEngine",
        keys=_CHAT | {"device"},
        served=False,
        precision="float32",
        gives={"logprobs", "entropies", "hidden"},
        continues_replies=True,
        follows_schemas=True,
        bitsandbytes=True,
        trainable=True,
    ),
    "nli": EngineSpec(
        loader="medrepro.engines.nli:NliEngine",
        keys=_WEIGHTS | {"device", "labels", "rule"},
        served=False,
        precision="float32",
        nli=True,
    ),
    "vllm": EngineSpec(
        loader="medrepro.engines.vllm_engine:VllmEngine",
        keys=_CHAT | {"tensor_parallel", "options"},
        served=False,
        precision="auto",
        batch_size=256,
        gives={"logprobs"},
        continues_replies=True,
        follows_schemas=True,
        trainable=True,
        checkpoint_defaults=True,
        needs_gpu=True,
        training_dtype="bfloat16",
        packages=["vllm"],
    ),
    "openai": EngineSpec(
        loader="medrepro.engines.served:ServedEngine",
        keys=_CONNECTION
        | {"version", "server", "logprobs", "json_schema", "extra_body", "context", "reasoning_tokens"},
        served=True,
        precision="served",
    ),
    "file": EngineSpec(
        loader="",
        keys={"replies", "columns", "missing", "authors_own"},
        served=False,
        imported=True,
        precision="unknown",
    ),
    "panel": EngineSpec(loader="", keys={"members"}, served=False, panel=True, precision=""),
}
