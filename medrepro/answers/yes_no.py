"""Read the answer to a yes/no question, without seeing the question."""

import re
from typing import Literal

from medrepro.answers.markup import WORD, plain_reply
from medrepro.answers.patterns import lazy
from medrepro.answers.rules import decide, sole_name
from medrepro.answers.stance import REFUSAL, Mention, mark

# "No" is an answer only where it qualifies no noun; the other words only where they stand alone.
_ALONE = r"(?:^|(?<=[.,:;?(\"])|(?<=[.,:;?] )|(?<=答案[是为])|(?<=answer is ))(?:{})(?=[.,!;)\"]|$)"
_YES = (
    r"true|\A(?:absolutely|certainly|definitely|of course|包含|包括|存在|可以|会)(?=[.!]?\Z)|是的?|对的?|有的?|肯定的"
)
_NO = (
    r"false|(?:most )?(?:absolutely|certainly|definitely|clearly|of course) not|\Anot at all"
    r"|\A(?:negative|not (?:present|seen|visible)|(?:it|there)(?: is| does|'s)(?: not|n't)"
    r"|不(?:包含|包括|含|可以|会)|看不到)(?=[.!]?\Z)"
    r"|(?:当然|绝对|肯定|并)?(?:不是的?|没有)|否|否定的|不对?|无|没"
)
_WORDS = lazy(
    rf"(?P<both>\b(?:yes|no)[\"']?,? ?(?:/|-?(?:and|or|nor)-?(?: maybe| perhaps| possibly)?) ?[\"']?(?:yes|no)\b"
    r"(?! (?!answer|question)[a-z])|\byes, no(?=\.|$))"
    rf"|(?P<yes>(?<!{WORD})(?:yes|yeah|yep)(?!{WORD})|{_ALONE.format(_YES)})"
    rf"|(?P<no>(?<!{WORD})(?:nope|no(?!-\w|\. ?\d| [\w(\"<>])"
    rf"|no(?= (?:it|there|this|the|i|because|since|as|and|or|but|if|is|not|based|given)\b| \())(?!{WORD})"
    rf"|{_ALONE.format(_NO)})",
    re.I | re.M,
)

_LEAD_IN = lazy(  # it says only where the model looked: "Based on the image provided, "
    r"(?:(?:based (?:up)?on|judging (?:by|from)|according to|looking at"
    r"|(?:after |upon |on )?(?:having reviewed|reviewing|examining"
    r"|analy[sz]ing|(?:review|examination|inspection|analysis) of)|from|on|in|within|given) "
    r"(?:(?!prior|previous|earlier|old|other|first|second|left|right|no\b)[\w-]+ ){0,6}?"
    r"(?:image|imaging|scan|film|x-ray|radiograph|ct|mri|ultrasound|picture|photo(?:graph)?|slide|slice|section|view"
    r"|study|finding|information|appearance|(?:can )?see)s?(?: (?:scan|image|slice|film))?"
    r"(?: (?:that )?(?:you |you've |you have )?(?:provided|shown|given|attached|above|here|alone))?"
    r"|(?:(?:up)?on|after) (?:careful |close )?(?:review|examination|inspection)|as far as i can (?:see|tell)"
    r"|overall|here|in this (?:case|patient)),? "
    r"|(?:根据|从|在)?(?:这张|这幅|所给的?|提供的|[该此本])?"
    r"(?:图[像片]?|影像|胸片|片子?)(?:[中上]|来?看|显示|所示){0,2},? ?",
    re.I,
)
_DENIAL = lazy(
    r"(?:no |there(?: is| are|'s) no |there (?:is|are)(?: not|n't) an|there (?:appears?|seems?) to be no "
    r"|there (?:does not|doesn't|do not|don't) (?:appear|seem) to be "
    r"|i (?:(?:can )?(?:see|find) no|(?:do not|don't) see) "
    r"|(?:it |(?:the|this) (?:[\w-]+ ){1,3})(?:(?:show|demonstrate|reveal|contain)s? no"
    r"|(?:does not|doesn't) (?:show|demonstrate|reveal|contain)) "
    r"|(?:[\w-]+ ){1,4}(?:is|are) not (?:seen|present|visible|identified|evident)\b"
    r"|并?(?:未见|未发现|未显示|没有|不存在|不包含|不包括|不含))",
    re.I,
)
_QUALIFIED = lazy(  # what makes a denial less than a plain "no"
    r"\?|\b(?:but|however|(?:al)?though|except|other than|apart from|besides|only|while|whereas|yet|wait|actually"
    r"|may|might|could|possibl[ey]|if|there(?: is| are|'s)(?! no)"
    r"|no (?:doubt|question|one|comment|way|longer|denying|mistaking|telling)"
    r"|(?:is|was|were|been) (?:provided|attached|uploaded|given)|available|conclusions?|context|prior|data|opinion"
    r"|doubt|enough|sufficient|too|poor|limited)\b"
    r"|[.,;] (?!no\b|there\b)(?:[\w-]+ ){1,6}(?:is|are) (?:present|seen)|但|可见|图[像片]|足够|办法|提供",
    re.I,
)


def read_yes_no(reply: str, *, truncated: bool = False) -> Literal["yes", "no"] | None:
    """Return the one answer that the reply gives, or None.

    In a reply that was `truncated` by the token limit, only a yes or no that it states or opens with counts.
    """
    text = plain_reply(reply)
    marked = mark(text, map(_mention, _WORDS.finditer(text)))
    answer = sole_name(decide(marked, truncated=truncated))
    if answer == "yes":
        return "yes"
    if answer == "no" or (not truncated and not marked.mentions and _denies(text.rpartition("Answer: ")[2])):
        return "no"
    return None


def _mention(word: re.Match[str]) -> Mention:
    names = {"yes", "no"} if word["both"] else {"yes" if word["yes"] else "no"}
    return Mention(word.start(), word.end(), frozenset(names), "yes/no")


def _denies(text: str) -> bool:
    """Whether the text is a plain denial, such as "There is no evidence of pneumothorax"."""
    rest = text[lead.end() :] if (lead := _LEAD_IN.match(text)) else text
    return bool(_DENIAL.match(rest)) and not REFUSAL.search(text) and not _QUALIFIED.search(rest)
