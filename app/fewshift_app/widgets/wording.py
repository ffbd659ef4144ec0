"""Terms that explain themselves, and numbers as people say them."""

from collections.abc import Mapping
from html import escape

from PySide6.QtGui import QKeySequence

TERMS = {
    "attribute shift": "A query differs from its class's supports in an attribute, such as colour, "
    "pattern or state.",
    "episode": "One small task: a few classes, their supports, and queries to classify.",
    "ways": "The number of classes in an episode.",
    "shots": "The number of supports that each class has.",
    "ssa": "Same-attribute accuracy: on queries that have their supports' attribute, such as a "
    "red apple after red apples.",
    "dsa": "Different-attribute accuracy: on queries whose attribute their supports lack, such "
    "as a green apple after red apples.",
    "hm": "The harmonic mean of SSA and DSA. It is high only when both are.",
    "gap": "SSA minus DSA: the points of accuracy that attribute shift costs.",
    "accuracy": "The share of queries that were given their true class.",
    "worst group": "The accuracy of the class and attribute pair whose errors are most surely the "
    "most frequent.",
    "difference": "A model's score minus the baseline's on the same episodes.",
    "additions": "What the model uses that its method's paper does not have.",
    "trained_on": "The data whose training classes the model learned from.",
    "supports": "The example photos that define each class.",
    "queries": "The photos to classify.",
    "strictness": "How like a class a photo must be. Below that it is called unknown.",
    "leave-one-out": "Each support in turn is classified by the others. It flatters if your "
    "supports are more alike than the photos to come.",
    "backbone": "The network that turns each photo into features for the method.",
}


def tip(text: str) -> str:
    """A tooltip that wraps, and that shows markup in ``text`` as text."""
    return f"<qt>{escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def literal(text: str) -> str:
    """For buttons and menus, where an ampersand would mark a shortcut."""
    return text.replace("&", "&&")


def native(keys: str) -> str:
    """A shortcut as this system writes it."""
    return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} hours" if seconds < 172_800 else f"{seconds / 86_400:,.0f} days"


def stage_times(seconds: Mapping[str, float]) -> str:
    return "; ".join(f"{stage}: {duration(time)}" for stage, time in seconds.items())
