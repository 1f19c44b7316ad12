"""Fact-checking from a source to its numbers, its report and its replay."""

import json
import re
from pathlib import Path

import pytest

from medrepro.cli import audit, verify
from medrepro.errors import MedreproError
from medrepro.files.sheets import read_sheet
from medrepro.study.dry_run import dry_run
from medrepro.study.protocols import read_params
from medrepro.study.settings import resolved_models, stage_settings
from stages.factcheck.corpus import read_corpus
from tests.checking import case_of, note, on_notes, said, truthful, write_medec
from tests.locked import Locked
from tests.packs import packed, replayed
from tests.scripted import text_of
from tests.shortcuts import few_draws

SERVED = {"engine": "openai", "id": "m", "base_url": "http://127.0.0.1:1/v1"}


def worked(call):
    """The protocol's example: of 5 errors 4 are flagged and 3 located, and of 5 correct texts 2 are flagged."""
    return {0: said(1), 1: said(1), 2: said(1), 3: said(0), 4: "No idea.", 5: said(2), 6: said(1)}.get(
        case_of(call.request), said()
    )


def values(study, condition, names, **more):
    return pytest.approx([study.value(condition, name, **more) for name in names.split()], abs=5e-5)


def test_the_worked_example_its_slices_and_its_floors(study):
    on_notes(study, "zero_shot")
    study.script = worked
    study.run()
    assert values(study, "zero_shot", "vc_precision vc_recall vc_f1") == [0.6667, 0.8, 0.7273]
    assert values(study, "zero_shot", "el_strict_precision el_recall el_strict_f1") == [0.5, 0.6, 0.5455]
    assert values(study, "zero_shot", "el_conditional_precision el_conditional_f1") == [0.75, 0.6667]
    assert values(study, "zero_shot", "over_criticism balanced_accuracy unparsed_rate") == [0.4, 0.7, 0.1]
    f1 = study.number("zero_shot", "el_strict_f1")
    assert (f1["n"], f1["n_unreadable"], f1["judge"]) == (10, 1, "sentence_id")
    by_type = "el_recall.error_type.diagnosis vc_recall.error_type.treatment el_recall.error_type.treatment"
    assert values(study, "zero_shot", by_type) == [1, 2 / 3, 1 / 3]
    assert not [name for name in study.table("metrics")["metric"] if "f1.error_type" in name]
    assert values(study, "flag_all", "vc_f1 balanced_accuracy", model="floors") == [2 / 3, 0.5]
    assert study.value("last_sentence", "el_strict_f1", model="floors") == 0
    assert not [call for call in study.calls if re.search("Mended|mended|diagnosis", text_of(call.request))]


def test_over_criticism_is_paired_and_a_failed_call_is_in_neither_arm(study):
    def script(call):
        if "one by one" not in text_of(call.request):
            return worked(call)
        return {6: said(), 7: said(0), 8: said(0), 9: OSError("down")}.get(case_of(call.request), said(1))

    on_notes(study, "zero_shot", "cot")
    study.script, study.params["max_failed"] = script, 0.5
    study.run()
    assert values(study, "cot", "over_criticism delta_over_criticism newly_flagged newly_cleared") == [
        *(3 / 4, 1 / 4, 2 / 4, 1 / 4)
    ]
    counts = [study.number("cot", name) for name in ("delta_over_criticism", "vc_f1")]
    assert [(number["n"], number["n_failed"]) for number in counts] == [(4, 1), (9, 1)]
    assert values(study, "cot", "balanced_accuracy") == [(1 + 1 / 4) / 2]  # and not 6 of 9


