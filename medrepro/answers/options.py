"""Find where a reply names the options of a multiple-choice question, by text or by letter."""

import re
from collections.abc import Iterator, Mapping

from medrepro.answers.markup import WORD
from medrepro.answers.patterns import lazy
from medrepro.answers.phrases import Phrase, find_phrases, phrase_of
from medrepro.answers.stance import Mention, stance_after

# A lone letter is an option only between words that suit one: not in "vitamin D", "A mass", "B lines" or "I see".
_LETTER = lazy(rf"(?<!{WORD})(?<!\w[.-])(?<!\w')(?<![°素])[A-Za-z](?!{WORD}|'[a-z]|\.[a-z]\b|[+超型线期级]|细胞)")
_NAMED = ("option ", "options ", "choice ", "choices ", "letter ")
_WORD_BEFORE = lazy(r"(?<![a-z0-9'])(?:[a-z0-9']+(?= $)|(?:figure|panel|image)(?= \($))", re.I)
_WORD_AFTER = lazy(r"[ -]([a-z0-9]+)", re.I)
_MAY_PRECEDE = lazy(
    r"answer|is|are|was|be|\w+'s|\w+n't|not|n?or|and|but|so|thus|hence|therefore|n?either|both|between|than|to|with|for"
    r"|out|of|as|that|while|whereas|because|since|say|think|believe|guess|choose|chose|select|pick|favou?r|prefer"
    r"|meant?|maybe|perhaps|\w+ly|leaves|leaving|towards?|exclude|eliminate|unlike|vs|versus|remains|still|then"
    r"|mak(?:es|ing)|suggests|supports|indicates|over",
    re.I,
)
_MAY_FOLLOW_I = lazy(r"is|and|or|because|since|as|seems|fits|matches")
_MAY_FOLLOW = lazy(
    rf"{_MAY_FOLLOW_I.pattern}|are|was|isn't|nor|but|not|for|with|if|here|which|than|rather|vs|versus|based|due|given"
    r"|would|could|can|cannot|might|may|should|must|does|doesn|isn|has|appears|looks|shows|describes|in|on|to|then"
    r"|the|this|it|there",
    re.I,
)
_NO_LABEL = lazy(  # a species, such as "C. difficile", or the pronoun before a comma
    r"[A-Z]\. (?:coli|diff|[a-z]{3,}(?:ile|ans|ae|ii|ori|eus|atus|ens|is|um|uni))\b|I, (?:as an?|for one|too|however)\b"
)
_NO_OPTION = lazy(  # an option's text in an everyday sense: a measure, a list number, "none of", "that's right"
    r"\d+(?: (?:[cm]m|of)\b|%)|^\d+[.)] \w|none of\b|no[ -]\w|(?:(?<=that's )|(?<=that is ))right"
    r"|right (?:answer|option)",
    re.I | re.M,
)
# A number with a sign, a bound or an exponent, or at one end of a range, is another number.
_BEFORE_NUMBER = lazy(r"(?:(?<![a-z)])-|[<>≤≥±]=? ?|\d ?(?:-|to) ?|\d/|\^|(?<!\S)\.|\b(?:minus|negative) |负)\Z", re.I)
_AFTER_NUMBER = lazy(r"(?:-| to |/)-?\d|\^")

_LABELS = lazy(r"[)\]]?[ .:,-]{0,3}[(\"']?| \((?:option|choice) |, (?:i\.e\.|which is),? ", re.I)
_LABELS_LOOSELY = lazy(r"[.):] (?!no|unlike|without)(?:[\w-]+ ){1,2}", re.I)  # "A. Mild cardiomegaly"
_LISTS = lazy(
    r"[)\]\"']?,? ?(?:[,/&+或和及与]|或者|还是|\(?(?:and/or|and|n?or|vs\.?|versus|as well as"
    r"|but (?:it )?(?:could|might|may)"
    r"(?: also)? be))(?: (?:also|maybe|perhaps|possibly|an?|the|option))* ?[(\"']?",
    re.I,
)
_VERB = lazy(
    r"\)? (?:is|has|uses|shows|causes|typically|usually|can)\b(?! (?:also|correct|present|seen|visible|shown|the))"
    r"|(?:[,和与及][A-Z]){1,4}(?:选?项)?[都均]"
)


def find_options(text: str, options: Mapping[str, str]) -> list[Mention]:
    """Mentions in order. A letter with its text is one mention, and so is a list such as "A or C"."""
    by_text = list(_texts(text, options))
    mentions = sorted([*by_text, *_letters(text, options, by_text)], key=lambda m: m.start)
    return _join_lists(text, _join_labels(text, mentions))


def _texts(text: str, options: Mapping[str, str]) -> Iterator[Mention]:
    """Whole-word matches of the options' texts, the longest first. A text that is one letter is left to `_letters`."""
    letters: dict[Phrase, set[str]] = {}
    for letter, option in sorted(options.items(), key=lambda item: -len(item[1])):
        if option and not _LETTER.fullmatch(option):
            letters.setdefault(phrase_of(option), set()).add(letter)
    names = [frozenset(group) for group in letters.values()]
    for start, end, place in find_phrases(text, list(letters)):
        if not (text[start:end].isalnum() and _NO_OPTION.match(text, start)) and not _in_other_number(text, start, end):
            yield Mention(start, end, names[place], "text")


