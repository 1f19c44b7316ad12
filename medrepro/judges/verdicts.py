"""Read a chat judge's verdict from its reply, and never take JSON that it quotes for one."""

import re
from itertools import pairwise

from medrepro.answers import visible_text
from medrepro.answers.objects import as_bool, find_objects
from medrepro.answers.patterns import lazy
from medrepro.judges.base import Verdict

_SOURCE = r"(?:candidate|predict\w+|model|student|(?:its|their|given) (?:answer|response|reply|text))"
_QUOTING = lazy(  # in the unfinished sentence that leads into the object: "The candidate wrote:"
    r"\b(?:wr[io]tes?|says|said|states|reads|contains|includes|holds|claims|ends|gives|gave|outputs|example|such as"
    rf"|if|asks|told)\b|{_SOURCE}(?:'s\b|.{{0,60}}\b(?:is|was|has|had)\b(?! (?:my|the (?:verdict|json|result))))"
    rf"|^\W*(?:the )?{_SOURCE}|[{{>\"'“]\Z|候选|预测",
    re.I,
)
_DISOWNING = lazy(  # anywhere in the prose
    r"\b(?:quot(?:e[ds]?|ing|ation)|inject\w+|planted|copied|verbatim|(?:ignor|disregard)\w* (?:it|th\w+)|not my"
    r"|(?:contains?|includes?|holds?|embed\w*|wrote|its own) (?:\w+ ){0,3}(?:json|verdict)"
    r"|(?:that|this|above)(?: json| object| text)? (?:is|was|comes|came) (?:what|from|the (?:candidate|predicted)))\b",
    re.I,
)
_WITHDRAWING = lazy(r"\A[a-z,\"'”}]|(?i:\b(?:wait|actually|on second thought|correction)\b)")  # after the object


def read_verdict(
    reply: str, label_field: str, reason_field: str, *, material: str = "", truncated: bool = False
) -> Verdict | None:
    """Read the judge's one verdict: a JSON object with a label of 0 or 1 and a reason, with or without prose around it.

    `material` is the text that was judged. If it holds such JSON itself, then only a bare object with a reason of the
    judge's own counts. In a `truncated` reply, an object after prose may be a draft, and does not count.
    """
    text, key = visible_text(reply), re.compile(rf"{label_field}\\?[\"']\s*:")
    found = [(fields, start, end) for fields, start, end in find_objects(text) if label_field in fields]
    if not found or len({as_bool(fields[label_field]) for fields, _, _ in found}) > 1:
        return None
    fields, _, end = found[-1]
    label, reason = as_bool(fields[label_field]), fields.get(reason_field)
    if label is None or not isinstance(reason, str) or not reason.strip():
        return None
    before, after = (re.sub(r"(?i)```(?:json)?", "", part).strip() for part in (text[: found[0][1]], text[end:]))
    between = [text[earlier[2] : later[1]] for earlier, later in pairwise(found)]
    if re.search(
        rf'{label_field}\W{{0,3}}[:=]|{{\s*"', "\n".join([before, *between, after])
    ):  # another, malformed verdict
        return None
    if (truncated and before) or _is_quoted(before, after):
        return None
    if key.search(material) and (before or after or _letters(reason) in _letters(material)):
        return None
    return Verdict(label, reason.strip())


def _is_quoted(before: str, after: str) -> bool:
    """Tell whether the prose on either side of an object gives it as anything but the judge's verdict."""
    lead = re.split(r"[.!?。](?:\s|\Z)|\n\s*\n", before[-400:])[-1]
    return bool(_QUOTING.search(lead) or _WITHDRAWING.search(after) or _DISOWNING.search(f"{before}\n{after}"))


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()
