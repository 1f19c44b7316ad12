"""VASE's distorted images, made only for a call that is not stored, and kept only while a question needs them."""

from collections import Counter
from pathlib import Path

from medrepro.calls.types import Call, Picture
from medrepro.detectors import distortion
from medrepro.files.hashing import digest, seed_from
from medrepro.images import load_image, save_png

# Stored replies know revision 1 by this name, so it must never change.
_FIRST_REVISION = "e8e75a98a38178d587db804dc4c380ea477058d787522bc475c29ccf798a37a2"


class Distortions:
    """A distorted image is named by its original, seed and revision, so finding its stored replies takes no pixels."""

    def __init__(self, folder: Path, seed: int) -> None:
        self._folder, self._seed = folder, seed
        self._revision = _FIRST_REVISION if distortion.REVISION == 1 else distortion.REVISION
        self._recipes: dict[Picture, tuple[Picture, int]] = {}
        self._users = Counter[Picture]()

    def reserve(self, original: Picture, sample: int) -> Picture:
        """Name a distorted image without making it. Questions on one image get the same distortions."""
        seed = seed_from(self._seed, original.digest, sample)
        name = digest("distortion", self._revision, original.digest, seed)
        picture = Picture(name, self._folder / f"{name}.png")
        self._recipes[picture] = original, seed
        self._users[picture] += 1
        return picture

    def prepare(self, call: Call) -> None:
        for picture in call.request.pictures:
            if picture in self._recipes and not picture.path.exists():
                original, seed = self._recipes[picture]
                save_png(distortion.distort(load_image(original.path), seed), picture.path)

    def release(self, pictures: tuple[Picture, ...]) -> None:
        for picture in filter(self._recipes.__contains__, pictures):
            self._users[picture] -= 1
            if not self._users[picture]:
                picture.path.unlink(missing_ok=True)
