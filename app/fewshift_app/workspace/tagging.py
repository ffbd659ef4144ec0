"""Giving photos attributes, by hand or by a model, as steps that can be undone."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fewshift.data.dataset import Dataset, Photo
from fewshift.data.names import clean_name
from fewshift.data.tags import Tag, Tags, write_manifest
from fewshift.episodes.edits import set_attributes
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.episode import Change
from fewshift_app.workspace.part import Part


class Tagging(Part):
    def _set_up(self) -> None:
        self._found: tuple[str, Tags] = ("", {})

    @property
    def grouping(self) -> str:
        """The name of the grouping that gave every photo its attribute, if one did."""
        return self._found[0] if self._found[1] == self._workspace.data.tags_in_use else ""

    def tag(self, photos: Sequence[Photo], attribute: str) -> None:
        tag = Tag(clean_name(attribute))
        self._change(
            "tagging", {**self._workspace.data.tags, **{photo.path: tag for photo in photos}}
        )

    def clear(self) -> None:
        gone = self._workspace.data.tags_in_use
        self._change(
            "removing tags", {p: t for p, t in self._workspace.data.tags.items() if p not in gone}
        )

    def find_groups(self, grouping: str) -> None:
        """The user's own tags stay."""
        dataset, model = self._workspace.data.untagged, self._workspace.model.loaded
        if dataset and model:
            from fewshift.explain.groups import find_groups

            work = partial(find_groups, grouping, model, dataset)
            self._jobs.analysis.submit(
                Job("Finding groups", work, partial(self._grouped, grouping, dataset), key="groups")
            )

    def export(self, target: Path) -> None:
        dataset, tags = self._workspace.data.untagged, self._workspace.data.tags_in_use

        def done(_: None) -> None:
            self._workspace.data.saved_tags = (target, tags)
            self._prompts.tell(f"Saved {target}.")

        if dataset:
            self._jobs.files.submit(
                Job("Saving the manifest", lambda _: write_manifest(dataset, tags, target), done)
            )

    def _grouped(self, grouping: str, dataset: Dataset, found: Tags) -> None:
        if dataset is not self._workspace.data.untagged:
            return
        own = {
            path: tag for path, tag in self._workspace.data.tags.items() if not tag.model_labelled
        }
        self._found = (grouping, found)
        self._change("finding groups", {**self._workspace.data.tags, **found, **own})
        groups = len({tag.attribute for tag in found.values()})
        self._prompts.tell(f"The attributes are now {groups:,} model-labelled groups.")

    def _change(self, text: str, tags: Tags) -> None:
        old, history = self._workspace.data.tags, self._workspace.episode.history
        if tags == old:
            return
        history.beginMacro(text)
        history.push(Change(text, self._workspace.data.set_tags, old, tags))
        attributes = {path: tag.attribute for path, tag in tags.items() if tag != old.get(path)}
        if (removed := old.keys() - tags.keys()) and (dataset := self._workspace.data.untagged):
            rows = (row for row, path in enumerate(dataset.paths) if path in removed)
            attributes |= {photo.path: photo.attribute for photo in map(dataset.photo, rows)}
        self._workspace.episode.edit(text, partial(set_attributes, attributes=attributes))
        history.endMacro()
