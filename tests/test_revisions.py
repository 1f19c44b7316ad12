"""A fix to an engine or to training reaches the results that it affects, and no others."""

from dataclasses import replace
from importlib.metadata import version

import pytest

from medrepro.calls.driver import Driver
from medrepro.calls.types import Decoding, Message, Request, made_by
from medrepro.engines.entry import Lora, Model
from medrepro.engines.pins import identity
from medrepro.engines.specs import ENGINES, Fix
from medrepro.tuning.recipe import Recipe, TrainingExample
from tests.scripted import number_of, plausible, trace

REQUEST = Request((Message("user", ("x",)),), Decoding(0.7, 0.9, 8), "baseline")
SERVED = {"engine": "openai", "base_url": "http://127.0.0.1:1/v1"}


def add_fix(monkeypatch, engine, affects):
    spec = ENGINES[engine]
    fix = Fix(revision=len(spec.fixes) + 2, summary="It misread replies.", affects=affects)
    monkeypatch.setitem(ENGINES, engine, replace(spec, fixes=[*spec.fixes, fix]))
    return fix


@pytest.mark.parametrize(
    ("entry", "key"),
    [
        ({"engine": "transformers", "quantization": "int8"}, "648f631739d72a42d93c4e543d403ebf"),
        ({"engine": "nli"}, "8f620b086357880e3880e4b92c8d5206"),
        ({"engine": "vllm", "options": {"seed": 1}}, "b6b3a59cdcb0de203f82a31cda0467d3"),
        (SERVED | {"server": "vllm"}, "db9a7e33274bd5cd8ce50638a7e0f41e"),
    ],
)
def test_revision_1_has_the_keys_that_medrepro_0_1_0_computed(entry, key):
    model = Model(name="m", id="example/m", **entry)
    assert Driver(identity(model), None, None, 0, 1, None)._bind(REQUEST).key == key


def test_an_entrys_revision_is_that_of_the_last_fix_that_affects_it(monkeypatch):
    models = [Model(name="m", id=name, **SERVED) for name in ("both", "first", "neither")]
    first = add_fix(monkeypatch, "openai", lambda entry: entry.id != "neither")
    between = list(map(identity, models))
    second = add_fix(monkeypatch, "openai", lambda entry: entry.id == "both")
    assert [(model.engine_revision, model.fixes) for model in models] == [(3, [first, second]), (2, [first]), (1, [])]
    assert [identity(model) == old for model, old in zip(models, between, strict=True)] == [False, True, True]


def test_a_fix_changes_the_numbers_of_the_entries_that_it_affects_and_costs_the_others_no_call(study, monkeypatch):
    study.params["models"] |= {"small": SERVED | {"id": "a", "server": "vllm"}, "other": SERVED | {"id": "b"}}
    study.stagewise["models"].append("other")

    def run(right):
        """Return both accuracies, and the calls for baseline answers, when the engine reads these items rightly."""
        study.script = lambda call: (
            trace("yes" if number_of(call.request) in right else "no")
            if call.request.role == "baseline"
            else plausible(call)
        )
        study.run()
        accuracies = [study.value("baseline", "accuracy", model=name) for name in ("small", "other")]
        return accuracies, len(study.requests("baseline"))

    assert run(right=range(1, 6)) == ([0.5, 0.5], 20)
    untouched = study.table("runs/stagewise/rad/other/trace/replies")
    assert run(right=range(1, 11)) == ([0.5, 0.5], 0)
    add_fix(monkeypatch, "openai", lambda entry: entry.server == "vllm")
    assert run(right=range(1, 11)) == ([1.0, 0.5], 10)
    assert study.table("runs/stagewise/rad/other/trace/replies").equals(untouched)
    assert not study.requests("reference")


def test_a_reply_names_the_version_that_made_it_and_not_the_one_that_read_it(study, monkeypatch):
    def runtimes(stage):
        return set(study.table(f"runs/stagewise/rad/{stage}/trace/replies")["runtime"])

    study.run()
    monkeypatch.setattr("medrepro.calls.driver.version", lambda _: "9.1")
    study.stagewise["models"].append("big")
    study.run()
    assert runtimes("small") == {f"scripted; medrepro {version('medrepro')}"}
    assert runtimes("big") == {"scripted; medrepro 9.1"}
    assert (made_by("scripted; medrepro 9.1"), made_by("cpu float32 torch 2.13")) == ("9.1", "0.1.0")


def test_a_recipe_has_the_digest_that_medrepro_0_1_0_computed_until_training_is_revised(monkeypatch):
    released = "4f674f5d16c6058dc46d3da4a73d8b354f10dae5c3cf191ba6db42f422988054"
    base = Model(name="m", engine="transformers", id="example/m")
    recipe = Recipe(base, Lora(), 0, {"a": [TrainingExample(REQUEST, "y")]})
    assert recipe.digest() == released
    add_fix(monkeypatch, "transformers", lambda _: True)
    assert recipe.digest() == released
    monkeypatch.setattr("medrepro.tuning.recipe.REVISION", 2)
    assert recipe.digest() != released
