"""The rule `support` for an NLI judge. docs/judges.md states it, and gives the measurements that it was chosen by."""

from medrepro.calls.question import Question
from medrepro.calls.types import Program
from medrepro.judges.base import Passage, Verdict
from medrepro.judges.matching import is_plain, sentences, states, terms, windows, words
from medrepro.judges.nli import NliJudge, as_statement, probabilities, relation

# The probability of entailment at which a claim is supported. At 0.5, too many unsupported ones pass.
SUPPORTED = 0.85


class SupportJudge(NliJudge):
    def open_answer(self, question: Question, given: str) -> Program[Verdict]:
        # An answer may repeat the question, and with it a true answer that the question offers.
        if states(given, question.answer) and not terms(question.answer) <= terms(question.text):
            return Verdict(True, "states the true answer")
        for window in windows(given):
            # The question stands in the premise alone. If both sides hold it, they seem to agree whatever they answer.
            found = yield from relation(f"{question.text} {as_statement(window)}", as_statement(question.answer))
            if found == "entailment":
                return Verdict(True, found)
            if found == "neutral" and shares_a_term(question, window):
                return Verdict(True, "shares a term with the true answer, and does not contradict it")
        return Verdict(False, found)

    def passage(self, passage: Passage) -> Program[Verdict]:
        for sentence in sentences(passage.candidate):
            if not (yield from is_supported(sentence, passage.reference)):
                return Verdict(True, f"the reference does not support: {sentence}")
        return Verdict(False, "the reference supports every sentence")


def shares_a_term(question: Question, given: str) -> bool:
    """Say whether a plain sentence of the answer has a term of the true answer, other than those of the question."""
    wanted = terms(question.answer) - terms(question.text) or terms(question.answer)
    return any(wanted & terms(sentence) and is_plain(sentence, question.answer) for sentence in sentences(given))


def nearest(claim: str, reference: str) -> str:
    """Return the sentence of the reference that shares most terms with the claim."""
    return max(sentences(reference), key=lambda sentence: len(terms(sentence) & terms(claim)))


def is_supported(claim: str, reference: str) -> Program[bool]:
    if words(claim) in map(words, sentences(reference)):
        return True
    for premise in dict.fromkeys([*windows(nearest(claim, reference)), *windows(reference)]):
        if (yield from probabilities(premise, claim))["entailment"] >= SUPPORTED:
            return True
    return False
