"""Training adapters and loading them, on tiny checkpoints of real architectures."""

import json
import math
import shutil
from dataclasses import replace

import pytest
import torch
import transformers as tf
from PIL import Image
from safetensors.torch import load_file, save_file

from medrepro.calls.states import unpack_states
from medrepro.engines import load_engine
from medrepro.engines.entry import Lora
from medrepro.errors import MedreproError
from medrepro.tuning import training
from medrepro.tuning.model import TrainableModel
from medrepro.tuning.recipe import Recipe, TrainingExample
from tests.engine_calls import call, results

WEIGHTS = "adapter_model.safetensors"
CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"))


def recipe(model, replies, seed=0, **lora):
    examples = {str(at): [TrainingExample(asked.request, reply)] for at, (asked, reply) in enumerate(replies)}
    return Recipe(model, Lora(**{"rate": 0.01, "epochs": 2, "batch": 2} | lora), seed, examples)


@pytest.fixture
def words(tiny):
    return recipe(tiny("llama"), [(call(f"Say {word}"), word) for word in ("one", "two", "three")])


@pytest.fixture
def train(tmp_path):
    def run(recipe, checkpoints="checkpoints"):
        state = training.train(recipe, tmp_path / checkpoints, tmp_path / "adapter")
        return state.steps, (tmp_path / "adapter" / WEIGHTS).read_bytes()

    return run


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_an_adapter_says_what_it_was_taught_for_each_image_and_then_stops(tiny, pictures, train, tmp_path, device):
    calls = [call(pictures[0], "What?"), call(pictures[1], "What?"), call(pictures[0], "Why?", start="It")]
    model, replies = tiny("idefics3", device=device, processor={"do_image_splitting": False}), ["red", "blue", " is"]
    train(recipe(model, list(zip(calls, replies, strict=True)), epochs=25, batch=3))
    tuned = load_engine(model.model_copy(update={"adapter": str(tmp_path / "adapter")}))
    assert [(reply.text, reply.finish_reason) for reply in results(tuned, calls)] == [(r, "stop") for r in replies]


def test_the_loss_is_the_mean_over_the_replies_tokens_alone(tiny, pictures, train):
    model, total = tiny("llava"), 0
    processor = tf.AutoProcessor.from_pretrained(model.folder)
    network = tf.AutoModelForImageTextToText.from_pretrained(model.folder)
    for text, tokens in {"yes<end>": 4, "It is red<end>": 8}.items():  # "It" is given
        prompt, image = f"<s>user: <image>What?<end>assistant: {text}", Image.open(pictures[0].path)
        inputs = processor(text=prompt, images=[image], add_special_tokens=False, return_tensors="pt")
        labels = inputs["input_ids"].clone()
        labels[:, :-tokens] = -100
        total += tokens * network(**inputs, labels=labels).loss.item()
    replies = [(call(pictures[0], "What?"), "yes"), (call(pictures[0], "What?", start="It"), " is red")]
    steps, _ = train(recipe(model, replies, epochs=1))
    assert (steps[0]["tokens"], steps[0]["loss"]) == (12, pytest.approx(total / 12, rel=1e-5))


@pytest.mark.parametrize("kind", ["idefics3", "llava_next", "gemma3", "qwen2_5_vl"])
def test_only_the_language_model_is_adapted_and_an_image_is_encoded_once(tiny, pictures, kind):
    model, encoded = TrainableModel(tiny(kind)), []
    layers = model.linear_layers()
    assert len(layers) == 2 * 7  # blocks, each with four attention and three feed-forward layers
    assert all(name.startswith(("model.text_model.", "model.language_model.")) for name in layers)
    tower = next(module for name, module in model.network.model.named_children() if name.startswith("vis"))
    tower.register_forward_hook(lambda *_: encoded.append(1))
    losses = [model.loss(call(picture, "What?").request, [20, 2]).item() for picture in pictures * 2]
    assert (len(encoded), losses[2:]) == (2, losses[:2])
    assert losses[0] != losses[1]


def test_the_rate_rises_and_then_follows_a_cosine_and_each_epoch_has_every_item(words):
    rates = [words.rate(step, 20) / 0.01 for step in (0, 1, 2, 8, 11, 19)]
    assert rates == pytest.approx([0.5, 1, 1, 0.75, 0.5, (1 + math.cos(math.pi * 17 / 18)) / 2])
    batches = words.batches()
    assert [(epoch, len(items)) for epoch, items in batches] == [(1, 2), (1, 1), (2, 2), (2, 1)]
    assert sorted(batches[0][1] + batches[1][1]) == sorted(batches[2][1] + batches[3][1]) == ["0", "1", "2"]


