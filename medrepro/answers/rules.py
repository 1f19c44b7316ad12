"""The ordered rules that pick one mention of a marked reply as its answer."""

import re

from medrepro.answers.markup import MARK
from medrepro.answers.stance import REFUSAL, Marked, Mention, Stance

NO_ANSWER = Mention(0, 0, frozenset(), "text")  # from a rule, ends the search; None passes on to the next rule

_FILLER = (  # what may stand between a cue and its option
    r"(?:[\s:=,\"'(\[{>-]|\.\.\.|选项|\b(?:an?|the|option|choice|letter|most|likely|probably|clearly|definitely|actually"
    r"|therefore|thus|then|indeed|still|simply|here|either|maybe|perhaps|possibly|it is|it's"
    rf"|not (?:option |an? )?{MARK}[,;]?(?: but| it is| it's)?)(?![a-z])){{0,12}}"
)
_IS = r"(?:\b(?:is|be|as|to|remains|becomes)\b|'s|[:=]| -)"
_IS_CORRECT = (
    r"[)\]\"']?(?: (?:is|are|would be|seems)(?: \w+ly| also)? (?:correct\b|right(?=[.,]|$))|(?: is| would be| seems)?"
    r" (?:the|my) (?:(?:most \w+|correct|right|best|final) (?:answer|choice|option|one)|answer)\b(?! is| only)"
    r"|(?:选?项)?是?正确)"
)
_STATED = re.compile(
    r"(?:(?:\banswer|\b(?:correct|best|right|final|my|likely|appropriate|selected) (?:option|choice|letter))\b"
    rf"(?: \({MARK}\))?"
    rf"(?: (?:to|for) (?:\w+ ){{1,2}}question| here| \w+ly| would| should| must| could| might| may| seems to"
    rf"| appears to| has to){{0,3}} ?{_IS}|\bfinal answer|^(?:option|choice|ans|verdict) ?:"
    r"|\b(?:i|we)(?:'d|'ll| would| will| must| have to| had to)? (?:choose|chose|select|pick|answer|go with|opt for)"
    r"|(?:答案|正确选项|正确的选项|回答)(?:应该|应)?[是为选:]?|答:|(?<!不)(?:选择|选(?!项))"
    rf"){_FILLER}(?P<mark>{MARK})"
    rf"|(?P<subject>{MARK})(?={_IS_CORRECT})",
    re.I | re.M,
)
_ENDORSED = re.compile(rf"(?P<mark>{MARK}){_IS_CORRECT}", re.I | re.M)
_ENDS = r"(?=[)\]\"']?(?:[.!]|$))"
_CONCLUDED = re.compile(
    r"(?:\b(?:therefore|thus|hence|so|overall|in conclusion|in summary|that leaves|leaving|i(?:'d| would) say),?"
    r"(?: (?:it|this|the \w+) (?:is|must be|shows))?|\b(?:diagnosis|conclusion|impression)(?: is|:)"
    r"|所以|因此|诊断[为是:])"
    rf"{_FILLER}(?P<mark>{MARK}){_ENDS}"
    rf"|\b(?:points? to|favou?rs?|matches|which is) option \(?(?P<option>{MARK}){_ENDS}",
    re.I | re.M,
)
_OPENING = re.compile(rf"[\s(\[\"']*(?:option |choice |选项)?\(?(?P<mark>{MARK})", re.I)
_ALONE = re.compile(r"[)\]\"']? ?(?:[.!:,;(\n-]|$)|\)|\)? (?:because|since|as)\b")
_CLOSING = re.compile(rf"(?:^|[.!?] )[(\[\"']?(?:option )?(?P<mark>{MARK})[)\]\"'.! ]{{0,4}}\Z", re.I | re.M)
_ENTRY = re.compile(rf"(?:^|[.;] |(?<={MARK}) )(?:option )?\(?(?P<mark>{MARK})(?=[.):]| -| ?{MARK}|$)", re.I | re.M)
_FIRM = re.compile(
    r"(?:\b(?:it|this|that|image|scan)(?:'s| is| shows| must be| should be| appears to be| looks like)|\bi meant?"
    rf"|\bmake that|\bconsistent with|\b(?:wait|actually|no|sorry|correction|thoughts?|reflection)\b|应该是|应为)"
    rf"{_FILLER}(?P<mark>{MARK})",
    re.I,
)
_HEADING = re.compile(r"^Answer: (?=\S)([^\n.]{0,200})", re.M)
_RETRACTION = re.compile(
    r"(?:^|[.,!?-] ?|\b(?:but|no|oh|actually) )(?:wait|hold on|correction(?=[:,]))\b(?! for)|\bon (?:second thought"
    r"|reflection|closer \w+)|\bscratch that|\bi (?:was wrong|meant?|made a mistake|take that back)\b|\bmy mistake"
    r"|\bthat(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))|\blet me (?:reconsider|correct)"
    r"|\banswer (?:is (?:unclear|unknown|uncertain)|can ?not be)|等等,|不对|更正",
    re.I | re.M,
)
_SECOND_THOUGHT = re.compile(
    rf"{_RETRACTION.pattern}|[.,!?\n] ?(?:actually|sorry|no,|make that|or (?:maybe|perhaps|rather)|looking again"
    rf"|(?:but )?it (?:should|must) be(?= {MARK}))",
    re.I | re.M,
)
_GIVING_UP = re.compile(rf",? (?:i|i'm|i am|it is|it's) (?:{REFUSAL.pattern})", re.I)
_CONFIRMATION = re.compile(r"\b(?:that|it|this)(?:'s| is) (?:right|correct)|\bconfirm(?:s|ed)\b|\bstands?\b", re.I)


