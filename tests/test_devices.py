"""How large a model is, and on which GPUs it goes. Only the last test needs real ones."""

import json

import pytest
import torch

from medrepro.engines import devices, load_engine
from medrepro.engines.entry import Model
from medrepro.engines.sizes import float32_warning, weight_bytes
from medrepro.errors import MedreproError
from tests.engine_calls import call, results
from tests.extras import needs
from tests.tiny_models import oracle

GB = 10**9


@pytest.fixture
def large(tmp_path):
    """An entry whose two shards have the headers of 7 billion weights, of which 1 billion are embeddings."""
    shards = {"model.embed_tokens.weight": [10**5, 10**4], "model.layers.0.mlp.up_proj.weight": [6 * 10**5, 10**4]}
    for number, (name, shape) in enumerate(shards.items()):
        header = json.dumps({"__metadata__": {}, name: {"shape": shape}}).encode()
        (tmp_path / f"model-{number}.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    return lambda **more: Model(name="m", id="m", folder=str(tmp_path), **{"engine": "transformers"} | more)


def test_weights_are_counted_from_their_headers(large, tmp_path):
    sizes = [weight_bytes(large(**more), tmp_path) for more in ({}, {"dtype": "bfloat16"}, {"quantization": "int8"})]
    assert sizes == [28 * GB, 14 * GB, 8 * GB]


def test_only_a_large_model_in_float32_is_warned_of(large, tiny):
    assert "about 7 billion weights take 28 GB in float32" in float32_warning(large())
    others = [large(dtype="bfloat16"), large(quantization="int8"), large(engine="vllm"), tiny("llama")]
    assert list(map(float32_warning, others)) == [None] * 4


@pytest.mark.parametrize(
    ("name", "size"),
    [("medgemma-27b-it", 108), ("Qwen3-VL-30B-A3B", 120), ("llava-v1.6-7b-hf", 28), ("SmolLM2-1.7B", 0), ("m-8bit", 0)],
)
def test_a_model_that_is_not_on_disk_is_sized_by_its_name(hub, name, size):
    warning = float32_warning(Model(name="m", engine="transformers", id=f"example/{name}"))
    assert f"take {size} GB" in warning if size else warning is None
    assert not hub.asked


@needs("accelerate")
@pytest.mark.parametrize(
    ("device", "free", "expected"),
    [
        ("cuda", [40, 40], {"device_map": torch.device("cuda")}),
        ("cuda", [20, 30], {"device_map": "balanced", "max_memory": {0: 18 * GB, 1: 27 * GB}}),
        ("cuda:1", [20, 30], {"device_map": torch.device("cuda:1")}),
        ("cuda", [20], {"device_map": torch.device("cuda")}),
        ("cpu", [20, 30], {}),
    ],
)
def test_weights_are_spread_only_if_one_gpu_cannot_hold_them(large, tmp_path, monkeypatch, device, free, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
    monkeypatch.setattr(devices, "free_memory", lambda gpu: free[gpu.index or 0] * GB)
    assert devices.placement(large(), tmp_path, torch.device(device)) == expected
    if "max_memory" in expected:
        monkeypatch.setattr(devices, "is_accelerate_available", lambda: False)
        with pytest.raises(MedreproError, match="28 GB of weights need several GPUs"):
            devices.placement(large(), tmp_path, torch.device(device))


@needs("accelerate")
def test_weights_that_would_be_left_on_disk_are_refused(tiny, monkeypatch):
    cramped = {"device_map": "balanced", "max_memory": {"cpu": 600_000}}
    monkeypatch.setattr("medrepro.engines.torch_model.placement", lambda *_: cramped)
    with pytest.raises(MedreproError, match="do not fit in the GPUs' free memory"):
        load_engine(tiny("llama"))


@needs("accelerate")
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="fewer than two CUDA devices")
@pytest.mark.parametrize("kind", ["gemma3", "qwen3_vl", "qwen3_5"])
def test_a_model_on_two_gpus_gives_the_same_text(tiny, pictures, monkeypatch, kind):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    monkeypatch.setattr(devices, "weight_bytes", lambda *_: 10**15)
    model, calls = tiny(kind, device="cuda"), [call(picture, "What is it?", hidden_layer=2) for picture in pictures]
    engine = load_engine(model)
    assert len({weights.device for weights in engine._network.parameters()}) > 1
    assert [reply.text for reply in results(engine, calls)] == [oracle(model, each.request)[0] for each in calls]
