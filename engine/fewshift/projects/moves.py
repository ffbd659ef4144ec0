"""Where pictures have gone, applied to a project or to any earlier state of its parts."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace

from fewshift.data.dataset import Photo
from fewshift.data.tags import Tags
from fewshift.episodes.episode import Episode
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Review
from fewshift.projects.project import Desk, Project


@dataclass(frozen=True, eq=False)
class Moves:
    paths: Mapping[str, str] = field(default_factory=dict)
    """The new path by the old one, for photos and for the folders that were given."""
    refilled: Set[str] = frozenset()
    """The old paths that now hold another picture."""
    stand_ins: Set[str] = frozenset()
    """The new paths of the pictures that were replaced and are nowhere to be found."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """For an unanswered photo, an answered one with the same picture."""
    _lists: dict[int, tuple[PathList, PathList]] = field(default_factory=dict)
    """Many states share one list of photos, which may be half a million long."""

    def __bool__(self) -> bool:
        return bool(self.paths or self.copies)

    def path(self, old: str) -> str:
        return self.paths.get(old, old)

    def project(self, old: Project) -> Project:
        return replace(
            old,
            desk=self.desk(old.desk),
            review=self.review(old.review),
            tags=self.tags(old.tags),
            data=self.path(old.data),
        )

    def tags(self, old: Tags) -> Tags:
        return {self.path(path): tag for path, tag in old.items()}

    def desk(self, old: Desk) -> Desk:
        return replace(
            old,
            episode=self._episode(old.episode, is_drawn=old.is_drawn),
            set_aside=tuple(self._episode(episode, is_drawn=False) for episode in old.set_aside),
        )

    def review(self, old: Review) -> Review:
        photos = self._photos(old.photos)
        answers = {self.path(path): label for path, label in old.answers.items()}
        returned = (self.paths[path] for path in old.answers if path in self.paths)
        if unlisted := [p for p in returned if p not in photos and p not in self.stand_ins]:
            photos = PathList(dict.fromkeys((*photos, *unlisted)))
        for path, original in self.copies.items():
            if path in photos and original in answers:
                answers.setdefault(path, answers[original])
        audit = {self.path(path): label for path, label in old.audit.items()}
        return replace(
            old,
            sources=tuple(dict.fromkeys(self._place(source) for source in old.sources)),
            photos=photos,
            answers=answers,
            postponed=tuple(p for p in dict.fromkeys(map(self.path, old.postponed)) if p in photos),
            audit={path: label for path, label in audit.items() if path in photos},
            forecasts={self.path(path): forecast for path, forecast in old.forecasts.items()},
            rechecked=tuple(map(self.path, old.rechecked)),
            batch=tuple(p for p in dict.fromkeys(map(self._place, old.batch)) if p in photos),
        )

    def _place(self, old: str) -> str:
        """For what names a file, whichever picture that holds."""
        return old if old in self.refilled else self.path(old)

    def _photos(self, old: PathList) -> PathList:
        if id(old) not in self._lists:
            places = dict.fromkeys(self._place(path) for path in old)
            places.update((self.path(path), None) for path in old if path in self.refilled)
            new = PathList(path for path in places if path not in self.stand_ins)
            _ = new.places  # Built on the thread that has the time for it.
            self._lists[id(old)] = (old, old if new == old else new)
        return self._lists[id(old)][1]

    def _episode(self, old: Episode, *, is_drawn: bool) -> Episode:
        """A drawn episode's labels are the data set's, which gives them by place."""
        change = self._place if is_drawn else self.path

        def query(photo: Photo) -> Photo:
            new = change(photo.path)
            return Photo(photo.path) if new in self.stand_ins else replace(photo, path=new)

        # Two paths may have become one, and a photo supports one class at most.
        owners = {change(p.path): name for name, held in old.supports.items() for p in held}
        supports = {
            name: tuple(
                {
                    new: replace(photo, path=new)
                    for photo in held
                    if owners[new := change(photo.path)] == name
                }.values()
            )
            for name, held in old.supports.items()
        }
        return Episode(supports, tuple({p.path: p for p in map(query, old.queries)}.values()))
