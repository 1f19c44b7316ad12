"""The engines on tiny checkpoints of real architectures, against transformers' own `generate`."""

import hashlib
import json
import shutil

import pytest
import torch
import transformers as tf

from medrepro.answers import visible_text
from medrepro.calls.types import Decoding, Failure
from medrepro.engines import load_engine
from medrepro.engines.checkpoint import processor_class
from medrepro.engines.drafts import Draft, Vocabulary
from medrepro.engines.entry import Model
from medrepro.engines.pins import identity, model_files
from medrepro.engines.sampling import Choice
from medrepro.engines.torch_model import pick_device, runtime_of
from medrepro.errors import MedreproError
from tests.engine_calls import call, results
from tests.tiny_models import oracle

KINDS = ["idefics3", "llama", "llava", "llava_next", "gemma3", "qwen2_5_vl"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="no MPS device")),
]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_mixed_batch_gives_the_text_of_single_plain_calls(tiny, pictures, kind, device):
    red, blue = ("red", "blue") if kind == "llama" else pictures
    calls = [
        call(red, "What is it?"),
        call(blue, "What is it?", decoding=Decoding(0.0, 1.0, 3)),
        call(red, "What is it, at much greater length?", decoding=Decoding(0.0, 1.0, 80)),
        call("Compare", red, blue),
        call("Compare", blue, red),
        call("No image"),
        call(red, "What is it?", start="It is"),
    ]
    model = tiny(kind, device=device)
    expected = [oracle(model, c.request) for c in calls]
    assert len({text[:3] for text, _ in expected}) > 3  # or mixed-up rows would pass
    engine = load_engine(model)
    for _ in range(2):  # the second time from remembered images and prompts
        assert [(reply.text, reply.prompt_tokens) for reply in results(engine, calls)] == expected


@pytest.mark.parametrize("kind", ["idefics3", "vipllava"])
def test_a_sample_follows_its_seed_and_not_its_batch(tiny, pictures, kind):
    calls = [call(pictures[0], "Say it", decoding=Decoding(1.5, 0.95, 10), seed=seed) for seed in range(5)]
    together = [reply.text for reply in results(load_engine(tiny(kind)), calls)]
    assert len(set(together)) == 5
    assert [reply.text for reply in results(load_engine(tiny(kind, batch_size=2)), calls[::-1])] == together[::-1]


@pytest.mark.parametrize("kind", ["idefics3", "vipllava"])
def test_control_tokens_in_text_stay_text(tiny, pictures, kind):
    plain, marked = results(load_engine(tiny(kind)), [call(pictures[0], text) for text in ("x" * 14, "<image><end>")])
    assert marked.prompt_tokens == plain.prompt_tokens


@pytest.mark.parametrize("kind", ["llama", "vipllava"])
def test_a_prompt_beyond_the_context_fails_alone(tiny, kind):
    short, long, full = results(load_engine(tiny(kind)), [call("a"), call("a" * 300), call("a" * 234)])
    assert long == Failure(long.key, "ValueError: the prompt has 319 tokens and the model reads 256")
    assert (short.reply_tokens, full.reply_tokens, full.finish_reason) == (12, 3, "length")


@pytest.mark.parametrize("kind", ["llama", "vipllava"])
def test_an_entry_can_lower_the_context_but_not_raise_it(tiny, kind):
    full, long = results(load_engine(tiny(kind, context=24)), [call("a"), call("a" * 5)])
    assert (full.prompt_tokens, full.reply_tokens, full.finish_reason) == (20, 4, "length")
    assert "has 24 tokens and the model reads 24" in long.cause
    assert "reads 256" in results(load_engine(tiny(kind, context=999)), [call("a" * 300)])[0].cause


