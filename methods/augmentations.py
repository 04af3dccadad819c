"""Strong views by the batch. Pixels are B × C × H × W in [0, 1], and every sample has its own draws."""

import math
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

GREY_FILL = 0.5


def crop_and_jitter(pixels: Tensor, *, smallest_area: float = 0.08) -> Tensor:
    """PLS's view: a random resized crop, colour jitter with probability 0.8, and grey with 0.2."""
    pixels = resized_crop(pixels, smallest_area)
    jittered = _uniform(pixels, 0, 1) < 0.8
    for change in np.random.permutation(4):
        if change == 3:
            pixels = hue(pixels, _uniform(pixels, -0.1, 0.1) * jittered)
        else:
            pixels = (brightness, contrast, saturation)[change](
                pixels, 1 + _uniform(pixels, -0.4, 0.4) * jittered
            )
    return grey(pixels).where(_uniform(pixels, 0, 1) < 0.2, pixels)


def random_operations(pixels: Tensor) -> Tensor:
    """PNP's view: twice, with probability 0.5, one of 15 operations at a level from 1 to 9."""
    pixels, operations = pixels.clone(), list(OPERATIONS.values())
    for _ in range(2):
        # Counts drawn on the host and rows drawn on the device give independent choices without a wait.
        counts = np.random.multinomial(len(pixels), [0.5 / len(operations)] * len(operations) + [0.5])
        *groups, _untouched = torch.randperm(len(pixels), device=pixels.device).split(counts.tolist())
        for operation, rows in zip(operations, groups, strict=True):
            if len(rows):
                levels = torch.randint(1, 10, (len(rows), 1, 1, 1), device=pixels.device) / 9
                pixels[rows] = operation(pixels[rows], levels)
    return pixels


def _uniform(pixels: Tensor, low: float, high: float, count: int = 1) -> Tensor:
    return pixels.new_empty(len(pixels), count, 1, 1).uniform_(low, high)


def _signed(levels: Tensor) -> Tensor:
    return levels.where(torch.rand_like(levels) < 0.5, -levels)


def grey(pixels: Tensor) -> Tensor:
    if pixels.shape[1] != 3:
        return pixels
    red, green, blue = pixels.chunk(3, dim=1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def _blend(base: Tensor, pixels: Tensor, factor: Tensor) -> Tensor:
    return (pixels * factor).addcmul_(base, 1 - factor).clamp_(0, 1)


def brightness(pixels: Tensor, factor: Tensor) -> Tensor:
    return (pixels * factor).clamp_(0, 1)


def contrast(pixels: Tensor, factor: Tensor) -> Tensor:
    return _blend(grey(pixels).mean((1, 2, 3), keepdim=True), pixels, factor)


def saturation(pixels: Tensor, factor: Tensor) -> Tensor:
    return _blend(grey(pixels), pixels, factor)


def sharpness(pixels: Tensor, factor: Tensor) -> Tensor:
    smooth = pixels.clone()
    smooth[..., 1:-1, 1:-1] = (9 * F.avg_pool2d(pixels, 3, stride=1) + 4 * pixels[..., 1:-1, 1:-1]) / 13
    return _blend(smooth, pixels, factor)


def hue(pixels: Tensor, turn: Tensor) -> Tensor:
    """Rotate the HSV hue by a share of the circle."""
    if pixels.shape[1] != 3:
        return pixels
    red, green, blue = pixels.chunk(3, dim=1)
    value = red.maximum(green).maximum(blue)
    chroma = value - red.minimum(green).minimum(blue)
    sixths = torch.where(
        value == red,
        green - blue,
        torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma),
    ) / chroma.clamp_min(1e-8)
    phases = sixths + 6 * turn + torch.arange(5, 0, -2, device=pixels.device).view(3, 1, 1)
    phases -= (phases / 6).floor_().mul_(6)
    return value - chroma * phases.minimum(4 - phases).clamp_(0, 1)


def _moved(pixels: Tensor, **entries: Tensor) -> Tensor:
    """An affine resampling. `entries` replace those of the identity, which are named xx xy x0, yx yy y0."""
    one = pixels.new_ones(len(pixels))
    matrix = {"xx": one, "xy": 0 * one, "x0": 0 * one, "yx": 0 * one, "yy": one, "y0": 0 * one} | entries
    theta = torch.stack([entry.flatten() for entry in matrix.values()], 1).view(-1, 2, 3)
    grid = F.affine_grid(theta, list(pixels.shape), align_corners=False)
    return F.grid_sample(pixels - GREY_FILL, grid, "nearest", "zeros", align_corners=False) + GREY_FILL


