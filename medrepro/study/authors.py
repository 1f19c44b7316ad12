"""The prompts of the papers' authors, for the protocols of a study that run as published."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from medrepro.errors import MedreproError
from medrepro.pipeline.authors import Repository
from medrepro.study.downloads import is_pending
from medrepro.study.protocols import protocols_of
from schemas.authors import AuthorsPrompts, PublishedBlock
from schemas.params import Params


def _sources(params: Params) -> Iterator[tuple[str, Repository, str | AuthorsPrompts]]:
    for protocol in protocols_of(params).values():
        block = protocol.block_in(params)
        if protocol.repository and isinstance(block, PublishedBlock) and block.as_published:
            yield protocol.key, protocol.repository, block.as_published


def awaiting_download(params: Params) -> list[str]:
    """Name the blocks whose authors' repository is still to be downloaded."""
    folders = {key: Path(source).expanduser() for key, _, source in _sources(params) if isinstance(source, str)}
    return [key for key, folder in folders.items() if is_pending(params, folder)]


def authors_faults(params: Params) -> Iterator[str]:
    for key, repository, source in _sources(params):
        try:
            if key not in awaiting_download(params):
                repository.prompts(source)
        except MedreproError as error:
            yield f"{key}.as_published: {error}"


def authors_prompts(params: Params) -> dict[str, AuthorsPrompts]:
    """Return the prompts of each block that runs as published. One that `authors_faults` names is left out."""
    found = {}
    for key, repository, source in _sources(params):
        with suppress(MedreproError):
            found[key] = repository.prompts(source)
    return found
