"""What a model's entry says without the model being loaded."""

import pytest
from pydantic import ValidationError

from medrepro.engines.entry import Model
from medrepro.engines.needs import blockers
from medrepro.engines.pins import identity, same_weights


def model(engine, **more):
    address = {"base_url": "http://127.0.0.1:1/v1"} if engine == "openai" else {}
    return Model(name="m", engine=engine, id="example/m", **address | more)


@pytest.mark.parametrize(
    ("entry", "gives", "leaves"),
    [
        (model("transformers"), {"logprobs", "entropies", "hidden"}, False),
        (model("nli", replicas=2), set(), False),
        (model("nli", replicas=2, ray_address="auto"), set(), True),
        (model("vllm", tensor_parallel=2, options={"max_model_len": 9, "enforce_eager": True}), {"logprobs"}, False),
        (model("vllm", options={"distributed_executor_backend": "ray"}), {"logprobs"}, True),
        (model("vllm", options={"kv_transfer_config": {}}), {"logprobs"}, True),
        (model("openai"), set(), True),
        (model("openai", server="vllm"), {"logprobs"}, True),
        (model("openai", logprobs=True), {"logprobs"}, True),
    ],
)
def test_what_it_gives_and_whether_prompts_leave_this_machine(entry, gives, leaves):
    assert (entry.gives, entry.leaves_this_machine) == (gives, leaves)


@pytest.mark.parametrize(
    ("engine", "change", "in_key"),
    [
        ("transformers", {"quantization": "int8"}, True),
        ("transformers", {"chat_template": "x"}, True),
        ("vllm", {"context": 99}, True),
        ("transformers", {"approved_for": ["ward"]}, False),
        ("openai", {"approved_for": ["ward"], "logprobs": True}, False),
    ],
)
def test_only_what_changes_replies_is_in_their_key(engine, change, in_key):
    plain = model(engine, **{} if engine == "openai" else {"dtype": "bfloat16"})
    changed = plain.model_copy(update=change)
    assert (identity(changed) != identity(plain)) == in_key
    assert same_weights(changed, plain)


@pytest.mark.parametrize(
    ("engine", "keys", "message"),
    [
        ("transformers", {"quantization": "awq"}, "takes only `quantization: int8`"),
        ("nli", {"quantization": "int8"}, "takes no quantization"),
        ("openai", {"context": 99, "chat_template": "x"}, "takes no chat_template"),
        ("vllm", {"logprobs": True}, "takes no logprobs"),
        ("vllm", {"context": 99, "options": {"max_model_len": 50}}, "`context` sets max_model_len"),
        ("nli", {"labels": ["entailment", "neutral"]}, "labels must name"),
        ("nli", {"labels": ["entailment", "contradiction", "entailment"]}, "labels must name"),
    ],
)
def test_keys_that_do_not_fit_are_refused(engine, keys, message):
    with pytest.raises(ValidationError, match=message):
        model(engine, **keys)


@pytest.mark.parametrize("missing", ["bitsandbytes", "accelerate"])
def test_int8_needs_its_extra(monkeypatch, missing):
    monkeypatch.setattr("medrepro.engines.needs.find_spec", lambda package: package != missing)
    assert blockers("m", model("transformers", vision=False)) == []
    assert blockers("m", model("transformers", vision=False, quantization="int8")) == [
        f"models.m: {missing} is not installed. Run: pip install bitsandbytes accelerate"
    ]


@pytest.mark.parametrize(
    ("entry", "modules", "is_nli", "takes_adapters", "training_dtype"),
    [
        (model("transformers"), ["chat"], False, True, None),
        (model("nli", replicas=2), ["replicas", "nli"], True, False, None),
        (model("vllm"), ["vllm_engine"], False, True, "bfloat16"),
        (model("vllm", dtype="float16"), ["vllm_engine"], False, True, "float16"),
        (model("openai"), ["served"], False, False, None),
    ],
)
def test_its_abilities_come_from_its_engines_row(entry, modules, is_nli, takes_adapters, training_dtype):
    assert entry.engine_modules == [f"medrepro.engines.{name}" for name in modules]
    assert (entry.is_nli, entry.training_dtype) == (is_nli, training_dtype)
    assert entry.spec.trainable == entry.spec.takes_chat_template == takes_adapters
