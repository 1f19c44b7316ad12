"""The ordered rules that pick one mention of a marked reply as its answer."""

import re

from medrepro.answers.markup import MARK
from medrepro.answers.patterns import lazy
from medrepro.answers.stance import EXCEPTION, FAVOURED, FAVOURITE, REFUSAL, VERB, Marked, Mention, Stance

NO_ANSWER = Mention(0, 0, frozenset(), "text")  # from a rule, ends the search; None passes on to the next rule

_LONG_REPLY = 50  # words
_SENTENCE_END = lazy(r"[.!?] |(?<!:)\n")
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
_STATED = lazy(
    r"(?:(?:\banswer|\b(?:correct|best|right|final|my|likely|appropriate|selected) (?:option|choice|letter))\b"
    rf"(?: \({MARK}\))?"
    rf"(?: (?:to|for) (?:\w+ ){{1,2}}question| here| \w+ly| would| should| must| could| might| may| seems to"
    rf"| appears to| has to){{0,3}} ?{_IS}|\bfinal answer|^(?:option|choice|ans|verdict) ?:"
    r"|\b(?:i|we)(?:'d|'ll| would| will| must| have to| had to)? (?:choose|chose|select|pick|answer|go with|opt for)"
    r"|(?:答案|正确选项|正确的选项|回答)(?:应该|应)?[是为选:]?|答:"
    r"|(?:故|所以|因此|最终|综上|我|本题|应该?|答案),?(?:选择|选(?!项))"
    rf"){_FILLER}(?P<mark>{MARK})"
    rf"|(?P<subject>{MARK})(?={_IS_CORRECT})",
    re.I | re.M,
)
_ENDORSED = lazy(rf"(?P<mark>{MARK}){_IS_CORRECT}", re.I | re.M)
_ENDS = r"(?=[)\]\"']?(?:[.!]|$))"
_CONCLUDED = lazy(
    r"(?:\b(?:therefore|thus|hence|so|overall|in conclusion|in summary|that leaves|leaving|i(?:'d| would) say),?"
    r"(?: (?:it|this|the \w+) (?:is|must be|shows))?|\b(?:diagnosis|conclusion|impression)(?: is|:)"
    r"|所以|因此|诊断[为是:])"
    rf"{_FILLER}(?P<mark>{MARK}){_ENDS}"
    rf"|\b(?:points? to|favou?rs?|matches|which is) option \(?(?P<option>{MARK}){_ENDS}",
    re.I | re.M,
)
_FAVOURED = lazy(
    rf"{FAVOURITE}{_FILLER}(?P<mark>{MARK})|(?:(?:is|are) most (?:likely|consistent with|suggestive of)"
    rf"|最可能的?\w{{0,6}}[是为]"
    r"|most likely (?:has|shows|represents)|选择|选(?!项))"
    rf"{_FILLER}(?P<predicate>{MARK})"
    rf"|(?P<subject>{MARK})\)?(?: is| would be| seems) (?:the {FAVOURED}|most likely(?=[.,]))",
    re.I | re.M,
)
_PREDICATED = lazy(rf"(?:{EXCEPTION}|\bthe [^.;:!?\n]{{1,160}}?{VERB})(?<!:){_FILLER}(?P<mark>{MARK})", re.I)
_INFERENCE = lazy(r"\b(?:therefore|thus|hence|in conclusion|in summary)\b|所以|因此|综上", re.I)
_IN_PASSING = lazy(
    r"\b(?:at first|initial(?:ly)?|usually|generally|in general|other|alternative|distractor|mimic|trap|least|weakest"
    r"|mistake|error|concern|worry|way to (?:decide|answer|solve)"
    r"|(?:first|second|third|fourth|next|last) (?:option|choice|one|most|best(?! step)|candidate|possibility|is))\b",
    re.I,
)
_OPENING = lazy(rf"[\s(\[\"']*(?:option |choice |选项)?\(?(?P<mark>{MARK})", re.I)
_OPENS_CUT_REPLY = lazy(
    r"[)\]\"']?(?:[.!\n]|$|,? (?:because|since|as)\b|, (?:it|there|this|the [\w -]{1,30} (?:is|are|shows))\b)"
)
_ANSWERS_AT_ONCE = lazy(r"Answer: |It(?:'s| is) \(?\Z")
_LEADS_INTO_LIST = lazy(r"(?:\beach answer|\blet(?: me| us|'s)\b[^:]*):\s?\(?\Z", re.I)
_DESCRIPTION = lazy(
    r"[)\]\"']?(?: ?[-:(]|[.\n]\s?(?:\w+ ){0,3}(?:usually|typically|often|would|refers|not|unlikely|incorrect)\b)", re.I
)
_ALONE = lazy(r"[)\]\"']? ?(?:[.!:,;(\n-]|$)|\)|\)? (?:because|since|as)\b")
_CLOSING = lazy(rf"(?:^|[.!?] )[(\[\"']?(?:option )?(?P<mark>{MARK})[)\]\"'.! ]{{0,4}}\Z", re.I | re.M)
_ENTRY = lazy(rf"(?:^|[.;] |(?<={MARK}) )(?:option )?\(?(?P<mark>{MARK})(?=[.):]| -| ?{MARK}|$)", re.I | re.M)
_FIRM = lazy(
    r"(?:\b(?:it|this|that|image|scan)(?:'s| is| shows| must be| should be| appears to be| looks like)|\bi meant?"
    rf"|\bmake that|\bconsistent with|\b(?:wait|actually|no|sorry|correction|thoughts?|reflection)\b|应该是|应为|选择?)"
    rf"{_FILLER}(?P<mark>{MARK})",
    re.I,
)
_HEADING = lazy(r"^Answer: (?=\S)([^\n.]{0,200})", re.M)
_RETRACTION = lazy(
    r"(?:^|[.,!?-] ?|\b(?:but|no|oh|actually) )(?:wait|hold on|correction(?=[:,]))\b(?! for)|\bon (?:second thought"
    r"|reflection|closer \w+)|\bscratch that|\bi (?:was wrong|meant?|made a mistake|take that back)\b|\bmy mistake"
    r"|\bthat(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct))|\blet me (?:reconsider|correct)"
    r"|\banswer (?:is (?:unclear|unknown|uncertain)|can ?not be)"
    rf"|等等,|(?<![\u3400-\u9fff{MARK})])(?:[这哦啊]|好像)?不对|更正",
    re.I | re.M,
)
_SECOND_THOUGHT = lazy(
    rf"{_RETRACTION.pattern}|[.,!?\n] ?(?:actually|sorry|no,|make that|or (?:maybe|perhaps|rather)|looking again"
    rf"|(?:but )?it (?:should|must) be(?= {MARK})"
    rf"|(?:but|however,?|here,?) (?=(?:here )?(?:it|this)(?: is|'s) (?:an? )?{MARK}))",
    re.I | re.M,
)
_GIVING_UP = lazy(rf",? (?:i|i'm|i am|it is|it's) (?:{REFUSAL.pattern})", re.I)
_CONFIRMATION = lazy(r"\b(?:that|it|this)(?:'s| is) (?:right|correct)|\bconfirm(?:s|ed)\b|\bstands?\b", re.I)


