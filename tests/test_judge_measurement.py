"""Judges against people's labels: the three sources, the numbers as worked out by hand, and the report."""

import gzip
import hashlib
import json
from pathlib import Path

import pytest

from medrepro.errors import MedreproError
from medrepro.judges import green
from schemas.data import Source
from tests.hub import Files, running
from tests.ingesting import ingested, repin
from tests.rated import on_claims, planned, vote
from tests.scripted import plausible, text_of

METRICS = ("agreement", "kappa", "sensitivity", "specificity")


def values(study, model, condition="passage", metrics=METRICS, dataset="claims"):
    return [study.value(condition, metric, model=model, dataset=dataset) for metric in metrics]


def write_answers(folder, **changes):
    """Four questions in EVOUNA's layout. Only the short answer is wrong, and only to the first two questions."""
    systems = ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
    records = [
        {"question": f"Which {n}?", "golden_answer": "Ulna", "improper": False}
        | {f"answer_{name}": "Radius" if name == "fid" and n < 2 else "Ulna" for name in systems}
        | {f"judge_{name}": name != "fid" or n >= 2 for name in systems}
        for n in range(4)
    ]
    folder.mkdir()
    (folder / "TQ.json").write_text(json.dumps([*records, *(records[0] | {key: changes[key]} for key in changes)]))
    return {"source": "evouna", "path": str(folder)}


def test_a_judge_the_people_and_substring_matching(study, monkeypatch):
    on_claims(study, monkeypatch, "a", "c")
    assert planned(study) == {("agreement", "a"): (0, 10), ("agreement", "c"): (0, 10)}
    study.run()
    # Of 4 wrong claims, each flags 3, and 1 of the 6 right ones. Chance agreement is 0.4² + 0.6².
    assert values(study, "a") == values(study, "c") == pytest.approx([0.8, 0.28 / 0.48, 3 / 4, 5 / 6])
    kappa = study.number("passage", "kappa", model="a", dataset="claims")
    assert kappa["ci_low"] < kappa["value"] < kappa["ci_high"]
    assert (kappa["n"], kappa["n_clusters"], kappa["judge"]) == (10, 5, "a (example/a)")
    # It passes claim 7 alone. Chance agreement is 0.9 × 0.4 + 0.1 × 0.6.
    assert values(study, "floors", "substring-passage") == pytest.approx([0.5, 0.08 / 0.58, 1, 1 / 6])
    # On two claims, one pair of three agrees. 12 of the 30 labels say wrong.
    assert values(study, "floors", "humans-passage", METRICS[:2]) == pytest.approx([26 / 30, (26 / 30 - 0.52) / 0.48])
    assert values(study, "a", "passage-neutral") == [0.75, None, 0.75, None]

    assert planned(study) == {("agreement", "a"): (10, 0), ("agreement", "c"): (10, 0)}
    text = study.report()[1]
    assert "Between the people" in text
    assert "has not been measured" not in text


def test_a_failed_call_is_no_disagreement(study, monkeypatch):
    def script(name, call):
        return ValueError("down") if "Finding 4" in text_of(call.request) else vote(name, call)

    on_claims(study, monkeypatch, "a", script=script).params["max_failed"] = 0.1
    study.run()
    found = study.number("passage", "specificity", model="a", dataset="claims")
    assert (found["value"], found["n"], found["n_failed"]) == (1, 5, 1)


def test_green_is_measured_on_its_own_prompt(study, monkeypatch):
    def script(_, call):
        errors = int(json.loads(vote("a", call))["hallucinated"])
        return f"[Clinically Significant Errors]:\n(a) False: {errors}. x\n\n[Matched Findings]:\n1. y\n\n"

    (prompt := study.source.with_name("green.txt")).write_text("Hold {candidate} against {reference}")
    monkeypatch.setattr(green, "PROMPT_SHA256", hashlib.sha256(prompt.read_bytes()).hexdigest())
    on_claims(study, monkeypatch, "b", script=script).params["judges"]["green_prompts"] = {"b": str(prompt)}
    study.run()
    assert values(study, "b") == pytest.approx([0.8, 0.28 / 0.48, 3 / 4, 5 / 6])
    assert all(text_of(call.request).startswith("Hold Question") for call in study.calls)


