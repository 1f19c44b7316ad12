"""Whether a flagged place is the true one, by rule."""

from collections.abc import Collection
from difflib import SequenceMatcher

from medrepro.errors import MedreproError
from stages.factcheck.texts import Item, Verdict, folded


def overlap(predicted: str, gold: str) -> float:
    """Divide twice the length of the longest common substring by the sum of both lengths."""
    one, other = folded(predicted), folded(gold)
    longest = SequenceMatcher(None, one, other, autojunk=False).find_longest_match().size
    return 2 * longest / (len(one) + len(other)) if longest else 0.0


def rule_for(items: Collection[Item], matcher: str | None) -> str | None:
    """Choose the rule that matches places without a model. Return None if the source marks no places."""
    if any(item.has_error and item.span is None for item in items):
        return None
    numbered = all(item.text.sentences for item in items)
    if matcher == "sentence_id" and not numbered:
        raise MedreproError("factcheck.matcher is sentence_id, and these texts have no numbered sentences. Remove it.")
    return "sentence_id" if numbered and matcher != "overlap" else "overlap"


def is_hit(item: Item, verdict: Verdict, rule: str) -> bool:
    if not (item.has_error and verdict.flagged):
        return False
    if rule == "sentence_id":
        return verdict.sentence_id == item.error_sentence
    return overlap(verdict.span, item.span or "") >= 0.5
