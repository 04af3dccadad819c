"""Applies a reviewer's corrected table to the samples that it was made from."""

from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

from .listing import Listing
from .sheets import column_key, read_sheet


def corrected(listing: Listing, path: Path) -> Listing:
    """Samples take the table's labels, and those that it does not name are removed."""
    sheet = read_sheet(
        path, [lambda cells: {"image", "label"} <= set(map(column_key, cells))], "image and label"
    )
    image, label = map(list(map(column_key, sheet.header)).index, ("image", "label"))
    names = listing.names if listing.is_of_files else listing.as_written
    known, labels = set(names), {}
    for place, cells in sheet.rows:
        if cells[image] not in known or not cells[label]:
            raise ValueError(
                f"{path}, row {place}: '{cells[image]}' is not in this data set, or has no label."
            )
        labels[cells[image]] = cells[label]
    is_kept, pictures = [name in labels for name in names], listing.pictures

    def kept(column: Any) -> Any:
        return column and list(compress(column, is_kept))

    return replace(
        listing,
        **{name: kept(getattr(listing, name)) for name in ("names", "written", "splits", "true_labels")},
        labels=[labels[name] for name in kept(names)],
        groups=tuple(map(kept, listing.groups)),
        pictures=pictures and (lambda: compress(pictures(), is_kept)),
        features=None if listing.features is None else listing.features[is_kept],
        stamp=listing.stamp + bytes(is_kept).hex(),
        notes=(
            *listing.notes,
            f"A reviewer's corrections apply, and remove {is_kept.count(False):,} samples.",
        ),
    )