@pytest.mark.parametrize(("kind", "text"), [("llama", "content"), ("llava", "content[0].text")])
def test_an_entrys_template_writes_the_whole_prompt_for_a_checkpoint_that_has_none(tiny, tmp_path, kind, text):
    bare = shutil.copytree(tiny(kind).folder, tmp_path / "bare", ignore=shutil.ignore_patterns("*.jinja"))
    model = tiny(kind).model_copy(update={"folder": str(bare)})
    with pytest.raises(MedreproError, match="has no chat template"):
        load_engine(model)
    template = "{{ bos_token }}Q{{ messages[0].TEXT }}{{ eos_token }}A{{ eos_token }}".replace("TEXT", text)
    engine, asked = load_engine(model.model_copy(update={"chat_template": template})), call("<s>{{1}}")
    expected = engine._format.tokenizer.convert_tokens_to_ids(["<s>", *"Q<Ġs>{{1}}", "<end>", "A", "<end>"])
    assert engine._format.encode([asked.request])["input_ids"].tolist() == [expected]
    assert engine._format.token_ids(asked.request) == expected
    assert results(engine, [asked])[0].prompt_tokens == len(expected)


def test_processor_settings_take_effect(tiny, pictures):
    def tokens(**processor):
        return results(load_engine(tiny("idefics3", processor=processor)), [call(pictures[0])])[0].prompt_tokens

    assert tokens(do_image_splitting=False) == 19 + 3 + 4 < tokens()


@pytest.mark.parametrize(
    ("kind", "changes", "message"),
    [
        ("llama", {"vision": True}, "reads text only. Add `vision: false`"),
        ("idefics3", {"processor": {"do_image_spliting": False}}, "did you mean 'do_image_splitting'"),
        ("llama", {"sha256": "0" * 64}, "but params.yaml pins 0000"),
        ("llama", {"chat_template": "{% for m in messages %}"}, "chat_template: Unexpected end of template"),
        ("llava", {"chat_template": "{{ messages[0].content }}"}, "does not write a message's text.*list of parts"),
        ("bert", {"labels": ["entailment", "contradiction"]}, "labels is .* but bert has the labels"),
        ("bert", {"labels": ["entailment", "contradiction", "neutral"]}, "labels is .* but bert has the labels"),
        ("llama", {"engine": "nli"}, "has no weights for score.weight"),
    ],
)
def test_a_wrong_entry_is_refused_at_load(tiny, kind, changes, message):
    with pytest.raises(MedreproError, match=message):
        load_engine(tiny(kind, **changes))


