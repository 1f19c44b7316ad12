"""Each fact-checking strategy's calls, and how verdicts are read, counted and matched."""

import json
from itertools import chain, repeat

import pytest

from medrepro.calls.types import Reply, Unusable
from schemas.factcheck import Steps
from schemas.slices import sliced, value_of_slice
from stages.factcheck.checker import Checker
from stages.factcheck.matching import is_hit, overlap
from stages.factcheck.panels import mad, mdagents
from stages.factcheck.strategies import Example, budget_forcing, cot, medprompt, rag, zero_shot
from stages.factcheck.texts import UNREADABLE, Item, Text, Verdict, read_verdict, vote
from tests.checking import said
from tests.scripted import text_of

TEXT = Text("One. Three.", "en", {1: "One.", 3: "Three."})
CHINESE = Text("甲。乙。", "zh", {})
FLAG, CLEAR, CONTINUE = said(3), said(), '{"has_error": "continue"}'
LOW, HIGH = '{"complexity": "low"}', '{"complexity": "High"}'
EXAMPLES = [Example(name, Text(f"Text {name}.", "en", {}), f"Answer {name}.") for name in "abcde"]


def played(strategy, *replies, text=TEXT, structured=False, **steps):
    """The verdict and the requests. The last reply is repeated. A reply is its text, or (text, finish, tokens)."""
    program, requests = strategy(Checker(text, Steps(**steps), structured)), []
    try:
        requests.append(next(program))
        for reply in chain(replies, repeat(replies[-1])):
            words, finish, tokens = (reply, "stop", 10) if isinstance(reply, str) else reply
            requests.append(program.send(Reply("", words, finish, 1, tokens, "", "")))
    except StopIteration as end:
        return end.value, requests


def forcing(waits, emulated=False):
    return lambda ask: budget_forcing(ask, waits, emulated=emulated)


@pytest.mark.parametrize(
    ("strategy", "replies", "schemas"),
    [
        (zero_shot, [FLAG], "x"),
        (cot, [FLAG], "x"),
        (lambda ask: rag(ask, ["段落"]), [FLAG], "x"),
        (lambda ask: medprompt(ask, [Example("a", ask.text, "")], 0), [FLAG], "xxxxx"),
        (mad, [FLAG], "--x"),
        (mad, ["", "", f"They said {CLEAR}\nContinue.", FLAG], "--x--x"),
        (mad, [*["", "", f"{CLEAR} {CONTINUE}"], "", "", "hm", FLAG], "--x--x--x"),
        (mdagents, [LOW, FLAG], "xx"),
        (mdagents, ["?", "?", FLAG], "xxxxxx"),
        (mdagents, ["moderate", "?", FLAG, CLEAR, FLAG], "xxxxxxxxx"),
        (mdagents, [HIGH, FLAG], "xx--------x"),
        *((forcing(w, emulated), [FLAG], "-" * (w + 1) + "x") for w in (0, 1, 2, 4) for emulated in (False, True)),
    ],
)
def test_call_counts_are_the_protocols_and_only_a_reply_that_is_read_gets_a_schema(strategy, replies, schemas):
    """One mark per call: x if it has a schema."""
    for text, structured in [(TEXT, True), (TEXT, False), (CHINESE, True)]:
        verdict, requests = played(strategy, *replies, text=text, structured=structured)
        assert verdict.flagged
        marks = "".join("x" if request.schema else "-" for request in requests)
        assert marks == (schemas if structured else "-" * len(schemas))
        assert {"文本" in text_of(r) and " the " not in text_of(r) for r in requests} == {text is CHINESE}


def test_a_schema_puts_reasoning_first_and_offers_only_the_texts_own_sentences():
    def fields(strategy, **more):
        return json.loads(played(strategy, FLAG, structured=True, **more)[1][-1].schema)["properties"]

    assert list(fields(cot)) == ["reasoning", "has_error", "sentence_id", "span", "correction"]
    assert fields(cot, reasoning_tokens=20)["reasoning"]["maxLength"] == 60
    assert fields(cot)["sentence_id"]["enum"] == [1, 3]
    assert list(fields(zero_shot, text=CHINESE)) == ["has_error", "span", "correction"]


