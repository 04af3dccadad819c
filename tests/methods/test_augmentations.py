import numpy as np
import pytest
import torch
from torchvision.transforms.v2 import functional as reference

from mixnoise.methods import augmentations


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    np.random.seed(0)


@pytest.mark.parametrize("name", ["brightness", "contrast", "saturation", "sharpness", "hue"])
def test_colour_changes_match_torchvision_sample_by_sample(name):
    pixels, amounts = torch.rand(3, 3, 9, 9), [-0.4, 0.0, 0.1] if name == "hue" else [0.1, 1.0, 1.9]
    pixels[:, :, 0] = 0.5
    expected = [getattr(reference, f"adjust_{name}")(p, a) for p, a in zip(pixels, amounts, strict=True)]
    changed = getattr(augmentations, name)(pixels, torch.tensor(amounts).view(-1, 1, 1, 1))
    torch.testing.assert_close(changed, torch.stack(expected), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("autocontrast", reference.autocontrast),
        ("posterise", lambda images: reference.posterize(images, 5)),
        ("solarise", lambda images: reference.solarize(images, 86)),
        ("rotate", lambda images: reference.rotate(images, 20, fill=128)),
    ],
)
def test_operations_at_level_6_match_torchvision(name, expected):
    images = torch.randint(20, 200, (2, 3, 16, 16), dtype=torch.uint8)
    changed = augmentations.OPERATIONS[name](images / 255, torch.full((2, 1, 1, 1), 6 / 9))
    torch.testing.assert_close(changed * 255, expected(images).float(), atol=1, rtol=0)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("view", [augmentations.crop_and_jitter, augmentations.random_operations])
def test_views_are_drawn_per_sample_and_stay_in_range(view, channels):
    pixels = torch.rand(1, channels, 16, 16).repeat(400, 1, 1, 1)
    changed = view(pixels)
    assert changed.shape == pixels.shape
    assert 0 <= changed.min() <= changed.max() <= 1
    assert len(changed.unique(dim=0)) > 150


def test_the_shares_of_grey_and_of_untouched_views():
    pixels = torch.rand(4000, 3, 8, 8)
    cropped = augmentations.crop_and_jitter(pixels)
    assert (cropped[:, 0] == cropped[:, 1]).flatten(1).all(1).float().mean() == pytest.approx(0.2, abs=0.03)
    untouched = (augmentations.random_operations(pixels) == pixels).flatten(1).all(1)
    assert 0.25 < untouched.float().mean() < 0.4


def test_crops_cover_the_stated_areas():
    ramp = torch.linspace(0, 1, 32).expand(32, 32)
    crops = augmentations.resized_crop(torch.stack([ramp, ramp.T]).repeat(1000, 1, 1, 1), 0.08)
    areas = (crops.amax((2, 3)) - crops.amin((2, 3))).prod(1)
    assert (areas.min(), areas.max()) == pytest.approx((0.08, 1), abs=0.05)