def test_flagging_nothing_has_an_f1_of_0_and_uncounted_tokens_are_unknown(study):
    on_notes(study, "budget_forcing", waits=[1], limit=6)
    study.params["models"]["small"] = SERVED
    study.script = lambda _: {"text": said(), "prompt_tokens": None, "reply_tokens": None}
    study.run()
    name = "budget_forcing-1"
    assert values(study, name, "vc_f1 el_strict_f1 calls") == [0, 0, 3]
    assert study.number(name, "vc_precision")["undefined"] == "none of its texts was flagged"
    assert study.number(name, "tokens")["undefined"] == "the server did not count tokens"
    assert not any(call.request.continues for call in study.calls)
    page = study.report(figures=True)[0]
    for words in ("Budget forcing, 1 wait (emulated)", "against calls per text", "Replies were free text"):
        assert words in page


def test_medprompt_shows_only_what_the_model_got_right_and_rag_only_correct_texts(study):
    mistakes = {20: said(0), 21: said(), 24: said(1), 25: "No idea."}
    on_notes(study, "medprompt", "rag", examples=3, limit=1)
    study.script = lambda call: mistakes.get(case_of(call.request)) or truthful(call.request)
    study.run()
    prompts = [text_of(call.request) for call in study.calls]
    shown = [set(re.findall(r"Thought on (\d+)", prompt)) for prompt in prompts if "<example>" in prompt]
    assert shown == [{"22", "26", "27"}] * 5  # the tested text shares "liver" with two, and "true" with two
    (retrieved,) = (re.findall(r"<passage>\n.*(Claim.*?)\.", prompt) for prompt in prompts if "<passage>" in prompt)
    assert retrieved == ["Claim24 is true", "Claim26 is true", "Claim20 is mended"]  # a tie goes by id
    assert (study.value("medprompt-pool", "kept"), study.value("medprompt", "calls"), len(prompts)) == (0.5, 5, 8 + 6)


def test_a_judge_decides_the_hits_and_its_failure_is_no_miss(study):
    def script(call):
        number = case_of(call.request)
        if call.request.role == "judge":
            return (
                "Perhaps." if number == 4 else json.dumps({"same_error": {0: True, 1: "true", 2: 1}.get(number, "0")})
            )
        return said(1 if number in (0, 1) else 0)

    on_notes(study, "zero_shot", matcher="judge", judge="examiner", judging={"attempts": 2})
    study.script = script
    with pytest.raises(MedreproError, match=r"n4 \(zero_shot\): the judge gave no readable verdict in 2 attempts"):
        study.run()
    assert len(study.requests("judge")) == 4 + 2
    study.params["max_failed"] = 0.5
    study.run()
    hits = study.number("zero_shot", "el_recall")
    assert (hits["value"], hits["n"], hits["n_failed"], hits["judge"]) == (0.75, 4, 1, "examiner (example/examiner)")
    assert study.number("zero_shot", "vc_recall")["n"] == 5
    assert study.value("zero_shot", "matcher_kappa") == 0.5  # they agree on 3 of 4, and by chance on half
    assert ", by the rule sentence_id and not by the judge." in study.report()[0]


LONG = "The patient was seen on the ward this morning and was found to have a tender swollen left calf after a flight."


@pytest.mark.parametrize(
    ("passage", "how"),
    [
        ({"id": "n0", "text": "Other words."}, "n0: a passage has its id"),
        ({"text": "CASE 7 is of the liver;  claim7 is true! It ends"}, "n7: row 2 opens with the same words"),
        ({"text": note(1, True)[-1]}, "n1: row 2 opens with the same words"),
        ({"text": f"From a book. {LONG.replace('a flight', 'surgery')} More."}, "n9: 88% of its wording is there"),
    ],
)
def test_a_corpus_that_holds_a_text_under_test_is_refused(study, passage, how):
    on_notes(study, "rag", corpus={"rad": "../corpus.jsonl"})
    rows = [*(note(n, n < 5) for n in range(9)), ["n9", LONG, f"0 {LONG}", "0", "NA", "-1", "NA", "NA", "NA"]]
    write_medec(study.source.with_name("medec"), test=rows)
    Path("../corpus.jsonl").write_text(f'{{"text": "The liver makes bile."}}\n{json.dumps(passage)}')
    with pytest.raises(MedreproError, match=rf"factcheck.corpus.rad holds 1 of the texts under test.*\n  {how}"):
        study.run()
    assert study.calls == []


