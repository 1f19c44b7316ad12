"""`medrepro batch`, prices and the budget."""

import json
import random
import shutil
import subprocess

import pytest

from medrepro.calls.store import open_store
from medrepro.cli import batch, plan
from medrepro.errors import MedreproError
from medrepro.pipeline import paths
from medrepro.study.protocols import steps_of
from tests.chat_server import completion, serving
from tests.dialect_servers import speaking, text_in
from tests.test_served import plausibly
from tests.test_trials import NOWHERE, answer, serve

pytestmark = pytest.mark.usefixtures("trials")
NAMES = ("big", "examiner", "small")


@pytest.fixture(autouse=True)
def everything_is_stale(monkeypatch):
    def stale(params, _):
        return dict.fromkeys(["ingest@rad", *(step.name for step in steps_of(params))], "")

    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    for module in ("medrepro.cli.batch.study", "medrepro.cli.plan"):
        monkeypatch.setattr(f"{module}.stale_stages", stale)


def export(study, name, *flags):
    study.save()
    batch.run("export", name, str(file := study.source / "calls.jsonl"), *flags)
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def answered(line, text=None):
    body = json.loads(completion(text or plausibly(line["body"])).text)
    return {
        "id": "batch_req_1",
        "custom_id": line["custom_id"],
        "response": {"status_code": 200, "body": body},
        "error": None,
    }


def failed(line, status, code):
    response = {"status_code": status, "body": {"error": {"message": "No.", "code": code}}}
    return {"custom_id": line["custom_id"], "response": response, "error": None}


