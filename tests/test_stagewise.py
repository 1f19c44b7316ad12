"""What each call is shown, the controls, the funnel and the means."""

import re
from dataclasses import replace

import pytest

from medrepro.calls.question import Question
from medrepro.errors import MedreproError
from stages.stagewise import reference
from stages.stagewise.giveaway import gives_away
from tests.scripted import ScriptedEngine, judge, number_of, plausible, text_of, trace
from tests.study import entry, release_rows, write_release


def signed(call):
    """Each stage says who wrote it, and for which item."""
    role, item = call.request.role, number_of(call.request)
    if role == "judge":
        return judge(call.request)
    return trace("yes", f"{role} sees {item}", f"{role} knows {item}", f"{role} thinks {item}")


def stages_in(request):
    return re.findall(r"[\w-]+ (?:sees|knows|thinks) \d+", text_of(request))


def test_each_run_is_given_its_stages_in_the_user_prompt_with_the_image(study):
    write_release(study.source, [row | {"answer": "yes"} for row in release_rows(1)])
    study.script, study.stagewise["controls"] = signed, {"no_image": True}
    study.run()
    expected = {
        "reference": [],
        "baseline": [],
        "rep-v": ["reference sees 1"],
        "rep-k": ["baseline sees 1", "reference knows 1"],
        "rep-vk": ["reference sees 1", "reference knows 1"],
        "no-image": [],
    }
    for role, given in expected.items():
        (request,) = study.requests(role)
        assert stages_in(request) == given
        assert [message.role for message in request.messages] == ["system", "user"]
        assert len(request.pictures) == (role != "no-image")
        assert "yes" not in request.messages[1].parts[0].lower()


def test_the_stage_judge_sees_images_for_findings_and_both_sides_for_the_rest(study):
    write_release(study.source, release_rows(1))
    study.script = signed
    study.run()
    shown = {stages_in(r)[-1]: (sorted(set(stages_in(r)[:-1])), len(r.pictures)) for r in study.requests("judge")[1:]}
    assert shown == {
        "baseline sees 1": (["reference sees 1"], 1),
        "rep-v knows 1": (["reference knows 1", "reference sees 1"], 0),
        "rep-vk thinks 1": (["reference knows 1", "reference sees 1", "reference thinks 1"], 0),
    }


def test_a_text_only_model_gets_no_images_and_the_report_says_so(study):
    study.params["models"]["small"]["vision"] = study.params["models"]["examiner"]["vision"] = False
    study.run()
    assert {call.request.role for call in study.calls if call.request.pictures} == {"reference"}
    html = study.report()[0]
    assert "small was shown no images" in html
    assert "examiner, sees no image" in html


def test_sections_are_asked_one_by_one_and_a_bad_one_alone_again(study):
    def script(call):
        request = call.request
        if request.role in ("judge", "reference"):
            return signed(call)
        opener = request.messages[-1].parts[0] if request.continues else None
        if opener == "In medicine," and request.attempt == 0:
            return " Yes, sure."
        return {"The image shows": " a dark lung.", "In medicine,": " lungs hold air.", None: " yes"}.get(
            opener, " air, so yes."
        )

    write_release(study.source, release_rows(1))
    study.script, study.stagewise["trace_format_for"] = script, {"small": "sections"}
    study.run()
    assert [request.attempt for request in study.requests("baseline")] == [0, 0, 1, 0, 0]
    assert [len(study.requests(role)) for role in ("reference", "rep-v", "rep-k", "rep-vk")] == [1, 4, 2, 2]
    assert study.table("runs/stagewise/rad/small/trace/traces").select("visual", "knowledge", "answer").row(0) == (
        "The image shows a dark lung.",
        "In medicine, lungs hold air.",
        "yes",
    )
    assert "lungs hold air" in text_of(study.requests("baseline")[-1])
    assert study.value("baseline", "accuracy") == 1


@pytest.mark.parametrize(
    ("text", "kept"), [("Yes. It is a no", "Yes."), ("It is a no", "")], ids=["a whole sentence", "none"]
)
def test_an_answer_section_cut_by_the_token_limit_keeps_only_whole_sentences(study, monkeypatch, text, kept):
    class Cutting(ScriptedEngine):
        def generate(self, queue):
            return (replace(reply, finish_reason="length") for reply in super().generate(queue))

    study.stagewise["trace_format"] = "sections"
    study.ingest()
    monkeypatch.setattr(
        "medrepro.pipeline.calling.load_engine",
        lambda _: Cutting(lambda c: "one two three" if c.request.continues else text),
    )
    reference.run("rad")
    drafts = study.table("runs/stagewise/rad/references/reference/drafts")
    assert set(drafts.select("status", "answer", "truncated").rows()) == {("ok" if kept else "unreadable", kept, True)}


def test_another_items_reference_comes_from_another_image_and_survives_a_larger_limit(study):
    write_release(study.source, release_rows(24, per_image=6))
    study.script = signed
    study.stagewise |= {"controls": {"other_reference": True}, "limit": 12}
    study.run()
    first = study.requests("other-vk")
    study.stagewise["limit"] = 24
    study.run()
    later = study.requests("other-vk")
    assert len(first) == len(later) == len(study.requests("baseline")) == 12
    for request in first + later:
        donor = int(stages_in(request)[0].split()[-1])
        assert stages_in(request) == [f"reference sees {donor}", f"reference knows {donor}"]
        assert (donor - 1) // 6 != (number_of(request) - 1) // 6
    assert study.number("baseline", "accuracy")["n_clusters"] == 4


