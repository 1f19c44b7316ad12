"""The image distortion of VASE. Each step does what torchvision's transform does to a Pillow image."""

import math

import numpy as np
from PIL import Image, ImageEnhance

# It enters the key of every reply to a distorted image. Raise it when a change here gives other pixels for a seed.
REVISION = 1
SIDE = 512

_CROP_AREA = (0.9, 1.0)
_CROP_LOG_ASPECT = (math.log(3 / 4), math.log(4 / 3))
_CROP_TRIES = 10
_DEGREES = 10
_JITTER = (0.8, 1.2)
_SHIFT = 0.1
_SIGMA = 0.07
_PHOTONS = 70


def distort(image: Image.Image, seed: int) -> Image.Image:
    """A 512 x 512 RGB copy of an 8-bit image: cropped, turned, jittered, shifted and noised as the seed decides."""
    if image.mode.startswith(("I", "F")):  # converting it would clip it to white
        raise ValueError(f"cannot distort an image of mode {image.mode}; open it with medrepro.load_image")
    rng = np.random.default_rng(seed)
    image = _resize(image.convert("RGB"))
    for step in (crop, rotate, jitter, shift, add_noise):
        image = step(image, rng)
    return image


def crop(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """If no drawn box fits the square, which is so about once in seven times, all of it is kept."""
    for _ in range(_CROP_TRIES):
        area = SIDE * SIDE * rng.uniform(*_CROP_AREA)
        aspect = math.exp(rng.uniform(*_CROP_LOG_ASPECT))
        width, height = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if width <= SIDE and height <= SIDE:
            top, left = (int(rng.integers(SIDE - length + 1)) for length in (height, width))
            return _resize(image.crop((left, top, left + width, top + height)))
    return image


def rotate(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    return image.rotate(rng.uniform(-_DEGREES, _DEGREES), Image.Resampling.NEAREST)


def jitter(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Brightness (a blend with black) and contrast (a blend with the mean grey), in random order."""
    enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast)
    for index in rng.permutation(2).tolist():
        image = enhancers[index](image).enhance(rng.uniform(*_JITTER))
    return image


def shift(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """By whole pixels, leaving black behind."""
    across, down = (round(rng.uniform(-_SHIFT, _SHIFT) * SIDE) for _ in range(2))
    moved = Image.new("RGB", image.size)
    moved.paste(image, (across, down))
    return moved


def add_noise(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Gaussian noise and then shot noise, drawn for each channel apart. The return to 8 bits rounds down."""
    values = np.asarray(image) / 255
    values = (values + rng.normal(0, _SIGMA, values.shape)).clip(0, 1)
    photons = rng.poisson(values * _PHOTONS).clip(max=_PHOTONS)
    return Image.fromarray((photons * 255 // _PHOTONS).astype(np.uint8))


def _resize(image: Image.Image) -> Image.Image:
    return image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)
