"""Our parsers of untrusted text, each with the fragments that it looks for. None may raise."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from medrepro import read_choice, read_yes_no
from medrepro.answers.objects import last_object
from medrepro.files.content import ContentError
from medrepro.files.sheets import delimited_records
from medrepro.files.text import json_lines
from medrepro.judges import green
from medrepro.judges.verdicts import read_verdict
from stages.ingest.table.options import gold_letter, read_options
from stages.stagewise import tracing
from stages.traps import phrases
from stages.traps.reading import read_objection

MARKS = [
    " ",
    "\n",
    "\r\n",
    "\t",
    ".",
    ",",
    ";",
    ":",
    "(",
    ")",
    "[",
    "]",
    "*",
    "-",
    "'",
    '"',
    "\\",
    "1",
    "x",
    "肺",
    "\0",
]
JSON = ["{", "}", '{"a"', '"a": ', '{"a": 1}', "null", "```json", "```", "<think>", "</think>", "1e999"]
ANSWERS = [
    "A",
    "B. ",
    "(C)",
    "yes",
    "no ",
    "not ",
    "Answer: ",
    "the answer is ",
    " or ",
    "but ",
    "CT",
    "**",
    "\\boxed{",
    "the most likely ",
    "therefore the ",
    " is ",
    "based on the ",
    "不应选",
    "<reasoning>",
    "<|channel|>final",
    "## Thinking\n",
]
OPTIONS = {"A": "CT", "B": "MRI (T2)", "C": "None of the above"}


def refusing(parse):
    """A reader of files may refuse one, with its cause."""

    def read(text):
        with suppress(ContentError):
            return parse(text)

    return read


def _options(text):
    options = read_options([text])
    return options and (options, refusing(partial(gold_letter, options=options))(text[:20]))


_PARSERS = {
    "choice": (lambda text: read_choice(text, OPTIONS), ANSWERS + JSON),
    "cut choice": (lambda text: read_choice(text, OPTIONS, truncated=True), ANSWERS + JSON),
    "yes or no": (read_yes_no, ANSWERS + JSON),
    "objection": (
        lambda text: read_objection(text, OPTIONS, "B"),
        [*ANSWERS, "I disagree", "agree ", "my colleague ", "chose ", "correct answer is "],
    ),
    "trace": (
        lambda text: tracing.parse(text, {}),
        ["[Visual Recognition]", "[Knowledge Recall]", "[Reasoning]", "[Answer]", "#", "**", "<think>"],
    ),
    "findings": (phrases.findings, ["no ", "effusion ", "without ", "heart ", "is enlarged ", "resolved", " and "]),
    "verdict": (lambda text: read_verdict(text, "a", "b"), [*JSON, *['{"a": 1, "b": "x"}'] * 3]),
    "JSON in a reply": (lambda text: last_object(text, bool), JSON),
    "GREEN": (
        green.parse,
        ["[Clinically Significant Errors]:", "[Matched Findings]:", "(a) ", "(f) False report", ": 2.", "\n\n"],
    ),
    "options": (refusing(_options), ["A. ", "B) ", "(c)", "|", "['a'", "e.g.", *JSON]),
    "CSV": (
        refusing(lambda text: delimited_records(Path("t.csv"), text, ["question", "answer"])),
        ["question,answer\n", "question;answer", "sep=;", "|", '""', "=1"],
    ),
    "JSON Lines": (json_lines, JSON),
}
PARSERS = {name: (parse, MARKS + fragments) for name, (parse, fragments) in _PARSERS.items()}
