"""Lists a table of images and labels, or of feature vectors and labels."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .features import FeatureColumns
from .listing import SPLIT_NAMES, Listing, of_files, some_of
from .paths import Finder
from .sheets import column_key, read_sheet

# The usual names of each column, the first of which wins if several are there. Every kind of group counts.
USUAL_NAMES = {
    "image": ("image", "image_path", "path", "file", "file_name", "file_path", "image_name", "image_id"),
    "label": ("label", "labels", "class"),
    "split": ("split",),
    "group": ("group", "groups", "group_id", "patient", "patient_id", "slide", "slide_id"),
    "true_label": ("true_label", "true_labels"),
}

Columns = Mapping[str, str]
"""The user's own column name for a role, or `none` to leave that role out."""


def option_of(role: str) -> str:
    return f"--{role.replace('_', '-')}-column"


def columns_for(role: str, header: Sequence[str], chosen: Columns, path: Path) -> list[int]:
    """The positions of the columns that play `role`: at most one, except for groups."""
    keys = list(map(column_key, header))
    if role not in chosen:
        taken = set(map(column_key, chosen.values()))
        wanted = [key for key in map(column_key, USUAL_NAMES[role]) if key in keys and key not in taken]
    elif (key := column_key(chosen[role])) in keys:
        wanted = [key]
    elif key == "none":
        return []
    else:
        raise ValueError(f"{option_of(role)}: {path} has no '{chosen[role]}'. It has {some_of(header, 12)}.")
    if role != "group" and len(wanted) > 1 and wanted[0] != column_key(role):
        raise ValueError(f"{path} has both {wanted[0]} and {wanted[1]}. Choose one with {option_of(role)}.")
    wanted = wanted if role == "group" else wanted[:1]
    if twice := [key for key in wanted if keys.count(key) > 1]:
        raise ValueError(f"{path} has two columns called '{twice[0]}'. Rename one.")
    return list(map(keys.index, wanted))


def read_table(path: Path, chosen: Columns, images: Path | None = None) -> Listing:
    """Relative paths start from `images`, by default the table's folder."""
    text, places, features = read_columns(path, chosen)
    rows = list(range(len(places)))
    if features is None:
        find = Finder(images or path.parent)
        files = [find(written) for written in text["image"][0]]
        if not any(Path(file).exists() for file in files):
            raise ValueError(
                f"None of the images in {path} exists; the first would be {files[0]}. "
                "Name their folder with --images, or their column with --image-column."
            )
        # Sorting the table must not change the split.
        rows.sort(key=files.__getitem__)
    shared = annotations({role: [[c[row] for row in rows] for c in found] for role, found in text.items()})
    if features is None:
        return of_files([files[row] for row in rows], **shared)
    vectors, unused = features
    remarks = (f"These columns are not features: {some_of(unused)}.",) if unused else ()
    return Listing(names=[f"{path}, row {n}" for n in places], features=vectors, remarks=remarks, **shared)


def annotations(text: Mapping[str, Sequence[Sequence[str]]]) -> dict[str, Any]:
    """A listing's fields, from the columns of each role."""
    return {
        "labels": text["label"][0],
        "splits": [SPLIT_NAMES[name.casefold()] for name in text["split"][0]] if text["split"] else None,
        "groups": tuple(text["group"]),
        "true_labels": text["true_label"][0] if text["true_label"] else None,
    }


def problem_with(role: str, value: str) -> str | None:
    if role == "split" and value.casefold() not in SPLIT_NAMES:
        return f"the split is '{value}'. Write train, val or test, or pass --split-column none."
    if role != "true_label" and not value:
        return f"the {role} is empty. Fill it in, or remove the row."
    if "\n" in value:
        return f"the {role} runs over several lines. Is a quote left open?"
    return None


def read_columns(
    path: Path, chosen: Columns
) -> tuple[dict[str, list[list[str]]], list[int], tuple[NDArray[np.float32], list[str]] | None]:
    """Each role's columns, the row numbers and, without images, the features and the columns left out."""
    labels = {column_key(name) for name in ([chosen["label"]] if "label" in chosen else USUAL_NAMES["label"])}
    sheet = read_sheet(
        path,
        lambda cells: sum(map(bool, cells)) > 1 and not labels.isdisjoint(map(column_key, cells)),
        f"a column '{chosen.get('label', 'label')}' (--label-column names another) and at least one more",
    )
    positions = {role: columns_for(role, sheet.header, chosen, path) for role in USUAL_NAMES}
    used = {position for found in positions.values() for position in found}
    reserved = {column_key(name) for names in USUAL_NAMES.values() for name in names}
    numbers = None if positions["image"] else FeatureColumns(path, sheet.header, used, reserved)
    text: dict[str, list[list[str]]] = {role: [[] for _ in found] for role, found in positions.items()}
    places = []
    for place, cells in sheet.rows:
        for role, found in positions.items():
            for position, column in zip(found, text[role], strict=True):
                if problem := problem_with(role, cells[position]):
                    raise ValueError(f"{path}, row {place}: {problem}")
                column.append(cells[position])
        if numbers:
            numbers.add(place, cells)
        places.append(place)
    if not places:
        raise ValueError(f"{path} has no rows under its header.")
    return text, places, numbers.result(places) if numbers else None
