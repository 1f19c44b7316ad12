"""What an adapter may be tested on, where its replies may go, and what the report says of it."""

import subprocess
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest

from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.study.protocols import parse_params
from medrepro.study.settings import resolved_models
from reports.finetune.prose import caveats
from stages import render
from stages.stagewise.tuning.protocol import PROTOCOL
from tests.packs import holding, members, packed, replayed
from tests.shortcuts import blank_figures
from tests.study import release_rows, write_release
from tests.test_finetune import SERVED, faults, on_the_ward, tuned  # noqa: F401 (a fixture)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ROLES = ("reference", "judge", "baseline", "rep-v", "rep-k", "rep-vk")
HEIR = "models.remote: it runs on a server or cluster, and would be sent replies learnt from the rows of ward"


@pytest.fixture
def secret(tuned):  # noqa: F811
    tuned.ward = on_the_ward(tuned, access="credentialed", accept="ours")
    return tuned


@pytest.fixture
def plain(tuned):  # noqa: F811
    return tuned


@pytest.mark.parametrize(
    ("protocol", "source", "more"),
    [("factcheck", "text-sample", {"matcher": "judge"}), ("agents", "request-sample", {})],
)
def test_a_judge_of_any_protocol_needs_approval_for_an_adapters_training_data(secret, protocol, source, more):
    secret.params["datasets"]["open"] = {"source": source}
    secret.params["models"]["remote"] = dict(SERVED)
    secret.params[protocol] |= {"models": ["small"], "datasets": ["open"], "judge": "remote", **more}
    assert not faults(secret)
    secret.params[protocol]["models"].append("tuned")
    assert HEIR in faults(secret)
    secret.params["models"]["remote"]["approved_for"] = ["ward"]
    assert not faults(secret)


def test_a_reference_is_sent_no_adapters_replies(secret):
    Path("../gold.jsonl").write_text("")
    secret.adapter["gold"] = "../gold.jsonl"
    secret.params["models"]["remote"] = dict(SERVED)
    secret.stagewise["reference"] = "remote"
    assert not faults(secret)
    secret.stagewise["judge"] = "remote"
    assert "models.remote: it runs on a server" in faults(secret)


def test_labels_on_an_adapters_traces_are_guarded_as_its_training_data(secret):
    secret.run()
    sheet = pl.read_csv(paths.stagewise("rad", "tuned", "judge") / "label-sheet.csv", infer_schema=False)
    sheet.with_columns(label=pl.lit("1"), candidate=pl.lit("learnt by heart")).write_csv("../labels.csv")
    secret.stagewise["labels"] = {"rad": {"tuned": "../labels.csv"}}
    secret.run()
    assert not holding(packed(Path("../plain.zip")), "learnt by heart")
    sealed = packed(Path("../sealed.zip"), "--seal-credentialed")
    assert "files/rad/labels-rad-tuned/labels.csv.sealed" in members(sealed)
    assert replayed(sealed, "../whole", "--data", f"ward={secret.ward}", "--accept", "ours") is None

    subprocess.run(["git", "init", "-q"], check=True)
    Path("../labels.csv").rename("labels.csv")
    secret.stagewise["labels"]["rad"]["tuned"] = "labels.csv"
    assert "labels.csv holds credentialed rows, and `git add` would take them" in faults(secret)


def test_a_pack_replays_when_a_protocol_loses_its_only_model(secret, monkeypatch):
    secret.params["datasets"]["cases"] = {"source": "case-sample"}
    secret.params["dialogue"] |= {"models": ["tuned"], "datasets": ["cases"], "limit": 1}
    secret.detection |= {"models": ["tuned"], "datasets": ["rad"], "judge": "examiner", "detectors": ["avgprob"]}
    secret.script = lambda call, script=secret.script: script(call) if call.request.role in ROLES else "yes"
    secret.run()
    why = replayed(packed(Path("../plain.zip")), "../part")
    assert why.endswith("unchecked, as it holds no replies for ward, tuned.")
    assert "differently" not in why
    monkeypatch.chdir("../part")
    with blank_figures():
        render.run()
    assert "tuned" not in (paths.REPORT / "report.md").read_text()


def test_medvh_is_tested_whole_whatever_the_split(plain):
    plain.params["datasets"]["medvh"] = {"source": "medvh"}
    plain.adapter |= {"dataset": "medvh", "split": "test"}
    plain.traps |= {"models": ["tuned"], "datasets": ["medvh"], "split": "train"}
    assert "which traps tests it on (as medvh)" in faults(plain)


def test_one_file_is_the_same_rows_under_another_split_column_and_not_on_another_sheet(plain):
    on_the_ward(plain)
    ward = plain.params["datasets"]["ward"]
    plain.params["datasets"]["copy"] = copy = dict(ward)
    plain.stagewise["datasets"], plain.adapter["split"] = ["copy"], "train"
    assert not faults(plain)
    copy["columns"] = {"split": "fold"}
    assert "which stagewise tests it on (as copy)" in faults(plain)
    plain.adapter["split"] = "test"
    ward["sheet"], copy["sheet"] = "2023", "2024"
    assert "tests it on" not in faults(plain)
    del ward["sheet"]  # its first sheet may be that one
    assert "tests it on" in faults(plain)


def said(study):
    params = parse_params(study.params)
    models, many = resolved_models(params), SimpleNamespace(count=1000)
    return list(
        caveats(PROTOCOL.design(params.stagewise, params, models), models, {("tuned", "rad", "funnel", "kept"): many})
    )[1:]


def test_the_report_says_where_an_adapter_is_favoured(plain):
    assert said(plain) == []
    plain.stagewise |= {"models": ["tuned"], "reference": "small", "judge": "small"}
    plain.traps |= {"models": ["tuned"], "datasets": ["rad"]}
    plain.detection |= {"models": ["tuned"], "datasets": ["rad"], "judge": "examiner", "detectors": ["rextrust"]}
    assert said(plain) == [
        "tuned is an adapter on the weights of the reference model, small. Its stages are tested only on items that "
        "those weights answered correctly.",
        "tuned is an adapter on the weights of its judge in stagewise.",
        "tuned is tested by detection and traps, where its overlap with the training traces is not counted. It "
        "may recall their images or questions.",
        "The probe of tuned learns from its answers on the split that it was trained on, which may be better than "
        "those on the tested items.",
    ]


def test_nothing_left_to_learn_from_is_one_clear_error(plain):
    rows = release_rows(2)
    rows[1] |= {"phrase_type": "freeform", "image_name": rows[0]["image_name"], "question": "is finding 1 present"}
    write_release(plain.source, rows)
    with pytest.raises(MedreproError, match="nothing to train on"):
        plain.run()


def test_a_base_that_is_shown_no_images_has_seen_none(plain):
    plain.params["models"]["small"]["vision"] = False
    plain.run()
    assert not plain.recipe.examples["qid-0005"][0].request.pictures
    assert plain.value("training", "seen_image", model="tuned") == 0