def resized_crop(pixels: Tensor, smallest_area: float) -> Tensor:
    """The first of ten drawn boxes that fits, with an aspect ratio from 3/4 to 4/3."""
    area = _uniform(pixels, smallest_area, 1, count=10)
    ratio = _uniform(pixels, math.log(3 / 4), math.log(4 / 3), count=10).exp()
    widths, heights = (area * ratio).sqrt(), (area / ratio).sqrt()
    first = (widths.maximum(heights) <= 1).byte().argmax(1, keepdim=True)
    width, height = (sides.gather(1, first).clamp_max(1) for sides in (widths, heights))
    x0, y0 = ((1 - side) * _uniform(pixels, -1, 1) for side in (width, height))
    across, down = _bicubic(width, x0, pixels.shape[3]), _bicubic(height, y0, pixels.shape[2])
    return (down @ pixels @ across.mT).clamp_(0, 1)


def _bicubic(extent: Tensor, centre: Tensor, side: int) -> Tensor:
    """Each sample's matrix for resampling one axis. Two of them cost far less than a 2-D resampling."""
    steps = torch.arange(side, device=extent.device)
    places = (extent * (steps[:, None] + 0.5) + (centre + 1 - extent) * side / 2) - 0.5
    taps = places.floor() + torch.arange(-1, 3, device=extent.device)
    d = (taps - places).abs()
    # Keys's kernel with a = -0.75, as in torch.
    weights = torch.where(d < 1, (1.25 * d - 2.25) * d * d + 1, -0.75 * (((d - 5) * d + 8) * d - 4))
    return weights.new_zeros(len(extent), 1, side, side).scatter_add_(
        3, taps.clamp(0, side - 1).long(), weights
    )


def _rotate(pixels: Tensor, levels: Tensor) -> Tensor:
    angle = levels * math.radians(30)
    return _moved(pixels, xx=angle.cos(), xy=-angle.sin(), yx=angle.sin(), yy=angle.cos())


def _autocontrast(pixels: Tensor, levels: Tensor) -> Tensor:
    low, high = pixels.amin((2, 3), keepdim=True), pixels.amax((2, 3), keepdim=True)
    return ((pixels - low) / (high - low)).where(high > low, pixels)


def _equalise(pixels: Tensor, levels: Tensor) -> Tensor:
    from torchvision.transforms.v2.functional import equalize

    equalised: Tensor = equalize(pixels.contiguous())
    return equalised


def _posterise(pixels: Tensor, levels: Tensor) -> Tensor:
    step = 2 ** (4 * levels).round()
    return ((pixels * 255).round() / step).floor() * step / 255


def _cutout(pixels: Tensor, levels: Tensor) -> Tensor:
    # The authors cut 20 pixels at level 9 from images of 224 or more.
    reach, positions = levels * 10 / 224, torch.linspace(0, 1, pixels.shape[-1], device=pixels.device)
    across, down = (
        (along - _uniform(pixels, 0, 1)).abs() < reach for along in (positions, positions[:, None])
    )
    return pixels.masked_fill(across & down, GREY_FILL)


OPERATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "invert": lambda pixels, levels: 1 - pixels,
    "autocontrast": _autocontrast,
    "equalise": _equalise,
    "shear x": lambda pixels, levels: _moved(pixels, xy=0.3 * _signed(levels)),
    "shear y": lambda pixels, levels: _moved(pixels, yx=0.3 * _signed(levels)),
    # The image spans 2 in these coordinates.
    "translate x": lambda pixels, levels: _moved(pixels, x0=2 * 0.453 * _signed(levels)),
    "translate y": lambda pixels, levels: _moved(pixels, y0=2 * 0.453 * _signed(levels)),
    "rotate": _rotate,
    "colour": lambda pixels, levels: saturation(pixels, 1 + 0.9 * _signed(levels)),
    "contrast": lambda pixels, levels: contrast(pixels, 1 + 0.9 * _signed(levels)),
    "brightness": lambda pixels, levels: brightness(pixels, 1 + 0.9 * _signed(levels)),
    "sharpness": lambda pixels, levels: sharpness(pixels, 1 + 0.9 * _signed(levels)),
    "posterise": _posterise,
    "solarise": lambda pixels, levels: pixels.where(pixels < (1 - levels) * 256 / 255, 1 - pixels),
    "cutout": _cutout,
}
