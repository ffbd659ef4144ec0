"""Settings declared once, as dataclass fields, for forms, ``--set`` and run files alike."""

import dataclasses
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from fewshift.errors import FewshiftError

Value = bool | int | float | str
V = TypeVar("V", bool, int, float, str)

_TRUTH = {"true": True, "yes": True, "on": True, "1": True}
_TRUTH |= {"false": False, "no": False, "off": False, "0": False}


@dataclass(frozen=True)
class Field:
    """One setting. Its type is the type of its default."""

    name: str
    default: Value
    label: str
    help: str
    low: float = 0
    high: float = 1e9
    choices: tuple[str, ...] = ()
    advanced: bool = False
    addition: bool = False
    """Whether this switches on something that the method's paper does not have."""
    after_training: bool = False
    """Whether a trained run may be scored under another value."""
    is_recent: bool = False
    """Whether runs were stored before this switch existed. They score with it off."""
    zero: str = ""
    """What a form shows in place of 0, where that has a meaning of its own."""

    def parse(self, given: object) -> Value:
        text = str(given).strip()
        if isinstance(self.default, bool):
            if text.lower() not in _TRUTH:
                raise FewshiftError(f"{self.name} must be true or false, not {text!r}.")
            return _TRUTH[text.lower()]
        if isinstance(self.default, str):
            if self.choices and text not in self.choices:
                raise FewshiftError(
                    f"{self.name} must be one of {', '.join(self.choices)}, not {text!r}."
                )
            return text
        whole = isinstance(self.default, int)
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not self.low <= number <= self.high or (whole and not number.is_integer()):
            kind = "a whole number" if whole else "a number"
            raise FewshiftError(
                f"{self.name} must be {kind} from {self.low:,.10g} to {self.high:,.10g}, "
                f"not {text!r}."
            )
        return int(number) if whole else number


def check_names(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise FewshiftError(
                f"There is no setting named {name!r} here. Choose from: {', '.join(known)}."
            )


def param(default: V, label: str, help: str, **rules: Any) -> V:
    """Declare a field of a `Params` class; ``rules`` are the optional parts of `Field`."""
    return dataclasses.field(default=default, metadata={"label": label, "help": help, **rules})


@dataclass(frozen=True)
class Params:
    """Base of every settings class. A subclass may restate a field with only a new default."""

    @classmethod
    def fields(cls) -> tuple[Field, ...]:
        declared = {
            field.name: field.metadata
            for parent in reversed(cls.__mro__)
            if dataclasses.is_dataclass(parent)
            for field in dataclasses.fields(parent)
            if field.metadata
        }
        return tuple(Field(name, getattr(cls, name), **rules) for name, rules in declared.items())

    def updated(self, settings: Mapping[str, object]) -> Self:
        """Return a copy with ``settings`` applied, each parsed and checked."""
        known = {field.name: field for field in self.fields()}
        check_names(settings, known)
        changes: dict[str, Any] = {name: known[name].parse(v) for name, v in settings.items()}
        return dataclasses.replace(self, **changes)

    @classmethod
    def recorded(cls, settings: Mapping[str, object]) -> Self:
        """The settings of a stored run."""
        earlier = {field.name: False for field in cls.fields() if field.is_recent}
        return cls().updated(earlier | dict(settings))

    def as_dict(self) -> dict[str, Value]:
        return dataclasses.asdict(self)
