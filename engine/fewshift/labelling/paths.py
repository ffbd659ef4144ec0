"""Lists of paths that stay quick at half a million."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import overload

import numpy as np

from fewshift.data.dataset import Ids


class PathList(tuple[str, ...]):
    """Distinct paths, which know where each one is."""

    @cached_property
    def places(self) -> dict[str, int]:
        return {path: place for place, path in enumerate(self)}

    def __contains__(self, path: object) -> bool:
        return path in self.places

    def rows_of(self, paths: Iterable[str]) -> Ids:
        return np.array([self.places[path] for path in paths if path in self], np.int64)


class Chosen(Sequence[str]):
    """Some rows of `PathList`, in an order of their own."""

    def __init__(self, paths: PathList, rows: Ids) -> None:
        self.paths, self.rows = paths, rows

    def __len__(self) -> int:
        return len(self.rows)

    @overload
    def __getitem__(self, place: int) -> str: ...
    @overload
    def __getitem__(self, place: slice) -> "Chosen": ...
    def __getitem__(self, place: int | slice) -> "str | Chosen":
        if isinstance(place, slice):
            return Chosen(self.paths, self.rows[place])
        return self.paths[int(self.rows[place])]

    def without(self, paths: Iterable[str]) -> "Chosen":
        is_kept = np.ones(len(self.paths), bool)
        is_kept[self.paths.rows_of(paths)] = False
        return Chosen(self.paths, self.rows[is_kept[self.rows]])
