"""What the examples lack and their shortcuts, for the user's photos or a data set's episode."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from fewshift.data.dataset import Dataset, Photo
from fewshift.episodes.edits import all_photos
from fewshift.episodes.episode import Episode, OtherPhotos, Teaching
from fewshift.jobs import JobContext
from fewshift_app.prompts import Notice, PageId
from fewshift_app.workspace.analyses.exports import Export
from fewshift_app.workspace.analyses.labelling import Labelling
from fewshift_app.workspace.base import Derived, Jobs, Part
from fewshift_app.workspace.model import ChosenModel, Known, LiveScoring, ProjectPhotos
from fewshift_app.workspace.session import EditedEpisode, OpenDataset

if TYPE_CHECKING:
    from fewshift.explain.check import Coverage
    from fewshift.models.model import Model


@dataclass(frozen=True)
class Subject:
    """A classifier to check. Tags are no part of it, so choosing an attribute restarts nothing."""

    model: "Model"
    dataset: Dataset | None
    index: int | None
    lessons: object
    """Whatever decides the labelled and the unlabelled photos."""
    strictness: float
    episode: Episode = field(compare=False)
    known: Known | None = field(compare=False)
    """None for a data set's episode."""

    @cached_property
    def teaching(self) -> Teaching:
        """An episode is compared with the data set's other photos of its classes."""
        if known := self.known:
            loose = [*known.others.unlabelled, *(query.path for query in self.episode.queries)]
            others = replace(known.others, unlabelled=[*dict.fromkeys(loose)])
            return Teaching(known.taught, others, self.strictness)
        episode = Episode(self.episode.supports)
        held, loose = {photo.path for photo in all_photos(episode)}, []
        if data := self.dataset:
            paths = (data.paths[row] for row in data.rows_of(episode.supports).tolist())
            loose = [path for path in paths if path not in held]
        return Teaching(episode, OtherPhotos(loose), self.strictness)

    def unlisted(self) -> list[str]:
        """The unlabelled photos that a project does not list, as whole folders if possible."""
        loose = self.teaching.others.unlabelled
        if known := self.known:
            return [path for path in loose if known.folders or path not in known.review.photos]
        folders = {str(Path(path).parent) for path in loose}
        is_whole = self.dataset and all(
            photo.label in self.episode.supports
            for photo in map(self.dataset.photo, range(len(self.dataset)))
            if not folders.isdisjoint(map(str, Path(photo.path).parents))
        )
        return sorted(folders) if is_whole else [*loose]

    def continues(self, other: "Subject") -> bool:
        """Whether it is the same classifier, whatever has been labelled since."""
        is_same = (self.model, self.dataset, self.index) == (
            other.model,
            other.dataset,
            other.index,
        )
        return is_same and not self.episode.supports.keys().isdisjoint(other.episode.supports)


class Checking(Part):
    """Computes nothing until a page asks, so that answering on the Label page costs nothing."""

    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        model: ChosenModel,
        scoring: LiveScoring,
        photos: ProjectPhotos,
        labelling: Labelling,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._model, self._scoring = data, episode, model, scoring
        self._photos, self._labelling = photos, labelling
        self._coverage: Derived[Coverage] = Derived(jobs.surveys, "Comparing photos", self.changed)
        photos.changed.connect(self.changed)
        scoring.changed.connect(self.changed)

    @property
    def problem(self) -> Notice | None:
        return self._coverage.problem

    @property
    def subject(self) -> Subject | None:
        """None until a model is loaded and two classes have a photo each."""
        model, episode, known = self._model.loaded, self._episode.current, self._photos.known
        classes = {name for name, held in episode.supports.items() if held}
        lessons: list[object] = [[(photo.path, photo.label) for photo in all_photos(episode)]]
        if known:
            classes |= episode.supports.keys() & known.review.answers.values()
            classes |= {*known.folders.classes} if known.folders else set()
            lessons += (known.review.photos, known.review.answers, known.folders)
        if model is None or len(classes) < 2:
            return None
        place = self._data.untagged, None if known else self._episode.index
        return Subject(model, *place, lessons, self._scoring.strictness, episode, known)

    def coverage(self) -> "Coverage | None":
        """It may lack its shortcuts at first."""
        if (subject := self.subject) is None:
            return None
        return self._coverage.get(subject, partial(_cover, subject)) or self._coverage.so_far

    def has_shortcuts(self, coverage: "Coverage") -> bool:
        """Whether they have been looked for."""
        return coverage is not self._coverage.so_far

    def truly(self, photos: Sequence[Photo]) -> list[Photo]:
        """With the data set's own labels in place of the guessed ones."""
        dataset = self._data.dataset
        if dataset is None or self._photos.known:
            return [*photos]
        wanted = {photo.path for photo in photos}
        rows = {path: row for row, path in enumerate(dataset.paths) if path in wanted}
        return [dataset.photo(rows[photo.path]) for photo in photos if photo.path in rows]

    def take_up(self, photos: Sequence[Photo]) -> None:
        """The user labels their own photos. A data set's join the episode under its labels."""
        if self._photos.known:
            self._prompts.go(PageId.LABEL)
            self._labelling.ask_next([photo.path for photo in photos])
        else:
            self._episode.add_examples(self.truly(photos))
            self._prompts.go(PageId.EPISODE)

    def exports(self) -> list[Export]:
        if (subject := self.subject) is None:
            return []
        write = partial(_write_check, subject)
        return [Export("Check report", {".html": "HTML"}, write, tries_changes=True)]


def _cover(subject: Subject, context: JobContext) -> "Coverage":
    from fewshift.explain.check import find_coverage

    return find_coverage(subject.model, subject.teaching, context)


def _write_check(subject: Subject, path: Path, context: JobContext) -> None:
    from fewshift.explain.check import check_classifier
    from fewshift.reports.checks import write_check

    write_check(check_classifier(subject.model, subject.teaching, context), path, context)
