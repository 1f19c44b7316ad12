"""`engine: vllm`, in this process. Prompts are built as the transformers engine builds them."""

import json
import os
from collections import deque
from collections.abc import Collection, Mapping
from functools import lru_cache
from math import isfinite
from pathlib import Path
from typing import Any

from medrepro.calls.types import Call, Engine, Failure, Reply, Results
from medrepro.engines.checkpoint import cannot_load, load_chat_format
from medrepro.engines.constraint import with_layout
from medrepro.engines.entry import Model
from medrepro.engines.needs import unmet
from medrepro.engines.pins import adapter_files, adapter_rank, model_files, setup_digest
from medrepro.errors import MedreproError
from medrepro.images import load_image

# Unless the user has set them: no usage statistics, no look-up of a public address, and a quiet log.
_ENVIRONMENT = {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1", "VLLM_LOGGING_LEVEL": "WARNING"}
_SWITCHED_OFF: dict[str, float] = {
    "top_k": 0,
    "min_p": 0,
    "repetition_penalty": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
}


def engine_arguments(model: Model, folder: str) -> dict[str, Any]:
    arguments = {
        "model": folder,
        "dtype": model.precision,
        "tensor_parallel_size": model.tensor_parallel,
        "quantization": model.quantization,
        "mm_processor_kwargs": model.processor or None,
        "enable_prefix_caching": True,
        "generation_config": "vllm",  # not the checkpoint's top-k or repetition penalty
        "logprobs_mode": "raw_logprobs",
        "structured_outputs_config": {"backend": "guidance"},  # llguidance, as in the transformers engine
    }
    if model.context:
        arguments["max_model_len"] = model.context
    if model.adapter:
        rank = next(size for size in (8, 16, 32, 64, 128, 256, 512) if size >= min(adapter_rank(model), 512))
        arguments |= {"enable_lora": True, "max_lora_rank": rank}
    return arguments | model.options


class VllmEngine(Engine):
    def __init__(self, model: Model) -> None:
        os.environ.update(_ENVIRONMENT | os.environ)
        os.environ["VLLM_DP_SIZE"] = "1"  # or it would join other machines, with nothing in the entry to say so
        import vllm
        from vllm.lora.request import LoRARequest

        folder = model_files(model)
        self._model, self._format, self._digest = model, load_chat_format(model, folder), setup_digest(folder)
        self._adapter = LoRARequest("adapter", 1, str(adapter_files(model)[0].parent)) if model.adapter else None
        self._own = own_sampling(folder)
        self._image = lru_cache(32)(load_image)
        try:
            self._llm = vllm.LLM(**engine_arguments(model, str(folder)))
        except Exception as error:
            raise cannot_load(model, error) from error
        self._runtime = f"vllm {vllm.__version__} {self._llm.llm_engine.model_config.dtype}"

    def generate(self, queue: deque[Call]) -> Results:
        from vllm.v1.engine.exceptions import EngineDeadError

        engine, flying = self._llm.llm_engine, dict[str, Call]()
        try:
            while queue or flying:
                while queue and len(flying) < self._model.calls_at_once:
                    call = queue.popleft()
                    if failure := unmet(call, self._model):
                        yield failure
                        continue
                    try:
                        engine.add_request(
                            call.key, self._prompt(call), _sampling(call, self._own), lora_request=self._adapter
                        )
                        flying[call.key] = call
                    except (MedreproError, EngineDeadError):
                        raise
                    except Exception as error:  # too long, or too many images
                        yield Failure(call.key, f"{type(error).__name__}: {error}")
                for output in engine.step() if flying else []:
                    if output.finished:
                        yield self._result(flying.pop(output.request_id), output)
        except EngineDeadError as error:
            raise MedreproError(
                f"models.{self._model.name}: vLLM died; its log is above. Replies are stored."
            ) from error

    def close(self) -> None:
        """Shut down vLLM's processes, or Python would wait for them for ever at exit."""
        self._llm.llm_engine.engine_core.shutdown()

    def _prompt(self, call: Call) -> Any:
        images = [self._image(picture.path) for picture in call.request.pictures]
        prompt: dict[str, Any] = {"prompt_token_ids": self._format.token_ids(call.request)}
        (rendered,) = self._llm.renderer.render_cmpl(
            [prompt | {"multi_modal_data": {"image": images}} if images else prompt]
        )
        return rendered

    def _result(self, call: Call, output: Any) -> Reply | Failure:
        (written,) = output.outputs
        if written.finish_reason not in ("stop", "length"):
            return Failure(call.key, f"vLLM ended the reply with {written.finish_reason}", written.finish_reason)
        logprobs = valid_logprobs(written, self._format.special_ids) if call.request.logprobs else None
        if not all(map(isfinite, logprobs or ())):
            return Failure(call.key, "the model gave no finite log-probabilities; try another `dtype`")
        return Reply(
            key=call.key,
            text=self._format.whole_reply(call.request, written.text),
            finish_reason=written.finish_reason,
            prompt_tokens=len(output.prompt_token_ids),
            reply_tokens=len(written.token_ids),
            model_digest=self._digest,
            runtime=self._runtime,
            logprobs=logprobs,
        )


def valid_logprobs(written: Any, special: Collection[int]) -> list[float]:
    steps = list(zip(written.token_ids, written.logprobs, strict=True))
    if written.finish_reason == "stop" and not isinstance(written.stop_reason, str):
        del steps[-1:]  # no stop string ended it, so a token did, which the tokenizer may not count as special
    return [step[token].logprob for token, step in steps if token not in special]


def own_sampling(folder: Path) -> dict[str, float]:
    """Return what `vllm serve` takes from a checkpoint for a request that sets only temperature, top-p and a limit."""
    file = folder / "generation_config.json"
    stated = json.loads(file.read_bytes()) if file.is_file() else {}
    return {name: stated[name] for name in _SWITCHED_OFF if stated.get(name) is not None}


def _sampling(call: Call, own: Mapping[str, float]) -> Any:
    from vllm.sampling_params import RequestOutputKind, SamplingParams, StructuredOutputsParams

    decoding, schema = call.request.decoding, call.request.schema
    return SamplingParams(
        temperature=decoding.temperature,
        top_p=decoding.top_p,
        max_tokens=decoding.max_tokens,
        stop=list(decoding.stop),
        seed=call.seed,
        logprobs=0 if call.request.logprobs else None,
        structured_outputs=StructuredOutputsParams(json=with_layout(schema)) if schema else None,
        output_kind=RequestOutputKind.FINAL_ONLY,
        **_SWITCHED_OFF | (dict(own) if call.request.only_fields else {}),
    )