@pytest.mark.parametrize("strategy", ["medprompt", "rag"])
def test_a_pool_that_holds_a_twin_is_refused(study, strategy):
    on_notes(study, strategy)
    write_medec(study.source.with_name("medec"), validation=[["twin", note(3, True)[-1], *note(3, False)[2:]]])
    with pytest.raises(MedreproError, match=r"The validation split of rad holds 1 of .*\n  n3: twin opens"):
        study.run()


def test_a_pool_whose_correction_is_a_text_under_test_is_refused(study):
    on_notes(study, "medprompt")
    row = ["p", "Bile is blue.", "0 Bile is blue.", "1", "x", "0", "Bile is blue.", "Mended.", note(7, False)[1]]
    write_medec(study.source.with_name("medec"), validation=[row])
    with pytest.raises(MedreproError, match="n7: p as corrected opens"):
        study.run()


def test_the_report_says_when_a_strategy_fell_short_of_its_name(study):
    on_notes(study, "rag", "budget_forcing", waits=[1, 4], budget_tokens=2, corpus={"rad": "../c.jsonl"}, limit=2)
    Path("../c.jsonl").write_text('{"text": "Kidneys filter blood."}\n{"text": "The liver makes bile."}')
    study.run()
    assert (study.value("rag", "passages"), study.value("budget_forcing-4", "calls")) == (1, 3)
    page = study.report()[0]
    assert "RAG had fewer than 3 passages for some texts, and 1.0 on average" in page
    assert "before the last wait, with Budget forcing, 4 waits (1.0 on average)." in page


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pool_split": "test"}, "pool_split: is the tested split"),
        ({"pool_split": "train"}, "has only: test, validation. Without a pool, leave medprompt out"),
        ({"matcher": "judge"}, "set both, or neither"),
        ({"matcher": "judge", "judge": "served", "structured": True}, "served: its replies cannot be held"),
        ({"corpus": {"rad": "nowhere.csv"}}, "factcheck.corpus.rad: there is no file"),
        ({"waits": [-1]}, "waits.0: Input should be greater"),
    ],
)
def test_faults_are_named_before_any_call(study, settings, message):
    on_notes(study, **settings)
    study.params["models"]["served"] = SERVED
    with pytest.raises(MedreproError, match=message):
        study.run()
    assert study.calls == []


def test_chinese_spans_slices_and_the_verdicts_on_the_papers_figures(study):
    rows = [("流感由真菌引起。", "错", "由真菌引起", "内科/感染"), ("肾脏过滤血液。", "对", "", "内科/感染")]
    rows += [("心脏有三个心室，它们各司其职并协同工作。", "错", "三个心室", "外科")]
    (study.source / "m.csv").write_text("\n".join(map(",".join, [("文本", "标签", "片段", "科室"), *rows])), "utf-8")
    columns = {"text": "文本", "label": "标签", "error_values": ["错"], "span": "片段", "specialty": "科室"}
    study.params["datasets"] = {"rad": {"source": "medfact", "path": "../source/m.csv", "columns": columns}}
    study.params["compare"] = {"models": {"small": "DeepSeek-R1"}}
    study.only("factcheck", strategies=["zero_shot"])
    study.script = lambda call: said(span="真菌引起" if "流感" in text_of(call.request) else rows[2][0])
    study.run()
    assert values(study, "zero_shot", "vc_f1 el_strict_f1") == [4 / 5, 2 / 5]
    assert study.number("last_sentence", "el_strict_f1", model="floors")["undefined"].endswith("numbers no sentences")
    assert study.value("zero_shot", "vc_f1.specialty.+E5+86+85+E7+A7+91+2F+E6+84+9F+E6+9F+93") == pytest.approx(2 / 3)
    assert "needs both" in study.number("zero_shot", "vc_f1.specialty.+E5+A4+96+E7+A7+91")["undefined"]
    figures = study.table("comparison").filter(protocol="factcheck")
    made = figures.filter(verdict="not comparable")
    assert dict(made.select("published", "ours").rows()) == pytest.approx(
        {"0.5488": 2 / 3, "0.6051": 0.4, "0.6847": 0.8, "0.9101": 1}
    )
    assert (len(figures.filter(verdict="not run")), figures["secondary"].all()) == (24, True)
    assert [row["published"] for row in made.to_dicts() if "strict F1" in str(row["reasons"])] == ["0.6051"]
    page = study.report()[0]
    assert "内科/感染" in page
    assert "真菌" not in page

    del columns["span"]
    study.params["factcheck"] |= {"matcher": "judge", "judge": "examiner"}
    study.run()
    assert study.number("zero_shot", "el_strict_f1")["undefined"] == "the source does not say where its errors are"
    assert (study.value("zero_shot", "vc_f1"), study.calls) == (0.8, [])
    assert "Matcher:" not in study.report()[0]


