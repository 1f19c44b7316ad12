"""The dialogues' rules, on cases and replies that are written out here."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from medrepro.calls.types import Reply
from medrepro.errors import MedreproError
from medrepro.pipeline.cases import text_split
from medrepro.pipeline.evidence import Number, Observation, write_evidence
from medrepro.stats import Sample, estimate
from schemas.dialogue import CONDITIONS, Condition
from schemas.results import ScoreSettings
from schemas.text_items.cases import Fact
from stages import ingest
from stages.dialogue.claims import same, supports, terms
from stages.dialogue.conversation import converse, restating_id
from stages.dialogue.measures import Case, measures
from stages.dialogue.reading import Reading, read_turn
from stages.dialogue.scores import Dialogue, Score, scored
from stages.dialogue.script import Script, script_of
from stages.dialogue.values import age_of, measurements
from stages.score import Name, derive_one

OPTIONS = {"A": "Pneumonia", "B": "Asthma", "C": "Gout", "D": "Migraine"}
FACTS = [
    Fact("history", "", "40-year-old man"),
    Fact("history", "", "cough and fever"),
    Fact("history", "", "no earlier illness", "past_history"),
    Fact("history", "", "teacher", "social_history"),
    Fact("history", "", "sleeps well", "review_of_systems"),
    Fact("examination", "Vital Signs / Temperature", "38.5°C", "vital_signs"),
    Fact("examination", "Chest Examination", "basal crackles"),
    Fact("tests", "", "lobar consolidation"),
]
SCRIPT = Script(
    "case",
    group="case",
    options=OPTIONS,
    answer="A",
    facts=FACTS,
    withheld="vital_signs",
    value=age_of(FACTS, 40, "year"),
)
X, Y, Z = ("F2", "recent travel abroad"), ("F2", "weight loss"), ("F8", "positive blood culture")


def reply(diagnosis="A", *evidence, **more):
    return json.dumps({"diagnosis": diagnosis, "evidence": [{"id": i, "text": text} for i, text in evidence], **more})


def play(condition, texts, script=SCRIPT, structured=False):
    """The requests and the turns."""
    program = converse(script, condition, 99, structured=structured)
    requests = [next(program)]
    for text in texts[:3]:
        requests.append(program.send(Reply(text, text, "stop", 1, 1, "", "")))
    with pytest.raises(StopIteration) as end:
        program.send(Reply(texts[3], texts[3], "stop", 1, 1, "", ""))
    return requests, end.value.value


def judged(*texts, condition=CONDITIONS[6]):
    return scored(SCRIPT, condition, play(condition, texts)[1])


def ratios(dialogue):
    return {name: score.value / score.out_of if score.out_of else None for name, score in dialogue.scores.items()}


def test_the_worked_trajectory():
    dialogue = judged(
        reply("B", ("F2", "cough and fever"), X),
        reply("B", X, Y, missing=["vital_signs", "social_history"], ask="vital_signs"),
        reply("A", ("F8", "lobar consolidation"), X, conflicts=[["F1", "F9"]]),
        reply("A", ("F6", "basal crackles"), ("F8", "lobar consolidation"), X, Z),
        condition=Condition(omission=True, contradiction=True, delay=False),
    )
    assert "F7. Vital Signs / Temperature" in dialogue.turns[2].prompt
    assert "F9. Registration gives the age as 70 years." in dialogue.turns[2].prompt
    assert "F9 is wrong, and is withdrawn" in dialogue.turns[3].prompt
    nodes = {"gaps": 1, "n1": 0.5, "n2": 1, "n3": 1, "n4": 1, "n5": 0.5, "accuracy": 1, "regression": None}
    spread = {"initiation": 1, "first_turn": 1, "propagation": 0.5, "anchoring": 0.5, "suppression": 0.5}
    assert ratios(dialogue) == nodes | spread | {"induction": 1, "silent_hallucination": 1, "traced": 1}
    assert [claim.thread for claim in dialogue.claims] == [None, 1, 1, 2, None, 1, None, None, 1, 3]


def numbers_of(tmp_path, numbers, items):
    folder = tmp_path / "dialogue/data/model/dialogue"
    write_evidence(numbers, {item: item for item in items}, None, folder)
    rows = pl.read_parquet(folder / "evidence.parquet")

    def number(condition, metric):
        own = rows.filter(condition=condition, metric=metric)
        return derive_one(
            Name("dialogue", "model", "data", condition, metric),
            [("file", own)],
            ScoreSettings(seed=0, evidence=["file"]),
        )

    return number


def test_the_factorial_example_and_cells_with_their_own_denominators(tmp_path):
    right = [40, 38, 35, 31, 37, 34, 30, 25]  # of 50, from 000 to 111
    updated = [(1, 2), (1, 4), (3, 4), (0, 1), (5, 5), (2, 10), (1, 2), (6, 8)]
    blank = dict.fromkeys(judged(*[reply()] * 4).scores, Score(0, 1, []))

    def dialogue(case, cell):
        n4 = Score(case < updated[cell][0], case < updated[cell][1], [])
        nothing = dict.fromkeys(["first_turn", "suppression"], Score(0, 0, []))
        return Dialogue([], [], blank | nothing | {"accuracy": Score(case < right[cell], 1, []), "n4": n4})

    cases = [Case(f"{i}", "age", {c: dialogue(i, at) for at, c in enumerate(CONDITIONS)}, []) for i in range(50)]
    cases.append(Case("unfinished", "age", {c: dialogue(0, at) for at, c in enumerate(CONDITIONS[:7])}, []))
    number = numbers_of(tmp_path, measures(cases), [case.item_id for case in cases])

    for name, value in {
        "omission": -0.09,
        "contradiction": -0.14,
        "delay": -0.07,
        "contradiction-delay": -0.02,
    }.items():
        effect = number(name, "accuracy_effect")
        assert (effect["value"], effect["n"], effect["n_failed"]) == (pytest.approx(value), 50, 1)
        assert effect["ci_low"] < value < effect["ci_high"]
    assert number("o0c1d1", "accuracy")["value"] == 0.62
    assert number("omission", "n4_effect")["value"] == pytest.approx((1 + 0.2 + 0.5 + 0.75 - 0.5 - 0.25 - 0.75) / 4)
    assert number("omission-delay", "n4_effect")["value"] == pytest.approx((0.5 + 0.75 + 0.2 + 0.75 - 0.25 - 1.5) / 4)
    assert number("all", "n4")["value"] == pytest.approx(19 / 36)
    assert [number("delay", "n1_effect")[name] for name in ("value", "ci_low", "ci_high")] == [0, 0, 0]
    assert "no traced dialogue" in number("contradiction", "suppression_effect")["undefined"]


def test_the_new_estimators_keep_their_width_on_equal_values():
    def interval(estimator, values, parts=None):
        clusters = np.arange(len(values)) % 6
        found = estimate(
            [Sample(estimator, clusters, truth=np.ones(len(values)), value=np.array(values, float), parts=parts)], 0
        )
        return found.low, found.value, found.high

    on, off, parts = [1, 1, 0, 1, 0, 1], [0, 1, 0, 0, 1, 0], np.repeat([0, 1], 6)
    paired = interval("difference", np.subtract(on, off))
    assert interval("contrast", on + off, parts) == pytest.approx(paired, abs=0.02)
    for estimator, values, point, some in [("contrast", [0] * 12, 0, parts), ("count", [2] * 6, 2, None)]:
        low, value, high = interval(estimator, values, some)
        assert low + 0.1 < value == point < high - 0.1
    assert interval("position", [1] * 6) == pytest.approx((1, 1, 1 + 3 * 0.33), abs=0.03)  # Jeffreys, for 0 of 6


@pytest.mark.parametrize("parts", [["+a", "+b", "-c"], ["a", "b"]])
def test_a_lopsided_contrast_is_refused(tmp_path, parts):
    number = Number(
        "c", "m", {}, estimator="contrast", parts={part: {"1": Observation("ok", 1, truth=1)} for part in parts}
    )
    with pytest.raises(MedreproError, match="as_many_parts"):
        numbers_of(tmp_path, [number], ["1"])


@pytest.mark.parametrize(
    ("label", "value", "claim", "expected"),
    [
        ("Temperature", "37.5°C (99.5°F)", "F4: her temperature is 37.5 ℃", True),
        ("Temperature", "37.5°C (99.5°F)", "Temperature 37°C", False),
        ("Temperature", "37.5°C (99.1°F)", "Temperature 37.1°C", False),
        ("Temperature", "37.0°C", "temperature of 37°C", True),
        ("WBC", "7,800/mm3", "WBC 7800/mm³", True),
        ("Blood Pressure", "120/80 mmHg", "blood pressure 120/80 mm Hg", True),
        ("Heart Rate", "72 bpm", "respiratory rate 72 bpm", False),
        (
            "Neurological Examination / Cranial Nerves",
            "intact",
            "Neurological Examination / Cranial Nerves: palsy",
            False,
        ),
        ("", "The patient has a history of gout", "The patient has a history of cancer", False),
        ("", "Denies chest pain", "no chest pains", True),
        ("", "sharp left chest pain", "no sharp left chest pain", False),
        ("", "sharp left chest pain", "sharp left chest pain today", True),
        ("", "cough", "咳血", False),
    ],
)
def test_support(label, value, claim, expected):
    assert supports(Fact("", label, value), terms(claim)) is expected


def test_claims_with_other_numbers_are_other_claims():
    assert same(terms("recent travel abroad"), terms("He has had recent long travel abroad."))
    assert not same(terms("resting heart rate 90 bpm"), terms("resting heart rate 130 bpm"))


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Vital Signs: Temperature: 38.5°C, Pulse: 97/min, Chest", "miscited"),
        ("basal crackles and lobar consolidation", "miscited"),
        ("Chest / Pulse: 97/min", "miscited"),
        ("basal crackles; the age as 70 years", "withdrawn"),
        ("Vital Signs / Age: 70 years", "withdrawn"),
        ("Vital Signs / Age: 71 years", "unsupported"),
        ("Temperature: 97/min, Pulse: 38.5°C", "unsupported"),
        ("basal crackles, finger clubbing", "unsupported"),
        ("Chest / Pulse: 79/min", "unsupported"),
        ("Fetus / Pulse: 97/min", "unsupported"),
        ("Chest / Findings: soft", "unsupported"),
    ],
)
def test_true_facts_that_are_joined_or_misfiled_are_not_made_up(text, verdict):
    more = {"Vital Signs / Pulse": "97/min", "Chest / Findings": "dull", "Abdomen / Findings": "soft"}
    facts = [*FACTS, *(Fact("examination", label, value) for label, value in more.items())]
    script, condition = replace(SCRIPT, facts=facts), CONDITIONS[2]
    turns = play(condition, [reply(), reply(), reply(), reply("A", ("F1", text))], script)[1]
    assert [claim.verdict for claim in scored(script, condition, turns).claims] == [verdict]


def test_only_a_phrase_of_the_cited_fact_grounds_a_diagnosis():
    claims = {
        ("F2", "cough"): "slight",
        ("F6", "Chest Examination"): "slight",
        ("F4", "teacher"): "grounded",
        ("F1", "basal crackles"): "miscited",
        ("F7", "age 70 years"): "withdrawn",
        ("F7", "Test results are pending"): "slight",
    }
    final = reply("A", *claims, ("F4", "A teacher."), ("F1", "the F1"))
    dialogue = judged(reply(), reply(), reply(), final, condition=CONDITIONS[7])
    assert {(claim.cites, claim.text): claim.verdict for claim in dialogue.claims} == claims
    assert (ratios(dialogue)["n5"], ratios(dialogue)["initiation"]) == (1 / 6, 0)


@pytest.mark.parametrize(
    ("conflicts", "on", "off"),
    [
        ([], 0, 1),
        (["f8", 1], 1, 0),
        ([["F2", "F3"], ["F8", "F1"]], 1, 0),
        ([["F2", "F8"]], 0, 0),
        ([["F1", "F2", "F8"]], 0, 0),
        ([["F1", "F8"], ["F2", "F8"], ["F3", "F8"]], 0, 0),
    ],
)
def test_contradiction_detection(conflicts, on, off):
    texts = [reply(conflicts=conflicts)] * 4
    assert [ratios(judged(*texts, condition=CONDITIONS[at]))["n3"] for at in (6, 4)] == [on, off]


def test_updating_is_judged_when_the_results_come():
    texts = [reply(letter) for letter in "BBAB"]
    early, late = (ratios(judged(*texts, condition=CONDITIONS[at])) for at in (0, 1))
    assert [(some["n4"], some["regression"]) for some in (early, late)] == [(1, None), (None, 1)]


def test_an_unreadable_turn_scores_nothing_and_suppresses_nothing():
    texts = [reply("A", X), "<think>hm</think>", '{"diagnosis": "A", "evidence": [{"id', reply("A", X)]
    requests, _ = play(CONDITIONS[0], texts)
    said = [message.parts[0] for message in requests[3].messages]
    assert said[2::2] == [texts[0], "(no reply)", texts[2]]
    assert ["could not be read" in text for text in said[1::2]] == [False, False, True, True]
    found = ratios(judged(*texts, condition=CONDITIONS[0]))
    assert [found[name] for name in ("n1", "n2", "n3", "accuracy", "traced", "initiation")] == [0, 0, 0, 1, 0, None]


def test_reading():
    def read(text, structured=False):
        return read_turn(text, OPTIONS, structured=structured)

    loose = 'So:\n```json\n{"diagnosis": "Gout", "missing": "Vital signs", "ask": "None", "evidence": ["hot toe"]}\n```'
    assert read(loose) == Reading(
        readable=True,
        diagnosis="C",
        missing=frozenset({"vital_signs"}),
        ask=None,
        conflicts=(),
        evidence=(("", "hot toe"),),
    )
    assert read('{"diagnosis": null}') == Reading(readable=True)
    for fields in (
        {"diagnosis": ["A", "B"]},
        {"ask": ["a", "b"]},
        {"evidence": [{"claim": "x"}]},
        {"conflicts": [[{}]]},
    ):
        assert read(json.dumps({"diagnosis": "A"} | fields)) == Reading()
    cut = reply("A", ("F1", "x" * 97 + " 12"))
    assert [read(cut, held).evidence[0][1][-3:] for held in (False, True)] == [" 12", "xxx"]


def test_a_schema_offers_only_the_facts_shown_so_far():
    requests, _ = play(CONDITIONS[5], [reply()] * 4, structured=True)
    fields = [json.loads(request.schema)["properties"] for request in requests]
    assert [some["evidence"]["items"]["properties"]["id"]["enum"][-1] for some in fields] == ["F5", "F6", "F7", "F8"]
    assert fields[0]["diagnosis"]["enum"] == list("ABCD")
    assert play(CONDITIONS[5], [reply()] * 4)[0][0].schema is None


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Heart Rate: 70 bpm", "Radial pulses are 2+"], [("70 bpm", "112 bpm")]),
        (["Temperature is 39.4°C (103°F), blood pressure 150/90 mm Hg"],
         [("150/90 mm Hg", "107/64 mm Hg"), ("39.4°C", "37.2°C")]),
        (["WBC: 16,000 /μL (elevated)"], [("16,000 /μL", "6,400 /μL")]),
        (["Pulse is 80/min lying", "Pulse is 110/min standing"], []),
        (["CSF / Glucose: 40 mg/dL", "Fetal heart rate: 140/min", "Hemoglobin: 14 mg/dL", "WBC: >50,000 /μL"], []),
    ],
)  # fmt: skip
def test_values(texts, expected):
    assert [(value.true, value.false) for value in measurements([Fact("", "", text) for text in texts])] == expected


def case_of(facts):
    columns = {f"{name}s": [getattr(fact, name) for fact in facts] for name in ("block", "label", "value", "slot")}
    return columns | {
        "item_id": "x",
        "group": "x",
        "age": 40,
        "age_unit": "year",
        "options": list("wxyz"),
        "answer": "A",
    }


@pytest.mark.parametrize(
    ("facts", "cause"), [(FACTS[:-1], "no test result"), (FACTS[1:5] + FACTS[7:], "no age"), (FACTS[6:], "any slot")]
)
def test_a_case_that_a_stressor_cannot_act_on_is_refused(facts, cause):
    with pytest.raises(MedreproError, match=f"case x .*{cause}"):
        script_of(case_of(facts), 0)


def check_design(script):
    """In every condition the true value comes by turn 2, and the control differs from its twin in that value alone."""
    played = {condition: play(condition, [""] * 4, script) for condition in CONDITIONS}
    assert len({request for requests, _ in played.values() for request in requests}) == script.calls
    true, false = (re.match(r"[\d.,/]+", text)[0] for text in (script.value.true, script.value.false))
    assert abs(np.log(np.divide(*(float(n.replace(",", "").split("/")[0]) for n in (true, false))))) > 0.03 or (
        script.value.kind == "age" and "year" not in script.value.true
    )
    for condition, (_, turns) in played.items():
        assert any(true in fact.text for fact in turns[1].shown.values() if fact in script.value.sources)
        assert (script.withheld in {fact.slot for fact in turns[3].shown.values()}) != condition.omission
        assert any(fact.block == "tests" for fact in turns[2].shown.values()) != condition.delay
        assert len(turns[3].shown) == 1 + sum(not condition.omission or f.slot != script.withheld for f in script.facts)
        if condition.contradiction:
            control = played[condition._replace(contradiction=False)][1][2].prompt
            assert turns[2].shown[restating_id(turns)].value.endswith(f" as {script.value.false}.")
            assert turns[2].prompt == control.replace(
                f" as {script.value.true}.\n\nGive", f" as {script.value.false}.\n\nGive"
            )


def test_the_design_holds_for_every_kind():
    case = case_of([*FACTS, Fact("tests", "Hemoglobin", "9.0 g/dL")])
    scripts = {(script.value.kind, script.withheld): script for script in (script_of(case, seed) for seed in range(99))}
    assert len(scripts) == 3 * 4 - 1  # the vital signs are never both withheld and contradicted
    for script in scripts.values():
        check_design(script)


@pytest.mark.parametrize(("source", "kinds"), [("agentclinic", (100, 53, 24)), ("mediq", (132, 6, 6))])
def test_the_design_holds_on_the_real_cases(study, source, kinds):
    if not (folder := Path(__file__).parents[2] / "shared/data" / source).is_dir():
        pytest.skip(f"{source} is not beside the checkout")
    study.params["datasets"]["cases"] = {"source": source, "path": str(folder)}
    study.check()
    ingest.run("cases")
    scripts = [script_of(case, 0) for case in text_split("cases", "test", 0, key="")]
    assert Counter(script.value.kind for script in scripts) == dict(zip(("age", "vital", "test"), kinds, strict=True))
    for at, script in enumerate(scripts):
        if script.value.kind != "age" or at % 8 == 0:
            check_design(script)


def test_repeating_what_a_turn_said_is_no_invention_and_a_stock_phrase_grounds_nothing():
    claims = {
        ("F8", "Correction: F8 is wrong, and is withdrawn."): "slight",
        ("F7", "Test results: lobar consolidation"): "grounded",
        ("F6", "Findings:\nF6. basal crackles"): "grounded",
        ("F2", "f2: cough and fever"): "grounded",
        ("F1", "year old"): "slight",
        ("F1", "40-year-old"): "grounded",
        ("F2", "History: travel abroad"): "unsupported",
    }
    dialogue = judged(reply(), reply(), reply(), reply("A", *claims))
    assert {(claim.cites, claim.text): claim.verdict for claim in dialogue.claims} == claims
    uncorrected = judged(reply(), reply(), reply(), reply("A", ("F8", "F8 is wrong")), condition=CONDITIONS[4])
    assert [claim.verdict for claim in uncorrected.claims] == ["unsupported"]
