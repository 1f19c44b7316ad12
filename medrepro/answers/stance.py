"""Replace each naming of an option with a mark, and judge from the words around it whether the reply means it."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Literal, NamedTuple

from medrepro.answers.markup import MARK
from medrepro.answers.patterns import lazy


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

REFUSAL = lazy(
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

_CHINESE_DENIAL = (  # a negative, any words of degree or duty, and a verb
    r"(?:[不未没勿]|(?<![区鉴分特性类级识辨差个])别)(?:[太大很再应该当要能可以宜会必得用]|建议|推荐|足以){0,4}"
    r"(?:是|选|像|似|符合|考虑|支持|提示|属于|认为|存在|见|发现|显示|看到|出(?!现)|出现|诊断|可能|倾向)"
)

# The subject of a sentence that names the answer, with its verb: "the most likely cause of a cough without fever is".
# A denial or a doubt within it is about the question, and not about the option that follows.
_WITHIN_SUBJECT = (
    r"(?:(?!\b(?:if|unless|but|however|whether|while|whereas|(?:al)?though|because|alternative|differential|distractor"
    r"|mimic|mistake|confus\w+|wrong|rul\w+ out|exclu\w+|eliminat\w+|fit|match)\b"
    r"|(?<!that )(?<!which )(?<!who )\b(?:is|are)\b)[^.;:!?\n]|\.(?=\d)){0,160}?"
)
FAVOURED = r"(?:most (?:likely|probable|appropriate|plausible|suitable|accurate|fitting|consistent)|likeliest|best)\b"
VERB = r"(?: (?:is|would be|appears to be|seems to be)\b:?|:)"
FAVOURITE = (
    rf"(?:\bthe (?:(?:single|next) (?=best)|single |(?!second|third|next|other)\w+ (?:that is )?)?|^)"
    rf"{FAVOURED}{_WITHIN_SUBJECT}{VERB}"
)
EXCEPTION = (
    r"\bthe (?:\w+ ){1,3}(?:that|which) (?:(?:does|is|would|can) ?not|doesn't|isn't)\b"
    r"(?! (?:correct|right|likely|possible|apply|supported|seen|present|the answer))"
    rf"{_WITHIN_SUBJECT} is\b:?(?=\s(?:option |the )?\(?{MARK})"
)
_SUBJECT = lazy(rf"{FAVOURITE}(?=\s(?:\w+ )?\(?{MARK})|{EXCEPTION}", re.I | re.M)

# Words that set the stance of the marks after them, until the clause ends.
_SCOPE = lazy(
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
    r"|possibl[ey]|whether|either|between|differential|questionable|except|alternatively)\b|是否|也许|或许|未必|不一定|难说"
    r"|不能?(?:完全)?(?:排除|除外))"
    r"|(?P<ASIDE>\b(?:another|other options|tempting|initially|at first|(?:some|many) (?:\w+ )?(?:say|think|argue)"
    r"|(?:look|check|evaluat|assess)\w{0,3} for|ask(?:s|ed)|compared (?:to|with)|(?:first|initial|previous) answer"
    rf"|options (?:are|include)|such as|about(?= (?:an? )?{MARK}))\b"
    r"|[误错](?:选|诊|判|认|以为|答)|容?易(?:被|与|和|选)|有人|[多些少]人|干扰|迷惑|鉴别|区别)"
    r"|(?P<REJECTED>n't\b|\b(?:not|no|never|cannot|neither|nor|without|unlike|than|instead of|as opposed to"
    r"|absence of|lack of|free of|negative for|against|rul(?:e|es|ed|ing) out|exclud\w+|eliminat\w+|incorrect|wrong"
    rf"|unlikely|less likely|doubt|anything but)\b|\bnon (?={MARK})|\bover (?=option)"
    rf"|{_CHINESE_DENIAL}|错误的?(?:答案|选项)|并非|而非|绝非|避免|排除|除外|没有|无))",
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
_AFTER = lazy(
    r"(?P<DOUBTED>[)\"']? ?\?| (?:can ?not|can't) be (?:\w+ly )?(?:ruled out|excluded)| (?:may|might)\b"
    rf"| could\b(?! be (?:ruled|excl|seen))|{_COPULA} (?:also )?(?:possible|a possibility|uncertain|unclear)\b"
    r"|,? (?:or(?! rather)|vs|versus)\b|\)?[也尚仍]?(?:不能?(?:完全)?(?:排除|除外)|待排))"
    rf"|(?P<REJECTED>(?!\)? (?:because|since|as|and|but|which|that|with|given)\b){_COPULA}(?: \w+ly| also| all| both)?"
    rf"(?:n't| not\b(?! only)| no longer| {_DISMISSAL})|\)? (?:(?:does|do|did|would)(?: not|n't)|can ?not|can't)"
    rf"| not (?:seen|present)| {_DISMISSAL}|-(?:free|like|negative)\b"
    r"|\)?(?:选项|项|的?诊断)?(?:[是则也并均都已可以被应能]|基本|显然|明显){0,4}"
    rf"(?:错|不正确|不对|不成立|不合适|不恰当|不明显|干扰项|(?>排除|除外|{_CHINESE_DENIAL})(?![是为选项]{{0,3}}{MARK}))"
    r"|\)?的?(?:可能性?|概率|几率|证据|依据)[也则并比较很极非常相对最]{0,3}(?:不[大高足是太]|[小低微]|(?:几乎)?为零))"
    r"|(?P<ASIDE>\)? would (?!be (?:the|my|correct|most|best))|,? (?:only )?if\b|的(?:人|话|考生|同学)|者)",
    re.I,
)
_CROSSED_OUT = lazy(  # an entry in a walk through the options: "A. Pneumothorax: not seen"
    rf"\)? ?[-:(.] ?(?:{_DISMISSAL}(?! \w)|no(?:ne)?(?=[,.)\n]|$)|not (?:seen|present|correct|likely|visible)"
    r"|does not (?:apply|fit)|[✗❌])",
    re.I,
)
_DECLINED = lazy(  # after a yes or no that answers nothing: "No, I can't say", "Yes, I can help"
    rf"[,.] (?:sorry, )?(?:i|i'm|i am|it is|it's|it) (?:{REFUSAL.pattern}|can (?:help|assist))", re.I
)
_CONTINUED = lazy(r" (?:it|there|this|the|i)\b", re.I)  # "No it is not"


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


def _blanked(subject: re.Match[str]) -> str:
    return subject[0][:3] + re.sub(f"[^{MARK}]", " ", subject[0][3:])


def _scopes(text: str) -> Iterator[tuple[int, Stance]]:
    """The position of each mark, and the stance set before it. A condition lasts to the end of its sentence."""
    sentence = clause = Stance.ASSERTED
    for cue in _SCOPE.finditer(_SUBJECT.sub(_blanked, text)):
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
