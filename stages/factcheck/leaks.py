"""Refuses a pool or corpus that would hand a model the text under test, or its answer."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from medrepro.errors import MedreproError
from medrepro.retrieval import HAN, terms
from stages.factcheck.texts import Item, folded

_NGRAM, _SHARE, _OPENING = 6, 0.6, 80  # terms in an n-gram; share of a text's n-grams; characters
_SEAM = 200  # characters, enough for an n-gram
_WITHIN_CHINESE = re.compile(rf"(?<=[{HAN}])\W+(?=[{HAN}])")
NGram = tuple[str, ...]


def _terms(text: str) -> list[str]:
    """Split a text into terms, ignoring the spaces and punctuation between Chinese characters."""
    return terms(_WITHIN_CHINESE.sub("", unicodedata.normalize("NFKC", text)))


def _ngrams(words: Sequence[str], sizes: Iterable[int]) -> set[NGram]:
    return {tuple(words[at : at + size]) for size in sizes if size for at in range(len(words) - size + 1)}


def _start(text: str, characters: int) -> str:
    """Normalise a text's opening. A shorter text gets an end mark, so that it matches no longer text."""
    plain = " ".join(text.split())
    return folded(plain[:characters]) + ("\n" if len(plain) < characters else "")


def _openers(wanted: set[str], passages: Mapping[str, str]) -> dict[str, str]:
    """Map each wanted opening to a passage that starts with it, however that passage is spaced."""
    sizes, starts = set(map(len, wanted)), ((name, _start(text, 3 * _OPENING)) for name, text in passages.items())
    return {start[:size]: name for name, start in starts for size in sizes if start[:size] in wanted}


def _holders(wanted: set[NGram], passages: Mapping[str, str]) -> dict[NGram, list[str]]:
    """Map each wanted n-gram to the passages that hold it. It may begin in the passages before."""
    holders, before, sizes = defaultdict(list), "", set(map(len, wanted))
    for name, passage in passages.items():
        joined = f"{before} {passage}"
        for ngram in (_ngrams(_terms(joined), sizes) & wanted) - _ngrams(_terms(before), sizes):
            holders[ngram].append(name)
        before = joined[-_SEAM:]
    return holders


def refuse_leaks(tested: Sequence[Item], passages: Mapping[str, str], what: str) -> None:
    versions = [(item.item_id, text) for item in tested for text in (item.text.body, item.corrected_text) if text]
    ngrams = [_ngrams(words, [min(_NGRAM, len(words))]) for words in (_terms(text) for _, text in versions)]
    holders = _holders(set[NGram]().union(*ngrams), passages)
    openings = [_start(text, _OPENING) for _, text in versions]
    openers = _openers(set(filter(str.strip, openings)), passages)

    # Any two files may number their rows alike.
    ids = (item.item_id for item in tested if not item.item_id.isdigit())
    leaks = {item_id: "a passage has its id" for item_id in ids if item_id in passages}
    for (item_id, _), opening, own in zip(versions, openings, ngrams, strict=True):
        if opening in openers:
            leaks.setdefault(item_id, f"{openers[opening]} opens with the same words")
        elif own and (share := len(own & holders.keys()) / len(own)) >= _SHARE:
            most = Counter(sorted(name for ngram in own for name in holders.get(ngram, ()))).most_common(1)[0][0]
            leaks.setdefault(item_id, f"{share:.0%} of its wording is there, most of it in {most}")
    if leaks:
        named = "".join(f"\n  {item_id}: {how}" for item_id, how in sorted(leaks.items())[:10])
        raise MedreproError(
            f"{what} holds {len(leaks)} of the texts under test, or a twin or correction of them, which would give "
            f"their answers away. Take those out of it.{named}"
        )
