"""A model, and how it is asked, as params.yaml describes them."""

import re
from math import floor, log10
from operator import not_
from pathlib import PurePath
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from medrepro.calls.types import Decoding
from medrepro.engines.dialects import DIALECTS, UNNAMED, Dialect
from medrepro.engines.specs import ENGINES, RAY_LOADER, Dtype, EngineSpec, Fix
from medrepro.files.config import Config, suggest

# The study sets these, and the record of each call says so. `extra_body` may only drop one, with null.
_OUR_FIELDS = {
    *("model", "messages", "n", "stream", "temperature", "top_p", "max_tokens", "seed", "stop", "logprobs"),
    "response_format",
}
_OUR_OPTIONS = {
    *("model", "revision", "dtype", "quantization", "tensor_parallel_size", "mm_processor_kwargs"),
    *("generation_config", "override_generation_config", "logprobs_mode"),
}
# vLLM options that only share out memory and time.
SCHEDULING = {
    *("gpu_memory_utilization", "enforce_eager", "max_num_seqs", "max_num_batched_tokens", "enable_chunked_prefill"),
    *("enable_prefix_caching", "pipeline_parallel_size", "skip_mm_profiling", "limit_mm_per_prompt"),
}
# Those known to keep prompts on this machine. Many others name nodes, caches or collectors, and more come each release.
_LOCAL_OPTIONS = SCHEDULING | {
    *("max_model_len", "kv_cache_dtype", "kv_cache_memory_bytes", "block_size", "cpu_offload_gb", "seed"),
    *("hf_overrides", "compilation_config", "attention_backend", "disable_custom_all_reduce", "max_lora_rank"),
    *("enable_expert_parallel", "mm_processor_cache_gb", "mm_encoder_tp_mode", "async_scheduling"),
}
NLI_LABELS = {"entailment", "contradiction"}
NliRule = Literal["contradiction", "support"]
_CREDENTIAL = re.compile(r"(?i)(api.?key|secret|password|authorization|(hf|access|auth|api).?token)':")


ITEM_ID = "{id}"  # in the name of a file of imported replies, it stands for each item's id


class ReplyColumns(Config):
    """The headings under which a table of imported replies has each item's id and its reply."""

    id: str = Field(default="id", min_length=1)
    text: str = Field(default="text", min_length=1)


class OwnDecoding(Config):
    """What a variant of a model sets in each of its requests, in place of the protocol's value."""

    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = Field(default=None, gt=0, le=1)
    max_tokens: int | None = Field(default=None, ge=1)