def _in_other_number(text: str, start: int, end: int) -> bool:
    return bool(
        (text[start].isdigit() and _BEFORE_NUMBER.search(text, max(0, start - 10), start))
        or (text[end - 1].isdigit() and _AFTER_NUMBER.match(text, end))
    )


def _letters(text: str, options: Mapping[str, str], by_text: list[Mention]) -> Iterator[Mention]:
    """Letters used as labels. A capital that is no option's label counts too, so that "Answer: E" gives nothing."""
    covered = {at for m in by_text for at in range(m.start, m.end)}
    text_starts, text_ends = {m.start for m in by_text}, {m.end for m in by_text}
    lettered_texts = {option.upper(): letter for letter, option in options.items() if _LETTER.fullmatch(option)}
    previous, previous_counts = None, False
    for found in _LETTER.finditer(text):
        letter, (start, end) = found[0].upper(), found.span()
        if start in covered or (found[0].islower() and letter not in options):
            continue
        before = text[max(0, start - 16) : start]
        if previous and _LISTS.fullmatch(text, previous.end(), start):
            suits = previous_counts  # "vitamins A and D"
        else:
            suits = (start - 1 in text_ends and end + 2 in text_starts) or _starts_label(before)  # "A. CT B. MRI"
        option_follows = end + 1 in text_starts or end + 2 in text_starts
        counts = before.lower().endswith(_NAMED) or (suits and _ends_label(text, found, option_follows))
        labelled = previous and previous_counts and text[previous.end() : start] in (". ", ") ", ": ")
        previous, previous_counts = found, counts
        if counts and letter in lettered_texts and (labelled or letter not in options):  # "C. B" among blood groups
            yield Mention(start, end, frozenset({lettered_texts[letter]}), "text")
        elif counts:
            yield Mention(start, end, frozenset({letter}), "letter")


def _starts_label(before: str) -> bool:
    word = _WORD_BEFORE.search(before)
    return not word or bool(_MAY_PRECEDE.fullmatch(word[0]))


def _ends_label(text: str, letter: re.Match[str], option_follows: bool) -> bool:
    word = _WORD_AFTER.match(text, letter.end())
    if not word:
        return option_follows or not _NO_LABEL.match(text, letter.start())
    if letter[0] in "Ii":
        return bool(_MAY_FOLLOW_I.fullmatch(word[1]))
    if letter[0] not in "Aa" and (
        option_follows or (word[0][0] == " " and (word[1].istitle() or word[1].endswith("ing")))
    ):
        return True
    return word[0][0] == " " and bool(_MAY_FOLLOW.fullmatch(word[1]))


def _join_labels(text: str, mentions: list[Mention]) -> list[Mention]:
    """Join a letter and the text beside it. If they disagree, the mention names both."""
    joined: list[Mention] = []
    last = None
    for mention in mentions:
        if last and last.by != mention.by and _is_label(text, last, mention):
            names = last.names & mention.names or last.names | mention.names
            closed = "(" in text[last.end : mention.start] and text.startswith(")", mention.end)
            joined[-1], last = Mention(last.start, mention.end + closed, names, "letter"), None
        else:
            joined.append(last := mention)
    return joined


def _is_label(text: str, first: Mention, second: Mention) -> bool:
    gap = text[first.end : second.start]
    if first.names & second.names:
        return bool(_LABELS.fullmatch(gap))
    if first.by == "text":
        return "(" in gap and bool(_LABELS.fullmatch(gap))
    if _LABELS.fullmatch(gap):
        return not _starts_clause(text, second)
    return bool(_LABELS_LOOSELY.fullmatch(gap)) and text[second.end : second.end + 1] in ".\n"


def _join_lists(text: str, mentions: list[Mention]) -> list[Mention]:
    """Join "A or C" and "A, B and C", but not "the answer is B, and A is wrong"."""
    joined = mentions[:1]
    for mention in mentions[1:]:
        last = joined[-1]
        gap = text[last.end : mention.start]
        completes_clause = "," in gap or text.endswith((" is ", ": "), 0, last.start)
        may_end = completes_clause and len(last.names) == 1 and "or" not in gap
        if _LISTS.fullmatch(gap) and not (may_end and _starts_clause(text, mention)):
            joined[-1] = last._replace(end=mention.end, names=last.names | mention.names)
        else:
            joined.append(mention)
    return joined


def _starts_clause(text: str, mention: Mention) -> bool:
    """Whether the mention is the subject of a remark of its own: "CT is faster", "CT would show bone"."""
    return not text.startswith(("?", " are "), mention.end) and bool(
        stance_after(text, mention.end) or _VERB.match(text, mention.end)
    )
