"""A study's own prompt, detector and protocol, as the docs give them, under the real DVC."""

import copy
import re
import shutil
from pathlib import Path

import pytest

from medrepro.cli import run
from medrepro.errors import MedreproError
from medrepro.files.hashing import md5
from tests.locked import Locked, model
from tests.packs import members, replayed
from tests.scripted import number_of, text_of
from tests.shortcuts import few_draws
from tests.snapshot import Snapshot
from tests.study import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")

(PROTOCOL,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-parts.md").read_text(), re.DOTALL)
DETECTOR = "def score(logprobs):\n    return -min(logprobs)\n"
PROMPT = "prompts/traps/system.j2"
LEAVES_A_MARK = "\nopen({!r}, 'a').close()\n"
ACCURACY, AUC = "yesno/small/rad/all/accuracy", "detection/small/rad/own-mine.score/auc"


def script(call):
    if call.request.role == "yesno":
        return {1: "No.", 2: "No.", 3: "Hard to say.", 4: RuntimeError("down")}.get(number_of(call.request), "Yes.")
    return model(call)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path_factory.mktemp("site")))
        few_draws(patch)
        project = Locked(tmp_path_factory.mktemp("own"))
        patch.chdir(project.folder)
        project.mark, project.script, project.protocol = project.folder.with_name("ran"), script, "yesno"
        write("protocols/yesno.py", PROTOCOL + LEAVES_A_MARK.format(str(project.mark)))
        write("mine.py", DETECTOR + LEAVES_A_MARK.format(str(project.mark)))
        write(PROMPT, "Take care.")
        lists = {"models": ["small"], "datasets": ["rad"]}
        project.params = {key: project.params[key] for key in ("datasets", "models")} | {
            "max_failed": 0.2,
            "yesno": dict(lists),
            "traps": lists | {"tasks": ["presence"]},
            "detection": lists | {"judge": "big", "detectors": ["avgprob", "mine.py:score"]},
        }
        project.save()
        run.prepare()
        project.repro()
        project.commit()
        project.mark.unlink()
        yield project, Snapshot(project.folder.parent, tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def project(original, monkeypatch, capsys):
    project, snapshot = copy.deepcopy(original[0]), original[1]
    project.capture = capsys
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")  # so that a command's own setting is undone afterwards
    yield project
    snapshot.restore()


def test_the_documented_protocol_gives_its_numbers_and_a_chapter(project):
    """Of eight questions whose answer is yes, one fails. Two of the other seven get a no, and one no answer."""
    assert len(PROTOCOL.splitlines()) < 50
    number = project.number("all", "accuracy")
    assert (number["value"], number["n"], number["n_unreadable"], number["n_failed"]) == (pytest.approx(4 / 7), 7, 1, 1)
    assert re.search(r"accuracy \| 0\.57 .*n=7, 1 failed", Path("reports/out/report.md").read_text())


def test_an_own_prompt_replaces_that_file_alone(project):
    texts = [text_of(request) for request in project.requests("traps")]
    assert texts
    assert all(text.startswith("Take care.\n") and "Is finding" in text for text in texts)


@pytest.mark.parametrize(
    ("file", "addition", "stage", "asks"),
    [
        ("mine.py", "# a comment\n", "detect@rad-small", False),
        (PROMPT, " Be brief.", "traps@rad-small", True),
        ("prompts/traps/report.j2", "Describe it.", "traps@rad-small", False),
        ("protocols/yesno.py", "# a comment\n", "yesno@rad-small", True),  # the failed call is tried again
    ],
)
def test_an_edit_reruns_the_stage_that_uses_the_file(project, file, addition, stage, asks):
    project.edit(file, addition)
    assert re.findall(r"  (\S+@\S+): .*changed since it ran", project.medrepro("verify")[1]) == [stage]
    assert re.search(rf"{stage} +its code or prompts changed", project.medrepro("plan")[1])
    stages, calls = project.repro("score")
    assert (stages - {"score"}, bool(calls)) == ({"check", stage}, asks)


def test_audit_shows_their_hashes_and_no_checking_command_runs_them(project):
    for number, file in {ACCURACY: "protocols/yesno.py", AUC: "mine.py"}.items():
        found = project.json("audit", number)
        assert (found["matches"], found["moved_on"]) == (True, [])
        assert [(own["path"], own["md5"]) for own in found["code"]["own"]] == [(file, md5(Path(file).read_bytes()))]
    trap = project.table("metrics").filter(protocol="traps", model="small")["id"][0]
    prompts = {prompt["path"]: prompt["md5"] for prompt in project.json("audit", trap)["prompts"]}
    assert prompts[PROMPT] == md5(b"Take care.")
    assert "stages/traps/prompts/system.j2" not in prompts
    status, said = project.medrepro("verify")
    assert (status, "whether mine.py, protocols/yesno.py can be loaded" in said) == (0, True)
    assert project.json("diff", "HEAD")["numbers"] == []
    assert project.medrepro("match")[0] == 0
    assert not project.mark.exists()
    assert "Not checked" not in project.medrepro("verify", "--run-study-code")[1]
    assert project.mark.exists()


def test_a_pack_holds_them_and_replay_runs_them_only_if_told_to(project, tmp_path):
    pack = tmp_path / "study.zip"
    assert project.medrepro("pack", str(pack))[0] == 0
    project.mark.unlink()
    own = {name for name in members(pack) if name.startswith("own/")}
    assert own == {"own/mine.py", "own/protocols/yesno.py", f"own/{PROMPT}"}
    numbers = project.table("metrics")
    theirs = sum(name.startswith("yesno/") or "/own-mine.score/" in name for name in numbers["id"])

    assert f": {theirs} of its numbers are unchecked, as they need mine.py" in replayed(pack, tmp_path / "wary")
    said = project.capture.readouterr().out
    assert f"{len(numbers) - theirs} of {len(numbers)} numbers match" in said
    assert f"Not checked: whether those replies answer the study's own {PROMPT}" in said
    assert not project.mark.exists()

    assert replayed(pack, tmp_path / "trusting", "--run-study-code") is None
    assert project.capture.readouterr().out.startswith(f"{len(numbers)} of {len(numbers)} numbers match.\nThe derived")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("prompts/traps/sytem.j2", "x", "sytem.j2: overrides none of our prompts.*nearest is prompts/traps/system.j2"),
        ("prompts/traps/system.j2.txt", "x", "system.j2.txt: overrides none"),
        (PROMPT, "a\n{% if %}", "system.j2, line 2: is not a valid Jinja template"),
        ("protocols/yesno.py", "x = 1", "yesno.py defines no `PROTOCOL`"),
        ("protocols/yesno.py", "import mine", "line 1: ModuleNotFoundError"),
        ("protocols/yesno.py", PROTOCOL.replace("max_tokens: int = 8", "words: int"), "yesno: words: is missing"),
        ("protocols/traps.py", PROTOCOL, "traps: is a protocol of medrepro"),
    ],
)
def test_check_names_the_fault_in_an_own_file(project, file, text, message):
    write(file, text)
    with pytest.raises(MedreproError, match=message):
        project.check()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('answer == "yes"}', "2}", r"on item qid-\d+: ValueError: `ask` must give says_yes True, False, None or a"),
        (', "says_yes": answer == "yes"}', "}", "must return None, or a dict with the keys accuracy, says_yes"),
        ("case.question.text", "case.text", r"yesno.py, line 8, on item qid-0001: AttributeError"),
        ("yield Request", "yield 1, Request", "must yield a Request, not a tuple"),
    ],
)
def test_a_fault_in_an_own_protocol_stops_its_stage_and_names_the_item(project, old, new, message):
    write("protocols/yesno.py", PROTOCOL.replace(old, new))
    with pytest.raises(Exception, match="yesno@rad-small") as stop:
        project.repro("yesno@rad-small")
    assert re.search(message, str(stop.value.__cause__))


