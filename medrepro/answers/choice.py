"""Read the answer to a multiple-choice question."""

from collections.abc import Mapping

from medrepro.answers.markup import plain, plain_reply
from medrepro.answers.options import find_options
from medrepro.answers.rules import decide, sole_name
from medrepro.answers.stance import Marked, Stance, mark
from medrepro.answers.yes_no import read_yes_no


def read_choice(reply: str, options: Mapping[str, str]) -> str | None:
    """The letter of the one option (letter -> text) that the reply chooses, or None."""
    keys = {letter.upper(): letter for letter in options}
    texts = {letter.upper(): plain(text).rstrip(". ") for letter, text in options.items()}
    letters = {text.lower(): letter for letter, text in texts.items()}
    text = plain_reply(reply)
    marked = _with_opposites(mark(text, find_options(text, texts)), texts, letters)
    if letters.keys() == {"yes", "no"} and all(m.by != "letter" for m in marked.mentions.values()):
        return keys.get(letters.get(read_yes_no(reply) or "", ""))
    return keys.get(sole_name(decide(marked)) or "")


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
