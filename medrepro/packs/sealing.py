"""Encryption under a key that only a holder of the same data set can make.

AES-SIV needs no random nonce, so the same study still gives the same bytes.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from pathlib import Path, PurePosixPath

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESSIV
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from medrepro.errors import MedreproError
from medrepro.packs.archive import chunks
from medrepro.study.settings import wanted_links
from schemas import pack as layout
from schemas.data import read_items
from schemas.params import Params

_PIECE, _TAG = 1 << 20, 16  # bytes; part of the format


def quoted_in(member: str, params: Params) -> tuple[str, ...]:
    """Name the data sets whose rows a member may hold: its own, and the one that its model was trained on, if any."""
    kind, *parts = PurePosixPath(member).parts
    if kind == layout.RUNS:
        dataset, model = parts[1:3]
    else:
        dataset, place = parts[:2]
        model = next((link.replies_of or "" for link in wanted_links(params) if link.place.name == place), "")
    return tuple(dict.fromkeys([dataset, params.trained_on.get(model, dataset)]))


class Seal:
    def __init__(self, data: Sequence[Path], salt: str) -> None:
        """The items name their images by the pixels' hash. The content hash is public, and so is not used."""
        items = b"".join(json.dumps(read_items(folder).to_dicts(), sort_keys=True).encode() for folder in data)
        self._cipher = AESSIV(HKDF(SHA256(), 64, bytes.fromhex(salt), b"medrepro pack 1").derive(items))

    def sealed(self, file: Path, name: str) -> Iterator[bytes]:
        return (self._cipher.encrypt(piece, place) for piece, place in _placed(file, name, _PIECE))

    def opened(self, file: Path, name: str) -> Iterator[bytes]:
        try:
            yield from (self._cipher.decrypt(piece, place) for piece, place in _placed(file, name, _PIECE + _TAG))
        except InvalidTag as error:
            raise MedreproError(f"Your data does not open {name}: it was altered. Ask for a new copy.") from error


def _placed(file: Path, name: str, size: int) -> Iterator[tuple[bytes, list[bytes]]]:
    """Yield each piece of a file with what binds it to its place, so that none can be moved or cut off."""
    for number, (piece, following) in enumerate(pairwise(chain(chunks(file, size), [b""]))):
        yield piece, [name.encode(), str(number).encode(), b"more" if following else b"last"]
