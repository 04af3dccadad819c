"""Lists a table of images and labels, or of feature vectors and labels."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .features import FeatureColumns
from .listing import SPLIT_NAMES, Listing, of_files, some_of
from .paths import Finder
from .sheets import Sheet, column_key, read_sheet

# The usual names of each column, the first of which wins if several are there. Every kind of group counts.
USUAL_NAMES = {
    "image": ("image", "image_path", "path", "file", "file_name", "file_path", "image_name", "image_id"),
    "label": ("label", "labels", "class"),
    "split": ("split",),
    "group": (
        *(kind + end for kind in ("group", "patient", "subject", "slide") for end in ("", "s", "id", "ids")),
        *("case_id", "lesion_id"),
    ),
    "true_label": ("true_label", "true_labels"),
}
# A corrected table has this beside the user's own paths, so that it can be read from any folder.
FULL_PATH = "mixnoise_path"
# Text that a spreadsheet would turn into another number or a date. Our files put an apostrophe before it.
FRAGILE = re.compile(r"0[0-9]+|[0-9]{12,}|[0-9]+[eE][+-]?[0-9]+|[0-9]{1,2}[-/][0-9]{1,2}")

Columns = Mapping[str, str]
"""The user's own column name for a role, or `none` to leave that role out."""


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and FRAGILE.fullmatch(cell, 1) else cell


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


def read_table(path: Path, chosen: Columns, images: Path | None = None, *, labelled: bool = True) -> Listing:
    """Relative paths start from `images`, by default the table's folder."""
    sheet = _sheet(path, chosen, labelled)
    positions = {role: columns_for(role, sheet.header, chosen, path) for role in USUAL_NAMES}
    if not labelled:
        positions = {role: found * (role == "image") for role, found in positions.items()}
    if images and not positions["image"]:
        raise ValueError(f"--images: {path} has no image column. Name it with --image-column.")
    if positions["image"] and FULL_PATH in sheet.header:
        positions["full path"] = [sheet.header.index(FULL_PATH)]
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
                column.append(unguarded(cells[position]))
        if numbers:
            numbers.add(place, cells)
        places.append(place)
    if not places:
        raise ValueError(f"{path} has no rows under its header.")

    text["label"] = text["label"] or [[""] * len(places)]
    if numbers:
        vectors, positions["features"] = numbers.result(places, text["label"][0])
    header = [name or f"column {number}" for number, name in enumerate(sheet.header, 1)]
    roles = {role: [header[p] for p in found] for role, found in positions.items()}
    shared: dict[str, Any] = {"remarks": (roles_remark(roles, header),), "group_names": tuple(roles["group"])}
    if numbers:
        names = [f"{path}, row {place}" for place in places]
        columns = tuple(column_key(header[position]) for position in positions["features"])
        written = [f"row {place}" for place in places]
        return Listing(
            names=names,
            written=written,
            features=vectors,
            feature_names=columns,
            **shared,
            **annotations(text),
        )
    files = list(map(Finder(images or path.parent), text["image"][0]))
    if "full path" in text and not images and not all(Path(file).exists() for file in files):
        find = Finder(path.parent)
        files = [find(full) if full else file for file, full in zip(files, text["full path"][0], strict=True)]
    if not any(Path(file).exists() for file in files):
        raise ValueError(
            f"None of the images in {path} exists; the first would be {files[0]}. Name their folder with "
            "--images, or their column with --image-column (`none` for a table of features)."
        )
    # Sorting the table must not change the split.
    rows = sorted(range(len(files)), key=files.__getitem__)
    in_order = {role: [[column[row] for row in rows] for column in found] for role, found in text.items()}
    return of_files(sorted(files), written=in_order["image"][0], **shared, **annotations(in_order))


def _sheet(path: Path, chosen: Columns, labelled: bool) -> Sheet:
    def has(role: str, cells: list[str]) -> bool:
        names = [chosen[role]] if role in chosen else USUAL_NAMES[role]
        return not set(map(column_key, names)).isdisjoint(map(column_key, cells))

    # A title such as "Class, 2024" passes the second test, so that comes last.
    tests: list[Callable[[list[str]], bool]] = [
        lambda cells: has("label", cells) and has("image", cells),
        lambda cells: has("label", cells) and sum(map(bool, cells)) > 1,
    ]
    if not labelled:
        return read_sheet(
            path, [partial(has, "image"), *tests, lambda cells: sum(map(bool, cells)) > 1], "an image column"
        )
    wanted = f"a column '{chosen.get('label', 'label')}' (--label-column names another) and at least one more"
    return read_sheet(path, tests, wanted)


def roles_remark(used: Mapping[str, Sequence[str]], every: Sequence[str]) -> str:
    """Shows a patient or split column that went unrecognised, before it can leak."""
    remark = f"Read {'; '.join(f'{role}: {some_of(names)}' for role, names in used.items() if names)}."
    taken = {name for names in used.values() for name in names}
    if unused := [name for name in every if name not in taken]:
        remark += f" Not used: {some_of(unused, 12)} (see --group-column and --split-column)."
    return remark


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
    if role not in ("true_label", "full path") and not value:
        return f"the {role} is empty. Fill it in, or remove the row."
    if "\n" in value:
        return f"the {role} runs over several lines. Is a quote left open?"
    return None
