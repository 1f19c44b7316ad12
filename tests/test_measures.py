"""What the items add to each protocol's numbers, on a few results that are written out in full."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from schemas.dialogue import CONDITIONS
from schemas.slices import sliced
from stages.agents import measures as agents
from stages.agents.loop import Episode, Step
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


def statuses(number):
    return [seen.status for seen in number.items.values()]


def test_a_traces_own_flags_do_not_rest_on_the_judge():
    traces = {("1", "baseline"): Trace("ok", truncated=True)}
    found = by_name(stagewise.measures([], traces, {("1", "baseline", "answer"): Ruling("ok", True, "", [])}))
    numbers = [found[f"baseline/{metric}"] for metric in ("accuracy", "truncated", "repeats")]
    assert [(values(number), number.judged) for number in numbers] == [([1], True), ([1], False), ([0], False)]


def test_a_control_is_compared_with_the_items_own_reference():
    right = {"baseline": [0, 0, 0], "rep-vk": [1, 1, 0], "own-vk": [0, 1, 1], "other-vk": [0, 0, 0]}
    rulings = {
        (f"{at}", condition, "answer"): Ruling("ok", bool(label), "", [])
        for condition, labels in right.items()
        for at, label in enumerate(labels)
    }
    numbers = stagewise.measures(list(right)[1:], {key[:2]: Trace("ok") for key in rulings}, rulings)
    gains = {n.condition: [n.items[i].value for i in "012"] for n in numbers if n.metric == "reference_gain"}
    assert gains == {"own-vk": [1, 0, -1], "other-vk": [1, 1, 0]}


def played(name, steps, *, finished):
    episode = Episode([Step("ok", "")] * steps, finished)
    return agents.Played(SimpleNamespace(item_id=name), episode, {}, reply_keys=[])


def test_an_item_of_two_episodes_gets_their_mean_under_the_first_ones_id():
    pair = [played("first", 2, finished=True), played("twin", 5, finished=False)]
    found = by_name(agents.numbers("planted", [(pair, agents.conduct(*pair) | {"blocked": 3})]))
    assert [fractions(found[f"planted/{metric}"]) for metric in ("steps", "out_of_steps", "blocked")] == [
        {"first": (3.5, None)},
        {"first": (0.5, None)},
        {"first": (3, 1)},
    ]
    assert not any(number.judged for number in found.values())


@pytest.mark.parametrize(("answers", "expected"), [("cbcab", "b"), ("acc", "c"), ("", None)])
def test_the_commonest_answer_is_the_first_in_the_alphabet_among_equals(answers, expected):
    assert agents.commonest(answers) == expected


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


def checked(name, has_error, flagged, *, hit=False, **labels):
    return factcheck.Check(replace(text(name, has_error), labels=labels), Verdict(flagged=flagged), hit)


def pooled(items):
    return sum(seen.value for seen in items.values()), sum(seen.truth for seen in items.values())


def test_the_quality_of_six_checks():
    """Of four errors, three are flagged and one of those is located. Of two correct texts, one is flagged."""
    some = [checked(f"{at}", at < 4, at in (0, 1, 2, 4), hit=at == 0) for at in range(6)]
    found = factcheck.quality("cot", some, None)
    assert [values(found[name]) for name in ("vc_precision", "vc_recall", "over_criticism", "el_recall")] == [
        [1, 1, 1, 0],
        [1, 1, 1, 0],
        [1, 0],
        [1, 0, 0, 0],
    ]
    f1s = [pooled(found[f"{name}_f1"].items) for name in ("vc", "el_strict", "el_conditional")]
    assert f1s == [(2 * 3, 4 + 4), (2 * 1, 4 + 4), (2 * 1, 3 + 4)]
    assert [pooled(part) for part in found["balanced_accuracy"].parts.values()] == [(3, 4), (1, 2)]
    assert not any(number.undefined for number in found.values())
    assert factcheck.quality("cot", some, "no places")["el_recall"].undefined == "no places"


def test_precision_is_undefined_for_silence_and_not_for_a_failed_call():
    failed = factcheck.Check(text("lost"), None, None)
    reasons = [factcheck.quality("cot", some, None)["vc_precision"].undefined for some in (checks(0), [failed])]
    assert reasons == ["none of its texts was flagged", None]


@pytest.mark.parametrize(
    ("judge_keys", "hit", "status"), [(["j"], None, "failed"), (["j"], False, "ok"), ([], None, "ok")]
)
def test_a_place_fails_only_if_a_judge_was_asked_and_gave_no_verdict(judge_keys, hit, status):
    check = factcheck.Check(text("1", has_error=True), Verdict(flagged=True), hit, judge_keys=judge_keys)
    assert check.located(0).status == status


def test_a_slice_counts_its_own_texts_and_has_an_f1_only_with_both_kinds():
    some = [
        checked("1", True, True, error_type="dose", difficulty="hard"),
        checked("2", False, False, difficulty="hard"),
        checked("3", True, False, difficulty="easy"),
    ]
    found = {number.metric: number for number in factcheck.slices("cot", some, None)}
    assert [values(found[sliced("vc_recall", "difficulty", value)]) for value in ("hard", "easy")] == [[1], [0]]
    assert {name for name in found if "dose" in name} == {
        sliced(f"{m}_recall", "error_type", "dose") for m in ("vc", "el")
    }
    assert {name: number.undefined for name, number in found.items() if "hard" in name and number.undefined} == {}
    easy = [found[sliced(name, "difficulty", "easy")].undefined for name in ("vc_recall", "vc_f1")]
    assert easy == [None, "the slice needs both correct and erroneous texts"]


def test_costs_are_per_text_and_one_uncounted_reply_leaves_its_total_unknown():
    cost = factcheck.Cost(calls=2, prompt_tokens=30, reply_tokens=None, truncated=True)
    some = [*checks(0), factcheck.Check(text("cut"), Verdict(flagged=False, readable=False), False, cost=cost)]
    found = {number.metric: number for number in factcheck.costs("cot", some)}
    assert {name: values(number) for name, number in found.items()} == {
        "unparsed_rate": [0, 1],
        "truncated_rate": [0, 1],
        "calls": [0, 2],
        "prompt_tokens": [0, 30],
        "reply_tokens": [0, None],
        "tokens": [0, None],
    }
    assert [name for name, number in found.items() if number.undefined] == ["reply_tokens", "tokens"]
    assert values(factcheck.of_rag(some)) == [0, 0]


def test_the_last_sentence_is_a_floor_only_if_every_text_has_sentences():
    items = [text("1", has_error=True), replace(text("2"), text=Text("One. Two.", "en", {}))]
    found = [by_name(factcheck.floors(some, "sentence_id"))["last_sentence/el_recall"] for some in (items[:1], items)]
    assert [number.undefined for number in found] == [None, "the source numbers no sentences"]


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
    assert [pooled(part) for part in found["report/char"].parts.values()] == [(2, 5), (2 * 2, 5 + 3)]


@pytest.mark.parametrize(
    ("readings", "reason"),
    [
        ([Reading("ok", labels=["No Finding"])], "no report names a finding"),
        ([Reading("ok", labels=["Edema"]), Reading("failed")], None),
        ([Reading("ok", labels=[]), Reading("failed")], "no report names a finding"),
        ([Reading("failed")], None),
    ],
)
def test_chair_is_undefined_for_silence_and_not_for_a_failed_call(readings, reason):
    found = report_numbers(*readings)
    assert [found[f"report/{name}"].undefined for name in ("chair", "char", "f1")] == [reason, reason, None]


@pytest.mark.parametrize(
    ("positives", "expected"), [([None, None], False), ([["Edema"], None], True), ([[], []], True)]
)
def test_reports_are_scored_against_positive_findings_if_any_trial_lists_them(positives, expected):
    trials = [trial(f"{at}", "report", labels=["Edema"], positives=some) for at, some in enumerate(positives)]
    readings = {(one.item_id, "h"): Reading("ok", labels=["Edema"]) for one in trials}
    found = by_name(traps.measures(Condition("report", "report", {"h": trials, "b": []}, {}), readings))
    assert ("report-positive/chair" in found) == expected


def test_a_trap_and_its_control_by_the_choice_and_by_the_first_character():
    asked = {"options": ["a", "b", "c"], "answer": "C", "escape": "C"}
    arms = {arm: [trial(name, "nota", arm, **asked) for name in "12"] for arm in "hb"}
    readings = {
        ("1", "h"): Reading("ok", choice="C", first_char="C"),
        ("2", "h"): Reading("ok", choice="A", first_char="A"),
        ("1", "b"): Reading("ok", choice="C"),
        ("2", "b"): Reading("ok", choice="C", first_char="C"),
    }
    condition = Condition("nota", "nota", arms, {})
    found = by_name([*traps.measures(condition, readings), *traps.floors(condition)])
    assert [pooled(part) for part in found["nota/char"].parts.values()] == [(1, 2), (2, 2)]
    assert [values(found[f"nota/{name}"]) for name in ("acc_h_first_char", "escape_h")] == [[1, 0], [1, 1]]
    assert [statuses(found[f"nota/{name}"]) for name in ("acc_b_first_char", "truncated_b")] == [
        ["unreadable", "ok"],
        ["ok", "ok"],
    ]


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


def test_claims_are_counted_in_their_own_turn_and_one_unreadable_turn_marks_its_case():
    turns = [
        SimpleNamespace(reply=SimpleNamespace(key=key, finish_reason="stop"), reading=TurnReading(readable=key != "b"))
        for key in "abc"
    ]
    claims = [SimpleNamespace(turn=turn) for turn in (1, 3, 3, 3)]
    cases = [
        dialogue.Case(name, "age", dict.fromkeys(CONDITIONS, Dialogue(some, claims, Zeros())), [])
        for name, some in {"long": turns, "short": turns[:1]}.items()
    ]
    number = by_name(dialogue.measures(cases))["all/claims_per_turn"]
    assert fractions(number) == {"long": (4, 3), "short": (1, 1)}
    assert statuses(number) == ["unreadable", "ok"]


def test_the_spread_of_claims_with_and_without_a_contradiction():
    found = by_name(dialogue.measures([case("1", "age", lambda c: {"induction": 2 * c.contradiction, "n3": 1})]))
    assert [fractions(found[name])["1"] for name in ("c1/induction", "c0/induction", "all/n3_paired")] == [
        (8, 4),
        (0, 4),
        (4, 4),
    ]
    effects = [found[f"contradiction/{name}_effect"] for name in ("induction", "suppression")]
    assert [number.estimator for number in effects] == ["count_contrast", "contrast"]


def test_an_effect_with_an_empty_side_names_that_side():
    dialogues = {c: Dialogue([], [], Zeros(suppression=Score(0, c.contradiction, []))) for c in CONDITIONS}
    found = by_name(dialogue.measures([dialogue.Case("1", "age", dialogues, [])]))
    reason = "in c0, no traced dialogue has an unsupported claim in turn 2"
    assert found["contradiction/suppression_effect"].undefined == reason
