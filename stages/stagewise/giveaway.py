"""Whether a reference stage states the answer outright. It matches words, not meaning."""

import re

from medrepro.calls.question import Question


def _words(text: str) -> str:
    return " ".join(["", *re.findall(r"\w+", text.casefold()), ""])


def gives_away(text: str, question: Question) -> bool:
    if question.kind == "yes_no":  # "No effusion is seen" is a finding; "No, ..." is an answer
        stated = rf"(?:(?:^|[.!?]\s){question.answer}\s*(?:[,.!]|$)|\banswer(?: is|:) {question.answer}\b)"
        return bool(re.search(stated, text, re.IGNORECASE))
    if not question.options:
        return _words(question.answer) in _words(text)
    if re.search(rf"\b(?i:option|answer(?: is|:)) \(?{question.answer}\b", text):
        return True
    named = {letter: _words(option) for letter, option in question.options.items() if _words(option) in _words(text)}
    # A list of several options singles none out. One inside a longer option is not a mention of its own.
    return question.answer in named and all(words in named[question.answer] for words in named.values())