class Price(Config):
    """What a provider charges for a million tokens, in the currency of the study's `budget`."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)

    def of(self, prompt_tokens: float, reply_tokens: float) -> float:
        return (self.input * prompt_tokens + self.output * reply_tokens) / 1e6


def amount(cost: float) -> str:
    """Write a cost to the cent, or to two digits if it is less."""
    return f"{cost:,.2f}" if cost >= 0.1 or not cost else f"{cost:.{1 - floor(log10(cost))}f}"


_ROOM_FOR_THOUGHT = 16_384  # tokens, for a reasoning model whose entry names no `reasoning_tokens`
VARIANT_KEYS = ("like", "prompts", "decoding")


class ModelEntry(Config):
    engine: str
    id: str = Field(min_length=1)
    vision: bool = True
    approved_for: list[str] = Field(default_factory=list)  # data sets whose rows may leave this machine for it

    revision: str | None = None
    sha256: str | None = Field(default=None, pattern=r"^[0-9a-f]{64}$")
    dtype: Dtype | None = None
    processor: dict[str, Any] = Field(default_factory=dict)
    device: str = Field(default="auto", pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    batch_size: int | None = Field(default=None, ge=1)
    replicas: int | None = Field(default=None, ge=1)
    ray_address: str | None = None
    quantization: str | None = None
    chat_template: str | None = Field(default=None, min_length=1)
    context: int | None = Field(default=None, ge=2)
    labels: list[str] | None = None

    tensor_parallel: int = Field(default=1, ge=1)
    adapter: str | None = Field(default=None, min_length=1)
    options: dict[str, Any] = Field(default_factory=dict)

    base_url: str | None = None
    api_key_env: str | None = Field(default=None, pattern=r"^[A-Z_][A-Z0-9_]*$")
    version: str | None = None
    server: str | None = None
    logprobs: bool = False
    json_schema: bool = False
    concurrency: int = Field(default=16, ge=1)
    timeout: float | None = Field(default=None, gt=0)
    retries: int = Field(default=5, ge=0, le=100)
    extra_body: dict[str, Any] = Field(default_factory=dict)

    # Unless they are set, these stay out of the settings of stages.
    replies: dict[str, str] = Field(default_factory=dict, exclude_if=not_)  # by data set
    columns: ReplyColumns | None = Field(default=None, exclude_if=not_)
    missing: Literal["failed", "wrong"] = Field(default="failed", exclude_if=lambda value: value == "failed")
    authors_own: bool = Field(default=False, exclude_if=not_)  # the very replies behind a paper's figures
    reasoning_tokens: int | None = Field(default=None, ge=0, exclude_if=lambda tokens: tokens is None)
    start_later: bool = Field(default=False, exclude_if=not_)  # its server is not up yet when the run begins
    batch: bool = Field(default=False, exclude_if=not_)  # its calls go through batch files alone
    price: Price | None = Field(default=None, exclude_if=not_)
    like: str | None = Field(default=None, exclude_if=not_)  # the entry whose other keys it has
    prompts: str | None = Field(default=None, exclude_if=not_)  # a folder in the study's prompts/
    decoding: OwnDecoding | None = Field(default=None, exclude_if=not_)
    # How an NLI model's probabilities become a judge's verdict.
    rule: NliRule = Field(default="contradiction", exclude_if=lambda rule: rule == "contradiction")
    members: list[str] = Field(default_factory=list, exclude_if=not_)  # of a panel

    @model_validator(mode="before")
    @classmethod
    def _a_panel_is_known_by_its_members(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("engine") == "panel":
            members = values.get("members")
            return values | {"id": f"majority of {', '.join(map(str, members if isinstance(members, list) else []))}"}
        return values

    @field_validator("engine")
    @classmethod
    def _known_engine(cls, engine: str) -> str:
        if engine not in ENGINES:
            raise ValueError(f"unknown engine, {suggest(engine, list(ENGINES))}")
        return engine

    @field_validator("server")
    @classmethod
    def _known_server(cls, server: str | None) -> str | None:
        if server is not None and server not in DIALECTS:
            raise ValueError(f"unknown server, {suggest(server, list(DIALECTS))} (or leave it out)")
        return server

    @field_validator("prompts")
    @classmethod
    def _a_folder_of_prompts(cls, folder: str | None) -> str | None:
        if folder and not (found := re.fullmatch(r"(?:\./)?(prompts/[A-Za-z0-9][A-Za-z0-9._-]*)/?", folder)):
            raise ValueError("name a folder directly under the study's prompts/, such as prompts/terse")
        return found[1] if folder and found else None

    @model_validator(mode="after")
    def _fits_its_engine(self) -> Self:
        if self.spec.imported and self.is_variant:
            raise ValueError("imported replies were made already, so they take no `prompts` or `decoding`")
        if self.spec.panel and (self.is_variant or self.approved_for):
            raise ValueError("a panel takes only `members`; `approved_for` belongs in each member's own entry")
        voters = len(set(self.members))
        if self.spec.panel and (voters < max(3, len(self.members)) or voters % 2 == 0):
            raise ValueError("`members` must name 3, 5 or another odd number of different models, so that no vote ties")
        foreign = {key for spec in ENGINES.values() for key in spec.keys if key not in self.spec.keys}
        if keys := sorted(foreign & set(self.model_dump(exclude_defaults=True))):
            raise ValueError(f"`engine: {self.engine}` takes no {', '.join(keys)}")
        if self.spec.bitsandbytes and self.quantization not in (None, "int8"):
            raise ValueError(f"`engine: {self.engine}` takes only `quantization: int8`")
        if self.context and "max_model_len" in self.options:
            raise ValueError("`context` sets max_model_len, so options cannot")
        if self.labels is not None and (len(set(self.labels)) < len(self.labels) or NLI_LABELS - set(self.labels)):
            raise ValueError("labels must name each class once, 'entailment' and 'contradiction' among them")
        if self.ray_address and not self.replicas:
            raise ValueError("ray_address needs `replicas`")
        if "://" in (self.ray_address or ""):
            raise ValueError("Ray Client cannot stream replies; run on a node of the cluster, with `auto` or host:port")
        if _CREDENTIAL.search(repr([self.extra_body, self.options])):
            raise ValueError("keys belong in the environment; this entry is written into the artifacts")
        if self.replicas and ":" in self.device:
            raise ValueError("Ray gives each replica its GPU, so `device` cannot name one")
        if keys := sorted(_OUR_OPTIONS & set(self.options)):
            raise ValueError(f"options cannot set {', '.join(keys)}; see docs/engines.md")
        if keys := sorted(key for key in _OUR_FIELDS if self.extra_body.get(key) is not None):
            raise ValueError(f"extra_body cannot set {', '.join(keys)}, which the study sets")
        if self.spec.imported and not all(self.replies.values()):
            raise ValueError("`replies` must name a file for each data set, as in {ward: ../runs/ward.jsonl}")
        if any(path.count(ITEM_ID) != (ITEM_ID in PurePath(path).name) for path in self.replies.values()):
            raise ValueError(f"replies: {ITEM_ID} may stand only once, and only in the file's own name")
        if "base_url" in self.spec.keys:
            url = urlsplit(self.base_url or "")
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
                raise ValueError("base_url must be given, such as http://127.0.0.1:8000/v1")
            if url.username or url.password or url.query:
                raise ValueError("base_url must hold no credentials or query; name a variable in api_key_env")
        return self

    @property
    def spec(self) -> EngineSpec:
        return ENGINES[self.engine]

    @property
    def dialect(self) -> Dialect:
        return DIALECTS[self.server] if self.server else UNNAMED

    @property
    def thinks_unseen(self) -> bool:
        """Say whether this is one of its server's reasoning models, by its id or by its `reasoning_tokens`."""
        pattern = self.dialect.reasoning_models
        switched_off = self.extra_body.get("reasoning_effort") == "none"
        return pattern is not None and not switched_off and bool(self.reasoning_tokens or re.match(pattern, self.id))

    @property
    def room_for_thought(self) -> int:
        """Return the tokens that are added to the limit of each of its requests."""
        if self.reasoning_tokens is not None:
            return self.reasoning_tokens
        return _ROOM_FOR_THOUGHT if self.thinks_unseen else 0

    @property
    def fields_not_sent(self) -> frozenset[str]:
        """Name our fields of a request that its server does not take, or that `extra_body` drops."""
        dropped = {name for name, value in self.extra_body.items() if value is None}
        return self.dialect.not_taken | dropped | ({"temperature", "top_p", "stop"} if self.thinks_unseen else set())

    @property
    def engine_modules(self) -> list[str]:
        """Name the modules that `load_engine` imports for this entry, here or on Ray's workers."""
        loaders = [RAY_LOADER, self.spec.loader] if self.replicas else [self.spec.loader]
        return [loader.partition(":")[0] for loader in loaders if loader]

    @property
    def fixes(self) -> list[Fix]:
        """List the fixes of its engine that affect this entry, oldest first."""
        return [fix for fix in self.spec.fixes if fix.affects(self)]

    @property
    def engine_revision(self) -> int:
        """Return the revision of the last fix that affects this entry, or 1 if none does."""
        return max((fix.revision for fix in self.fixes), default=1)

    @property
    def is_nli(self) -> bool:
        """Say whether the model scores pairs of premise and hypothesis, and cannot write."""
        return self.spec.nli

    @property
    def is_imported(self) -> bool:
        """Say whether the model's replies were made elsewhere, and are read from files."""
        return self.spec.imported

    @property
    def is_variant(self) -> bool:
        """Say whether the model is asked with prompts or decoding of its own."""
        return bool(self.prompts or self.decoding)

    @property
    def has_weights(self) -> bool:
        """Say whether medrepro loads the model's weights itself."""
        return not (self.spec.served or self.spec.imported or self.spec.panel)

    @property
    def training_dtype(self) -> Dtype | None:
        """Return the `dtype` in which an adapter is trained on these weights. None is the trainer's default."""
        return self.dtype or self.spec.training_dtype

    @property
    def sees_images(self) -> bool:
        return self.vision and not self.is_nli

    @property
    def continues_replies(self) -> bool:
        """Say whether the model can continue a reply that we begin. The OpenAI protocol has no way to ask that."""
        return self.spec.continues_replies or self.dialect.continues_replies

    @property
    def follows_schemas(self) -> bool:
        """Say whether its replies can be held to a JSON schema. Some servers take one and ignore it."""
        return self.spec.follows_schemas or self.dialect.follows_schemas or self.json_schema

    @property
    def gives(self) -> frozenset[str]:
        """Name the fields of a reply that the model can fill beyond the text."""
        return frozenset(self.spec.gives | ({"logprobs"} if self.dialect.gives_logprobs or self.logprobs else set()))

    @property
    def leaves_this_machine(self) -> bool:
        """Say whether the model's prompts may leave this machine. A server on loopback may be a tunnel."""
        return self.spec.served or bool(self.ray_address) or not self.options.keys() <= _LOCAL_OPTIONS

    @property
    def int8(self) -> bool:
        """Say whether bitsandbytes quantises the model as it loads."""
        return self.spec.bitsandbytes and self.quantization == "int8"

    @property
    def precision(self) -> str:
        return self.dtype or ("bfloat16" if self.int8 else self.spec.precision)

    @property
    def calls_at_once(self) -> int:
        """Return how many calls one replica works on at a time."""
        return self.concurrency if self.spec.served else self.batch_size or self.spec.batch_size