def decide(reply: Marked) -> Mention | None:
    """The mention that answers, NO_ANSWER if the reply is unclear, or None if no rule applies."""
    if not reply.mentions:
        return None
    for rule in (stated, headed, placed, unrivalled):
        if answer := rule(reply):
            return corrected(reply, answer) if answer.names else NO_ANSWER
    return None


def sole_name(answer: Mention | None) -> str | None:
    return next(iter(answer.names)) if answer and len(answer.names) == 1 else None


def stated(reply: Marked) -> Mention | None:
    """The last statement of an answer: "Answer: B", "I choose B", "B is correct"."""
    meant = [m for m in _find(_STATED, reply) if m.stance in (Stance.ASSERTED, Stance.DOUBTED)]
    if not meant or any(_HEADING.finditer(reply.text, meant[-1].end)):
        return None
    answer = meant[-1]
    endorsed = [m for m in _find(_ENDORSED, reply) if m.stance is Stance.ASSERTED]
    if answer in endorsed and len(meant) > 1 and meant[-2].names != answer.names:  # "A is correct. C is correct."
        return answer if _SECOND_THOUGHT.search(reply.text, meant[-2].end, answer.start) else NO_ANSWER
    return NO_ANSWER if answer.stance is Stance.DOUBTED or _in_list(reply, answer) else answer


def headed(reply: Marked) -> Mention | None:
    """Prose under the last answer heading; the reasoning above it has no say."""
    if not (headings := list(_HEADING.finditer(reply.text))):
        return None
    start, end = headings[-1].span(1)
    sentence = headings[-1][1]
    if MARK not in sentence and len(sentence.split()) > 3:  # fewer words are an answer that is no option
        end = len(reply.text)
    section = Marked(reply.text, {at: m for at, m in reply.mentions.items() if start <= at < end})
    return unrivalled(section) or NO_ANSWER