def test_a_prompt_cannot_rest_on_a_file_that_no_fingerprint_holds(project, tmp_path):
    write(PROMPT, '{% include "glossary.md" %}')
    write("prompts/traps/glossary.md", "Take care.")
    with pytest.raises(Exception, match="traps@rad-small") as stop:
        project.repro("traps@rad-small")
    assert "only visible files that end in .j2" in str(stop.value.__cause__)
    Path("prompts/judges").symlink_to(tmp_path)
    with pytest.raises(MedreproError, match="prompts/judges: is a link to a folder"):
        run.prepare()


def test_its_keys_and_its_models_are_checked_like_any_others(project):
    project.params["yesno"]["max_token"] = 4
    with pytest.raises(MedreproError, match="yesno: unknown key 'max_token', did you mean 'max_tokens'"):
        project.check()
    project.params["yesno"] = {"models": ["far"], "datasets": ["ward"]}
    project.params["datasets"]["ward"] = {"source": "medvh", "path": "../source"}
    project.params["models"]["far"] = {"engine": "openai", "id": "far", "base_url": "http://127.0.0.1:1/v1"}
    with pytest.raises(MedreproError, match=re.escape("add `approved_for: [ward]`")):
        project.check()
    shutil.rmtree("protocols")
    with pytest.raises(MedreproError, match="unknown key 'yesno'"):
        run.prepare()
