"""MIT-States, C-GQA and UT-Zappos, whose photos each show an attribute and an object."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from zipfile import BadZipFile

import xxhash

from fewshift.data.assembly import Entry, Listing
from fewshift.data.benchmarks.catalogue import benchmark_listing
from fewshift.data.benchmarks.pickles import read_t7, unexpected
from fewshift.data.dataset import SPLITS
from fewshift.data.images import find_images, walk_images
from fewshift.data.tables import read_text
from fewshift.jobs import JobContext

_PAPER_CLASSES = {"mit-states": (160, 40, 43), "c-gqa": (120, 30, 31)}
# On C-GQA, these two rules leave exactly the MCD paper's 181 objects and 931 pairs.
_PHOTOS_PER_PAIR = 6
_PAIRS_PER_OBJECT = 2
_MIT_FOLDERS = {"release_dataset", "mit-states", "mit_states"}
_MIT_PAIR = re.compile(r"([a-z]+)[ _](.+)")
_NO_ATTRIBUTE = "adj"
_CGQA_FILE = re.compile(r"\d+-\d+-(.+-.+)\.jpg")
_ZAPPOS_FOLDER = "ut-zap50k-images"
_ZAPPOS_OBJECT = re.compile(r"Boots\.|Shoes\.|Sandals$|Slippers$")


def read_metadata(root: Path, context: JobContext) -> Listing | None:
    """Any of the three, from the ``.t7`` list of the compositional zero-shot papers."""
    files = sorted(root.glob("metadata*.t7"), key=lambda path: ("natural" not in path.name, path))
    if not files:
        return None
    try:
        records = [row for row in read_t7(files[0]) if "NA" not in (row["attr"], row.get("set"))]
        benchmark = _identified(records)
        entries = []
        for record in records:
            context.check()
            label, attribute = record["obj"].replace(".", " "), record["attr"].replace(".", " ")
            entries.append(Entry(_located(root, record), label, attribute))
    except (TypeError, LookupError, AttributeError, BadZipFile) as error:
        raise unexpected(files[0]) from error
    return _split_by_object(benchmark, f"listed in {files[0].name}", entries)


def _identified(records: list[Mapping[str, str]]) -> str:
    if all(_ZAPPOS_OBJECT.match(record["obj"]) for record in records):
        return "ut-zappos"
    if all(_CGQA_FILE.fullmatch(record["image"]) for record in records):
        return "c-gqa"
    in_pairs = (re.match(f"{re.escape(row['attr'])}[ _].*/", row["image"]) for row in records)
    return "mit-states" if all(in_pairs) else ""


def _located(root: Path, record: Mapping[str, str]) -> str:
    found = (path for path in _places(root, record) if path.exists())
    return str(next(found, root / "images" / record["image"]))


def _places(root: Path, record: Mapping[str, str]) -> Iterator[Path]:
    """Where the photo lies after the usual set-up script, and then before it."""
    image = Path(record["image"])
    for images in (root / "images", root / "release_dataset" / "images"):
        yield images / image
        yield images / str(image.parent).replace("_", " ") / image.name
    if original := record.get("_image"):
        for images in (root / "_images", root / _ZAPPOS_FOLDER, root.parent / _ZAPPOS_FOLDER):
            yield images / original
            # The archive escapes the final dot of brands such as "L.A.M.B.".
            yield images / original.replace("./", "%2E/")


def read_mit_folders(root: Path, context: JobContext) -> Listing | None:
    images = root / "images"
    named = root.name.lower() in _MIT_FOLDERS
    if not images.is_dir() or not (named or any(images.glob(f"{_NO_ATTRIBUTE}[ _]*"))):
        return None
    entries: list[Entry] = []
    for names, paths in walk_images(str(images), context):
        if names and paths:
            pair = _MIT_PAIR.fullmatch(names[0])
            if pair is None:
                return None
            attribute = "" if pair[1] == _NO_ATTRIBUTE else pair[1]
            entries += (Entry(path, pair[2], attribute) for path in paths)
    return _split_by_object("mit-states", "images/attribute object/", entries) if entries else None


def read_cgqa_files(root: Path, context: JobContext) -> Listing | None:
    """C-GQA without its metadata. Its pair lists, if present, say which hyphen parts the two."""
    sample = next((root / "images").glob("[0-9]*.jpg"), None)
    if sample is None or not _CGQA_FILE.fullmatch(sample.name):
        return None
    context.progress("Finding photos")
    lines = (read_text(path).splitlines() for path in root.glob("compositional-split*/*_pairs.txt"))
    pairs = {"-".join(words): words for file in lines for words in map(str.split, file)}
    entries = []
    for path in find_images([root / "images"]):
        match = _CGQA_FILE.fullmatch(Path(path).name)
        if match is None:
            return None
        attribute, *label = pairs.get(match[1]) or match[1].split("-", 1)
        entries.append(Entry(path, " ".join(label), attribute))
    # Dates such as 2024-05-my-dog.jpg look the same, but never start with an id this long.
    if not pairs and all(Path(entry.path).name.index("-") <= 4 for entry in entries):
        return None
    return _split_by_object("c-gqa", "images/id-box-attribute-object.jpg", entries)


def _split_by_object(benchmark: str, layout: str, entries: list[Entry]) -> Listing:
    counts = _PAPER_CLASSES.get(benchmark)
    if counts is None:
        return benchmark_listing(benchmark, layout, entries)
    notes = []
    kept = _frequent(entries)
    if len({entry.label for entry in kept}) >= 0.9 * sum(counts):
        notes.append(
            f"To approach the MCD paper's set, {len(entries) - len(kept):,} photos are left out: "
            f"an attribute needs {_PHOTOS_PER_PAIR} photos of an object, "
            f"and an object needs {_PAIRS_PER_OBJECT} such attributes."
        )
        entries = kept
    # Ordered by a hash, so that no library's update changes the split.
    objects = sorted(
        {e.label for e in entries}, key=lambda name: xxhash.xxh3_64_digest(name.encode())
    )
    ends = [round(len(objects) * sum(counts[:place]) / sum(counts)) for place in range(4)]
    parts = [objects[start:end] for start, end in pairwise(ends)]
    if min(map(len, parts)) >= 5:
        split_of = {name: split for split, part in zip(SPLITS, parts, strict=True) for name in part}
        entries = [entry._replace(split=split_of[entry.label]) for entry in entries]
        sizes = "/".join(str(len(part)) for part in parts)
        notes.append(
            f"The MCD paper's class lists are unpublished, so objects are split {sizes} from a "
            "fixed seed. Comparisons with its figures are approximate."
        )
    return benchmark_listing(benchmark, layout, entries, notes)


def _frequent(entries: list[Entry]) -> list[Entry]:
    photos = Counter((entry.label, entry.attribute) for entry in entries if entry.attribute)
    pairs = {pair for pair, count in photos.items() if count >= _PHOTOS_PER_PAIR}
    attributes = Counter(label for label, _ in pairs)
    return [
        entry
        for entry in entries
        if (entry.label, entry.attribute) in pairs and attributes[entry.label] >= _PAIRS_PER_OBJECT
    ]
