"""Read the answer to a multiple-choice question."""

import re
from collections.abc import Mapping

from medrepro.answers.markup import plain, plain_reply
from medrepro.answers.options import find_options
from medrepro.answers.rules import decide, sole_name
from medrepro.answers.stance import Marked, Stance, mark
from medrepro.answers.yes_no import read_yes_no


def read_choice(reply: str, options: Mapping[str, str], *, truncated: bool = False) -> str | None:
    """Return the letter of the one option (letter -> text) that the reply chooses, or None.

    In a reply that was `truncated` by the token limit, only an answer that it states or opens with counts.
    """
    keys = {letter.upper(): letter for letter in options}
    texts = {letter.upper(): plain(text).rstrip(". ") for letter, text in options.items()}
    letters = {text.lower(): letter for letter, text in texts.items()}
    text = plain_reply(reply, numeric=any(re.match(r"\W{0,2}\d", option) for option in letters))
    if truncated and text.endswith(" a"):  # an article that has lost its noun
        text = text.removesuffix("a") + "an"
    mentions = find_options(text, texts)
    marked = _with_opposites(mark(text, mentions), texts, letters)
    if letters.keys() == {"yes", "no"} and all(m.by != "letter" for m in marked.mentions.values()):
        return keys.get(letters.get(read_yes_no(reply, truncated=truncated) or "", ""))
    answer = decide(marked, truncated=truncated)
    if truncated and answer and answer.by == "text" and answer.end == len(marked.text):
        written = text[mentions[-1].start :].lower()  # it may be the start of a longer option
        if any(option != written and option.startswith(written) for option in letters):
            return None
    return keys.get(sole_name(answer) or "")


def _with_opposites(reply: Marked, texts: Mapping[str, str], letters: Mapping[str, str]) -> Marked:
    """Where "No fracture" is an option, to deny "Fracture" is to name it."""
    opposites = {
        frozenset({letter}): frozenset({letters[denial]})
        for letter, text in texts.items()
        for denial in (f"no {text.lower()}", f"not {text.lower()}")
        if denial in letters
    }
    return Marked(
        reply.text,
        {
            at: m._replace(names=opposites[m.names], stance=Stance.ASSERTED)
            if m.by == "text" and m.stance is Stance.REJECTED and m.names in opposites
            else m
            for at, m in reply.mentions.items()
        },
    )