def test_an_interrupted_run_resumes_to_the_same_bytes(words, train, monkeypatch, capsys):
    whole, gradient, taken = train(words, "other"), training._gradient, []

    def interrupted(*arguments):
        taken.append(gradient(*arguments))
        if len(taken) == 3:
            raise KeyboardInterrupt
        return taken[-1]

    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(training, "_gradient", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(words)
    assert train(words) == whole
    assert "2 new steps, 2 from a checkpoint" in capsys.readouterr().err
    monkeypatch.setattr(training, "TrainableModel", lambda _: pytest.fail("a finished run loaded its model"))
    assert train(words) == whole


def test_no_checkpoint_of_other_settings_or_data_is_resumed_nor_a_damaged_one(words, train, tmp_path, capsys):
    first = train(words)
    (file,) = (tmp_path / "checkpoints").iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert train(words) == first
    assert "is damaged" in capsys.readouterr().err
    others = [
        replace(words, seed=1),
        replace(words, lora=words.lora.model_copy(update={"alpha": 8})),
        replace(words, examples=words.examples | {"0": [TrainingExample(call("Say one").request, "uno")]}),
    ]
    assert len({first[1], *(train(other)[1] for other in others)}) == 4
    assert replace(words, base=words.base.model_copy(update={"dtype": "bfloat16"})).digest() != words.digest()


def test_an_example_that_is_too_long_and_a_run_that_diverges_are_errors(words, train):
    with pytest.raises(MedreproError, match=r"cannot train on item \d: prompt and reply have \d+ tokens"):
        train(replace(words, base=words.base.model_copy(update={"context": 20})))
    with pytest.raises(MedreproError, match="step 2 gave no finite gradient"):
        train(replace(words, lora=Lora(rate=1e30, batch=1)))


def write_adapter(folder, layer, **config):
    """As another tool would save it. Gives what it adds to that layer's weights."""
    folder.mkdir()
    down, up = torch.randn(2, 4, 128, generator=torch.Generator().manual_seed(0)) / 4
    pair = {"lora_A": down.clone(), "lora_B": up.T.contiguous()}
    save_file({f"base_model.model.{layer}.{name}.weight": x for name, x in pair.items()}, folder / WEIGHTS)
    config = {"peft_type": "LORA", "r": 4, "lora_alpha": 8, "target_modules": [layer]} | config
    (folder / "adapter_config.json").write_text(json.dumps(config))
    return 2 * up.T @ down


@pytest.mark.parametrize(("kind", "text_model"), [("idefics3", "text_model"), ("llava", "language_model")])
def test_a_users_adapter_acts_as_its_merged_weights(tiny, pictures, tmp_path, kind, text_model):
    """On the reusing decoder and on plain `generate`, in the text and in the tapped states."""
    model, layer = tiny(kind), f"model.{text_model}.layers.0.self_attn.o_proj"
    network = tf.AutoModelForImageTextToText.from_pretrained(model.folder)
    network.get_submodule(layer).weight.data += write_adapter(tmp_path / "lora", layer)
    network.save_pretrained(shutil.copytree(model.folder, tmp_path / "merged"))
    changes = [{}, {"adapter": str(tmp_path / "lora")}, {"folder": str(tmp_path / "merged")}]
    asked = [call(pictures[0], "What?", hidden_layer=1)]
    base, tuned, merged = (results(load_engine(model.model_copy(update=change)), asked)[0] for change in changes)
    assert tuned.text == merged.text != base.text
    assert unpack_states(tuned.hidden) == pytest.approx(unpack_states(merged.hidden), rel=0.01, abs=0.01)


@pytest.mark.parametrize("fault", ["more layers", "more weights", "another rank", "another kind", "cut short"])
def test_an_adapter_that_does_not_fit_is_refused(tiny, tmp_path, fault):
    config = {"more layers": {"target_modules": ["o_proj"]}, "another rank": {"r": 2}}
    config["another kind"] = {"alora_invocation_tokens": [1]}
    write_adapter(tmp_path / "lora", "model.layers.0.self_attn.o_proj", **config.get(fault, {}))
    file = tmp_path / "lora" / WEIGHTS
    if fault == "more weights":
        save_file(load_file(file) | {"base_model.model.model.layers.9.x.lora_A.weight": torch.ones(1)}, file)
    if fault == "cut short":
        file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(MedreproError, match=r"models\.llama: cannot load the adapter in"):
        load_engine(tiny("llama", adapter=str(tmp_path / "lora")))
