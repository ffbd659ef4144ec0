"""Naming a model, without loading it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fewshift.errors import FewshiftError
from fewshift.words.lookup import Words

RECIPES = ("quick", "paper")
PRECISIONS = ("auto", "float", "fp32", "int8")
DEFAULT_METHOD = "protonet"
OWN_METHOD = "auto"
"""The default for a user's own photos."""


@dataclass(frozen=True)
class ModelSpec:
    """A method with its settings, or a saved run. Empty values take their defaults."""

    method: str = ""
    run: str = ""
    backbone: str = ""
    settings: Mapping[str, object] = field(default_factory=dict)
    """The method's parameters and, under the Paper recipe, the recipe's."""
    recipe: str = "quick"
    words: Words = field(default_factory=Words)
    device: str = "auto"
    precision: str = "auto"
    """Of the backbone. ``auto`` is the device's fastest floating point."""
    robust_to: tuple[str, ...] = ()
    """The everyday changes that a classifier of photos is also taught. Episodes ignore them."""

    def __post_init__(self) -> None:
        if self.recipe not in RECIPES:
            raise FewshiftError(f"The recipe must be quick or paper, not {self.recipe!r}.")
        if self.precision not in PRECISIONS:
            raise FewshiftError(
                f"The precision must be auto, float, fp32 or int8, not {self.precision!r}."
            )
