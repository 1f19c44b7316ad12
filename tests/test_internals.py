"""Log-probabilities, entropies and hidden states, and loading in INT8, on tiny checkpoints of real architectures."""

import math

import numpy as np
import pytest
import torch
import transformers as tf

from medrepro.calls.states import pack_states, unpack_states
from medrepro.calls.types import Decoding, Failure
from medrepro.engines import load_engine
from medrepro.errors import MedreproError
from tests.engine_calls import call, results
from tests.extras import needs
from tests.test_engines import DEVICES
from tests.tiny_models import teacher_forced

ALL = {"logprobs": True, "entropies": True}


def greedy(max_tokens, *stop):
    return Decoding(0.0, 1.0, max_tokens, stop)


def steer(engine, script):
    """Make the model write these tokens, in every row."""
    steps = iter(script)

    def raised(_, __, logits):
        logits[..., next(steps)] += 1000

    engine._network.lm_head.register_forward_hook(raised)
    return engine


@pytest.mark.parametrize("kind", ["llama", "vipllava"])
@pytest.mark.parametrize(
    ("script", "stop", "text", "valid"),
    [
        (["a", "<pad>", "b", "<end>"], (), "ab", "ab"),
        (["<end>"], (), "", ""),
        (["a", "b", "c", "<vision>", "z"], (), "abc", "abc"),
        (["a", "b", "z"], ("b",), "a", "ab"),
    ],
)
def test_only_valid_tokens_count_however_the_reply_ends(tiny, kind, script, stop, text, valid):
    engine = load_engine(tiny(kind))
    ids = engine._format.tokenizer.convert_tokens_to_ids
    (reply,) = results(steer(engine, ids(script)), [call("Hi", decoding=greedy(4, *stop), hidden_layer=0, **ALL)])
    assert (reply.text, reply.logprobs, reply.entropies) == (text, [0] * len(valid), [0] * len(valid))
    embeddings = engine._network.get_input_embeddings().weight[ids(["Ġ", *valid])]  # the prompt ends with a space
    assert np.array_equal(unpack_states(reply.hidden), embeddings.bfloat16().float())


@pytest.mark.parametrize("layer", [3, -1])
def test_a_layer_that_the_model_lacks_stops_the_run(tiny, layer):
    with pytest.raises(MedreproError, match=f"has 2 layers, so it has no hidden layer {layer}"):
        results(load_engine(tiny("llama")), [call("Hi", hidden_layer=layer)])


def test_the_middle_of_an_odd_depth_is_rounded_down(tiny, tmp_path):
    model = tiny("llama")
    tf.LlamaForCausalLM(tf.AutoConfig.from_pretrained(model.folder, num_hidden_layers=3)).save_pretrained(tmp_path)
    tf.AutoTokenizer.from_pretrained(model.folder).save_pretrained(tmp_path)
    engine = load_engine(model.model_copy(update={"folder": str(tmp_path)}))
    middle, one, two = results(engine, [call("Hi", decoding=greedy(2), hidden_layer=k) for k in ("middle", 1, 2)])
    assert middle.hidden == one.hidden != two.hidden


def test_an_engine_fails_a_call_for_what_it_cannot_give(tiny):
    refused, answered = results(load_engine(tiny("bert")), [call("a", "b", hidden_layer=0), call("a", "b")])
    assert refused == Failure(refused.key, "this `engine: nli` model gives no hidden")
    assert answered.finish_reason == "stop"


def test_states_take_two_bytes_a_value_and_outrange_float16():
    assert pack_states([[1.0, -2.0]]) == bytes.fromhex("01000000 02000000 803f 00c0")
    ties = [1 + 2**-8, 1 + 3 * 2**-8, 3e5, -1e30, 0.0]
    values = torch.cat([torch.randn(50, 5, generator=torch.manual_seed(0)) * 1e5, torch.tensor([ties])]).T
    assert np.array_equal(unpack_states(pack_states(values.numpy())), values.bfloat16().float())


def test_what_is_not_a_matrix_of_numbers_is_neither_packed_nor_unpacked():
    for value in (math.nan, -math.inf, 3.4e38):
        with pytest.raises(FloatingPointError):
            pack_states([[value]])
    with pytest.raises(ValueError, match="must be a matrix"):
        pack_states([1.0])
    for data in (b"", pack_states([[1.0, 2.0]])[:-2]):
        with pytest.raises(ValueError, match="not packed hidden states"):
            unpack_states(data)


@needs("bitsandbytes")
@needs("accelerate")
@pytest.mark.parametrize("device", DEVICES[:2])
@pytest.mark.parametrize("kind", ["idefics3", "llava_next", "gemma3", "qwen2_5_vl"])
def test_int8_weights_give_nearly_the_same_numbers(tiny, pictures, kind, device):
    asked = call(pictures[0], "What is it?", decoding=greedy(1), hidden_layer="middle", **ALL)
    engine = load_engine(tiny(kind, device=device, quantization="int8"))
    weight = engine._network.get_decoder().layers[0].mlp.up_proj.weight
    assert (weight.dtype, weight.device.type) == (torch.int8, device)
    assert engine._network.get_input_embeddings().weight.dtype == torch.bfloat16
    longer = call(pictures[1], "And this?", decoding=greedy(3), hidden_layer=2, **ALL)
    reply, continued = results(engine, [asked, longer])
    assert reply.runtime.startswith(f"{device} bfloat16 int8 bitsandbytes ")
    assert len(unpack_states(continued.hidden)) == len(continued.logprobs) + 1 > 1
    logprobs, entropies, layers = teacher_forced(tiny(kind), asked.request)
    error = np.linalg.norm(unpack_states(reply.hidden)[0] - layers[1][0]) / np.linalg.norm(layers[1][0])
    assert reply.logprobs == pytest.approx(logprobs, abs=0.5)
    assert reply.entropies == pytest.approx(entropies, abs=0.5)
    assert error < 0.2
