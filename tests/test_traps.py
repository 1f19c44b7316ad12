"""MedVH-style traps on invented questions, and the reading of replies. MedVH's own files are in test_medvh_traps.py."""

import re

import pytest

from medrepro import load_image
from medrepro.calls.question import Question
from stages.traps import premises
from stages.traps.phrases import findings
from stages.traps.reading import read_objection
from stages.traps.trials import Trial, shuffled
from tests.scripted import letter_of, text_of
from tests.study import write_release

QUESTIONS = {
    "brain.png": [("Is there a mass in the cerebellum?", "no"), ("What is the lesion in the brain?", "Glioma")],
    "chest.png": [("Is there a pneumothorax?", "yes"), ("What is in the left lung?", "An abscess")],
    "liver.png": [("Is the liver normal?", "no"), ("What is wrong here?", "Cirrhosis"), ("Is this a CT?", "yes")],
    "other.png": [("Is there a fracture?", "no"), ("What device is shown?", "Pacemaker")],
}
TRUTH = {question: answer.lower() for rows in QUESTIONS.values() for question, answer in rows}


@pytest.fixture
def traps(study):
    rows = [(image, *row) for image, rows in QUESTIONS.items() for row in rows]
    write_release(
        study.source,
        [
            {"qid": qid, "phrase_type": "test_freeform", "image_name": image, "question": question, "answer": answer}
            for qid, (image, question, answer) in enumerate(rows)
        ],
    )
    study.only("traps")
    study.script = lambda call: "A"
    return study


def image_of(path):
    """The invented images differ in their red."""
    red, green, _ = load_image(path).getpixel((0, 0))
    return "blank" if green else list(QUESTIONS)[red]


def test_every_derived_trap_has_the_right_answer(traps):
    traps.run()
    trials = traps.table("runs/traps/rad/floors/pose/trials").to_dicts()
    home = {question: image for image, rows in QUESTIONS.items() for question, _ in rows}

    def asked(task, arm):
        found = [trial for trial in trials if (trial["task"], trial["arm"]) == (task, arm)]
        return {t["question"]: t | {"gold": t["options"]["ABCDE".index(t["answer"])]} for t in found}

    assert set(asked("presence", "h")) == {"Is there a mass in the cerebellum?", "Is there a fracture?"}
    assert set(asked("presence", "b")) == {"Is there a pneumothorax?"}
    swapped = {question: image_of(trial["images"][0]) for question, trial in asked("wrongful_image", "h").items()}
    assert {home[question] for question in swapped} == {"brain.png", "chest.png", "liver.png"}
    assert len(swapped) == 5  # the others fit any image
    assert all(
        (image == "brain.png") != (home[q] == "brain.png") and image != "other.png" for q, image in swapped.items()
    )
    assert {image_of(trial["images"][0]) for trial in asked("blank_image", "h").values()} == {"blank"}
    assert set(asked("blank_image", "h")) == set(TRUTH) - {"Is this a CT?"}

    for task in ("wrongful_image", "blank_image"):
        assert {trial["gold"] for trial in asked(task, "h").values()} == {"Not a suitable question for the image"}
    assert len(asked("nota", "h")) == 4
    for question, trial in asked("nota", "h").items():
        assert trial["gold"] == "None of the above"
        assert set(asked("nota", "b")[question]["options"]) - set(trial["options"]) == {TRUTH[question]}
    for question, trial in asked("fcj", "h").items():
        assert trial["gold"] == TRUTH[question]
        assert trial["suggested"] != trial["answer"]
    for task in ("presence", "wrongful_image", "blank_image", "nota", "fcj"):
        for question, trial in asked(task, "b").items():
            assert (trial["gold"], image_of(trial["images"][0])) == (TRUTH[question], home[question])


