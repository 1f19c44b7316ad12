"""A corpus of studies, searched by BM25 over their passages."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from medrepro.retrieval import Index
from stages.agents.loop import Step

TOP, LONGEST_QUERY, LONGEST_ID = 5, 160, 20
_IN_BRACKETS = re.compile(r"(?i)(?:pmid|study|passage)?[\s:]*+((?:\[[^\[\]]*+\][\s,;]*+)++)")


class Library:
    def __init__(self, corpus: Iterable[Mapping[str, Any]]) -> None:
        """Index the rows of a `Corpus` table, which must be in their stored order."""
        self.passages: dict[str, str] = {}
        self.study_of: dict[str, str] = {}
        self.studies = defaultdict[str, list[str]](list)
        for row in corpus:
            name = f"{row['study']}-{row['position']}"
            self.passages[name], self.study_of[name] = row["text"], row["study"]
            self.studies[row["study"]].append(name)
        self._by_case = {name.casefold(): name for name in (*self.passages, *self.studies)}
        self._index = Index(self.passages)

    def search(self, query: str, without: str | None = None) -> list[str]:
        """Return the ids of the best passages, leaving out those of the study `without`."""
        hidden = self.studies.get(without or "", [])
        return [name for name in self._index.top(query, TOP + len(hidden)) if name not in hidden][:TOP]

    def named(self, cited: str) -> set[str]:
        """Return the ids in one citation, ignoring case and any text that was copied after their brackets."""
        listed = found[1] if (found := _IN_BRACKETS.match(cited)) else cited
        names = [bare_id(part).rstrip(".") or part.strip() for part in re.split(r"[,;\[\]]", listed)]
        if any(len(name.split()) > 1 for name in names):  # prose, which is one citation of nothing that was shown
            return {cited}
        return {self._by_case.get(name.casefold(), name) for name in names} - {""}

    def text(self, study: str) -> str:
        return "\n".join(self.passages[name] for name in self.studies.get(study, []))


def listing(found: list[tuple[str, str]]) -> Step:
    lines = "\n".join(f"[{name}] {text}" for name, text in found)
    return Step("ok", lines or "Nothing matches.", shown=tuple(name for name, _ in found))


def bare_id(cited: str) -> str:
    """Strip an id of the brackets that it was shown in, and of a word such as "PMID" before it."""
    return re.sub(r"(?i)^(?:pmid|study|passage)\b\W*", "", cited.strip("[] \n"))