def test_each_debater_sees_the_transcript_and_the_last_judge_cannot_put_it_off():
    verdict, requests = played(mad, "A1", "C1", CONTINUE, "A2", "C2", CONTINUE, structured=True, rounds=2)
    heard = ["".join(turn for turn in ("A1", "C1", "A2", "C2") if turn in text_of(r)) for r in requests]
    assert heard == ["", "A1", "A1C1", "A1C1", "A1C1A2", "A1C1A2C2"]
    assert ["continue" in r.schema for r in requests[2::3]] == [True, False]
    assert verdict == UNREADABLE


def test_specialists_answer_alone_and_the_second_team_reads_the_first_ones_summary():
    names = json.dumps({"specialists": ["Nephrologist", "Nephrologist", 7]})
    _, requests = played(mdagents, "?", names, f"O1 {FLAG}", f"O2 {said(1)}", f"O3 {FLAG}", f"R {FLAG}")
    assert len({text_of(request) for request in requests[2:5]}) == 3
    assert ["O1" in text_of(r) for r in requests[2:]] == [False] * 3 + [True] * 3 + [False]
    assert all(name in text_of(requests[-1]) for name in ("Nephrologist (2): R", "Physician (3): R"))

    _, requests = played(mdagents, HIGH, "?", "M1", "M1", "M1", "S1", "M2", "M2", "M2", "S2", FLAG)
    heard = ["".join(turn for turn in ("M1", "S1", "M2", "S2") if turn in text_of(r)) for r in requests[2:]]
    assert heard == ["", "", "", "M1", "S1", "S1", "S1", "S1M2", "S1S2"]


def test_budget_forcing_cuts_the_answer_and_has_the_model_go_on():
    replies = [f"<think>First.</think>\n```json\n{CLEAR}\n```", f", second. {CLEAR}", ", third.", FLAG]
    _, requests = played(forcing(2), *replies)
    assert requests[0] == played(cot, FLAG)[1][0]
    assert [r.messages[-1].parts[0] for r in requests if r.continues] == [
        "<think>\nFirst.\n\nWait",  # inside the thinking, which DeepSeek-R1's template opens only for a new reply
        "<think>\nFirst.\n\nWait, second.\n\nWait",
    ]
    assert requests[-1].messages[-2].parts == ("First.\n\nWait, second.\n\nWait, third.",)

    for first, start in {
        "First.": "First.",
        "First.</think>": "<think>\nFirst.",
        "[THINK]First.": "[THINK]First.",
    }.items():
        assert played(forcing(1), first, ", second.", FLAG)[1][1].messages[-1].parts == (f"{start}\n\nWait",)

    _, requests = played(forcing(1, emulated=True), f"First. {CLEAR}", "Second.", FLAG)
    assert not any(request.continues for request in requests)
    assert [m.parts[0] for m in requests[-1].messages if m.role == "assistant"] == ["First.", "Second."]


@pytest.mark.parametrize("reply", [("x", "stop", 10), ("x" * 30, "stop", None)])
def test_budget_forcing_stops_when_its_tokens_are_spent(reply):
    _, requests = played(forcing(4), reply, budget_tokens=25)
    assert [request.decoding.max_tokens for request in requests] == [25, 15, 5, 512]


def test_medprompt_gives_each_vote_its_own_reproducible_orders():
    def orders(seed):
        _, requests = played(lambda ask: medprompt(ask, EXAMPLES, seed), FLAG, votes=8)
        assert [(r.sample, r.decoding.temperature) for r in requests] == [(n, 0.7) for n in range(8)]
        prompts = list(map(text_of, requests))
        assert all(f"Text {name}.\n</text>\nAnswer {name}." in prompt for prompt in prompts for name in "abcde")
        return [("".join(sorted("abcde", key=lambda n: p.index(f"Text {n}."))), "<true or" in p) for p in prompts]

    assert orders(0) == orders(0) != orders(1)
    assert len({order for order, _ in orders(0)}) > 5
    assert {error_first for _, error_first in orders(0)} == {True, False}


