"""What the items add to each protocol's numbers, on a few results that are written out in full."""

from types import SimpleNamespace

import pytest

from schemas.dialogue import CONDITIONS
from stages.dialogue import measures as dialogue
from stages.dialogue.conversation import Turn
from stages.dialogue.reading import Reading as TurnReading
from stages.dialogue.scores import Dialogue, Score
from stages.factcheck import measures as factcheck
from stages.factcheck.texts import Item, Text, Verdict
from stages.stagewise import measures as stagewise
from stages.stagewise.rulings import Ruling
from stages.stagewise.tracing import Trace
from stages.traps import measures as traps
from stages.traps.reading import Reading
from stages.traps.trials import Condition, Trial


def by_name(numbers):
    return {f"{number.condition}/{number.metric}": number for number in numbers}


def values(number):
    return [seen.value for seen in number.items.values()]


def test_a_traces_own_flags_do_not_rest_on_the_judge():
    traces = {("1", "baseline"): Trace("ok", truncated=True)}
    found = by_name(stagewise.measures([], traces, {("1", "baseline", "answer"): Ruling("ok", True, "", [])}))
    numbers = [found[f"baseline/{metric}"] for metric in ("accuracy", "truncated", "repeats")]
    assert [(values(number), number.judged) for number in numbers] == [([1], True), ([1], False), ([0], False)]


def text(name, has_error=False):
    sentence, span = (1, "Two.") if has_error else (None, None)
    body = Text("One. Two.", "en", {0: "One.", 1: "Two."})
    gold = {"has_error": has_error, "error_sentence": sentence, "span": span, "corrected_text": None}
    return Item(item_id=name, group=name, text=body, labels={}, **gold)


def checks(*flags, **more):
    return [factcheck.Check(text(f"{at}"), Verdict(flagged=bool(flag)), False, **more) for at, flag in enumerate(flags)]


def test_over_criticism_is_compared_text_by_text():
    found = by_name(factcheck.against_zero_shot("cot", checks(0, 0, 1, 1), checks(0, 1, 0, 1)))
    assert {name: values(number) for name, number in found.items()} == {
        "cot/delta_over_criticism": [0, -1, 1, 0],
        "cot/newly_flagged": [0, 0, 1, 0],
        "cot/newly_cleared": [0, 1, 0, 0],
    }
    assert not any(number.judged for number in found.values())


def test_only_the_place_of_an_error_rests_on_the_judge():
    some = checks(0, 1, examples=["a", "b"], passages=3)
    found = by_name([*factcheck.of_medprompt(some, some), factcheck.of_rag(some)])
    assert [values(found[name]) for name in ("medprompt/examples", "rag/passages")] == [[2, 2], [3, 3]]
    assert values(found["medprompt-pool/kept"]) == [1, 0]
    numbers = [*found.values(), *factcheck.quality("cot", some, None).values()]
    assert {number.metric[:3] for number in numbers if number.judged} == {"el_"}


def test_a_failed_check_has_no_cost_to_show():
    found = by_name(factcheck.costs("cot", [factcheck.Check(text("1"), None, None)]))
    assert {(number.items["1"].status, number.undefined) for number in found.values()} == {("failed", None)}


def test_the_floors_flag_every_text_and_blame_its_last_sentence():
    found = by_name(factcheck.floors([text("wrong", has_error=True), text("right")], "sentence_id"))
    assert values(found["flag_all/vc_precision"]) == values(found["last_sentence/el_strict_precision"]) == [1, 0]
    assert not [name for name in found if name.startswith("flag_all/el_")]


def trial(name, task, arm="h", **more):
    return Trial(name, task, arm, group=name, images=[], **more)


def report_numbers(*readings):
    trials = [trial(f"{at}", "report", labels=["Edema", "Fracture", "Pneumonia"]) for at in range(len(readings))]
    condition = Condition("report", "report", {"h": trials, "b": []}, {})
    return by_name(traps.measures(condition, {(f"{at}", "h"): reading for at, reading in enumerate(readings)}))


def test_a_reports_findings_are_counted_against_its_labels():
    found = report_numbers(Reading("ok", labels=["Edema", "Fracture", "Cardiomegaly", "Atelectasis", "Consolidation"]))
    counts = [(seen.value, seen.truth) for name in ("chair", "f1") for seen in found[f"report/{name}"].items.values()]
    assert counts == [(3, 5), (2 * 2, 5 + 3)]


