"""The project's own photos: those that have a label, and those to sort."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from fewshift.data.dataset import Dataset, Photo
from fewshift.data.tags import Tags
from fewshift.episodes.episode import Episode, OtherPhotos
from fewshift.episodes.plan import EpisodeSettings
from fewshift.errors import FewshiftError
from fewshift.labelling.review import Review, confirmed, rejected, taught_episode, with_photos
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model.chosen import ChosenModel
from fewshift_app.workspace.model.sampling import Sampling
from fewshift_app.workspace.session import EditedEpisode, EditedReview, OpenDataset, Ownership


@dataclass(frozen=True, eq=False)
class Known:
    """What is known at one moment. Its lists are made when first read, by a job if need be."""

    episode: Episode = field(default_factory=Episode)
    review: Review = field(default_factory=Review)
    tags: Tags = field(default_factory=dict)
    folders: Dataset | None = None
    """Plain class folders, all of whose labels count. The episode is only a sample of them."""

    @cached_property
    def untaught(self) -> Episode:
        if self.folders is None:
            return self.episode
        held, supports = set(self.folders.paths), self.folders.photos_by_class()
        for name, photos in self.episode.supports.items():
            if added := tuple(photo for photo in photos if photo.path not in held):
                supports[name] = (*supports.get(name, ()), *added)
        return Episode(supports)

    @cached_property
    def taught(self) -> Episode:
        """The classifier's supports: the labelled photos, up to a limit."""
        supports = taught_episode(self.review, self.untaught).supports
        return Episode({name: tuple(map(self._tagged, held)) for name, held in supports.items()})

    @cached_property
    def others(self) -> OtherPhotos:
        loose = self.folders.unlabelled if self.folders else ()
        return OtherPhotos(self.review.photos or loose, rejected(self.review, self.untaught))

    @cached_property
    def labelled(self) -> list[Photo]:
        supports, answers = self.untaught.supports, confirmed(self.review, self.untaught)
        photos = {
            path: Photo(path, name) for path, name in answers.items() if name and name in supports
        }
        for name, held in supports.items():
            photos |= {photo.path: replace(photo, label=name) for photo in held}
        return [*map(self._tagged, photos.values())]

    @cached_property
    def rejected(self) -> list[Photo]:
        return [self._tagged(Photo(path)) for path in self.others.rejected]

    @cached_property
    def to_sort(self) -> list[Photo]:
        settled = {photo.path for photo in (*self.labelled, *self.rejected)}
        photos = {path: Photo(path) for path in self.others.unlabelled}
        photos |= {query.path: replace(query, label="") for query in self.untaught.queries}
        return [self._tagged(photo) for path, photo in photos.items() if path not in settled]

    def _tagged(self, photo: Photo) -> Photo:
        tag = self.tags.get(photo.path)
        return replace(photo, attribute=tag.attribute) if tag else photo


class ProjectPhotos(Part):
    def __init__(
        self,
        jobs: Jobs,
        data: OpenDataset,
        episode: EditedEpisode,
        review: EditedReview,
        ownership: Ownership,
        model: ChosenModel,
        sampling: Sampling,
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._review, self._ownership = data, episode, review, ownership
        self._model, self._sampling = model, sampling
        self._known = Known()
        self._scored: Dataset | None = None
        for signal in (data.changed, data.retagged, episode.changed, review.changed):
            signal.connect(self.changed)
        model.changed.connect(self.changed)
        sampling.changed.connect(self.changed)

    @property
    def known(self) -> Known | None:
        """None while the pages are to show a data set's episodes instead, or nothing.

        It is the same object for as long as nothing has changed.
        """
        episode, review = self._episode.current, self._review.current
        folders = self._data.untagged if self._is_plain and not self._is_handmade else None
        if self._data.dataset is None:
            is_shown = bool(episode.supports or episode.queries or review.photos)
        else:
            is_shown = self._is_plain or (self._is_handmade and self._ownership.is_own)
        if not is_shown:
            return None
        parts = (episode, review, self._data.tags, folders)
        old = self._known
        if any(
            a is not b
            for a, b in zip(parts, (old.episode, old.review, old.tags, old.folders), strict=True)
        ):
            self._known = Known(*parts)
        return self._known

    def prefer_episodes(self) -> None:
        """The user has asked for the open data set's episodes to be scored."""
        self._scored = self._data.untagged
        self.changed.emit()

    def use_every_label(self) -> None:
        """Make all the photos of plain class folders supports, in place of a sampled episode."""
        known = self.known
        if known is None or known.folders is None or self._sampling.is_drawing:
            return
        try:
            known.folders.examples()
        except FewshiftError as error:
            self._prompts.refuse(str(error))
            return
        history = self._episode.history
        history.beginMacro("using every label")
        self._episode.take_back(known.untaught)
        if loose := known.folders.unlabelled:
            self._review.edit("adding photos", with_photos(known.review, loose, loose))
        history.endMacro()

    @property
    def _is_handmade(self) -> bool:
        return self._episode.index is None and self._episode.is_edited

    @property
    def _is_plain(self) -> bool:
        """Whether plain class folders are open, and the user has shown no interest in episodes."""
        is_picked = self._episode.index is None and self._episode.is_sample
        is_set_up = is_picked or self._sampling.settings != EpisodeSettings()
        is_research = is_set_up or self._model.is_chosen or self._scored is self._data.untagged
        return self._model.has_plain_data and not is_research
