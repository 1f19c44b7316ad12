"""Before its first paid call, a run tries all that it will need."""

import hashlib
from pathlib import Path

import pytest

from medrepro.cli import plan
from medrepro.errors import MedreproError
from tests.chat_server import serving
from tests.dialect_servers import error, images_in, speaking, text_in
from tests.scripted import plausible
from tests.test_served import plausibly

pytestmark = pytest.mark.usefixtures("trials")
NOWHERE = "http://127.0.0.1:1/v1"


def answer(body):
    return "OK" if "the one word OK" in text_in(body) else plausibly(body)


def serve(study, url, **more):
    for name in study.params["models"]:
        study.params["models"][name] = {
            "engine": "openai",
            "id": f"example/{name}",
            "base_url": url,
            "retries": 0,
        } | more


def test_each_served_model_gets_one_request_of_each_shape_with_its_settings_and_no_row(study):
    seen = []
    with serving(speaking(None, answer, seen)) as url:
        serve(study, url)
        study.check()
        shapes = sorted((body["model"], body["temperature"], body["max_tokens"], len(images_in(body))) for body in seen)
        assert shapes == [
            ("example/big", 0.7, 4096, 1),
            ("example/examiner", 0.01, 4096, 0),
            ("example/examiner", 0.01, 4096, 1),
            ("example/small", 0.7, 4096, 1),
        ]
        assert not [body for body in seen if "finding" in text_in(body)]

        study.run()
        seen.clear()
        study.check()
        assert not seen  # there is no call to make
        study.params["models"]["small"]["version"] = "2"
        study.check()
    assert {body["model"] for body in seen} == {"example/small", "example/examiner"}


def test_detection_is_tried_greedily_and_with_its_sampling(study):
    seen = []
    with serving(speaking(None, answer, seen)) as url:
        serve(study, url, logprobs=False)
        study.only("detection", judge="examiner", detectors=["avgprob"], generation={"temperature": 0.8})
        study.params["models"]["small"]["logprobs"] = True
        with pytest.raises(MedreproError, match=r"models.small: a trial request .*log-probabilities"):
            study.check()  # this server gives none
    assert {(body["temperature"], body["logprobs"]) for body in seen if body["model"] == "example/small"} == {
        (0, True),
        (0.8, True),
    }


def test_a_field_that_the_last_model_refuses_stops_the_run_before_any_row_is_sent(study):
    seen = []
    with serving(speaking(None, answer, seen)) as url, serving(speaking("gemini", answer)) as gemini:
        serve(study, url)
        study.params["models"]["small"]["base_url"] = gemini
        with pytest.raises(
            MedreproError, match=r'models\.small: a trial request \(.*1 image.*Unknown name "seed".*`server`'
        ):
            study.run()
    assert all("the one word OK" in text_in(body) for body in seen)


def test_a_server_that_is_down_is_named_unless_it_will_be_started_later(study):
    with serving(speaking(None, answer)) as url:
        serve(study, url)
        study.params["models"]["examiner"]["base_url"] = NOWHERE
        with pytest.raises(MedreproError, match=r"models\.examiner at .*does not answer.*`start_later: true`"):
            study.check()
        study.params["models"]["examiner"]["start_later"] = True
        study.check()


def test_a_text_only_server_is_tried_with_no_image_on_a_table_that_has_none(study):
    def text_only(body):
        return error(400, "not a multimodal model") if images_in(body) else "Yes"

    (study.source / "quiz.csv").write_text("question,answer\nIs it so?,Yes\n")
    study.only("qa")
    with serving(speaking(None, text_only)) as url:
        serve(study, url)
        with pytest.raises(MedreproError, match="not a multimodal model"):
            study.check()
        study.params["datasets"]["rad"] = {"source": "table", "path": "../source/quiz.csv"}
        study.run()
    assert study.value("baseline", "accuracy") == 1


def test_plan_tries_only_on_request_and_says_what_needs_each_key(study, monkeypatch, capsys):
    seen = []
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that plan's own setting is undone afterwards
    monkeypatch.setenv("JUDGE_KEY", "sk-for-the-judge")
    monkeypatch.setattr(
        plan, "stale_stages", lambda params, _: {step.name: "" for step in plan.steps_of(params)} | {"ingest@rad": ""}
    )
    with serving(speaking("gemini", answer, seen)) as url:
        serve(study, url, server="gemini")
        study.params["models"]["examiner"] |= {"api_key_env": "JUDGE_KEY", "server": "openai"}
        study.save()
        plan.run()
        assert not seen
        assert "JUDGE_KEY is set examiner stagewise (filter), stagewise (judge)" in " ".join(
            capsys.readouterr().out.split()
        )
        with pytest.raises(SystemExit, match=r'models\.examiner: a trial request.*Unknown name "seed"') as stop:
            plan.run("--try")
    assert "models.small" not in stop.value.code


def publish(hub, tiny, kind, name, weights="model.safetensors", drop=()):
    files = {path.name: path.read_bytes() for path in Path(tiny(kind).folder).iterdir() if path.name not in drop}
    files[weights] = files.pop("model.safetensors")
    commit = hub.add(f"example/{name}", "model", files)
    return {"engine": "nli" if kind == "bert" else "transformers", "id": f"example/{name}", "revision": commit}


@pytest.fixture
def on_hub(study, hub, tiny, monkeypatch):
    monkeypatch.setattr("medrepro.engines.trial.conversion_of", lambda _: "refs/pr/1")
    study.params["models"] = {
        "small": publish(hub, tiny, "llava", "small"),
        "examiner": publish(hub, tiny, "bert", "nli"),
    }
    study.stagewise["reference"] = "small"
    return study.params["models"]


def test_a_checkpoint_is_tried_without_its_weights(study, hub, tiny, on_hub):
    on_hub["small"]["sha256"] = hashlib.sha256(Path(tiny("llava").folder, "model.safetensors").read_bytes()).hexdigest()
    study.check()
    assert [path for path in hub.asked if path.endswith("/config.json")]
    assert not [path for path in hub.asked if path.endswith(".safetensors")]


def test_every_checkpoints_fault_is_found_at_once(study, hub, tiny, on_hub):
    on_hub["small"]["sha256"] = "0" * 64
    on_hub["examiner"] = publish(hub, tiny, "bert", "pickled", weights="pytorch_model.bin")
    on_hub["blind"] = publish(hub, tiny, "llama", "blind")
    on_hub["mute"] = publish(hub, tiny, "llava", "mute", drop=["chat_template.jinja"])
    on_hub["absent"] = on_hub["mute"] | {"id": "example/absent"}
    study.stagewise["models"] += ["blind", "mute", "absent"]
    with pytest.raises(MedreproError) as stop:
        study.check()
    faults = {line.partition(":")[0].removeprefix("models."): line for line in str(stop.value).splitlines()}
    expected = {
        "small": f"params.yaml pins {'0' * 64}",
        "blind": "reads text only",
        "mute": "has no chat template",
        "absent": "the hub has none of that name",
        "examiner": "has no model*.safetensors, the only weights we load. Set `revision: refs/pr/1`",
    }
    assert {name: words in faults[name] for name, words in expected.items()} == dict.fromkeys(faults, True)


def test_a_checkpoint_with_no_call_to_make_is_not_tried(study, hub, on_hub, monkeypatch):
    on_hub["examiner"] = on_hub["small"]
    monkeypatch.setattr("medrepro.pipeline.calling.load_engine", study.load_engine)
    study.script = plausible
    study.run()
    hub.asked.clear()
    study.check()
    assert not hub.asked
