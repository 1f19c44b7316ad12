"""BM25 over passages in English or Chinese."""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np

HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0002ffff"
_RUN = re.compile(rf"([{HAN}]+)|([^\W_{HAN}]+)")


def terms(text: str) -> list[str]:
    """Split a text into lower-case words, and Chinese into pairs of neighbouring characters."""
    found = []
    for han, word in _RUN.findall(unicodedata.normalize("NFKC", text).casefold()):
        found += [word] if word else [han[at : at + 2] for at in range(max(len(han) - 1, 1))]
    return found


class Index:
    """A search index that ranks passages by Lucene's BM25, with k1 = 1.5 and b = 0.75."""

    def __init__(self, passages: Mapping[str, str]) -> None:
        from bm25s import BM25  # slow to import

        self._ids = sorted(passages)
        corpus = [terms(passages[name]) for name in self._ids]
        self._known = {term for passage in corpus for term in passage}
        self._bm25 = BM25(k1=1.5, b=0.75, method="lucene", dtype="float64")
        if self._known:
            self._bm25.index(corpus, show_progress=False)

    def top(self, query: str, count: int) -> list[str]:
        """Return the ids of the best passages that share a term with the query. Ties are ordered by id."""
        if not (asked := [term for term in terms(query) if term in self._known]):
            return []
        scores = self._bm25.get_scores(asked).round(9)  # a tie must not hang on a machine's last digit
        return [self._ids[at] for at in np.argsort(-scores, kind="stable")[:count] if scores[at] > 0]
