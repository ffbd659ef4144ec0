"""miniImageNet, CUB and CIFAR-FS as folders of photos."""

from pathlib import Path

from fewshift.data.assembly import Entry, Listing
from fewshift.data.benchmarks.catalogue import (
    CUB_FOLDER,
    WORDNET_ID,
    benchmark_listing,
    mini_imagenet_ids,
)
from fewshift.data.dataset import SPLITS
from fewshift.data.images import find_images, walk_images
from fewshift.data.manifest import read_manifest
from fewshift.data.tables import read_text
from fewshift.jobs import JobContext

# Ravi and Larochelle's split. The other 64 classes train.
_MINI_HELD_OUT = {
    "val": "n01855672 n02091244 n02114548 n02138441 n02174001 n02950826 n02971356 n02981792 "
    "n03075370 n03417042 n03535780 n03584254 n03770439 n03773504 n03980874 n09256479",
    "test": "n01930112 n01981276 n02099601 n02110063 n02110341 n02116738 n02129165 n02219486 "
    "n02443484 n02871525 n03127925 n03146219 n03272010 n03544143 n03775546 n04146614 "
    "n04149813 n04418357 n04522168 n07613480",
}
_CUB_CYCLE = ("train", "val", "train", "test")


def read_cifar_fs(root: Path, context: JobContext) -> Listing | None:
    lists = {split: root / "splits" / "bertinetto" / f"{split}.txt" for split in SPLITS}
    if not all(path.is_file() for path in lists.values()):
        return None
    entries: list[Entry] = []
    for split, path in lists.items():
        for name in read_text(path).split():
            context.check()
            images = find_images([root / "data" / name])
            entries += (Entry(image, name, "", split) for image in images)
    return benchmark_listing("cifar-fs", "data/class/ with split lists", entries)


def read_cub(root: Path, context: JobContext) -> Listing | None:
    images = root / "images"
    is_cub = root.name == "CUB_200_2011" or (images / "001.Black_footed_Albatross").is_dir()
    if not (is_cub and images.is_dir()):
        return None
    entries: list[Entry] = []
    for names, paths in walk_images(str(images), context):
        if names and (bird := CUB_FOLDER.fullmatch(names[0])):
            # By number, so that a missing folder moves no other class to another split.
            split = _CUB_CYCLE[(int(bird[1]) - 1) % len(_CUB_CYCLE)]
            entries += (Entry(path, names[0], "", split) for path in paths)
    return benchmark_listing("cub", "images/class/", entries) if entries else None


def read_mini_imagenet_lists(root: Path, context: JobContext) -> Listing | None:
    lists = {split: root / f"{split}.csv" for split in SPLITS}
    if not all(map(_lists_wordnet_ids, lists.values())) or any(root.glob("*/n[0-9]*/")):
        return None
    entries = [
        entry._replace(split=split)
        for split, path in lists.items()
        for entry in read_manifest(path, {}, context).entries
    ]
    is_mini = {entry.label for entry in entries} <= mini_imagenet_ids()
    benchmark = "mini-imagenet" if is_mini else ""
    return benchmark_listing(benchmark, "images/ with split lists", entries)


def _lists_wordnet_ids(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        _, first_row = file.readline(1000), file.readline(1000)
    return bool(WORDNET_ID.fullmatch(first_row.strip().rpartition(",")[2]))


def read_mini_imagenet_folders(root: Path, context: JobContext) -> Listing | None:
    """One folder per WordNet ID. Copies that are split by image get the published split back."""
    parents = (root, *(root / name for name in (*SPLITS, "images")))
    folders = [path for parent in parents for path in sorted(parent.glob("n[0-9]*/"))]
    if not folders or {folder.name for folder in folders} != mini_imagenet_ids():
        return None
    split_of = {name: split for split, names in _MINI_HELD_OUT.items() for name in names.split()}
    entries: list[Entry] = []
    for folder in folders:
        context.check()
        split = split_of.get(folder.name, "train")
        entries += (Entry(path, folder.name, "", split) for path in find_images([folder]))
    note = "Classes follow Ravi and Larochelle's 64/16/20 split, whatever folder holds them."
    return benchmark_listing("mini-imagenet", "WordNet ID folders", entries, [note])
