"""The table of engines."""

import pytest
from pydantic import ValidationError

from medrepro.engines import load_engine
from medrepro.engines.entry import Model, ModelEntry
from medrepro.engines.needs import blockers
from medrepro.engines.pins import resolve
from medrepro.engines.specs import ENGINES, EngineSpec
from tests.scripted import ScriptedEngine


def test_a_mistyped_engine_gets_the_nearest():
    with pytest.raises(ValidationError, match="did you mean 'transformers'"):
        ModelEntry(engine="transformer", id="m")


def test_each_optional_key_belongs_to_an_engine():
    taken = {key for spec in ENGINES.values() for key in spec.keys}
    assert taken == set(ModelEntry.model_fields) - {
        "engine",
        "id",
        "vision",
        "approved_for",
        "like",
        "prompts",
        "decoding",
    }


def test_a_new_engine_is_pinned_gated_checked_and_loaded_from_its_row(monkeypatch):
    loader = "tests.scripted:ScriptedEngine"
    spec = EngineSpec(loader=loader, keys={"version"}, served=True, precision="served", packages=["absent_sdk"])
    monkeypatch.setitem(ENGINES, "new", spec)
    model = resolve("m", ModelEntry(engine="new", id="m", version="1"))
    assert (model.pinned, model.leaves_this_machine, model.gives) == (True, True, set())
    assert blockers("m", model) == ["models.m: absent_sdk is not installed. Run: pip install absent_sdk"]
    with pytest.raises(ValidationError, match="takes no dtype"):
        ModelEntry(engine="new", id="m", dtype="float16")
    assert isinstance(load_engine(model), ScriptedEngine)
    assert model.engine_modules == ["tests.scripted"]


def test_one_command_installs_all_that_an_entry_needs(monkeypatch):
    monkeypatch.setattr("medrepro.engines.needs.find_spec", lambda _: None)
    model = Model(name="m", engine="vllm", id="example/m", vision=False, replicas=2)
    assert blockers("m", model) == ["models.m: ray is not installed. Run: pip install ray vllm"]
