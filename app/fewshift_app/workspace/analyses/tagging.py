"""Giving photos attributes, by hand or by a model, as steps that can be undone."""

from collections.abc import Mapping, Sequence
from functools import partial

from fewshift.data.dataset import Photo
from fewshift.data.names import clean_name, counted
from fewshift.data.tags import Tag, Tags
from fewshift.episodes.edits import set_attributes
from fewshift.projects.moves import Moves
from fewshift.results.attribute import Attribute
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.session import EditedEpisode, OpenDataset

_REMEMBERED = 8
"""Undo can bring back an earlier attribute, which still has its command."""


class Tagging(Part):
    def __init__(self, jobs: Jobs, data: OpenDataset, episode: EditedEpisode) -> None:
        super().__init__(jobs)
        self._data, self._episode = data, episode
        self._given: list[tuple[Mapping[str, str], Attribute]] = []

    @property
    def grouping(self) -> Mapping[str, str]:
        """The flags of `failures` that give every photo the attribute that it has, if any do."""
        in_use = self._data.tags_in_use
        return next((flags for flags, found in self._given if found.tags() == in_use), {})

    def tag(self, photos: Sequence[Photo], attribute: str) -> None:
        tag = Tag(clean_name(attribute))
        self._change("tagging", {**self._data.tags, **{photo.path: tag for photo in photos}})

    def clear(self) -> None:
        gone = self._data.tags_in_use
        self._change("removing tags", {p: t for p, t in self._data.tags.items() if p not in gone})

    def use(
        self, attribute: Attribute, flags: Mapping[str, str], corrected: Tags | None = None
    ) -> None:
        """Make it the tags. The user's own stay, and ``corrected`` joins them."""
        own = {path: tag for path, tag in self._data.tags.items() if not tag.model_labelled}
        self._given = [(flags, attribute), *self._given[:_REMEMBERED]]
        tags = {**self._data.tags, **attribute.tags(), **own, **(corrected or {})}
        self._change("correcting photos" if corrected else "choosing an attribute", tags)

    def is_in_use(self, attribute: Attribute) -> bool:
        tags = self._data.tags
        pairs = ((tags.get(path), tag) for path, tag in attribute.tags().items())
        return all(had and (had == tag or not had.model_labelled) for had, tag in pairs)

    def stop_using(self, attribute: Attribute) -> None:
        gone, tags = set(attribute.photos.paths), self._data.tags.items()
        kept = {path: tag for path, tag in tags if not (tag.model_labelled and path in gone)}
        self._change("removing tags", kept)

    def group_by_colour(self) -> None:
        if dataset := self._data.untagged:
            from fewshift.explain.groups import colour_groups

            work = partial(colour_groups, dataset)
            self._jobs.analysis.submit(
                Job("Finding groups", work, self._grouped, key=self, edits_project=True)
            )

    def _grouped(self, colours: Attribute) -> None:
        if colours.photos is self._data.untagged:
            self.use(colours, {"groups": "colour"})
            groups = counted(len(colours.values), "model-labelled group")
            self._prompts.tell(f"The attributes are now {groups}.")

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
