"""A measured figure, with its target."""

from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    value: float
    target: str = ""
    detail: str = ""
