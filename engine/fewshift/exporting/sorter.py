"""Copies a folder's photos into one new folder for each class, and lists them in labels.csv.

The originals are never moved or changed. Keep this file beside its model and its reader. It needs
numpy, pillow and onnxruntime; tifffile and imagecodecs for TIFF and 16-bit PNG; pillow-heif for
HEIC. It is under the MIT licence.
"""

import argparse
import csv
import json
import re
import shutil
import sys
from collections import Counter
from itertools import count
from pathlib import Path

from PIL import Image

from fewshift.data.reader import FORMATS, NOT_READ, Classifier, Unreadable, suffix_of

MODEL = "classifier.onnx"
UNKNOWN, TABLE = "unknown", "labels.csv"
SUFFIXES = {suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS}
SUFFIXES |= {".mpo", ".btf", ".tf8", ".lsm", ".stk", ".heic", ".heif", *NOT_READ}


def photos_in(folder: Path) -> list[Path]:
    found = (path for path in sorted(folder.rglob("*")) if suffix_of(path.name) in SUFFIXES)
    return [
        path
        for path in found
        if path.is_file() and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    ]


def folder_names(labels: list[str]) -> dict[str, str]:
    """Names that every system accepts, that stay inside the target, and that no classes share."""
    names, taken = {"": UNKNOWN}, {UNKNOWN, TABLE}
    for label in labels:
        plain = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", label)[:60].strip(". ") or "_"
        plain = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", plain)
        choices = (f"{plain} ({n})" if n > 1 else plain for n in count(1))
        names[label] = next(name for name in choices if name.casefold() not in taken)
        taken.add(names[label].casefold())
    return names


def copy_into(folder: Path, photo: Path) -> Path:
    folder.mkdir(exist_ok=True)
    choices = (f"{photo.stem} ({n}){photo.suffix}" if n > 1 else photo.name for n in count(1))
    copy = next(folder / name for name in choices if not (folder / name).exists())
    with photo.open("rb") as original, copy.open("xb") as file:
        shutil.copyfileobj(original, file)
    return copy


def as_text(cell: object) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return re.sub(r"^(?='*\s*[=+@-])", "'", str(cell))


def sort(photos: list[Path], target: Path, model: Classifier) -> Counter[str]:
    names = folder_names(json.loads(model.session.get_modelmeta().custom_metadata_map["labels"]))
    counts: Counter[str] = Counter()
    target.mkdir(parents=True, exist_ok=True)
    with (target / TABLE).open("x", -1, "utf-8-sig", "backslashreplace", newline="") as file:
        table = csv.writer(file)
        table.writerow(("path", "class", "confidence", "copy", "problem"))
        for photo in photos:
            try:
                label, confidence, _ = model.classify(photo)
            except (Unreadable, OSError, ModuleNotFoundError) as error:
                print(f"Skipped {photo}: {error}", file=sys.stderr)
                table.writerow(map(as_text, (photo, "", "", "", error)))
                continue
            copy = copy_into(target / names[label or ""], photo)
            table.writerow(map(as_text, (photo, label or "", f"{confidence:.3f}", copy, "")))
            counts[copy.parent.name] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder, searched at any depth")
    parser.add_argument("target", type=Path, help="a new or empty folder")
    arguments, model = parser.parse_args(), Path(__file__).with_name(MODEL)
    source, target = arguments.photos, arguments.target
    if not model.is_file():
        parser.error(f"{model} is missing. Put the model beside this script, under that name.")
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        parser.error(f"{target} is in use. Name a new or empty folder.")
    if not (photos := photos_in(source)):
        parser.error(f"{source} is not a folder with photos. Check the spelling of the path.")
    try:
        counts = sort(photos, target, Classifier(model))
    except OSError as error:
        parser.error(f"{error}. Choose a target that has room and can be written to.")
    print(f"Copied {counts.total()} of {len(photos)} photos. See {target / TABLE}.")


if __name__ == "__main__":
    main()
