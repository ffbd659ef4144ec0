"""The few-shot benchmarks as other code bases store them: pickled arrays and JSON lists."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from fewshift.data.archives import unpacked_with
from fewshift.data.assembly import Entry, Listing
from fewshift.data.benchmarks.catalogue import CUB_FOLDER, benchmark_listing, mini_imagenet_ids
from fewshift.data.benchmarks.pickles import read_pickle, unexpected
from fewshift.data.dataset import SPLITS
from fewshift.data.tables import read_text
from fewshift.jobs import JobContext

_PICKLE_NAMES = (
    (
        "miniImageNet_category_split_train_phase_train.pickle",
        "miniImageNet_category_split_val.pickle",
        "miniImageNet_category_split_test.pickle",
    ),
    *(
        tuple(f"{prefix}{split}.pickle" for split in SPLITS)
        for prefix in ("miniImageNet_category_split_", "CIFAR_FS_", "")
    ),
)
_JSON_NAMES = ("base.json", "val.json", "novel.json")
_CIFAR_FS_CLASSES = [64, 16, 20]
_MALFORMED = (TypeError, ValueError, LookupError, AttributeError)


def read_pickles(root: Path, context: JobContext) -> Listing | None:
    """The pickles of rfs and MetaOptNet. Their pixels are written to the cache as PNG files."""
    choices = ([root / name for name in names] for names in _PICKLE_NAMES)
    files = next((files for files in choices if all(map(Path.is_file, files))), None)
    if files is None:
        return None
    entries = []
    for split, file in zip(SPLITS, files, strict=True):
        context.progress(f"Unpacking {file.name}")
        folder = unpacked_with(partial(_unpickle, file, context), file, context)
        for row, label in enumerate(json.loads((folder / "labels.json").read_bytes())):
            # Numbers may start again in each split.
            name = label if isinstance(label, str) else f"{split} {label}"
            entries.append(Entry(str(folder / f"{row}.png"), name, "", split))
    return benchmark_listing(_identified(files[0], entries), "pickled arrays", entries)


def _unpickle(file: Path, context: JobContext, folder: Path) -> None:
    content = read_pickle(file)
    try:
        pixels, labels = np.asarray(content["data"]), np.asarray(content["labels"], int).tolist()
        names = {number: str(name) for name, number in content.get("catname2label", {}).items()}
        fits = pixels.dtype == np.uint8 and pixels.shape[3:] == (3,) and len(pixels) == len(labels)
    except _MALFORMED as error:
        raise unexpected(file) from error
    if not fits:
        raise unexpected(file)
    for row, image in enumerate(pixels):
        if row % 100 == 0:
            context.progress(f"Unpacking {file.name}", row, len(pixels))
        Image.fromarray(image).save(folder / f"{row}.png", compress_level=1)
    (folder / "labels.json").write_text(json.dumps([names.get(n, n) for n in labels]), "utf-8")


def read_json_lists(root: Path, context: JobContext) -> Listing | None:
    """The lists of CloserLookFewShot, which TFH and TFFCN use."""
    files = [root / name for name in _JSON_NAMES]
    if not all(map(Path.is_file, files)):
        return None
    entries: list[Entry] = []
    for split, file in zip(SPLITS, files, strict=True):
        context.check()
        try:
            content = json.loads(read_text(file))
            paths = [PurePosixPath(name.replace("\\", "/")) for name in content["image_names"]]
            names = _class_names(paths, content["image_labels"], content["label_names"])
        except _MALFORMED as error:
            raise unexpected(file) from error
        labelled = zip(_relocated(root, paths), names, strict=True)
        entries += (Entry(path, name, "", split) for path, name in labelled)
    return benchmark_listing(_identified(files[0], entries), "base|val|novel.json", entries)


def _class_names(
    paths: Sequence[PurePosixPath], labels: Sequence[int], names: Sequence[str]
) -> list[str]:
    """``names`` covers either every split's classes, or only this one's in order of label."""
    name_of: Mapping[int, str]
    folder_of = {label: path.parent.name for label, path in zip(labels, paths, strict=True)}
    if len(set(folder_of.values()) & set(names)) == len(folder_of):
        name_of = folder_of
    elif len(names) == len(folder_of):
        name_of = dict(zip(sorted(folder_of), names, strict=True))
    else:
        name_of = dict(enumerate(names))
    return [str(name_of[label]) for label in labels]


def _relocated(root: Path, paths: Sequence[PurePosixPath]) -> list[str]:
    """The lists hold paths of the machine that wrote them; find the same photos near ``root``."""
    bases = (root, root / "images", root / "data", root / "CUB_200_2011" / "images")
    for sample in paths[:20]:
        for start in range(len(sample.parts)):
            for base in bases:
                if base.joinpath(*sample.parts[start:]).is_file():
                    return [str(base.joinpath(*path.parts[start:])) for path in paths]
    return [str(root / path) for path in paths]


def _identified(file: Path, entries: Sequence[Entry]) -> str:
    labels = {entry.label for entry in entries}
    if file.name.startswith("miniImageNet") or labels <= mini_imagenet_ids():
        return "mini-imagenet"
    if all(map(CUB_FOLDER.fullmatch, labels)):
        return "cub"
    counts = [len({entry.label for entry in entries if entry.split == split}) for split in SPLITS]
    # FC100 has the same photos and file names, split 60/20/20.
    is_cifar = "cifar" in f"{file.parent.name} {file.name}".lower() or file.suffix == ".pickle"
    return "cifar-fs" if is_cifar and counts == _CIFAR_FS_CLASSES else ""
