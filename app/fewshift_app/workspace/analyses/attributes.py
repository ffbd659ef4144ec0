"""The attributes that a model finds in the photos, and the one that the user types."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from fewshift.data.dataset import Dataset, Photo
from fewshift.data.tags import Tag
from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.models.spec import ModelSpec
from fewshift.results.attribute import Attribute
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.analyses.checking import Checking
from fewshift_app.workspace.analyses.tagging import Tagging
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, ProjectPhotos
from fewshift_app.workspace.session import OpenDataset

if TYPE_CHECKING:
    from fewshift.explain.attributes.looks import Looks


class Found(NamedTuple):
    looks: "Looks"
    attributes: list[Attribute]


class Attributes(Part):
    """A correction is a tag of the user's own, so it is saved, undone and never overwritten."""

    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        model: ChosenModel,
        photos: ProjectPhotos,
        checking: Checking,
        tagging: Tagging,
    ) -> None:
        super().__init__(jobs)
        self._data, self._model, self._photos = data, model, photos
        self._checking, self._tagging = checking, tagging
        self._of_data = Derived[Found](jobs.surveys, "Finding attributes", self.changed)
        self._sorted = Derived[Attribute](jobs.searches, "Sorting by words", self.changed)
        self._found: Found | None = None
        self._typed: Attribute | None = None
        self._pending: dict[str, str] = {}
        """Corrections that the other photos have yet to follow."""
        self.values: tuple[str, ...] = ()
        checking.changed.connect(self.changed)

    @property
    def dataset(self) -> Dataset | None:
        """None where the photos are the user's labelled and unlabelled ones."""
        known = self._photos.known
        return known.folders if known else self._data.untagged

    @property
    def problem(self) -> Notice | None:
        """Names take the best backbone, so whoever declines it is offered the one in use."""
        problem, model = self._of_data.problem, self._model
        if self.dataset is None:
            return self._checking.problem
        if problem and model.loaded and not (model.run or model.spec.backbone):
            backbone = model.loaded.extractor.backbone
            if not backbone.has_text_tower:
                use = partial(model.use_backbone, backbone.name)
                return Notice(problem.text, {**problem.actions, f"Group by {backbone.title}": use})
        return problem

    @property
    def typing_problem(self) -> Notice | None:
        return self._sorted.problem if self.values else None

    def found(self) -> Found | None:
        self._found = None
        if dataset := self.dataset:
            spec = self._model.spec
            subject = (dataset, spec.backbone, spec.precision)
            self._found = self._of_data.get(subject, partial(_find, spec, dataset))
        elif coverage := self._checking.coverage():
            self._found = Found(coverage.looks, coverage.attributes)
        return self._found

    def typed(self) -> Attribute | None:
        """The last sorting stays while the next takes in a correction."""
        if not (self.values and self._found):
            return None
        looks, values, corrections = self._found.looks, self.values, self._corrections()
        work = partial(_sort, looks, values, corrections)
        typed = self._sorted.get((looks, values, corrections), work) or self._typed
        is_current = typed and typed.photos is looks.photos and typed.values == values
        self._typed = typed if is_current and not self._sorted.problem else None
        return self._typed

    def for_report(self) -> list[Attribute]:
        """Those that have been found already. Arbitrary groups count only while in use."""
        seen = [*filter(None, [self._typed]), *(self._found.attributes if self._found else ())]
        ours = (one for one in seen if one.photos is self._data.untagged)
        return [one for one in ours if not one.is_arbitrary or self._tagging.is_in_use(one)]

    def prepare_words(self, text: str = "") -> None:
        """Load the text tower, or have it read the values typed so far, before they are needed."""
        if self._found and self._found.looks.words is not None:
            work = partial(_prepare, self._found.looks, text)
            job = Job("Getting ready for words", work, lambda _: None, explains=(FewshiftError,))
            self._jobs.searches.submit(job)

    def sort_by(self, text: str) -> None:
        from fewshift.explain.attributes.by_words import typed_values

        try:
            self.values = typed_values(text) if text.strip() else ()
        except FewshiftError as error:
            self._prompts.refuse(str(error))
        self._typed = None
        self.changed.emit()

    def use(self, attribute: Attribute) -> None:
        flags = {"values": ", ".join(attribute.values)}
        if attribute is not self._typed:
            alike = (a for a in self.for_report() if a.kind == attribute.kind)
            is_first = next(alike, attribute) is attribute  # The flag picks the first of a kind.
            flags = {"attribute": attribute.kind} if is_first else {}
        self._tagging.use(attribute, flags and {"groups": "words", **flags})

    def correct(self, photos: Sequence[Photo], value: str) -> None:
        """One step gives them the value, and the other photos the values that then follow."""
        if self._found is None or value not in self.values:
            return
        self._pending = self._pending if self._jobs.find(self) else {}
        self._pending |= {photo.path: value for photo in photos}
        work = partial(_sort, self._found.looks, self.values, self._corrections() | self._pending)
        self._jobs.searches.submit(
            Job("Sorting by words", work, self._corrected, self, edits_project=True)
        )

    def _corrected(self, attribute: Attribute) -> None:
        self._tagging.use(attribute, {}, {p: Tag(value) for p, value in self._pending.items()})

    def _corrections(self) -> dict[str, str]:
        own = ((path, tag) for path, tag in self._data.tags.items() if not tag.model_labelled)
        return {path: tag.attribute for path, tag in own if tag.attribute in self.values}


def _find(spec: ModelSpec, dataset: Dataset, context: JobContext) -> Found:
    from fewshift.explain.attributes import find_attributes
    from fewshift.explain.attributes.looks import read_looks
    from fewshift.explain.groups import grouping_extractor

    extractor = grouping_extractor(spec, dataset, context, reads_words=True)
    looks = read_looks(extractor, dataset, context)
    return Found(looks, find_attributes(looks))


def _sort(
    looks: "Looks", values: Sequence[str], corrections: dict[str, str], context: JobContext
) -> Attribute:
    from fewshift.explain.attributes.by_words import sort_by_words

    return sort_by_words(looks, values, corrections, context)


def _prepare(looks: "Looks", text: str, context: JobContext) -> None:
    from fewshift.explain.attributes.by_words import typed_values
    from fewshift.words.tower import warm_tower

    if text:
        _sort(looks, typed_values(text), {}, context)
    else:
        warm_tower(looks.record, context)