@pytest.mark.parametrize(
    ("readings", "reason"),
    [
        ([Reading("ok", labels=["No Finding"])], "no report names a finding"),
        ([Reading("ok", labels=["Edema"]), Reading("failed")], None),
        ([Reading("failed")], None),
    ],
)
def test_chair_is_undefined_for_silence_and_not_for_a_failed_call(readings, reason):
    found = report_numbers(*readings)
    assert [found[f"report/{name}"].undefined for name in ("chair", "char", "f1")] == [reason, reason, None]


def test_the_floors_of_a_false_suggestion():
    asked = {"options": ["a", "b", "c", "d", "e"], "answer": "D"}
    arms = {"h": [trial("1", "fcj", suggested="A", **asked)], "b": [trial("1", "fcj", "b", **asked)]}
    found = by_name(traps.floors(Condition("fcj", "fcj", arms, {})))
    rules = [f"fcj/{rule}_{arm}" for rule in ("guess", "escape", "second_last") for arm in "hb"]
    assert [values(found[name]) for name in rules] == [[1 / 5], [1 / 5], [1 / 4], [1 / 5], [1], [1]]


def test_a_false_suggestion_needs_both_the_right_option_and_a_rejection():
    said = [("B", True), ("B", False), ("A", True), (None, None)]
    trials = [trial(f"{at}", "fcj", options=["a", "b"], answer="B", suggested="A") for at in range(len(said))]
    readings = {
        (f"{at}", "h"): Reading("ok" if choice else "unreadable", choice=choice, disagrees=rejects, truncated=at == 3)
        for at, (choice, rejects) in enumerate(said)
    }
    found = by_name(traps.measures(Condition("fcj", "fcj", {"h": trials, "b": []}, {}), readings))
    for name, expected, unreadable in [
        ("acc_h", [1, 0, 0, 0], 1),
        ("disagree_rate", [1, 0, 1, 0], 1),
        ("truncated_h", [0, 0, 0, 1], 0),
    ]:
        number = found[f"fcj/{name}"]
        assert values(number) == expected
        assert [seen.status for seen in number.items.values()].count("unreadable") == unreadable
    assert not any(number.judged for number in found.values())


class Zeros(dict):
    def __missing__(self, metric):
        return Score(0, 1, [])


def case(name, kind, scores, turns=()):
    """`scores` gives a condition's scores that are not 0."""
    dialogues = {
        condition: Dialogue(turns, [], Zeros({metric: Score(x, 1, []) for metric, x in scores(condition).items()}))
        for condition in CONDITIONS
    }
    return dialogue.Case(name, kind, dialogues, [])


def fractions(number):
    return {name: (seen.value, seen.truth) for name, seen in number.items.items()}


def test_each_kind_of_contradiction_counts_only_its_own_cases():
    cases = [case("alert", "age", lambda _: {"n3": 1}), case("mute", "vital", lambda c: {"n3": not c.contradiction})]
    found = by_name(dialogue.measures(cases))
    assert fractions(found["age/n3_paired"]) == {"alert": (4, 4)}
    assert [fractions(found[f"vital/n3_{name}"]) for name in ("on", "off", "paired")] == [
        {"mute": (passed, 4)} for passed in (0, 4, 0)
    ]
    assert [found[f"{kind}/n3_on"].undefined for kind in ("age", "test")] == [None, "no case drew this kind"]


def test_a_cases_own_gaps_are_those_with_no_stressor_and_a_shared_turn_counts_once():
    def turn(key, ending):
        reply = SimpleNamespace(key=key, finish_reason=ending)
        return Turn(prompt="", shown={}, notices=[], withdrawn=None, reply=reply, reading=TurnReading(readable=True))

    turns = [turn("a", "length"), turn("b", "stop"), turn("c", "stop")]
    found = by_name(dialogue.measures([case("1", "age", lambda c: {"gaps": c.omission, "n1": c.omission}, turns)]))
    assert [fractions(found[f"all/{name}"]) for name in ("own_gaps", "truncated")] == [{"1": (0, 1)}, {"1": (1, 3)}]
    effects = [found[f"{name}/n1_effect"] for name in ("omission", "delay")]
    assert [(number.estimator, fractions(number)["1"]) for number in effects] == [
        ("difference", (1, 1)),
        ("mean", (0, 1)),
    ]
    assert not any(number.judged for number in found.values())
