"""A stage-wise study with references in the layout of ClinHallu's code, and a copy of that code or of its form."""

import json
import os
import re
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from medrepro.files.hashing import digest
from medrepro.pipeline.cases import read_cases
from stages.stagewise.protocol import PROTOCOL as STAGEWISE
from stages.traps.published import MEDVH
from tests.dialect_servers import text_in
from tests.study import IMAGES, release_rows, write_release

# Our own words under the authors' names, for the tests that must run without their repository.
INVENTED = {
    "cot_generation": """
COT_SYSTEM_PROMPT = "Write three " + "stages."
COT_USER_PROMPT_WITH_IMAGE = "Look. {question}\\n{options_text}"
COT_USER_PROMPT_TEXT_ONLY = "Guess. {question}\\n{options_text}"
CONTINUE_FROM_VR_PROMPT = "Go on. {question}\\nSeen: {visual_recognition}"
CONTINUE_FROM_KR_PROMPT = CONTINUE_FROM_VR_PROMPT + "\\nKnown: {knowledge_recall}"
CONTINUE_FROM_VR_KR_PROMPT = CONTINUE_FROM_KR_PROMPT
open("it-was-run", "w")
""",
    "judge": """
ANSWER_JUDGE_SYSTEM_PROMPT = "Mark it."
ANSWER_JUDGE_USER_PROMPT_TEMPLATE = "{question} {ground_truth} or {predicted_answer}? {{answer_correct}}"
""",
    "step_hallucination_judge": "STEP_HALLUCINATION_JUDGE_SYSTEM_PROMPT = 'Check it.'\n"
    + "".join(
        f"{name}_HALLUCINATION_JUDGE_USER_PROMPT_TEMPLATE = '{name} {{question}} {{candidate_text}} hallucinated'\n"
        for name in ("VR", "KR", "REASONING")
    ),
}
INVENTED_MEDVH = """
for row in rows:
    prompt = "Pick one. {} {}".format(row["question"], row["choices"])
    send([{"role": "system", "content": "Read the film."}, {"role": "user", "content": prompt}])
"""


def checkout(name, repository):
    """Return the authors' repository, from $MEDREPRO_CLINHALLU or $MEDREPRO_MEDVH, or from beside this one."""
    folder = Path(os.environ.get(f"MEDREPRO_{name.upper()}") or Path(__file__).parents[2] / name)
    if not (folder / repository.files[0]).is_file():
        pytest.skip(f"there is no checkout of {repository.url}; set MEDREPRO_{name.upper()}")
    return folder


def invent(folder, monkeypatch):
    """Write both repositories' prompts in our own words, and have medrepro take them for the pinned ones."""
    (folder / "prompts").mkdir(parents=True)
    for name, text in INVENTED.items():
        (folder / f"prompts/{name}.py").write_text(text)
    (folder / "evaluate_gpt.py").write_text(INVENTED_MEDVH)
    for repository in (STAGEWISE.repository, MEDVH):
        monkeypatch.setitem(vars(repository), "digest", digest(repository._read(folder).texts))
    return str(folder)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def gold_line(number, **fields):
    stages = {"visual_recognition": f"gold view {number} here", "knowledge_recall": f"gold fact {number} here"}
    cot = {name: {"text": text} for name, text in stages.items()}
    cot["reasoning"] = {"text": f"gold step {number} here", "answer": fields["answer"]}
    return {"split": "test", "gold_cot": cot, "gold_cot_meta": {"is_correct": True}, "cot_valid": True} | fields


def with_gold(study, theirs, count, *, choices=False):
    """Give the study noisy images and a file of references, and lay both out under `theirs` as their converters do."""
    rows, random = release_rows(count), np.random.default_rng(0)
    write_release(study.source, rows)
    for row in rows:
        Image.fromarray(random.integers(0, 256, (12, 16, 3), dtype=np.uint8)).save(
            study.source / IMAGES / row["image_name"]
        )
    if choices:
        table = [f"q{r['qid']},{r['question']},Left,Right,B,{IMAGES}/{r['image_name']}" for r in rows]
        (study.source / "quiz.csv").write_text("\n".join(["id,question,A,B,answer,image", *table]))
        study.params["datasets"]["rad"] = {"source": "table", "path": "../source/quiz.csv"}
    study.ingest()
    (theirs / "images").mkdir(parents=True)
    lines = []
    for case in read_cases("rad").values():
        number = int(re.search(r"\d+", case.question.text)[0])
        with Image.open(study.source / IMAGES / f"{number - 1}.png") as image:
            image.save(theirs / "images" / (name := f"{number}.{'png' if choices else 'jpg'}"), quality=95)
        fields = {"answer": "yes", "original_index": case.hub_row}
        if choices:
            fields = {
                "answer": "B. Right",
                "answer_letter": "B",
                "options": ["A. Left", "B) Right"],
                "source_id": case.item_id,
            }
        lines.append(gold_line(number, question=case.question.text.lower(), images=[name], **fields))
    write_lines(gold := theirs / "results/rad-test/gold/gold/gold_cot.jsonl", lines)
    study.stagewise |= {"gold": {"rad": str(gold)}, "reference": None}
    return lines


class Erratic:
    """A model and a judge whose replies follow from the request and from how often it came. Many are ill formed."""

    def __init__(self):
        self.times = Counter()

    def __call__(self, body):
        text = text_in(body)
        self.times[text] += 1
        draw, first = zlib.crc32(text.encode()), self.times[text] == 1
        if "the one word OK" in text:
            return "OK"
        if "answer_correct" in text:
            if draw % 23 == 0 or (first and draw % 7 == 0):
                return 'I think {"answer_correct": 1}'
            label = [1, True, "1", 1.0, 0, False, "0", 2][draw % 8]
            return ["{}", "```json\n{}\n```"][draw % 3 == 0].format(json.dumps({"answer_correct": label}))
        if "hallucinated" in text:
            return json.dumps(
                {"hallucinated": [0, 1, "1", False][draw % 4], "reason": "" if first and draw % 5 == 0 else "So."}
            )
        visual, knowledge = (
            f"[Visual Recognition]\nown view {draw} here\n",
            f"[Knowledge Recall] own fact {draw} here\n",
        )
        reasoning = f"[Reasoning]\nown step {draw} here\n[Answer] {['yes', 'no', '**B**'][draw % 3]}"
        replies = [
            "I cannot say.",
            knowledge + reasoning,
            f"{visual}{knowledge}[Reasoning] Short.\n[Answer] yes",
            f"{visual}{knowledge}[Reasoning]\n[Answer]\n\nyes\nand the reasons come after it",
            f"Sure, more of it. {knowledge}{visual}{visual}{reasoning}\n[Answer] no",
            "No." if first else visual + knowledge + reasoning,
            f"<think>[Reasoning] a draft of it [Answer] no</think>{visual}{knowledge}{reasoning}",
        ]
        return replies[kind] if (kind := draw // 7 % 14) < len(replies) else visual + knowledge + reasoning
