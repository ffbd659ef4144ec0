"""The papers' benchmarks, recognised from their files."""

from pathlib import Path

from fewshift.data.assembly import Listing
from fewshift.data.benchmarks.cifar_fs import read_cifar_fs
from fewshift.jobs import JobContext

_READERS = (read_cifar_fs,)


def read_benchmark(root: Path, context: JobContext) -> Listing | None:
    """The benchmark that lies directly in ``root``, if any."""
    return next(filter(None, (read(root, context) for read in _READERS)), None)