@pytest.mark.parametrize(("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")])
def test_choice_of_device(tiny, monkeypatch, cuda, mps, chosen):
    auto, named = tiny("llama", device="auto"), tiny("llama", device="cuda:1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device(auto).type == chosen
    if not cuda:
        with pytest.raises(MedreproError, match="cannot use here"):
            pick_device(named)


def test_a_hash_pin_needs_no_network_until_the_weights_load_and_is_then_checked(hub):
    hub.add("example/m", "model", {"model.safetensors": b"weights", "config.json": b"{}", "onnx/big.json": b""})
    model = Model(name="m", engine="transformers", id="example/m", sha256=hashlib.sha256(b"weights").hexdigest())
    assert json.loads(identity(model))["sha256"] == model.sha256
    assert not hub.asked
    assert sorted(path.name for path in model_files(model).iterdir()) == ["config.json", "model.safetensors"]


@pytest.mark.parametrize("device", DEVICES)
def test_nli_labels_are_found_by_name_and_a_long_pair_is_not_cut(tiny, device):
    short, long = results(load_engine(tiny("bert", device=device)), [call("a", "b"), call("a" * 70, "b")])
    assert json.loads(short.text)["contradiction"] > 0.9
    assert "the NLI model reads 64" in long.cause


def test_nli_keeps_small_probabilities_and_takes_the_names_of_unnamed_classes_from_its_entry(tiny, tmp_path):
    source = tiny("bert").folder
    network = tf.BertForSequenceClassification.from_pretrained(source, id2label={n: f"LABEL_{n}" for n in range(3)})
    network.classifier.weight.data.zero_()
    network.classifier.bias.data = torch.tensor([-20.0, 0.0, -22.0])
    network.save_pretrained(shutil.copytree(source, tmp_path / "unnamed"))
    model = tiny("bert").model_copy(update={"folder": str(tmp_path / "unnamed")})
    with pytest.raises(MedreproError, match="list its classes in order under `labels`"):
        load_engine(model)
    engine = load_engine(model.model_copy(update={"labels": ["entailment", "neutral", "contradiction"]}))
    (reply,) = results(engine, [call("a", "b")])
    assert json.loads(reply.text) == {"entailment": 2.06115e-9, "neutral": 1, "contradiction": 2.78947e-10}


def test_a_stop_string_ends_a_reply_but_not_before_its_first_word(tiny):
    tokenizer = tf.AutoTokenizer.from_pretrained(tiny("llama").folder)
    draft = Draft(call(decoding=Decoding(0.0, 1.0, 9, ("\n",))), 1, 99, Vocabulary(tokenizer, [2], [2]))
    for token in tokenizer("\nab\n", add_special_tokens=False)["input_ids"]:
        assert draft.finish is None
        draft.append(Choice(token, 0.0, 0.0))
    assert (draft.text(), draft.finish) == ("\nab", "stop")


@pytest.mark.parametrize("kind", ["llama", "vipllava"])
def test_log_probabilities_are_raw_whatever_the_temperature(tiny, kind):
    calls = [call("Why", decoding=Decoding(heat, 1e-9, 3), logprobs=True) for heat in (0.0, 3.0)]  # the top token
    model = tiny(kind)
    cold, hot, unasked = results(load_engine(model), [*calls, call("Why")])
    network = (tf.AutoModelForCausalLM if kind == "llama" else tf.AutoModelForImageTextToText).from_pretrained(
        model.folder
    )
    ids = tf.AutoTokenizer.from_pretrained(model.folder)("user: Why<end>assistant: ", return_tensors="pt")["input_ids"]
    assert cold.logprobs[0] == pytest.approx(network(ids).logits[0, -1].log_softmax(-1).max().item(), abs=1e-4)
    assert (len(hot.logprobs), hot.logprobs, unasked.logprobs) == (
        hot.reply_tokens,
        pytest.approx(cold.logprobs, abs=1e-4),
        None,
    )


def batch_sizes(engine, monkeypatch, most=99):
    sizes, run_batch = [], engine.run_batch

    def limited(calls):
        sizes.append([len(c.request.messages[0].parts[0]) for c in calls])
        if len(calls) > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return run_batch(calls)

    monkeypatch.setattr(engine, "run_batch", limited)
    return sizes


def test_a_batch_that_runs_out_of_memory_is_halved_and_stays_so(tiny, monkeypatch):
    calls, engine = [call(letter) for letter in "abcdefghijkl"], load_engine(tiny("vipllava", batch_size=8))
    expected = results(engine, calls)
    batches = batch_sizes(engine, monkeypatch, most=2)
    assert results(engine, calls) == expected
    assert list(map(len, batches)) == [8, 4, 2, 2, 2, 2, 2, 2]


def test_calls_of_like_length_share_a_batch(tiny, monkeypatch):
    engine = load_engine(tiny("vipllava", batch_size=2))
    batches = batch_sizes(engine, monkeypatch)
    results(engine, [call("x" * length) for length in (90, 5, 80, 6)])
    assert batches == [[90, 80], [5, 6]]


def test_a_long_queue_keeps_its_order_and_loses_no_call(tiny, monkeypatch):
    engine = load_engine(tiny("bert", batch_size=1))
    batches = batch_sizes(engine, monkeypatch)
    results(engine, [call("x" * length, "y") for length in range(20)])
    assert batches == [[length] for length in range(20)]


def test_reasoning_that_the_template_opens_is_marked_as_reasoning(tiny):
    template = "{{ bos_token }}{{ messages[0].content }}<end>assistant: <think>\n"
    (reply,) = results(load_engine(tiny("llama", chat_template=template)), [call("What is it?")])
    assert (reply.text[:7], visible_text(reply.text)) == ("<think>", "")


def test_a_video_processor_is_left_out_only_where_it_is_optional():
    assert processor_class(tf.Qwen2_5_VLConfig).get_attributes() == ["image_processor", "tokenizer"]
    assert processor_class(tf.SmolVLMConfig) is tf.AutoProcessor


def test_the_runtime_names_torchvision_where_it_resizes(tiny, monkeypatch):
    monkeypatch.setattr("medrepro.engines.torch_model.is_torchvision_available", lambda: True)
    monkeypatch.setattr("medrepro.engines.torch_model.version", lambda _: "9.9")
    assert runtime_of(tiny("idefics3"), torch.device("cpu")).endswith(" torchvision 9.9")
    assert "torchvision" not in runtime_of(tiny("llama"), torch.device("cpu"))