def test_a_reply_that_the_context_cut_short_is_no_answer_but_one_that_met_its_limit_is():
    assert played(zero_shot, ('{"has_er', "length", 512))[0] == UNREADABLE
    with pytest.raises(Unusable, match="left room for 3 of the reply's 512 tokens"):
        played(zero_shot, ('{"has_er', "length", 3))


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        (f"{CLEAR} No, rather:\n```json\n{FLAG}\n```", Verdict(flagged=True, sentence_id=3)),
        (f'{FLAG} {{"has_error": "false"}}', Verdict(flagged=True, sentence_id=3)),
        (f"<think>{FLAG}</think>I am unsure.", UNREADABLE),
        ('{"has_error": 1}', UNREADABLE),
        ('{"has_error": false, "sentence_id": 3, "span": "Three"}', Verdict()),
        (
            '{"has_error": true, "sentence_id": "3", "span": null, "correction": ["x"]}',
            Verdict(flagged=True, sentence_id=3),
        ),
        (
            '{"has_error": true, "sentence_id": true, "span": "One"}',
            Verdict(flagged=True, sentence_id=None, span="One"),
        ),
        (said(2), Verdict(flagged=True)),
    ],
)
def test_the_last_object_with_a_boolean_is_the_verdict(reply, verdict):
    assert read_verdict(reply, TEXT) == verdict


def test_votes():
    one, three, nowhere = (Verdict(flagged=True, sentence_id=place) for place in (1, 3, None))
    clear = Verdict()
    assert vote([one, three, three, clear, clear]) == three
    assert vote([nowhere, nowhere, three, one, clear]) == three
    assert vote([Verdict(flagged=True, sentence_id=None, span=span) for span in ("甲", "乙。", "乙")]).span == "乙。"
    assert vote([one, one, clear, clear]) == vote([clear, UNREADABLE, UNREADABLE]) == clear
    assert vote([UNREADABLE] * 3) == vote([one, one, clear, UNREADABLE, UNREADABLE]) == UNREADABLE


@pytest.mark.parametrize(("padding", "expected"), [(9, True), (10, True), (11, False)])
def test_a_span_hits_from_an_overlap_of_one_half(padding, expected):
    """Five shared characters give 10/19, 10/20 and 10/21."""
    gold = {"has_error": True, "error_sentence": None, "span": "abcde", "corrected_text": None}
    item = Item(item_id="1", group="1", text=TEXT, labels={}, **gold)
    assert is_hit(item, Verdict(flagged=True, span="abcde" + "x" * padding), "overlap") is expected


def test_overlap_on_the_protocols_examples():
    gold = "一二三四五六七八九十"
    assert overlap(f"{'甲' * 5}{gold}{'乙' * 5}", gold) == pytest.approx(2 / 3)
    assert overlap(f"{'甲' * 95}{gold}{'乙' * 95}", gold) == pytest.approx(0.095, abs=5e-4)
    assert (overlap("Ｖitamin Ｃ，", "vitamin-c"), overlap("", "。")) == (1, 0)


def test_any_label_makes_an_id_of_its_own_that_leads_back_to_it():
    labels = ["a b", "a_b", "a+20b", "a/b", "a.b", "%41", "用药"]
    names = [sliced("vc_f1", "style", label) for label in labels]
    assert list(map(value_of_slice, names)) == labels
    assert names[3:5] == ["vc_f1.style.a+2Fb", "vc_f1.style.a+2Eb"]


def test_the_longest_structured_verdict_fits_its_tokens_at_one_to_a_character():
    request = played(zero_shot, FLAG, structured=True, answer_tokens=64)[1][0]
    longest = json.loads(request.schema)["properties"]["span"]["maxLength"]
    verdict = {"has_error": False, "sentence_id": 99, "span": "1" * longest, "correction": "1" * longest}
    assert len(json.dumps(verdict)) <= request.decoding.max_tokens