def test_with_one_image_that_control_is_undefined(study):
    write_release(study.source, release_rows(3, per_image=3))
    study.stagewise["controls"] = {"other_reference": True}
    study.run()
    assert study.number("other-vk", "accuracy")["undefined"] == "no item is in its denominator"


def test_funnel_and_giveaways(study):
    def script(call):
        if call.request.role != "reference":
            return plausible(call)
        special = {
            1: OSError("down"),
            2: "yes",
            3: trace(knowledge="too short"),
            4: trace("no"),
            5: trace(visual="The image shows yes, it is there."),
            6: trace(knowledge="So the answer is yes."),
        }
        return special.get(number_of(call.request), trace())

    study.script, study.params["max_failed"], study.stagewise["controls"] = script, 0.1, {"giveaway": True}
    study.run()
    funnel = [study.number("funnel", step, "references") for step in ("generated", "well_formed", "correct", "kept")]
    assert [(round(n["value"] * n["n"]), n["n"], n["n_failed"]) for n in funnel] == [(k, 9, 1) for k in (9, 7, 6, 6)]
    assert [study.value(run, "giveaway", "references") for run in ("rep-v", "rep-k", "rep-vk")] == [1 / 6, 1 / 6, 2 / 6]
    assert sorted(map(number_of, study.requests("baseline"))) == [5, 6, 7, 8, 9, 10]


CHOICE = Question("Which?", "choice", {"A": "Carcinoma", "B": "Basal cell carcinoma", "C": "Naevus"}, "B")


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        ("The LEFT lung is dark.", Question("Which side?", "open", {}, "Left"), True),
        ("A cleft is seen.", Question("Which side?", "open", {}, "Left"), False),
        ("No effusion is seen.", Question("Effusion?", "yes_no", {}, "no"), False),
        ("The lungs are clear. No.", Question("Effusion?", "yes_no", {}, "no"), True),
        ("Yes, there is.", Question("Effusion?", "yes_no", {}, "no"), False),
        ("This is a basal cell carcinoma.", CHOICE, True),
        ("Basal cell carcinoma and naevus look alike.", CHOICE, False),
        ("Option B fits best.", CHOICE, True),
        ("A carcinoma is seen.", CHOICE, False),
    ],
)
def test_giveaway_rule(text, question, expected):
    assert gives_away(text, question) is expected


def test_no_kept_item_gives_null_numbers_with_a_reason(study):
    study.script = lambda call: "no markers here"
    study.run()
    accuracy = study.number("baseline", "accuracy")
    assert (accuracy["value"], accuracy["n"], accuracy["undefined"]) == (None, 0, "no item is in its denominator")
    assert "| n/a (no item is in its denominator)" in study.report(figures=True)[1]


def test_means_are_unweighted_over_data_sets_and_models(study):
    write_release(study.source.with_name("second"), release_rows(2))
    study.params["datasets"]["two"] = {"source": "vqa-rad", "path": "../second"}
    study.stagewise |= {"datasets": ["rad", "two"], "models": ["small", "big"]}

    def script(call):
        wrong = call.request.role == "baseline" and number_of(call.request) == 1
        return trace("no") if wrong else signed(call)

    study.script = script
    study.run()
    mean = study.number("baseline", "accuracy", dataset="average")
    assert (mean["value"], mean["n"]) == (pytest.approx((0.9 + 0.5) / 2), 12)
    assert study.value("rep-v", "delta_accuracy", "average", "two") == 0.5
    assert study.value("rep-v", "delta_accuracy", "average", "average") == pytest.approx((0.1 + 0.5) / 2)
    assert "Unweighted mean of the data sets" in study.report()[0]


def test_case_reports_are_written_once_per_image_and_reach_the_filter_alone(study):
    write_release(study.source, release_rows(4, per_image=2))
    study.script = lambda call: "A CASE REPORT" if call.request.role == "case-report" else plausible(call)
    study.stagewise["case_reports"] = True
    study.run()
    asked = sorted(re.findall(r"finding (\d)", text_of(request)) for request in study.requests("case-report"))
    assert asked == [["1", "2"], ["3", "4"]]
    assert [call.request.role for call in study.calls if "A CASE REPORT" in text_of(call.request)] == ["judge"] * 4


def test_a_split_that_the_data_lacks_is_named(study):
    study.stagewise["split"] = "validation"
    with pytest.raises(MedreproError, match="split is 'validation', and rad has only: test"):
        study.run()


def test_the_report_flags_its_own_reference_under_any_name_and_keeps_text_as_text(study):
    hostile = "example/<script>x</script>|*b*"
    study.params["models"] |= {"small": entry("", id=hostile), "big": entry("", id=hostile)}
    study.run()
    html, markdown = study.report()
    assert "small is its own reference" in html
    assert "<script>" not in html
    assert "&lt;script&gt;x" in html
    assert r"\<script\>x\</script\>\|\*b\*" in markdown


def test_another_revision_is_not_its_own_reference(study):
    study.params["models"]["big"] = entry("small", revision="b" * 40)
    study.run()
    assert "its own reference" not in study.report()[0]


def test_a_study_with_empty_lists_calls_nothing_and_says_so(study):
    study.params["stagewise"] = study.stagewise = {"models": [], "datasets": []}
    study.run()
    assert not study.calls
    assert study.table("metrics").is_empty()
    assert "No protocol ran" in study.report()[1]
