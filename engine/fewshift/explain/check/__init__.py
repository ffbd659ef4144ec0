"""How good a classifier is, what breaks it, and what its examples lack. See docs/checking.md."""

from dataclasses import dataclass
from typing import Any

from fewshift.episodes.episode import Teaching
from fewshift.explain.attributes import find_attributes
from fewshift.explain.attributes.looks import Looks
from fewshift.explain.check.breaks import Break, Cure, Trials, worst_first
from fewshift.explain.check.gaps import Gap, find_gaps
from fewshift.explain.check.shortcuts import Shortcut, find_shortcuts
from fewshift.explain.check.survey import take_survey
from fewshift.features.changes import CHANGES
from fewshift.jobs import JobContext, Partial
from fewshift.models.model import Model
from fewshift.results.attribute import Attribute
from fewshift.results.sample_size import percent_interval

_FEW_EXAMPLES = 20
NO_TRIALS = "Every class has only one different photo, so nothing can be held out and tested."


@dataclass(frozen=True, eq=False)
class Coverage:
    """What the examples have and lack. A `Partial` one comes first, without its shortcuts."""

    attributes: list[Attribute]
    gaps: list[Gap]
    shortcuts: list[Shortcut]
    unlabelled: int
    """How many were compared with the examples."""
    looks: Looks
    """Of the examples and those photos, to sort them by other words."""

    @property
    def no_gaps(self) -> str:
        if self.unlabelled < 10:
            return "To learn what your examples lack, add at least ten unlabelled photos."
        text = f"No gap stands out between your examples and {self.unlabelled:,} unlabelled photos."
        if (examples := len(self.looks.photos) - self.unlabelled) < _FEW_EXAMPLES:
            text += f" With only {examples} examples, a gap must be glaring to show."
        return text

    no_shortcuts = "No class's examples stand out by light, sharpness, background, size or camera."


@dataclass(frozen=True, eq=False)
class Check:
    title: str
    right: int
    tried: int
    """Labelled photos, each classified without itself or its near copies."""
    changes: list[Break]
    """Worst first."""
    cures: list[Cure]
    """For each change that the classifier has been made robust to."""
    coverage: Coverage

    @property
    def accuracy(self) -> float | None:
        return 100 * self.right / self.tried if self.tried else None

    @property
    def gaps(self) -> list[Gap]:
        return self.coverage.gaps

    @property
    def shortcuts(self) -> list[Shortcut]:
        return self.coverage.shortcuts

    @property
    def headline(self) -> str:
        return held_out_sentence(self.right, self.tried)

    def summary(self) -> dict[str, Any]:
        def told(found: Any, *names: str) -> dict[str, Any]:
            return {name: getattr(found, name) for name in ("name", "sentence", *names)}

        def paths(found: Any, *names: str) -> dict[str, Any]:
            return {name: [photo.path for photo in getattr(found, name)] for name in names}

        figures = ("drop", "before", "after", "tried", "is_clear", "is_taught")
        return {
            "accuracy": self.accuracy,
            "tried": self.tried,
            "changes": [told(found, *figures) | paths(found, "broken") for found in self.changes],
            "cures": [
                {"name": c.taught.name, "sentence": c.sentence, "gain": c.gain, "cost": c.cost}
                for c in self.cures
            ],
            "gaps": [told(gap, "advice", "paths") | paths(gap, "closers") for gap in self.gaps],
            "shortcuts": [
                told(found, "label", "advice") | paths(found, "examples", "breakers")
                for found in self.shortcuts
            ],
        }


def held_out_sentence(right: int, tried: int) -> str:
    if not tried:
        return NO_TRIALS
    low, high = percent_interval(right, tried)
    return (
        f"{100 * right / tried:.0f}% of {tried:,} labelled photos are right when held out "
        f"(95% interval {low:.0f} to {high:.0f}). An answer of unknown counts as wrong."
    )


def find_coverage(model: Model, teaching: Teaching, context: JobContext) -> Coverage:
    survey = take_survey(model, teaching, context)
    attributes = find_attributes(survey.looks)
    gaps, loose = find_gaps(survey, attributes), int((~survey.is_example).sum())
    context.report(Partial(Coverage(attributes, gaps, [], loose, survey.looks)))
    return Coverage(attributes, gaps, find_shortcuts(survey, model, context), loose, survey.looks)


def check_classifier(model: Model, teaching: Teaching, context: JobContext) -> Check:
    coverage, trials = find_coverage(model, teaching, context), Trials(model, teaching, context)
    changes = [trials.measure(name, context) for name in CHANGES if trials.photos]
    cures = [trials.cure(found, context) for found in changes if found.is_taught]
    right = [*trials.right.values()]
    return Check(model.title, sum(right), len(right), worst_first(changes), cures, coverage)
