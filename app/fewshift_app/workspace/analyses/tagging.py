"""Giving photos attributes, by hand or by a model, as steps that can be undone."""

from collections.abc import Sequence
from functools import partial

from fewshift.data.dataset import Dataset, Photo
from fewshift.data.names import clean_name
from fewshift.data.tags import Tag, Tags
from fewshift.episodes.edits import set_attributes
from fewshift.projects.moves import Moves
from fewshift.results.attribute import Attribute
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import ChosenModel
from fewshift_app.workspace.session import EditedEpisode, OpenDataset


class Tagging(Part):
    def __init__(
        self, jobs: Jobs, data: OpenDataset, episode: EditedEpisode, model: ChosenModel
    ) -> None:
        super().__init__(jobs)
        self._data, self._episode, self._model = data, episode, model
        self._found: tuple[str, Tags] = ("", {})

    @property
    def grouping(self) -> str:
        """The name of the grouping that gave every photo its attribute, if one did."""
        return self._found[0] if self._found[1] == self._data.tags_in_use else ""

    def tag(self, photos: Sequence[Photo], attribute: str) -> None:
        tag = Tag(clean_name(attribute))
        self._change("tagging", {**self._data.tags, **{photo.path: tag for photo in photos}})

    def clear(self) -> None:
        gone = self._data.tags_in_use
        self._change("removing tags", {p: t for p, t in self._data.tags.items() if p not in gone})

    def find_groups(self, grouping: str) -> None:
        """The user's own tags stay."""
        dataset, model = self._data.untagged, self._model.loaded
        if dataset and model:
            from fewshift.explain.groups import find_groups

            work = partial(find_groups, grouping, self._model.spec, dataset)
            self._jobs.analysis.submit(
                Job(
                    "Finding groups",
                    work,
                    partial(self._grouped, grouping, dataset),
                    key=self,
                    edits_project=True,
                )
            )

    def _grouped(self, grouping: str, dataset: Dataset, attributes: "list[Attribute]") -> None:
        if dataset is not self._data.untagged:
            return
        found = attributes[0].tags()
        own = {path: tag for path, tag in self._data.tags.items() if not tag.model_labelled}
        self._found = (grouping, found)
        self._change("finding groups", {**self._data.tags, **found, **own})
        groups = len({tag.attribute for tag in found.values()})
        self._prompts.tell(f"The attributes are now {groups:,} model-labelled groups.")

    def _change(self, text: str, tags: Tags) -> None:
        old, history = self._data.tags, self._episode.history
        if tags == old:
            return
        history.beginMacro(text)
        history.swap(text, self._data.set_tags, old, tags, Moves.tags)
        attributes = {path: tag.attribute for path, tag in tags.items() if tag != old.get(path)}
        if (removed := old.keys() - tags.keys()) and (dataset := self._data.untagged):
            rows = (row for row, path in enumerate(dataset.paths) if path in removed)
            attributes |= {photo.path: photo.attribute for photo in map(dataset.photo, rows)}
        self._episode.edit(text, partial(set_attributes, attributes=attributes))
        history.endMacro()
