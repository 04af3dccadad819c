"""Small data sets on disk, as a user would have them."""

import numpy as np
from PIL import Image


def pixels(seed, shape=(12, 12, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def save(image, file, **options):
    file.parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, **options)
    return file


def write_images(root, names):
    """A different random image under each name."""
    for number, name in enumerate(names):
        save(pixels(number), root / name)
    return root


def blobs(size=300, classes=3, width=8):
    """Feature vectors that a linear model separates."""
    rng, labels = np.random.default_rng(0), np.arange(size) % classes
    return (4 * np.eye(width)[labels] + rng.standard_normal((size, width))).astype(np.float32), labels