def bring_back(study, lines, tail=""):
    (file := study.source / "answers.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines) + tail)
    batch.run("import", str(file))


@pytest.fixture
def quiz(study):
    """Ten questions for a model that is reached by batch alone."""
    study.only("qa", controls={"no_image": False, "shuffled": False})
    serve(study, NOWHERE, batch=True, api_key_env="UNSET_KEY")
    return study


def test_round_by_round_the_calls_and_the_numbers_are_those_of_a_live_run(study):
    def sometimes_ill_formed(body):
        return "No markers." if body["model"] == "example/small" and body["seed"] % 5 == 0 else answer(body)

    live = []
    study.stagewise["controls"] = {"other_reference": True}
    with serving(speaking(None, sometimes_ill_formed, live)) as url:
        serve(study, url, start_later=True)
        study.run()
    numbers = study.table("metrics")
    for folder in (".replies", "artifacts"):
        shutil.rmtree(folder)

    serve(study, NOWHERE)
    exported, rounds = [], 0
    while lines := next(filter(None, (export(study, name) for name in NAMES)), None):
        assert {(line["method"], line["url"]) for line in lines} == {("POST", "/v1/chat/completions")}
        random.Random(0).shuffle(lines)
        bring_back(study, [answered(line, sometimes_ill_formed(line["body"])) for line in lines])
        exported, rounds = exported + [line["body"] for line in lines], rounds + 1
    study.run()
    assert sorted(map(json.dumps, exported)) == sorted(map(json.dumps, live))
    assert rounds == 6  # references, their verdicts, baselines, two attempts at interventions, and verdicts
    assert study.table("metrics").equals(numbers)


def test_partial_failed_repeated_and_foreign_lines_are_each_counted(quiz, capsys):
    lines = export(quiz, "small")
    expired = {
        "custom_id": lines[5]["custom_id"],
        "response": None,
        "error": {"code": "batch_expired", "message": "Late"},
    }
    answers = [
        *(answered(line, "Yes") for line in lines[:3]),
        answered(lines[0], "No"),
        failed(lines[3], 500, "server_error"),
        answered(lines[3], "Yes"),  # the answer of a second batch
        failed(lines[4], 429, "rate_limit_exceeded"),
        expired,
        failed(lines[6], 400, "data_inspection_failed"),
        answered(lines[7] | {"custom_id": "another-study"}, "Yes"),
    ]
    capsys.readouterr()
    bring_back(quiz, answers, tail='{"custom_id": "cut o')
    counts = {
        line[8:].partition(":")[0]: int(line[:7])
        for line in capsys.readouterr().out.splitlines()
        if line[:7].strip().isdigit()
    }
    assert counts == {
        "stored": 4,
        "repeated, of which the first answer stands": 2,
        "failed, to be exported again": 2,
        "failed for good": 1,
        "foreign": 1,
        "unreadable": 1,
        "calls have no line in these files": 3,
    }
    with pytest.raises(MedreproError, match="`medrepro batch export small FILE`"):
        quiz.run()
    assert len(export(quiz, "small", "--failed")) == 6
    left = export(quiz, "small")
    assert left == [lines[at] for at in (4, 5, 7, 8, 9)]

    bring_back(quiz, [*answers[:1], *(answered(line, "No") for line in left)])
    assert "1 stored already" in capsys.readouterr().out
    assert not export(quiz, "small")
    with pytest.raises(MedreproError, match="refuses 1 of them for good"):
        quiz.run()
    quiz.params["max_failed"] = 0.1
    quiz.run()
    accuracy = quiz.number("baseline", "accuracy")
    assert (accuracy["value"], accuracy["n"], accuracy["n_failed"]) == (4 / 9, 9, 1)


def test_files_that_answer_nothing_are_refused(quiz):
    lines = export(quiz, "small")
    with pytest.raises(MedreproError, match="Name the batch's output, not its input"):
        bring_back(quiz, lines)
    for content in ([], [[answered(line, "Yes") for line in lines]]):
        with pytest.raises(MedreproError, match="one JSON object on each line"):
            bring_back(quiz, content)
    quiz.params["seed"] = 1
    quiz.save()
    with pytest.raises(MedreproError, match=r"Has params\.yaml changed"):
        bring_back(quiz, [answered(line, "Yes") for line in lines])
    with pytest.raises(MedreproError, match=r"answers\.jsonl is in the way"):
        batch.run("export", "small", str(quiz.source / "answers.jsonl"))


def test_a_large_batch_is_split_and_an_earlier_export_leaves_no_part_behind(quiz, monkeypatch):
    def sizes():
        export(quiz, "small")
        return {file.name: len(file.read_text().splitlines()) for file in quiz.source.glob("calls*")}

    monkeypatch.setattr("medrepro.cli.batch.requests.MOST_LINES", 4)
    assert sizes() == {"calls.jsonl": 4, "calls-2.jsonl": 4, "calls-3.jsonl": 2}
    quiz.params["qa"]["limit"] = 3
    assert sizes() == {"calls.jsonl": 3}


def test_credentialed_rows_go_only_to_an_approved_model_and_stay_out_of_git_and_off_the_screen(quiz, capsys):
    (quiz.source / "ward.csv").write_text("question,answer\nIs SECRET ill?,Yes\n")
    terms = {"access": "credentialed", "licence": "ward", "accept": "ward"}
    quiz.params |= {
        "row_remote": "private",
        "datasets": {"rad": {"source": "table", "path": "../source/ward.csv"} | terms},
    }
    subprocess.run(["git", "init", "--quiet"], check=True)
    quiz.save()
    with pytest.raises(MedreproError, match=r"approved_for: \[rad\]"):
        batch.run("export", "small", "calls.jsonl")
    file = quiz.folder / "calls.jsonl"
    assert not file.exists()

    quiz.params["models"]["small"]["approved_for"] = ["rad"]
    quiz.save()
    batch.run("export", "small", "calls.jsonl")
    assert subprocess.run(["git", "check-ignore", "--quiet", "calls.jsonl"]).returncode == 0
    assert file.stat().st_mode & 0o077 == 0
    bring_back(quiz, [failed(json.loads(file.read_text()), 400, "Is SECRET ill?")])
    assert "SECRET" not in capsys.readouterr().out
    assert "SECRET" in paths.LAST_ERROR.read_text()


def spent():
    with open_store(paths.STORE) as store:
        return store.spent()


def test_a_budget_stops_the_run_before_it_is_passed_and_a_higher_one_pays_nothing_twice(quiz, capsys):
    """A reply takes 7 tokens in and 3 out, and costs 3. It could take 64 out, so a call needs 64 to start."""
    seen = []
    with serving(speaking(None, lambda _: "Yes", seen)) as url:
        serve(quiz, url, start_later=True)
        quiz.params["budget"] = 75
        with pytest.raises(MedreproError, match=r"models\.small\.price: is missing"):
            quiz.check()
        quiz.params["models"]["small"]["price"] = {"input": 0, "output": 1_000_000}
        with pytest.raises(MedreproError, match=r"spent 12\.00 of its budget of 75, and the next call could cost 64"):
            quiz.run()
        assert (len(seen), spent()) == (4, {"small": 12})

        capsys.readouterr()
        plan.run()
        assert "small 12.00 18.00 Total 12.00 18.00 The budget of 75 covers that" in " ".join(
            capsys.readouterr().out.split()
        )
        quiz.params["budget"] = 1000
        quiz.run()
    assert len({text_in(body) for body in seen}) == len(seen) == 10
    assert "| small | 10 | 0 | 70 | 30 | 30.00" in quiz.report()[1]


def test_a_batch_keeps_to_the_budget_and_is_charged_once(quiz):
    quiz.params["models"]["small"]["price"] = {"input": 0, "output": 1_000_000}
    quiz.params["budget"] = 200
    lines = export(quiz, "small")
    assert len(lines) == 3
    for _ in range(2):
        bring_back(quiz, [answered(line, "Yes") for line in lines])
    assert spent() == {"small": 9}