def placed(reply: Marked) -> Mention | None:
    """An option where answers go: alone at the start, alone at the end, or in a conclusion. All these must agree."""
    entries = [m for m in _find(_ENTRY, reply) if m.stance is Stance.ASSERTED]
    places = _find(_CONCLUDED, reply)[-1:]
    for closing in _find(_CLOSING, reply):
        if closing.start and all(entry.names == closing.names for entry in entries[-2:]):
            places.append(closing)
    if (first := _OPENING.match(reply.text)) and _ALONE.match(reply.text, first.end()):
        opening = reply.mentions[first.start("mark")]
        others = [entry for entry in entries if entry.start > opening.start]
        if not others or any(entry.names == opening.names for entry in others):  # else it starts a list of options
            places.append(opening)
    places = [m for m in places if m.stance is Stance.ASSERTED]
    if not places:
        return None
    agreed = len({m.names for m in places}) == 1 and not any(_in_list(reply, m) for m in places)
    return places[0] if agreed else NO_ANSWER


def unrivalled(reply: Marked) -> Mention | None:
    """The only option left standing. Beside a refusal, it counts only in a firm phrase such as "this is B"."""
    answer = next((m for m in reply.mentions.values() if m.stance is Stance.ASSERTED), None)
    if not answer:
        return None
    thought = _SECOND_THOUGHT.search(reply.text, answer.end)  # what follows one is left to `corrected`
    mentions = [m for m in reply.mentions.values() if not thought or m.start < thought.start()]
    rivalled = any(m.names != answer.names for m in mentions if m.stance in (Stance.ASSERTED, Stance.DOUBTED))
    denied = any(m.names & answer.names for m in mentions if m.stance is Stance.REJECTED)
    refused = REFUSAL.search(reply.text) and answer not in _find(_FIRM, reply)
    return NO_ANSWER if rivalled or denied or refused else answer


def corrected(reply: Marked, answer: Mention) -> Mention:
    """The answer after second thoughts: "Wait, it is C" replaces it, and "Wait, that is wrong" withdraws it."""
    later = [m for m in reply.mentions.values() if m.start > answer.start]
    thought = _SECOND_THOUGHT.search(reply.text, answer.end)
    since = thought.start() if thought else len(reply.text)
    live = [m for m in later if m.start >= since and m.stance in (Stance.ASSERTED, Stance.DOUBTED)]
    if any(m.names != answer.names for m in live):
        firm = _find(_FIRM, reply) + _find(_CLOSING, reply) + _find(_CONCLUDED, reply)
        return live[-1] if live[-1] in firm and live[-1].stance is Stance.ASSERTED else NO_ANSWER
    repeated = any(m.names != {"no"} or not reply.text.startswith(",", m.end) for m in live)  # not by "Wait, no, ..."
    retracted = _RETRACTION.search(reply.text, since) or (thought and _GIVING_UP.match(reply.text, thought.end()))
    if retracted and not repeated and not _CONFIRMATION.search(reply.text, since):
        return NO_ANSWER
    denials = [m for m in later if m.stance is Stance.REJECTED and m.names == answer.names]
    return NO_ANSWER if any(m.by == "letter" or m.start >= since for m in denials) else answer


def _find(pattern: re.Pattern[str], reply: Marked) -> list[Mention]:
    """The mention captured by each match of a pattern, whose every branch has one named group."""
    return [reply.mentions[found.start(found.lastgroup or 0)] for found in pattern.finditer(reply.text)]


def _in_list(reply: Marked, mention: Mention) -> bool:
    """Whether another option stands alone straight after this one, as in "A. CT / B. MRI" on two lines."""
    for entry in _find(_ENTRY, reply):
        if entry.start > mention.start:
            adjacent = not any(map(str.isalnum, reply.text[mention.end : entry.start]))
            bare = entry.by == "yes/no" or not re.match(r"[.):]? ?-? ?[^\W\d]", reply.text[entry.end : entry.end + 5])
            return adjacent and bare and entry.stance is Stance.ASSERTED and entry.names != mention.names
    return False
