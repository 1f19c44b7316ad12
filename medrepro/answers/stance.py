"""Replace each naming of an option with a mark, and judge from the words around it whether the reply means it."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Literal, NamedTuple

from medrepro.answers.markup import MARK


class Stance(Enum):
    ASSERTED = auto()  # "it is B"
    DOUBTED = auto()  # "it might be B"
    REJECTED = auto()  # "it is not B"
    ASIDE = auto()  # "B would need a wider heart"


class Mention(NamedTuple):
    """A naming of options: of several, if it is a list or if its letter and text disagree."""

    start: int
    end: int
    names: frozenset[str]
    by: Literal["letter", "text", "yes/no"]
    stance: Stance = Stance.ASSERTED


class Marked(NamedTuple):
    """A reply with MARK in place of each mention, so that the words of an option never act as cues."""

    text: str
    mentions: dict[int, Mention]  # by position, in order


NOT_MID_WORD = r"(?!(?<=[a-z])(?!n't)[a-z])"  # spares a long pattern most of the places where it could start

REFUSAL = re.compile(
    rf"{NOT_MID_WORD}(?:"
    r"(?:\bcan ?not|\bcan't|\bcould ?n[o']t|\bwon't|\bunable to|(?:\bnot|n't) (?:able|possible) to|\bimpossible to"
    r"|\b(?:hard|difficult|no way) to) (?:be |\w+ly ){0,2}(?:tell|say|determin|answer|interpret|assess|give|provid|mak"
    r"|view|analy[sz]|diagnos|identify(?! a)|confirm|decid|choos|help|assist|know|evaluat|read|access"
    r"|see (?:\w+ )?image)"
    r"|(?:\bnot|n't) (?:\w+ly )?(?:sure|certain|know|enough)\b|\b(?:unsure|uncertain|unclear|insufficient|no idea)\b"
    r"|\bas an ai\b|\bno (?:\w+ )?(?:image|picture|information|answer)s?\b|\bplease (?:upload|attach|provide)"
    r"|n[o']t see (?:an|any|the) (?:image|picture)|无法|不能(?:确定|判断)|不确定|不知道|不清楚|难以)",
    re.I,
)

# Words that set the stance of the marks after them, until the clause ends.
_SCOPE = re.compile(
    rf"{NOT_MID_WORD}(?:(?P<mark>{MARK})"
    r"|(?P<stop>[.!?](?!\d)|;|(?<!:)\n)"
    r"|(?P<idiom>\b(?:no|without(?: a)?) (?:doubt|question)|\bnot only|\bno(?=,| wait)"
    r"|\bif (?:i had|i have|i must|you look))"
    r"|(?P<clause>\b(?:but|however|therefore|thus|hence|so|because|whereas|leav(?:es|ing)|conclude)\b|^answer:"
    r"|(?:,| -|:|\band) ?(?:it|this|there|the|i|my|which|just|only|consistent|(?!includ)[a-z]{3,20}ing)\b"
    rf"|, ?(?={MARK} is\b)|(?<!think )(?<!believe )(?<!say )(?<!that )(?<!if )(?<!whether )(?<!sure )"
    r"(?<!argue )(?<!thought )(?<!assume )\bthe (?:\w+ )?answer is|但|而|所以|因此|故|,(?=[\u3400-\u9fff]))"
    r"|(?P<condition>\b(?:if|unless|otherwise|had there|were there)\b|如果|若)"
    rf"|(?P<DOUBTED>{REFUSAL.pattern}|(?:\bcan ?not|n't) (?:rule out|exclude)|\b(?:might|may|could|maybe|perhaps"
    r"|possibl[ey]|whether|either|between|differential|questionable|alternatively)\b|是否|也许|或许|不排除|不除外)"
    r"|(?P<ASIDE>\b(?:another|other options|tempting|initially|at first|(?:some|many) (?:\w+ )?(?:say|think|argue)"
    r"|(?:look|check|evaluat|assess)\w{0,3} for|ask(?:s|ed)|compared (?:to|with)|(?:first|initial|previous) answer"
    rf"|options (?:are|include)|such as|about(?= (?:an? )?{MARK}))\b)"
    r"|(?P<REJECTED>n't\b|\b(?:not|no|never|cannot|neither|nor|without|unlike|than|instead of|as opposed to|except"
    r"|absence of|lack of|free of|negative for|against|rul(?:e|es|ed|ing) out|exclud\w+|eliminat\w+|incorrect|wrong"
    rf"|unlikely|less likely|doubt|anything but)\b|\bnon (?={MARK})|\bover (?=option)"
    r"|不是|不选|不像|不符合|不考虑|不支持|并非|排除|没有|未见|无))",
    re.I | re.M,
)

# Words that set the stance of the mark before them.
_DISMISSAL = (
    r"(?:incorrect|wrong|false|absent|negative|unlikely|less likely|ruled out|excluded|eliminated|(?:has )?resolved"
    r"|(?:an? (?:\w+ )?)?distractor)\b"
)
_COPULA = (
    r"[)\]\"']?(?: [\w-]+){0,2}? (?:is|are|was|were|seems?|appears?|(?:can|could|has|have|would|should) be(?:en)?)"
)
_AFTER = re.compile(
    r"(?P<DOUBTED>[)\"']? ?\?| (?:can ?not|can't) be (?:\w+ly )?(?:ruled out|excluded)| (?:may|might)\b"
    rf"| could\b(?! be (?:ruled|excl|seen))|{_COPULA} (?:also )?(?:possible|a possibility|uncertain|unclear)\b"
    r"|,? (?:or(?! rather)|vs|versus)\b)"
    rf"|(?P<REJECTED>(?!\)? (?:because|since|as|and|but|which|that|with|given)\b){_COPULA}(?: \w+ly| also| all| both)?"
    rf"(?:n't| not\b(?! only)| no longer| {_DISMISSAL})|\)? (?:(?:does|do|did|would)(?: not|n't)|can ?not|can't)"
    rf"| not (?:seen|present)| {_DISMISSAL}|-(?:free|like|negative)\b"
    r"|\)?(?:选项|项)?是?(?:错|不正确|不对|不符合|不成立|可以?排除|未见))"
    r"|(?P<ASIDE>\)? would (?!be (?:the|my|correct|most|best))|,? (?:only )?if\b)",
    re.I,
)
_CROSSED_OUT = re.compile(  # an entry in a walk through the options: "A. Pneumothorax: not seen"
    rf"\)? ?[-:(.] ?(?:{_DISMISSAL}(?! \w)|no(?:ne)?(?=[,.)\n]|$)|not (?:seen|present|correct|likely|visible)"
    r"|does not (?:apply|fit)|[✗❌])",
    re.I,
)
_DECLINED = re.compile(  # after a yes or no that answers nothing: "No, I can't say", "Yes, I can help"
    rf"[,.] (?:sorry, )?(?:i|i'm|i am|it is|it's|it) (?:{REFUSAL.pattern}|can (?:help|assist))", re.I
)
_CONTINUED = re.compile(r" (?:it|there|this|the|i)\b", re.I)  # "No it is not"


def stance_after(text: str, end: int) -> Stance | None:
    """The stance that the words from `end` on give to the mention before them, if any."""
    found = _AFTER.match(text, end)
    return Stance[found.lastgroup] if found and found.lastgroup else None


def mark(text: str, mentions: Iterable[Mention]) -> Marked:
    """Mark the mentions, which come in order and do not overlap."""
    if not (found := list(mentions)):
        return Marked(text, {})
    starts, ends = [m.start for m in found], [m.end for m in found]
    text = MARK.join(text[end:start] for end, start in zip([0, *ends], [*starts, len(text)], strict=True))
    marks = {}
    for mention, (at, stance) in zip(found, _scopes(text), strict=True):
        if mention.by != "yes/no" and _CROSSED_OUT.match(text, at + 1):
            stance = Stance.REJECTED
        elif mention.by == "yes/no" and _DECLINED.match(text, at + 1):
            stance = Stance.DOUBTED
        elif stance is Stance.ASSERTED and not _CONTINUED.match(text, at + 1):
            stance = stance_after(text, at + 1) or stance
        marks[at] = Mention(at, at + 1, mention.names, mention.by, stance)
    return Marked(text, marks)


def _scopes(text: str) -> Iterator[tuple[int, Stance]]:
    """The position of each mark, and the stance set before it. A condition lasts to the end of its sentence."""
    sentence = clause = Stance.ASSERTED
    for cue in _SCOPE.finditer(text):
        match cue.lastgroup:
            case "mark":
                yield cue.start(), clause
            case "stop":
                sentence = clause = Stance.ASSERTED
            case "condition":
                sentence = clause = Stance.ASIDE
            case "clause":
                clause = sentence
            case "DOUBTED" | "ASIDE" | "REJECTED" as name if clause is Stance.ASSERTED:
                clause = Stance[name]
