"""Published data sets, recognised from their files."""

from pathlib import Path

from fewshift.data.assembly import Listing
from fewshift.data.benchmarks import compositional, few_shot, grocery, repackaged
from fewshift.jobs import JobContext

BENCHMARK_SUFFIXES = (".t7", ".pickle", ".json")
"""Opening such a file opens the benchmark around it."""

# Lists come before folders, since they settle what the folders leave open.
_READERS = (
    compositional.read_metadata,
    repackaged.read_json_lists,
    few_shot.read_cifar_fs,
    few_shot.read_mini_imagenet_lists,
    few_shot.read_mini_imagenet_folders,
    few_shot.read_cub,
    compositional.read_mit_folders,
    compositional.read_cgqa_files,
    repackaged.read_pickles,
    grocery.read_grocery,
)
_ARCHIVE_ROOTS = ("CUB_200_2011", "release_dataset", "dataset")


def read_benchmark(folder: Path, context: JobContext) -> Listing | None:
    """The published data set in ``folder``, if any."""
    roots = [folder, *filter(Path.is_dir, (folder / name for name in _ARCHIVE_ROOTS))]
    return next(filter(None, (read(root, context) for root in roots for read in _READERS)), None)
