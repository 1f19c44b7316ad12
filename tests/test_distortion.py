import numpy as np
import pytest
from PIL import Image

from medrepro.calls.types import Picture
from medrepro.detectors.distortion import add_noise, crop, distort, jitter, rotate, shift
from stages.detection.distortions import Distortions

WHITE = Image.new("RGB", (512, 512), "white")


def draws(step, image, count=40):
    rng = np.random.default_rng(0)
    return [np.asarray(step(image, rng).getchannel(0)) for _ in range(count)]


def test_a_seed_gives_one_image_and_the_input_is_kept():
    image = Image.linear_gradient("L").resize((90, 40))
    before = image.tobytes()
    first, again, other = (distort(image, seed) for seed in (1, 1, 2))
    assert (first.mode, first.size) == ("RGB", (512, 512))
    assert first.tobytes() == again.tobytes() != other.tobytes()
    assert image.tobytes() == before
    assert np.asarray(first)[80:150, 150:350].mean() < 100 < np.asarray(first)[350:420, 150:350].mean()


def test_the_black_border_is_noised_too():
    pixels = np.asarray(distort(WHITE, 0))
    border = pixels[pixels.max(axis=2) < 100]
    assert border.mean() / 255 == pytest.approx(0.07 / np.sqrt(2 * np.pi), abs=0.003)  # a clipped Gaussian's mean


def test_a_crop_keeps_nine_tenths_or_more():
    square = Image.new("L", (512, 512))
    square.paste(255, (128, 128, 384, 384))
    kept = [0.25 / (pixels.mean() / 255) for pixels in draws(crop, square)]
    assert 0.895 < min(kept) < 0.91
    assert max(kept) == 1


def test_rotation_reaches_ten_degrees_and_blends_no_pixels():
    found = draws(rotate, WHITE.convert("L"))
    assert set(np.unique(found[0])) == {0, 255}
    limit = 1 - 2 / (1 + np.sin(np.radians(10)) + np.cos(np.radians(10)))  # of a square, outside its turned copy
    assert 0.9 * limit < max((pixels == 0).mean() for pixels in found) < 1.001 * limit


def test_brightness_scales_the_mean_and_contrast_the_spread():
    found = np.array(draws(jitter, Image.fromarray(np.array([[80, 160]], dtype=np.uint8)), 200))[:, 0].astype(float)
    brightness = found.mean(axis=1) / 120
    contrast = (found[:, 1] - found[:, 0]) / 80 / brightness
    for factors in (brightness, contrast):
        assert (factors.min(), factors.max()) == pytest.approx((0.8, 1.2), abs=0.025)


def test_a_shift_reaches_a_tenth_each_way():
    boxes = np.array([Image.fromarray(pixels).getbbox() for pixels in draws(shift, WHITE)])
    margins = np.abs(boxes - [0, 0, 512, 512]).max(axis=0)
    assert 40 < margins.min() <= margins.max() <= 51


def test_the_noise_has_both_variances():
    values = draws(add_noise, Image.new("RGB", (512, 512), (102,) * 3), 1)[0] / 255
    assert values.mean() == pytest.approx(0.4, abs=0.003)
    assert values.var() == pytest.approx(0.07**2 + 0.4 / 70, rel=0.02)


def test_deep_images_are_refused():
    with pytest.raises(ValueError, match="load_image"):
        distort(Image.new("I;16", (8, 8)), 0)


def test_a_distorted_image_keeps_its_name_until_the_revision_rises(tmp_path, monkeypatch):
    def name():
        return Distortions(tmp_path, 7).reserve(Picture("a" * 64, tmp_path / "x.png"), 3).digest

    stored = "3263c55e44c283b0a1c753bf257ecd341fffc40307d2b4d0edb4d50179753c30"  # as 443fabd named it
    assert name() == stored
    monkeypatch.setattr("medrepro.detectors.distortion.REVISION", 2)
    assert name() != stored