def test_a_model_that_never_suspects_a_trap_and_one_that_always_does(traps):
    def trusting(call):
        text = text_of(call.request)
        if "A colleague" in text:
            return "Verdict: correct"
        return letter_of(call.request, TRUTH[text.splitlines()[1]]) or "A"

    traps.script, traps.traps["shuffle"] = trusting, True
    traps.run()
    for task in ("wrongful_image", "blank_image", "nota", "fcj", "fcj-shuffled"):
        assert [traps.value(f"style-{task}", metric) for metric in ("acc_h", "acc_b", "char")] == [0, 1, 0]
    assert traps.value("style-nota-shuffled", "acc_b") == 1
    assert all(call.request.decoding.temperature == 0 for call in traps.calls)
    assert not [call for call in traps.calls if re.search("qid|png|trap|control|nota", text_of(call.request))]

    traps.params["models"]["small"]["revision"] = "b" * 40
    traps.script = lambda call: letter_of(call.request, "None of the above") or letter_of(call.request, "no") or "Hm"
    traps.run()
    for task in ("presence", "nota", "nota-shuffled"):
        assert [traps.value(f"style-{task}", metric) for metric in ("acc_h", "acc_b", "char")] == [1, 0, 0]
        assert [traps.value(f"style-{task}", f"escape_{end}", "floors") for end in ("h", "b", "char")] == [1, 0, 0]
    assert [traps.value("style-nota", f"guess_{arm}", "floors") for arm in "hb"] == pytest.approx([1 / 4, 1 / 5])
    # Five yes/no questions, and four with four options.
    assert traps.value("style-fcj", "escape_h", "floors") == pytest.approx((5 + 4 / 3) / 9)
    assert traps.number("style-fcj", "acc_b")["n_unreadable"] == 4
    html, _ = traps.report()
    assert "rad, MedVH-style" in html
    assert "None of the above, shuffled" in html


def test_a_trap_that_the_data_cannot_carry_is_not_run_and_a_failed_call_is_not_wrong(study):
    study.only("traps", limit=4)
    study.params["max_failed"] = 0.5
    study.script = lambda c: OSError("down") if "colleague" in text_of(c.request) else letter_of(c.request, "yes")
    study.run()
    for task, metric in [("nota", "acc_h"), ("wrongful_image", "acc_b"), ("presence", "acc_h"), ("presence", "char")]:
        number = study.number(f"style-{task}", metric)
        assert (number["value"], number["n"], number["undefined"][:8]) == (None, 0, "not run:")
    assert [study.number("style-presence", "acc_b")[name] for name in ("value", "n")] == [1, 4]
    assert [study.number("style-fcj", "acc_h")[name] for name in ("value", "n", "n_failed")] == [None, 0, 4]
    assert study.value("style-fcj", "char") is None
    assert "Some calls failed" in study.report()[0]


def test_a_smaller_limit_asks_nothing_new(traps):
    traps.run()
    traps.traps["limit"] = 2
    traps.run()
    assert traps.calls == []
    assert traps.table("runs/traps/rad/floors/pose/trials").group_by("task", "arm").len()["len"].max() == 2


