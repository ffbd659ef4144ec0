"""Exports of annotation tools. They are data sets where no photo shows more than one class."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import msgspec
import yaml

from fewshift.data.assembly import Entry, Listing
from fewshift.data.dataset import Skipped
from fewshift.data.images import has_image_suffix
from fewshift.data.manifest import several_classes, uploaded_names
from fewshift.data.names import split_in
from fewshift.data.tables import read_text
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext

_YOLO_LINE = re.compile(rb"\s*\d+(?:[ \t]+[-+.\deE]+){4,}\s*")
_YOLO_NAME_FILES = {"classes.txt", "obj.names", "classes.names", "_darknet.labels"}
_MALFORMED = (msgspec.DecodeError, LookupError, TypeError, AttributeError, ValueError)


class _Mark(NamedTuple):
    """What one file says of one photo."""

    file: Path
    photo: str
    classes: set[str]


def read_annotations(
    root: Path, photos: Sequence[str], files: Sequence[Path], context: JobContext
) -> Listing | None:
    by_format: dict[str, list[_Mark]] = defaultdict(list)
    for file in files:
        context.check()
        title, marks = marks_in(file)
        by_format[title] += marks
    for title in ("COCO", "Label Studio", "Pascal VOC", "YOLO"):
        marks = _yolo(photos, files, context) if title == "YOLO" else by_format[title]
        if marks:
            return _listing(title, root, photos, marks)
    return None


def marks_in(file: Path) -> tuple[str, list[_Mark]]:
    """A file's format and marks. A file of any other kind has neither."""
    with suppress(ElementTree.ParseError, *_MALFORMED):
        if file.suffix.lower() == ".xml":
            return "Pascal VOC", [*_voc(file)]
        if file.suffix.lower() == ".json":
            content = msgspec.json.decode(file.read_text("utf-8-sig"))
            if isinstance(content, dict):
                return "COCO", [*_coco(file, content)]
            return "Label Studio", [*_label_studio(file, content)]
    return "", []


def _listing(title: str, root: Path, photos: Sequence[str], marks: Iterable[_Mark]) -> Listing:
    by_name: dict[str, list[Path]] = defaultdict(list)
    for photo in map(Path, photos):
        for name in {photo.name, photo.stem}:
            by_name[name].append(photo)
    classes: dict[Path, set[str]] = defaultdict(set)
    skipped = []
    for mark in marks:
        if found := _located(root, mark, by_name):
            classes[found] |= mark.classes
        else:
            skipped.append(Skipped(mark.photo, f"{mark.file.name} names no one photo by it"))
    entries: list[Entry] = []
    for photo, names in classes.items():
        if len(names) > 1:
            raise several_classes(f"{root} is a {title} export", photo.name, names)
        split = split_in(str(photo.parent.relative_to(root)))
        entries += (Entry(str(photo), name, "", split) for name in names)
    if not entries:
        raise FewshiftError(
            f"{root} is a {title} export, but gives none of the photos in it a class. Open a "
            "folder that holds both the export and its photos, or put each class in its own folder."
        )
    labelled = {entry.path for entry in entries}
    return Listing(title, entries, skipped, unlabelled=[p for p in photos if p not in labelled])


def _located(root: Path, mark: _Mark, by_name: Mapping[str, list[Path]]) -> Path | None:
    """Exports keep another machine's paths, so the name decides, and folders settle a tie."""
    written = Path(mark.photo.replace("\\", "/"))
    names = uploaded_names(mark.photo) or [written.name]
    found = next((by_name[name] for name in names if name in by_name), [])
    split = split_in(str(mark.file.relative_to(root)))
    for narrowed in (
        [photo for photo in found if photo.parts[-len(written.parts) :] == written.parts],
        [photo for photo in found if photo.parent == mark.file.parent],
        [photo for photo in found if split_in(str(photo.parent.relative_to(root))) == split],
    ):
        found = [photo for photo in found if photo in narrowed] or found
    return found[0] if len(found) == 1 else None


def _coco(file: Path, content: Any) -> Iterator[_Mark]:
    names = {category["id"]: str(category["name"]) for category in content["categories"]}
    classes = defaultdict(set)
    for annotation in content.get("annotations", ()):
        classes[annotation["image_id"]].add(names[annotation["category_id"]])
    for image in content["images"]:
        yield _Mark(file, str(image["file_name"]), classes[image["id"]])


def _label_studio(file: Path, tasks: Any) -> Iterator[_Mark]:
    """Its full JSON, or JSON-MIN, which has each answer beside the photo's address."""
    for task in tasks:
        if "annotation_id" in task:
            data = task
            answers = [task.get("choice"), task.get("label")]
            values = [value for a in answers for value in (a if isinstance(a, list) else [a])]
        else:
            data = task["data"]
            kept = (note for note in task["annotations"] if not note.get("was_cancelled"))
            values = [result.get("value") for note in kept for result in note["result"]]
        classes = {name for value in values for name in _chosen(value)}
        for photo in data.values():
            if isinstance(photo, str) and has_image_suffix(photo):
                yield _Mark(file, photo, classes)
                break


def _chosen(value: Any) -> list[str]:
    if isinstance(value, dict):
        lists = (names for key, names in value.items() if key.endswith(("choices", "labels")))
        return [str(name) for names in lists for name in names]
    return [] if value is None else [str(value)]


def _voc(file: Path) -> Iterator[_Mark]:
    record = ElementTree.parse(file).getroot()
    if record.tag == "annotation":
        # The file's own name outlasts renaming, which the filename inside it seldom does.
        names = {(name.text or "").strip() for name in record.iterfind("object/name")}
        yield _Mark(file, file.stem, names - {""})


def _yolo(photos: Sequence[str], files: Sequence[Path], context: JobContext) -> list[_Mark]:
    present = set(files)
    boxes = {}
    for photo in photos:
        context.check()
        beside = Path(photo).with_suffix(".txt")
        before, images, after = beside.as_posix().rpartition("/images/")
        apart = Path(f"{before}/labels/{after}") if images else beside
        if file := next((path for path in (apart, beside) if path in present), None):
            lines = file.read_bytes().splitlines()
            boxes[photo] = file, [line for line in lines if line.strip()]
    if not any(_YOLO_LINE.fullmatch(line) for _, lines in boxes.values() for line in lines):
        return []
    names = _yolo_names(files)
    marks = []
    for photo, (file, lines) in boxes.items():
        numbers = {line.split()[0].decode(errors="replace") for line in lines}
        if unnamed := numbers - names.keys():
            raise FewshiftError(
                f"{file} is a YOLO label file, but nothing names its class {min(unnamed)}. "
                "Open the folder that also holds data.yaml or classes.txt, or add one."
            )
        marks.append(_Mark(file, photo, {names[number] for number in numbers}))
    return marks


def _yolo_names(files: Sequence[Path]) -> dict[str, str]:
    for file in files:
        names = None
        if file.name.lower() in _YOLO_NAME_FILES:
            names = read_text(file).strip().splitlines()
        elif file.suffix.lower() in {".yaml", ".yml"}:
            with suppress(yaml.YAMLError, AttributeError):
                # This loader makes only text, so the classes "no" and "007" stay as written.
                names = yaml.load(read_text(file), yaml.BaseLoader).get("names")
        if isinstance(names, list | dict):
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {str(number): str(name) for number, name in pairs}
    return {}
