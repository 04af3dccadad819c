"""The digits that come with scikit-learn."""

import hashlib

import numpy as np

from ..description import Description, Reading
from ..listing import Listing


def _digits(reading: Reading) -> Listing:
    from sklearn.datasets import load_digits

    digits = load_digits()
    pixels = (digits.images * 255 / 16).round().astype(np.uint8)
    return Listing(
        names=[f"digits[{row}]" for row in range(len(pixels))],
        labels=list(map(str, digits.target)),
        pictures=pixels.__iter__,
        stamp=hashlib.sha256(pixels.tobytes()).hexdigest(),
        is_grey=True,
    )


SETS = {
    "digits": Description(
        "1,797 handwritten digits of 8 × 8 pixels, from scikit-learn (Alpaydin and Kaynak 1998)",
        _digits,
        takes=(),
        open_classes=tuple("789"),
        flips="none",
        fingerprint="0e0b01ba6ac214ef",
        preset="demo",
    )
}