def test_all_seven_are_planned_reported_and_replayed(study, tmp_path):
    def planned():
        study.save()
        params = read_params(Path("params.yaml"))
        forecast = dry_run(params, stage_settings(params, resolved_models(params)), [])
        workloads, trouble = forecast.workloads, [forecast.notes, forecast.blockers]
        assert trouble == [[], []]
        return [(work.stored, work.needed) for work in workloads]

    on_notes(study, limit=3, waits=[0, 2], structured=True, matcher="judge", judge="examiner")
    study.params["compare"] = {"models": {"small": "DeepSeek-R1"}}
    study.script = lambda call: '{"same_error": true}' if call.request.role == "judge" else truthful(call.request)
    # Per text 1 + 1 + 5 + 1 + 9 + 11 + 2 + 4, less the first call of budget forcing, which its two runs share.
    assert planned()[0] == (0, 8 + 3 * 33)
    study.run()
    assert len(study.requests("factcheck")) == 8 + 3 * (1 + 1 + 5 + 1 + 3 + 6 + 5)
    assert planned() == [(8 + 3 * 22, 0), (len(study.requests("judge")), 0)]
    assert set(study.table("comparison")["verdict"]) == {"not run"}  # MEDEC is not MedFact
    page = study.report(figures=True)[0]
    for words in ("MedFact protocol on MEDEC-MS", "held to a JSON schema", "Matcher: examiner", "Flag everything"):
        assert words in page
    assert replayed(packed(tmp_path / "p.zip"), tmp_path / "again") is None


@pytest.mark.filterwarnings("ignore::DeprecationWarning:dvc")
def test_under_dvc_a_number_is_audited_down_to_its_replies(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))
    few_draws(monkeypatch)
    monkeypatch.setattr("stages.render.run", lambda: Path("reports/out").mkdir(parents=True))
    project = Locked(tmp_path)
    monkeypatch.chdir(project.folder)
    on_notes(project, "mad")
    project.repro()
    capsys.readouterr()
    audit.run("factcheck/small/rad/mad/balanced_accuracy", "--item", "n3")
    assert capsys.readouterr().out.count("Thought on 3.") >= 3
    verify.run()


@pytest.mark.parametrize("read", [read_corpus, lambda file: read_sheet(file, ["text"])], ids=["corpus", "sheet"])
@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
def test_a_guessed_encoding_is_warned_of(tmp_path, capsys, read, encoding):
    (file := tmp_path / "own.csv").write_bytes("id,text\n1,肺炎是肺部的感染\n".encode(encoding))
    read(file)
    assert ("warning: own.csv is not UTF-8" in capsys.readouterr().err) == (encoding == "gbk")


def test_a_draft_in_a_cut_reply_is_no_verdict(study):
    on_notes(study, "cot")
    study.script = lambda _: {"text": f"Perhaps {said(1)}. But wait", "finish_reason": "length", "reply_tokens": None}
    study.run()
    assert study.value("cot", "unparsed_rate") == 1
