"""Sizes, colours and labels that keep a figure legible in a two-column article, and to the colour-blind."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

COLUMN_INCHES, PAGE_INCHES = 3.3, 6.9
# Okabe and Ito's palette, with purple for the yellow that is lost on white. Markers and dashes do the rest.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7B3294", "#000000")
MARKERS, DASHES = "os^Dv<>*Xp8Pdh", ("-", "--", ":", "-.")
GREY = "#999999"
TYPES = ("clean", "closed-set", "open-set")
FONT = "DejaVu Sans"
SETTINGS: dict[Any, Any] = {
    "font.family": FONT,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.labelsize": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    # A dollar sign in a name is a dollar sign.
    "text.parse_math": False,
    # Publishers refuse Type 3 fonts.
    "pdf.fonttype": 42,
}


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    figure: Figure

    @property
    def is_wide(self) -> bool:
        return self.figure.get_figwidth() > COLUMN_INCHES


def look(number: int) -> dict[str, Any]:
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": MARKERS[number % len(MARKERS)],
        "linestyle": DASHES[number // len(COLOURS) % len(DASHES)],
    }


def panels(count: int, *, across: int = 4, height: float = 1.5, **shared: Any) -> tuple[Figure, list[Axes]]:
    """A column wide for as many as fit there, else a page wide."""
    is_narrow = count <= across // 2
    down = -(-count // across)
    size = COLUMN_INCHES if is_narrow else PAGE_INCHES, height * down + 0.6
    figure = Figure(size, layout="constrained")
    across = -(-count // down)
    axes: list[Axes] = list(figure.subplots(down, across, squeeze=False, **shared).flat)
    for spare in range(count, len(axes)):
        axes[spare].remove()
        axes[spare - across].tick_params(labelbottom=True)
    return figure, axes[:count]


def legend(figure: Figure, handles: dict[str, Artist] | dict[str, Any], title: str | None = None) -> None:
    """Above the panels, which keep their height."""
    names = [legible(name, 30) for name in handles]
    inches = 0.55 + 0.065 * max(map(len, names))
    across = max(1, min(len(names), int(figure.get_figwidth() / inches)))
    figure.set_figheight(figure.get_figheight() + 0.17 * (-(-len(names) // across) + bool(title)))
    figure.legend(
        list(handles.values()), names, loc="outside upper center", ncols=across, title=title, columnspacing=1
    )


def titled(axes: Sequence[Axes], titles: Sequence[str]) -> None:
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(legible(title, 22, lines=2))


def legible(name: str, width: int, lines: int = 1) -> str:
    """With code points for the characters that the font lacks, and without its middle if it is too long."""
    known = _characters()
    text = "".join(c if ord(c) in known else f"(U+{ord(c):04X})" for c in " ".join(name.split()))
    if len(text) > (room := width * lines):
        text = f"{text[: room // 2 - 1]}…{text[-room // 2 :]}"
    return textwrap.fill(text, width)


@cache
def _characters() -> dict[int, int]:
    return dict(get_font(findfont(FONT)).get_charmap())