def test_the_chapter_of_a_judge_shows_its_measurement_or_says_that_there_is_none(study):
    def chapter():
        study.run()
        return study.report()[1]

    unmeasured = "The judge, examiner, has not been measured on a set of people's labels"
    assert f"{unmeasured} of answers or passages." in chapter().replace("\\", "")

    study.params["datasets"]["trivia"] = write_answers(study.source.with_name("trivia"))
    study.params["judges"] = {"models": ["examiner"], "datasets": ["trivia"], "split": "dev"}
    study.script, text = plausible, chapter().replace("\\", "")
    assert f"{unmeasured} of passages." in text
    assert "the judge examiner has a kappa of 1.00" in text.replace("*", "")
    assert "The judge of stagewise, measured" in text

    study.stagewise["judging"] = {"temperature": 1}
    text = chapter().replace("\\", "")
    assert f"{unmeasured} as it is asked here." in text
    assert "The judge of stagewise, measured" not in text


def test_answers_keep_to_their_questions_half_whatever_the_seed(study):
    entry = write_answers(study.source.with_name("t"), improper=True, golden_answer="Ulna/Cubitus", judge_fid="yes")
    found = ingested(entry, max_rejected=0.1)
    assert (len(found.items), found.manifest.rejects) == (24, 11)
    assert found.rejects["TQ.json", 30] == "the verdict is neither true nor false"
    assert [name for name, item in found.items.items() if item["wrong"]] == ["q0000-fid", "q0001-fid"]
    assert len({(item["group"], item["split"]) for item in found.items.values()}) == 4
    assert ingested(entry, seed=5, max_rejected=0.1).column("split") == found.column("split")


def test_a_download_gives_the_items_of_a_local_copy(study, monkeypatch):
    local = ingested(write_answers(folder := study.source.with_name("t")))
    data = (folder / "TQ.json").read_bytes()
    monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
    monkeypatch.setenv("MEDREPRO_CACHE", str(folder / "cache"))
    with running(Files()) as server:
        server.serve("/f", data)
        pins = {"urls": {"TQ.json": f"{server.url}/f"}, "checksums": {"TQ.json": hashlib.sha256(data).hexdigest()}}
        repin(monkeypatch, "evouna", **pins)
        assert ingested({"source": "evouna"}).items == local.items


def test_sentences_of_one_video_are_one_group(study):
    def report(*tags):
        sentences = {str(n): {"text": text, "type": tag} for n, (text, tag) in enumerate(tags)}
        return {"corrections": "A polyp is seen. No bleeding.", "annotations": sentences}

    reports = {
        "v_00000001.jpg": report(("A polyp is seen.", "correct"), ("It bleeds.", "incorrect")),
        "v_00000002.jpg": report(("There is no blood.", "correct"), ("A tool.", "unsure")),
        "w.jpg": [],
    }
    (study.source / "all_annotations.json").write_text(json.dumps(reports))
    entry = {"source": "gut-vlm-reports", "path": str(study.source), "accept": "none-stated"}
    found = ingested(entry, max_rejected=0.5)
    assert found.column("subset") == ["verbatim", "reworded", "reworded"]
    assert found.column("wrong") == [False, True, False]
    assert (len(set(found.column("group"))), len(found.rejects)) == (1, 2)
    with pytest.raises(MedreproError, match="2 of 5 rows were rejected"):
        ingested(entry)


@pytest.mark.parametrize(
    ("source", "wrong"), [("evouna", 89 + 84 + 80 + 52 + 46), ("k-qa", 234 + 12), ("gut-vlm-reports", 1814)]
)
def test_the_released_files(study, source, wrong):
    ((name, _),) = (terms := Source.named(source)).checksums.items()
    if not (packed := Path(__file__).parents[2] / "shared/data" / source / f"{name}.gz").is_file():
        pytest.skip(f"the release of {source} is not beside the checkout")
    (study.source / name).write_bytes(gzip.decompress(packed.read_bytes()))
    found = ingested({"source": source, "path": str(study.source)})
    assert (found.manifest.items, found.manifest.card.notes) == (terms.rows, [])
    assert sum(found.column("wrong")) == wrong