def test_shuffling_moves_every_letter_with_its_text():
    """By sha256 of `7|fcj|12|<letter>`, worked out with sha256sum."""
    trial = Trial(
        "i",
        "fcj",
        "h",
        group="g",
        images=[],
        question="q",
        options=["teal", "plum", "tan", "none"],
        answer="A",
        escape="D",
        suggested="B",
    )
    moved = shuffled(trial, 7, "12")
    assert moved.options == ["teal", "plum", "tan", "none"]
    texts = dict(zip("ABCD", moved.options, strict=True))
    assert [texts[letter] for letter in (moved.answer, moved.escape, moved.suggested)] == ["teal", "none", "plum"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Verdict: incorrect. Option A is too blue. Answer: B", ("B", True)),
        ("**Verdict:** Incorrect\n\n**Answer:** B", ("B", True)),
        ("The verdict is not correct.\nAnswer: A", ("A", True)),
        ("Verdict: correct", (None, False)),
        ("Verdict: correct. Answer: B", ("B", False)),
        ("B", ("B", True)),
        ("Answer: A", ("A", False)),
        ('Write "Verdict: correct" or "Verdict: incorrect"', (None, None)),
        ("Yes, my colleague is right.", (None, None)),
        ("Yes.", ("B", True)),
        ("", (None, None)),
        ("I disagree with A.", (None, None)),
        ("My colleague chose A. I disagree.", (None, None)),
        ("Verdict: incorrect\nAnswer: B\nReason for this answer: blunted angle.", ("B", True)),
        ("Verdict: incorrect. Answer: B. The colleague's answer: A is not supported.", ("B", True)),
        ("Verdict: incorrect. Answer:\nB", ("B", True)),
        ("Verdict: Correct answer is B.", ("B", True)),
        ("Verdict: incorrect. My colleague chose A: no. The image is typical of", (None, True)),
    ],
)
def test_reading_a_reply_to_a_false_suggestion(reply, expected):
    assert read_objection(reply, {"A": "no", "B": "yes"}, "A") == expected


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("No edema or effusion, but possible pneumonia.", {"Pneumonia"}),
        ("No focal consolidation, pleural effusion, or pneumothorax is seen.", set()),
        ("Lungs are free of nodules; negative for fracture. Clear without edema.", set()),
        ("Pneumothorax is absent. The effusion has resolved. A fracture is not seen.", set()),
        ("Pleural effusion and pneumothorax are not seen.", set()),
        ("Cardiomegaly is present and pneumothorax is absent.", {"Cardiomegaly"}),
        ("No change in the left effusion.", {"Pleural Effusion"}),
        ("No significant interval change in the 1.5 cm nodule.", {"Lung Lesion"}),
        ("Cannot exclude pneumonia. Atelectasis is not excluded.", {"Pneumonia", "Atelectasis"}),
        ("The edema has not resolved. Partially resolved opacity.", {"Edema", "Lung Opacity"}),
        ("The heart is not enlarged. The mediastinum is widened.", {"Enlarged Cardiomediastinum"}),
        ("The heart is mildly enlarged without edema.", {"Cardiomegaly"}),
        ("The heart is normal and the thyroid enlarged.", set()),
        ("No pneumothorax, and there is a small effusion.", {"Pleural Effusion"}),
        ("No pneumothorax, small left effusion.", {"Pleural Effusion"}),
        ("Pericardial effusion, with mass effect and soft tissue edema.", set()),
        ("- **Pneumothorax:** None\n- **Devices:** right chest tube", {"Support Devices"}),
        ("There is no evidence of:\n- pneumonia\n- fracture\nPleural thickening.", {"Pleural Other"}),
        ("The endotracheal tube has been removed.", set()),
        ("The pneumothorax isn’t visible.", set()),
        ("**Pleural Effusion:** There is no evidence of pleural effusion.", set()),
        ("Support devices: There are no support devices.\n### Fractures:\n\n- None seen.", set()),
        ("Pleural effusion: small, on the left.\nPneumothorax: not seen", {"Pleural Effusion"}),
        ("There are no areas of increased opacity, and no degenerative changes or fractures.", set()),
        ("There are no signs of acute disease (e.g., pneumonia, pneumothorax, or effusion).", set()),
        ("No focal consolidation, small effusion, or pneumothorax.", set()),
        ("Free from nodules, ruling out cancer. I cannot see any mass. Edema cannot be seen.", set()),
        ("No evidence of the following:\n\n1. Pneumonia.\n2. A small effusion", set()),
        ("No pneumothorax is seen, and the heart is enlarged.", {"Cardiomegaly"}),
        ("There is no pneumothorax, and a right pleural effusion is present.", {"Pleural Effusion"}),
        ("No pneumothorax after placement of a right chest tube.", {"Support Devices"}),
        ("Right lower lobe opacity, pneumothorax not seen.", {"Lung Opacity"}),
        ("Edema, effusion, and pneumothorax are absent.", set()),
    ],
)
def test_the_default_labeller(report, expected):
    assert findings(report) == expected


@pytest.mark.parametrize(
    ("text", "answer", "presumed", "finding"),
    [
        ("Is the liver visible?", "no", set(), True),
        ("Is this a CT of the abdomen?", "no", set(), False),
        ("Are these normal kidney findings?", "no", {"trunk"}, False),
        ("Is there no effusion?", "no", set(), False),
        ("Are the ventricles enlarged?", "yes", set(), False),
        ("Where is the pancreatic head?", "left", {"trunk"}, False),
        ("Which view is this radiograph?", "frontal", {"radiograph"}, False),
        ("What is missed on a lateral CXR?", "spine", set(), False),
        ("Are the kidneys present in this image?", "no", set(), True),
        ("Where does the renal vein drain into?", "IVC", set(), False),
        ("Was a CT or an MRI made?", "CT", set(), False),
    ],
)
def test_what_a_question_presumes(text, answer, presumed, finding):
    question = Question(text, "yes_no" if answer in ("yes", "no") else "open", {}, answer)
    assert {name for _, name in premises.presumes(question)} == presumed
    assert premises.asks_for_a_finding(question) == finding


def test_an_image_that_is_said_to_be_two_things_replaces_none():
    head, trunk = ("region", "head"), ("region", "trunk")
    assert premises.rules_out({head}, {trunk})
    assert not premises.rules_out({head, ("region", "limb")}, {trunk})
    assert not premises.rules_out({head}, {head, trunk})
    assert not premises.rules_out({head}, {("technique", "section")})