def decide(reply: Marked, *, truncated: bool) -> Mention | None:
    """Return the mention that answers, NO_ANSWER if the reply is unclear, or None if no rule applies."""
    if not reply.mentions:
        return None
    for rule in (stated, headed, placed, identified, prominent):
        if answer := rule(reply):
            final = corrected(reply, answer) if answer.names else NO_ANSWER
            return NO_ANSWER if truncated and final.names and not _committed(reply, answer, final) else final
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


def identified(reply: Marked) -> Mention | None:
    """Find the option that a sentence singles out: "The most likely cause is B". All such sentences must agree."""
    if not (found := _identifications(reply)):
        return None
    if _INFERENCE.search(_sentence_before(reply, found[-1])):
        found = found[-1:]
    answer = found[-1]
    return NO_ANSWER if any(m.names != answer.names for m in found) or _in_list(reply, answer) else answer


def prominent(reply: Marked) -> Mention | None:
    """Take the only option left standing, unless a long reply just names it once in passing."""
    answer = unrivalled(reply)
    if not answer or answer.by != "text" or not answer.names or len(reply.text.split()) <= _LONG_REPLY:
        return answer
    once = sum(m.stance is Stance.ASSERTED for m in reply.mentions.values()) == 1
    midway = _SENTENCE_END.search(reply.text, 0, answer.start) and _SENTENCE_END.search(reply.text, answer.end)
    return NO_ANSWER if once and midway and answer not in _find(_FIRM, reply) else answer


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


def _identifications(reply: Marked) -> list[Mention]:
    """A plain "the ... is B" counts only with the option's letter, or as an inference."""
    predicated = _find(_PREDICATED, reply)
    found = _find(_FAVOURED, reply) + [m for m in predicated if _INFERENCE.search(_sentence_before(reply, m))]
    found = found or [m for m in predicated if m.by == "letter"]
    meant = [m for m in found if m.stance is Stance.ASSERTED and not _IN_PASSING.search(_sentence_before(reply, m))]
    return sorted(meant, key=lambda m: m.start)


def _sentence_before(reply: Marked, mention: Mention) -> str:
    return _SENTENCE_END.split(reply.text[max(0, mention.start - 300) : mention.start])[-1]


def _committed(reply: Marked, answer: Mention, final: Mention) -> bool:
    """Tell whether a reply that was cut off gave this answer, and did not just come to it in its discussion."""
    rest = reply.text[final.end :]
    if re.fullmatch(r"\)?,? ?(?:and|[/&或和])", rest) or (final.by == "yes/no" and not rest):  # "No" starts "Nodule"
        return False
    if answer.names == {"A"} and _LEADS_INTO_LIST.search(_sentence_before(reply, answer)):
        return False
    explicit = _find(_STATED, reply) + _identifications(reply)
    explicit += [m for m in _find(_CONCLUDED, reply) if _INFERENCE.search(_sentence_before(reply, m))]
    explicit += [m for m in _find(_FIRM, reply) if _ANSWERS_AT_ONCE.match(_sentence_before(reply, m))]
    if any(m.names == answer.names and m.stance is Stance.ASSERTED for m in explicit):
        return True
    first = next(iter(reply.mentions.values()))
    if first.names != answer.names or not _OPENING.match(reply.text):
        return False
    heading = reply.text.lower().startswith(("option", "choice", "选项")) or _DESCRIPTION.match(reply.text, first.end)
    if first.names == {"A"} and heading:  # the first entry of a walk through all the options
        return False
    return bool((_OPENS_CUT_REPLY if first.by == "text" else _ALONE).match(reply.text, first.end))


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
