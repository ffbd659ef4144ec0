"""CIFAR-FS as its authors distribute it."""

from pathlib import Path

from fewshift.data.assembly import Entry, Listing
from fewshift.data.dataset import SPLITS
from fewshift.data.images import find_images
from fewshift.data.tables import read_text
from fewshift.jobs import JobContext


def read_cifar_fs(root: Path, context: JobContext) -> Listing | None:
    lists = {split: root / "splits" / "bertinetto" / f"{split}.txt" for split in SPLITS}
    if not all(path.is_file() for path in lists.values()):
        return None
    entries: list[Entry] = []
    for split, path in lists.items():
        for name in read_text(path).split():
            context.check()
            entries += (
                Entry(image, name, "", split) for image in find_images([root / "data" / name])
            )
    return Listing("CIFAR-FS folders", entries, name="CIFAR-FS", benchmark="cifar-fs")
