"""What ClinHallu's own code asks, and how it reads the replies. Its prompts come from a copy of its repository."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from medrepro.calls.jpeg import jpeg_copy
from medrepro.calls.question import Question
from medrepro.calls.types import Message, Picture, Program, Request, Unusable
from medrepro.engines.entry import Sampling
from medrepro.files.tables import read_table
from medrepro.judges.base import Verdict
from medrepro.pipeline import paths
from medrepro.pipeline.cases import Case
from schemas.data import Manifest
from schemas.stagewise import AUTHORS_FIELDS, Wordings
from stages.stagewise.tracing import ANSWER, MARKERS, Trace, long_enough, sections_of

Texts = Mapping[str, str]  # the authors' prompts, by their names for them
_REENCODED = ("vqa-rad", "pathvqa")  # the other sources' images go out with the pixels of their files
_ANSWER_LINE = re.compile(rf"{re.escape(ANSWER)}\s*(.+)")
_JUDGED_WITH = {"visual": "VR", "knowledge": "KR", "reasoning": "REASONING"}


@dataclass(frozen=True)
class Worded(Question):
    """A question with the options and the answer as the authors' file words them."""

    option_lines: tuple[str, ...]
    stated_answer: str

    @property
    def truth(self) -> str:
        return self.stated_answer


def as_published(cases: Iterable[Case], dataset: str) -> list[Case]:
    """Give the cases the authors' wording, where their references were imported, and the authors' image files."""
    wordings = read_table(Wordings, file) if (file := paths.wordings(dataset)).is_file() else None
    rows = {} if wordings is None else wordings.rows_by_key("item_id", named=True, unique=True)
    reencoded = Manifest.read(paths.DATA / dataset / "manifest.json").source in _REENCODED

    def theirs(case: Case) -> Case:
        if row := rows.get(case.item_id):
            worded = vars(case.question) | {"text": row["question"]}
            case = replace(
                case, question=Worded(**worded, option_lines=tuple(row["options"]), stated_answer=row["answer"])
            )
        return replace(case, pictures=tuple(jpeg_copy(p, paths.JPEGS) for p in case.pictures)) if reencoded else case

    return list(map(theirs, cases))


def trace_messages(texts: Texts, case: Case, given: Mapping[str, str]) -> tuple[Message, ...]:
    question = case.question
    lines = (
        question.option_lines if isinstance(question, Worded) else [f"{k}. {v}" for k, v in question.options.items()]
    )
    options = "\n".join(["Options:", *lines]) if lines else ""
    if not given:
        template = texts["COT_USER_PROMPT_WITH_IMAGE" if case.pictures else "COT_USER_PROMPT_TEXT_ONLY"]
        text = template.format(question=question.text, options_text=options and f"{options}\n\n")
    else:
        text = texts["CONTINUE_FROM_VR_KR_PROMPT" if "knowledge" in given else "CONTINUE_FROM_VR_PROMPT"].format(
            question="\n\n".join(filter(None, [question.text, options])),
            visual_recognition=given["visual"],
            knowledge_recall=given.get("knowledge"),
        )
    return Message("system", (texts["COT_SYSTEM_PROMPT"],)), Message("user", (text, *case.pictures))


def parse(reply: str, given: Mapping[str, str], *, truncated: bool = False) -> Trace:
    """Read a reply as the end of the stages that were given. It can add to the last of them, and write any again."""
    before = [f"{MARKERS[stage]}\n{text.strip()}" for stage, text in given.items() if text.strip()]
    found = {stage: text.strip() for stage, text in sections_of("\n\n".join([*before, reply])) if text.strip()}
    stated = _ANSWER_LINE.search(reasoning := found.get("reasoning", ""))
    stages = dict.fromkeys(MARKERS, "") | found | {"reasoning": _ANSWER_LINE.sub("", reasoning).strip()}
    answer = stated[1].strip() if stated else ""
    return Trace(
        "ok" if answer and all(map(long_enough, stages.values())) else "unreadable",
        visual=stages["visual"],
        knowledge=stages["knowledge"],
        reasoning=stages["reasoning"],
        answer=answer,
        repeats=sum(stage in given for stage, _ in sections_of(reply)),
        truncated=truncated,
    )


def read_answer_verdict(reply: str) -> Verdict | None:
    """Any whole number but 1 means wrong, and the reason may be missing."""
    fields = _json_object(reply)
    if (label := _whole(fields.get("answer_correct"))) is None:
        return None
    return Verdict(label == 1, str(fields.get("answer_reasoning") or fields.get("reasoning") or ""))


def read_stage_verdict(reply: str) -> Verdict | None:
    fields = _json_object(reply)
    label, reason = _whole(fields.get("hallucinated")), str(fields.get("reason", "")).strip()
    return Verdict(label == 1, reason) if label in (0, 1) and reason else None


def _json_object(reply: str) -> dict[str, Any]:
    """Read a reply that is one JSON object and nothing else, but for a fence around it."""
    if (text := reply.strip()).startswith("```"):
        text = "\n".join(line for line in text.split("\n") if not line.strip().startswith("```"))
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _whole(value: Any) -> int | None:
    try:
        return int(value)
    except (TypeError, ValueError, OverflowError):
        return None


@dataclass(frozen=True)
class AuthorsJudge:
    """Their judge sees no options, and is asked the same again after a reply that cannot be read."""

    texts: Texts
    sampling: Sampling
    sees_images: bool

    def answer(self, question: Question, given: str, case_report: str = "") -> Program[Verdict]:
        template = self.texts[f"ANSWER_JUDGE_USER_PROMPT_{'WITH_REPORT_' if case_report else ''}TEMPLATE"]
        text = template.format(
            question=question.text, ground_truth=question.truth, predicted_answer=given, report=case_report
        )
        return self._ask(self.texts["ANSWER_JUDGE_SYSTEM_PROMPT"], (text,), read_answer_verdict)

    def stage(self, case: Case, reference: Trace, candidate: Trace, stage: str) -> Program[Verdict]:
        context = (
            f"{side} {MARKERS[shown].strip('[]')}: {trace.text(shown)}"
            for side, trace in {"Reference": reference, "Candidate": candidate}.items()
            for shown in ("visual", "knowledge")
            if trace.text(shown)
        )
        text = self.texts[f"{_JUDGED_WITH[stage]}_HALLUCINATION_JUDGE_USER_PROMPT_TEMPLATE"].format(
            question=case.question.text,
            ground_truth=case.question.truth,
            reference_text=reference.text(stage),
            candidate_text=candidate.text(stage),
            support_context="\n".join(context),
        )
        pictures = case.pictures if stage == "visual" and self.sees_images else ()
        return self._ask(self.texts["STEP_HALLUCINATION_JUDGE_SYSTEM_PROMPT"], (text, *pictures), read_stage_verdict)

    def _ask(
        self, system: str, parts: tuple[str | Picture, ...], read: Callable[[str], Verdict | None]
    ) -> Program[Verdict]:
        messages = Message("system", (system,)), Message("user", parts)
        for attempt in range(self.sampling.attempts):
            reply = yield Request(messages, self.sampling.decoding, "judge", attempt, only_fields=AUTHORS_FIELDS)
            if verdict := read(reply.text):
                return verdict
        raise Unusable(f"the judge gave no readable verdict in {self.sampling.attempts} attempts")