class Model(ModelEntry):
    """An entry once it is resolved: it has a commit, a weights hash or a folder, unless it is served."""

    name: str
    folder: str | None = None
    pinned: bool = True
    panel: list["Model"] = Field(default_factory=list, exclude_if=not_)  # its `members`, resolved

    @property
    def voters(self) -> list["Model"]:
        """List the models that are called when this one judges."""
        return self.panel or [self]

    @property
    def engine_modules(self) -> list[str]:
        return [*super().engine_modules, *(module for member in self.panel for module in member.engine_modules)]

    @property
    def sees_images(self) -> bool:
        return any(member.sees_images for member in self.panel) if self.panel else super().sees_images


class Sampling(Config):
    """How a model is asked, and how often until its reply can be read."""

    temperature: float = Field(ge=0)
    top_p: float = Field(gt=0, le=1)
    max_tokens: int = Field(ge=1)
    attempts: int = Field(ge=1)

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.temperature, self.top_p, self.max_tokens)


class Lora(Config):
    """How an adapter is trained."""

    rank: int = Field(default=8, ge=1)
    alpha: int = Field(default=16, ge=1)
    rate: float = Field(default=1e-4, gt=0)
    epochs: int = Field(default=3, ge=1)
    batch: int = Field(default=16, ge=1)  # items
    warmup: float = Field(default=0.1, ge=0, le=1)
