"""Read the answer to a yes/no question, without seeing the question."""

import re
from typing import Literal

from medrepro.answers.markup import WORD, plain_reply
from medrepro.answers.rules import decide, sole_name
from medrepro.answers.stance import REFUSAL, Mention, mark

# "No" is an answer only where it qualifies no noun; the other words only where they stand alone.
_ALONE = r"(?:^|(?<=[.,:;?(\"])|(?<=[.,:;?] )|(?<=答案[是为])|(?<=answer is ))(?:{})(?=[.,!;)\"]|$)"
_WORDS = re.compile(
    rf"(?P<both>\b(?:yes|no)[\"']?,? ?(?:/|-?(?:and|or|nor)-?(?: maybe| perhaps| possibly)?) ?[\"']?(?:yes|no)\b"
    r"(?! (?!answer|question)[a-z])|\byes, no(?=\.|$))"
    rf"|(?P<yes>(?<!{WORD})(?:yes|yeah|yep)(?!{WORD})|{_ALONE.format('true|是的?|对的?|有的?|肯定的')})"
    rf"|(?P<no>(?<!{WORD})(?:nope|no(?!-\w|\. ?\d| [\w(\"<>])"
    rf"|no(?= (?:it|there|this|the|i|because|since|as|and|or|but|if|is|not|based|given)\b| \())(?!{WORD})"
    rf"|{_ALONE.format('false|不是的?|否|否定的|不对?|没有|无')})",
    re.I | re.M,
)

_DENIAL = re.compile(
    r"(?:no |there(?: is| are|'s) no |there (?:is|are)(?: not|n't) an|i (?:see no|(?:do not|don't) see) "
    r"|(?:the|this) (?:[\w-]+ ){1,3}(?:shows no|(?:does not|doesn't) show) "
    r"|(?:[\w-]+ ){1,4}(?:is|are) not (?:seen|present|visible)\b|未见|没有|不存在)",
    re.I,
)
_QUALIFIED = re.compile(  # what makes a denial less than a plain "no"
    r"\?|\b(?:but|however|(?:al)?though|except|other than|apart from|besides|only|while|whereas|yet|wait|actually"
    r"|may|might|could|possibl[ey]|if|there(?: is| are|'s)(?! no)|no (?:doubt|question|one|comment|way|longer)"
    r"|(?:is|was|were|been) (?:provided|attached|uploaded|given)|available|conclusions?|context|prior|data|opinion)\b"
    r"|[.,;] (?!no\b|there\b)(?:[\w-]+ ){1,6}(?:is|are) (?:present|seen)|但|可见|图[像片]",
    re.I,
)


def read_yes_no(reply: str) -> Literal["yes", "no"] | None:
    """The one answer that the reply gives, or None."""
    text = plain_reply(reply)
    marked = mark(text, map(_mention, _WORDS.finditer(text)))
    answer = sole_name(decide(marked))
    if answer == "yes":
        return "yes"
    if answer == "no" or (not marked.mentions and _denies(text.rpartition("Answer: ")[2])):
        return "no"
    return None


def _mention(word: re.Match[str]) -> Mention:
    names = {"yes", "no"} if word["both"] else {"yes" if word["yes"] else "no"}
    return Mention(word.start(), word.end(), frozenset(names), "yes/no")


def _denies(text: str) -> bool:
    """Whether the text is a plain denial, such as "There is no evidence of pneumothorax"."""
    return bool(_DENIAL.match(text)) and not REFUSAL.search(text) and not _QUALIFIED.search(text)
