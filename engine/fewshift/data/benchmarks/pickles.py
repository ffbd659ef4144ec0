"""Reading pickles and ``.t7`` files as plain data. Nothing that they name is ever imported."""

import pickle
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from fewshift.errors import FewshiftError

_LEGACY_TORCH_HEADERS = 3
_MAX_T7_BYTES = 500_000_000


class _Dtype:
    """Stands in for numpy's own, which also builds object arrays out of raw pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufUS":
            raise pickle.UnpicklingError(f"it holds an array of type {self.dtype}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    """Stands in for an array; `numpy.asarray` gives the real one."""

    def __init__(self, *_: object) -> None:
        self._values: NDArray[Any] = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, is_fortran, content = state[-4:]
        self._values = _from_buffer(content, dtype, shape, "F" if is_fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._values, dtype, copy=copy)


def _from_buffer(content: bytes | str, dtype: _Dtype, shape: Any, order: Any) -> NDArray[Any]:
    raw = _latin1(content) if isinstance(content, str) else content  # Python 2 wrote str.
    return np.frombuffer(raw, dtype.dtype).reshape(shape, order=order)


def _scalar(dtype: _Dtype, content: bytes | str) -> object:
    return _from_buffer(content, dtype, (), "C").item()


def _latin1(text: str, *_: object) -> bytes:
    return text.encode("latin1")


_STAND_INS: dict[tuple[str, str], Callable[..., object]] = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): _latin1,
    ("collections", "OrderedDict"): dict,
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get((module.replace("._core", ".core"), name))
        if stand_in is None:
            raise pickle.UnpicklingError(f"it would run {module}.{name}")
        # A fresh function each time, since a pickle can set attributes on what it is given.
        return lambda *arguments: stand_in(*arguments)


def read_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _load(file, path)


def read_t7(path: Path) -> Any:
    """What ``torch.save`` wrote, in either of its formats, provided that it holds no tensor."""
    with path.open("rb") as file:
        if not zipfile.is_zipfile(path):
            for _ in range(_LEGACY_TORCH_HEADERS):
                _load(file, path)
            return _load(file, path)
        with zipfile.ZipFile(file) as archive:
            for member in archive.infolist():
                if member.filename.endswith("/data.pkl") and member.file_size <= _MAX_T7_BYTES:
                    with archive.open(member) as content:
                        return _load(content, path)
    raise unexpected(path)


def _load(file: IO[bytes], path: Path) -> Any:
    try:
        return _PlainUnpickler(file, encoding="latin1").load()
    except Exception as error:  # A damaged pickle can raise anything.
        raise FewshiftError(
            f"{path} is refused: {error}. Only plain data is read from such files. "
            "Download it again from the data set's authors."
        ) from error


def unexpected(path: Path) -> FewshiftError:
    return FewshiftError(
        f"{path} does not hold what a benchmark file of that name should. Download it again."
    )
