"""`audit`, `verify` and `diff`, on one small study that has run and is committed, and is put back after each test."""

import copy
import json
import os
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from PIL import Image

from medrepro.calls.prompts import Prompts
from medrepro.errors import MedreproError
from medrepro.files.hashing import file_digest, md5
from medrepro.files.resources import PACKAGES
from tests.locked import Locked, dvc, model
from tests.scripted import number_of, trace
from tests.shortcuts import few_draws
from tests.snapshot import Snapshot
from tests.study import IMAGES, ROOT, entry

ACCURACY = "stagewise/small/rad/baseline/accuracy"
RUN = "artifacts/runs/stagewise/rad/small"
EVIDENCE, METRICS = f"{RUN}/judge/evidence.parquet", "artifacts/metrics.parquet"
ITEM, HOSTILE = "qid-0003", "\x1b[2J\x9b\u202e\rWorkspace 肺"

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")


def hostile(call):
    if call.request.role == "baseline" and number_of(call.request) == 3:
        return trace("yes", visual=HOSTILE)
    return model(call)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("site")))
        few_draws(patch)
        patch.setattr("medrepro.engines.pins.download", lambda *_: Path("a" * 40))
        patch.setattr("medrepro.engines.pins.cached", lambda *_: None)
        project = Locked(tmp_path_factory.mktemp("locked"))
        # It runs as a checkout does, so that the tests can edit the installed code.
        for name in PACKAGES:
            shutil.copytree(
                ROOT / name, project.folder / name, ignore=shutil.ignore_patterns("out", "private", "__pycache__")
            )
        patch.setattr("medrepro.files.resources.ROOT", project.folder)
        patch.setattr("medrepro.files.resources.LIBRARY", project.folder / "medrepro")
        del project.params["models"]["big"]["revision"]  # unpinned, and in no cache on this machine
        lists = {"models": ["small"], "datasets": ["rad"]}
        project.detection |= lists | {"judge": "big", "detectors": ["avgprob", "maxprob"]}
        project.traps |= lists | {"tasks": ["presence"]}
        project.script = hostile
        patch.chdir(project.folder)
        project.repro()
        project.head = project.commit()
        yield project, Snapshot(project.folder.parent, tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def project(original, monkeypatch, capsys):
    project, snapshot = copy.deepcopy(original[0]), original[1]
    project.capture = capsys
    monkeypatch.chdir(project.folder)
    yield project
    snapshot.restore()


def rewrite(path, **columns):
    """As a careful forger would, keeping what the file says of itself."""
    about = {"medrepro": pl.read_parquet_metadata(path)["medrepro"]}
    pl.read_parquet(path).with_columns(**columns).write_parquet(path, metadata=about)


def flip(path, at=-20):
    """One bit, leaving the file's size, time and inode, which are all that DVC looks at."""
    before, content = Path(path).stat(), bytearray(Path(path).read_bytes())
    content[at] ^= 1
    Path(path).write_bytes(content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def moved_on(project, number=ACCURACY):
    return {(change["kind"], change["path"]) for change in project.json("audit", number)["moved_on"]}


def causes(project):
    """By id, of the numbers that differ."""
    return {n["id"]: [(c["kind"], c["what"]) for c in n["causes"]] for n in project.json("diff", "HEAD")["numbers"]}


def test_an_audit_gives_the_whole_chain(project):
    found = project.json("audit", ACCURACY)
    evidence = pl.read_parquet(EVIDENCE).filter(condition="baseline", metric="accuracy")
    assert found["recomputed"]["value"] == found["stored"]["value"] == evidence["value"].mean()
    assert (found["matches"], found["moved_on"]) == (True, [])
    assert found["evidence"] == [
        {"path": EVIDENCE, "task": "baseline/accuracy", "estimator": "rate", "ok": 8, "unreadable": 0, "failed": 0}
    ]
    assert found["replies"] == {"keys": evidence["reply_keys"].explode().n_unique(), "missing": 0}
    (data,) = found["datasets"]
    assert data["content_hash"] == json.loads(Path("artifacts/data/rad/manifest.json").read_bytes())["content_hash"]
    assert (data["licence"], data["rejects"], data["local"]) == ("CC0-1.0", 1, True)
    assert {m["pins"]["id"]: (m["pins"]["revision"], m["digests"], m["stages"][-1]) for m in found["models"]} == {
        "example/big": ("a" * 40, ["scripted"], "reference@rad"),
        "example/small": ("a" * 40, ["scripted"], "intervene@rad-small"),
        "example/examiner": ("a" * 40, ["scripted"], "judge@rad-small"),
    }
    prompts = {prompt["path"]: prompt["md5"] for prompt in found["prompts"]}
    assert prompts == {path: md5(Path(path).read_bytes()) for path in prompts}
    assert {"medrepro/judges/prompts/answer.j2", "stages/stagewise/prompts/writing/system.j2"} < set(prompts)
    steps = ["ingest", "reference", "filter", "trace", "intervene", "judge", "score"]
    assert [stage["name"].partition("@")[0] for stage in found["stages"]] == steps
    assert all(f"md5: {stage['md5']}" in Path("dvc.lock").read_text() for stage in found["stages"])
    assert found["code"]["commit"] == project.head
    assert found["libraries"]["polars"] == [pl.__version__]
    status, text = project.medrepro("audit", ACCURACY)
    assert status == 0
    assert all(fact in text for fact in (": the same", "as it was when", data["content_hash"], project.head))
    for shown in (text, json.dumps(found)):
        assert not any(row in shown for row in ("qid-", "finding", "sound visual"))


def test_every_protocols_numbers_and_items_can_be_audited(project):
    numbers = project.table("metrics").filter(pl.col("value").is_not_null(), model="small")
    one_of_each = numbers.group_by("protocol").agg(pl.col("id").min())["id"]
    assert len(one_of_each) == 3
    for number in one_of_each:
        found = project.json("audit", number, "--item", ITEM)
        assert (found["matches"], found["replies"]["missing"]) == (True, 0)
        keys = {key for row in found["item"]["evidence"] for key in row["reply_keys"]}
        assert {call["key"] for call in found["item"]["calls"] if call["behind"]} == keys != set()
        assert "| Is finding 3 present?" in project.medrepro("audit", number, "--item", ITEM)[1].replace(
            "Question: ", ""
        )


def test_an_items_reply_is_shown_raw_but_cannot_drive_the_terminal(project):
    text = project.medrepro("audit", ACCURACY, "--item", ITEM)[1]
    assert "      | \\x1b[2J\\x9b\\u202e\\rWorkspace 肺\n" in text
    assert all(char.isprintable() or char == "\n" for char in text)
    assert "label: true" in text
    assert any(HOSTILE in call["text"] for call in project.json("audit", ACCURACY, "--item", ITEM)["item"]["calls"])
    with pytest.raises(MedreproError, match=f"The nearest is '{ITEM}'"):
        project.medrepro("audit", ACCURACY, "--item", "qid-3")


def test_a_partial_id_lists_matches_and_a_wrong_one_suggests_the_nearest(project):
    for part in ("baseline/accuracy", "accuracy/baseline"):
        assert [number["id"] for number in project.json("audit", part)["candidates"]] == [ACCURACY]
    assert "3 numbers found" in project.medrepro("audit", "/fix")[1]
    with pytest.raises(MedreproError, match=f"Did you mean '{ACCURACY}'"):
        project.medrepro("audit", ACCURACY.replace("baseline", "basline"))


@pytest.mark.parametrize(
    ("path", "column"), [(EVIDENCE, "value"), (METRICS, "value"), (METRICS, "ci_low"), (METRICS, "n_clusters")]
)
def test_a_number_that_its_evidence_does_not_give_fails_the_audit(project, path, column):
    rewrite(path, **{column: pl.col(column) * 0})
    status, text = project.medrepro("audit", ACCURACY)
    assert status == 1
    assert "Recomputed  DIFFERENT" in text
    assert f"{path} changed" in text


def test_a_lost_record_fails_the_audit(project):
    Path(f"{RUN}/trace/replies.parquet").unlink()
    status, text = project.medrepro("audit", ACCURACY)
    assert status == 1
    assert "MISSING: 8 of" in text


def test_a_damaged_file_is_named_and_the_other_records_are_still_read(project):
    rewrite(f"{RUN}/trace/replies.parquet", key=pl.lit(1))
    found = project.json("audit", ACCURACY)
    assert found["replies"]["missing"] == 8
    assert {model["pins"]["id"] for model in found["models"]} == {"example/big", "example/small", "example/examiner"}
    Path(EVIDENCE).write_bytes(b"PAR1")
    with pytest.raises(MedreproError, match=EVIDENCE):
        project.medrepro("audit", ACCURACY)


def test_an_audit_says_what_has_moved_on_and_still_shows_what_made_the_number(project):
    before, prompt = project.json("audit", ACCURACY), "stages/stagewise/prompts/writing/system.j2"
    project.edit("stages/traps/ask.py")
    project.traps["choice_tokens"] = 5
    assert moved_on(project) == set()

    project.edit(prompt)
    project.edit("stages/stagewise/measures.py")
    Image.new("RGB", (4, 4), "white").save(project.source / IMAGES / "3.png")
    project.stagewise["judging"] = {"temperature": 0.5}
    project.check()  # today's settings now lie where the old ones did
    assert moved_on(project) == {
        ("prompt", prompt),
        ("code", "stages/stagewise/measures.py"),
        ("data", ".sources/data-rad"),
        ("params", "artifacts/config/filter.json"),
        ("params", "artifacts/config/judge.json"),
    }
    assert project.json("audit", ACCURACY) | {"moved_on": []} == before

    shutil.rmtree(".git")
    status, text = project.medrepro("audit", ACCURACY)
    assert status == 0
    assert all(said in text for said in ("HAS MOVED ON", "not known: their MD5 was", "no git commit"))
    assert "temperature=0.5" not in text
    assert md5(Path(prompt).read_bytes()) not in text


def test_a_stage_that_ran_again_since_is_not_taken_for_the_numbers_maker(project):
    project.params["models"]["small"]["revision"] = "b" * 40
    project.repro("trace@rad-small")
    found = project.json("audit", ACCURACY)
    assert found["moved_on"]
    assert not next(stage for stage in found["stages"] if stage["name"] == "trace@rad-small")["made_it"]
    assert "b" * 40 not in json.dumps(found)
    assert found["code"]["commit"] is None


def test_a_clone_with_only_the_cached_outputs_is_audited_and_verified(project):
    before = project.json("audit", ACCURACY)
    for folder in (".sources", ".replies", "artifacts/config", "artifacts/adapters"):
        shutil.rmtree(folder)
    assert project.json("audit", ACCURACY) == before
    assert project.medrepro("verify")[0] == 0
    assert project.medrepro("report", "--private")[0] == 0
    rewrite(METRICS, n=pl.col("n") + 1)
    with pytest.raises(MedreproError, match="has moved on"):
        project.medrepro("report", "--private")


def test_an_unpinned_model_stands_at_the_commit_that_it_ran_at_until_its_entry_changes(project, monkeypatch):
    changed = ("params", "artifacts/config/reference-rad.json")
    monkeypatch.setattr("medrepro.engines.pins.cached", lambda *_: Path("b" * 40))
    project.traps["choice_tokens"] = 5
    assert moved_on(project) == set()
    project.params["models"]["big"]["revision"] = "another-branch"
    assert changed in moved_on(project)

    monkeypatch.setattr("medrepro.engines.pins.download", lambda *_: Path("b" * 40))
    project.repro("check")  # the records are now older than the lock's params.yaml
    shutil.rmtree("artifacts/config")
    assert changed in moved_on(project)


def test_verify_passes_and_no_command_changes_anything(project):
    def files():
        return {path: file_digest(path) for path in Path().rglob("*") if path.is_file()}

    before = files()
    status, text = project.medrepro("verify")
    assert status == 0
    assert f"{len(project.table('metrics'))} numbers recomputed" in text
    assert project.json("diff", "HEAD")["numbers"] == []
    project.medrepro("audit", ACCURACY)
    assert files() == before


def test_verify_names_every_file_and_stage_at_fault(project):
    project.medrepro("audit", ACCURACY)  # now DVC remembers the files' hashes
    flip(f"{RUN}/trace/replies.parquet")
    project.edit("reports/out/report.md", "The model is perfect.")
    Path(f"{RUN}/intervene/traces.parquet").unlink()
    Path(f"{RUN}/judge/notes.txt").touch()
    Path("artifacts/notes.txt").touch()
    project.edit("stages/detection/label.py")
    project.traps["choice_tokens"] = 5
    status, text = project.medrepro("verify")
    assert "Not verified" in status
    assert {line.strip() for line in text.splitlines() if line.startswith(" ") and "check:" not in line} == {
        f"{RUN}/trace/replies.parquet differs from dvc.lock (stage trace@rad-small)",
        "reports/out/report.md differs from dvc.lock (stage render)",
        f"{RUN}/intervene/traces.parquet is missing (stage intervene@rad-small)",
        f"{RUN}/judge/notes.txt is not in dvc.lock (stage judge@rad-small)",
        "artifacts/notes.txt is no stage's output",
        "label@rad-small: stages/detection/label.py (code) changed since it ran",
        "traps@rad-small: artifacts/config/traps-small.json (params) changed since it ran",
        "render: artifacts/config/render.json (params) changed since it ran",  # its methods give that setting
    }


def test_verify_finds_forgeries_that_dvc_was_made_to_accept(project):
    rewrite(METRICS, value=pl.when(id=ACCURACY).then(0.99).otherwise("value"))
    rewrite("artifacts/comparison.parquet", verdict=pl.lit("consistent"))
    rewrite("artifacts/curves.parquet", y=pl.col("y") / 2)
    rewrite(f"{RUN}/judge/verdicts.parquet", status=pl.lit("a patient's name"))
    rewrite(f"{RUN}/trace/replies.parquet", item_id=pl.lit("a patient's id"))
    with dvc() as repo:
        repo.commit(force=True)
    status, text = project.medrepro("verify")
    assert status
    assert [line for line in text.splitlines() if line and line[0] != " "] == ["Schemas", "Numbers"]
    assert f"{ACCURACY}: stored as 0.99" in text
    assert "avgprob/auc: its stored curves" in text
    assert "metrics.json does not hold the values" in text
    assert "comparison.parquet does not hold the verdicts" in text
    assert all(f"{RUN}/{file}.parquet does not fit" in text for file in ("judge/verdicts", "trace/replies"))
    assert "patient" not in text


def test_editing_a_report_template_reruns_only_render(project):
    project.edit(min(Path("reports/templates").rglob("*.j2")))
    assert project.repro() == ({"check", "render"}, [])


def test_changing_the_judge_reruns_no_generation(project):
    def lenient(call):
        return model(call).replace('"answer_correct": 0', '"answer_correct": 1')

    project.params["models"]["examiner"] = entry("lenient")
    project.script = lenient
    stages, calls = project.repro("score")
    assert stages == {"check", "filter@rad", "judge@rad-small", "score"}
    assert {call.request.role for call in calls} == {"judge"}
    found = causes(project)
    assert found[ACCURACY] == [("model", 'model.id: "example/examiner" -> "example/lenient"')]
    assert all(name.startswith("stagewise/") and why == found[ACCURACY] for name, why in found.items())


def test_changing_one_image_reruns_only_its_calls_and_diff_names_the_data(project):
    def wrong(call):
        return trace("no") if call.request.role == "baseline" else model(call)

    Image.new("RGB", (4, 4), "white").save(project.source / IMAGES / "2.png")
    project.script = wrong
    project.edit("stages/traps/phrases.py", "# no stage-wise number rests on this\n")
    _, calls = project.repro("score")
    assert {number_of(call.request) for call in calls} == {3}
    assert {"reference", "baseline", "answer", "traps"} < {call.request.role for call in calls}
    found = {name: why for name, why in causes(project).items() if not name.startswith("traps/")}
    assert ACCURACY in found
    assert all(why == [("data", "the files behind .sources/data-rad changed")] for why in found.values())
    assert (
        "Cause: data: the files behind .sources/data-rad changed (in ingest@rad)" in project.medrepro("diff", "HEAD")[1]
    )


def test_diff_gives_each_number_its_own_cause(project, monkeypatch):
    project.edit("stages/traps/prompts/system.j2", "Take care.")
    monkeypatch.setattr("stages.traps.ask.prompt", Prompts("stages/traps/prompts"))
    project.edit("stages/traps/pose.py", "# it writes the same bytes\n")
    project.edit("stages/score/__init__.py", "# it gives the same numbers\n")
    project.detection["detectors"] = ["avgprob"]
    project.params["models"]["twin"] = entry("twin")
    project.stagewise["models"].append("twin")
    project.script = lambda call: "?" if call.request.role == "traps" else model(call)
    project.repro("score")

    found = project.json("diff", "HEAD")["numbers"]
    assert {(n["id"].split("/")[0], n["change"], c["kind"], c["what"]) for n in found for c in n["causes"]} == {
        ("traps", "moved", "prompt", "stages/traps/prompts/system.j2 changed"),
        ("detection", "vanished", "params", 'detectors: ["avgprob", "maxprob"] -> ["avgprob"]'),
        ("stagewise", "appeared", "model", "twin was added to stagewise"),
    }
    mean = project.json("audit", "stagewise/average/rad/rep-v/delta_accuracy")
    assert (mean["matches"], len(mean["evidence"])) == (True, 2)
    code = project.json("audit", next(n["id"] for n in found if n["change"] == "moved"))["code"]
    assert (code["commit"], code["unlike_head"]) == (
        None,
        ["stages/score/__init__.py", "stages/traps/pose.py", "stages/traps/prompts/system.j2"],
    )


def test_diff_names_the_code_of_score_where_it_moves_a_number(project, monkeypatch):
    project.edit("medrepro/stats/totals.py")
    few_draws(monkeypatch, 2000)
    assert "has moved on since the last run, in medrepro/stats/totals.py" in project.medrepro("diff", "HEAD")[1]
    project.repro("check", "score", single_item=True)
    assert causes(project)[ACCURACY] == [("code", "medrepro/stats/totals.py changed")]


def test_diff_names_the_replies_when_nothing_else_changed(project):
    shutil.rmtree(".replies")
    project.script = lambda call: "?"
    project.repro("traps@rad-small", force=True, single_item=True)
    project.repro("score", single_item=True)
    assert {kind for why in causes(project).values() for kind, _ in why} == {"replies"}


def test_the_stages_of_a_dropped_protocol_stay_in_the_lock_and_are_ignored(project):
    project.traps.update(models=[], datasets=[])
    project.detection.update(models=[], datasets=[])
    project.repro("score")
    assert "traps@rad-small" in Path("dvc.lock").read_text()
    assert [line.split(":")[0] for line in project.medrepro("verify")[1].strip().splitlines()] == [
        "Stale stages",
        "  compare",
        "  render",
    ]
    assert {cause for why in causes(project).values() for cause in why} == {
        ("params", f"the protocol {name} was removed from the study") for name in ("traps", "detection")
    }


def test_diff_says_what_to_do_without_old_numbers_and_takes_no_revision_for_an_option(project):
    for revision in ("--output=written", "no-such-tag", "HEAD:params.yaml"):
        with pytest.raises(MedreproError, match="git knows no commit"):
            project.medrepro("diff", "--", revision)
    assert not Path("written").exists()

    project.git("rm", "--cached", "dvc.lock")
    project.git("commit", "--message", "Untrack")
    with pytest.raises(MedreproError, match=r"'HEAD' has no dvc\.lock"):
        project.medrepro("diff", "HEAD")

    Path(METRICS).unlink()
    shutil.rmtree(".dvc/cache")
    done = project.command(sys.executable, "-m", "medrepro", "diff", "HEAD~1")
    assert done.returncode == 1
    assert done.stderr.startswith("error: The numbers of 'HEAD~1' are not in the DVC cache. Run `dvc fetch")
    assert done.stderr.count("\n") == 1


RECORD = Path("studies/recorded/ours/numbers.jsonl")


def rewrite_record(**changes):
    rows = [json.loads(line) for line in RECORD.read_text().splitlines()]
    RECORD.write_text("\n".join(json.dumps(row | changes if row["id"] == ACCURACY else row) for row in rows))


def test_a_run_is_held_against_the_record_of_its_own_params(project):
    assert "nothing to match" in project.medrepro("match")[1]
    project.medrepro("match", "--record", "ours")
    status, said = project.medrepro("match")
    assert (status, "matches exactly" in said) == (0, True)
    assert "Is finding" not in "".join(file.read_text() for file in RECORD.parent.iterdir())

    rewrite_record(value=0.123, ci_low=0.0, ci_high=1.0)
    status, said = project.medrepro("match")
    assert (status, "within the intervals" in said, "1 within the recorded interval." in said) == (0, True, True)
    rewrite_record(ci_low=0.122, ci_high=0.124)
    status, said = project.medrepro("match")
    assert (status, "does not match" in said, f"{ACCURACY}: 0.123 [0.122, 0.124]" in said) == (1, True, True)

    recorded = RECORD.with_name("params.yaml")
    recorded.write_text(recorded.read_text().replace("../source", "../elsewhere"))
    assert project.medrepro("match")[0] == 1
    recorded.write_text(recorded.read_text().replace("seed: 0", "seed: 1"))
    assert "nothing to match" in project.medrepro("match")[1]

    project.params["seed"] = 1  # and these numbers are not that study's
    with pytest.raises(MedreproError, match="has not finished with today's params"):
        project.medrepro("match")


def test_a_dimension_of_the_profile_is_audited_through_its_tasks_and_moves_with_them(project):
    project.params["profile"] = {
        "memory": ["stagewise/baseline/accuracy", "stagewise/rep-v/fix", "detection/answers/hallucination_rate"]
    }
    project.repro()
    project.commit()
    found = project.json("audit", name := "profile/small/average/memory/score")
    tasks = [project.number("baseline", "accuracy"), project.number("rep-v", "fix")]
    project.protocol = "detection"
    tasks.append(project.number("answers", "hallucination_rate"))
    assert (found["matches"], found["stored"]["value"]) == (True, pytest.approx(sum(t["value"] for t in tasks) / 3))
    assert [part["task"] for part in found["evidence"]] == [
        "answers/hallucination_rate",
        "baseline/accuracy",
        "rep-v/fix",
    ]
    assert "The unweighted mean of 3 numbers" in project.medrepro("audit", name)[1]
    assert {"accuracy", "hallucination_rate"} <= {
        row["metric"] for row in project.json("audit", name, "--item", ITEM)["item"]["evidence"]
    }

    project.detection["limit"] = 3
    project.repro()
    (moved,) = [number for number in project.json("diff", "HEAD")["numbers"] if number["id"] == name]
    assert [(cause["kind"], "limit" in cause["what"]) for cause in moved["causes"]] == [("params", True)]
