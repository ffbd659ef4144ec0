"""The episode on screen and the answers given in labelling, which share one history of edits."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal

from fewshift.data.dataset import Photo
from fewshift.data.names import clean_name
from fewshift.episodes import edits
from fewshift.episodes.edits import Place
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.labelling.review import Review, rename_label
from fewshift.projects.moves import Moves
from fewshift.projects.project import Desk, episode_title
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.session.history import History


class EditedEpisode(Part):
    renamed = Signal(str, str)
    """Emitted within the step that renames a class, so that others can join that step."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self.desk = Desk()
        self.history = History(self)

    @property
    def current(self) -> Episode:
        return self.desk.episode

    @property
    def index(self) -> int | None:
        """Its place among the sampled episodes, or None if it was made by hand."""
        return self.desk.index

    @property
    def title(self) -> str:
        name = self.desk.name if self.index is None else f"Episode {self.index + 1:,}"
        return f"{name}, edited" if name and self.is_edited else name or "Your episode"

    @property
    def is_edited(self) -> bool:
        return self.desk.is_edited

    @property
    def is_sample(self) -> bool:
        """Whether it is as it was drawn from a data set."""
        return bool(self.current.supports) and not self.is_edited

    @property
    def is_from_data(self) -> bool:
        """Whether it began as a data set's episode, however it has been edited since."""
        return self.is_sample or self.index is not None or bool(self.desk.name)

    def show(self, text: str, episode: Episode, index: int | None = None, name: str = "") -> None:
        """Replace the episode; an edited one is set aside. ``text`` completes "Undo …"."""
        state = Desk(episode, index, name, set_aside=self._set_aside())
        if self.desk == Desk() and not self.history.count():
            self._show(state)
        elif state != self.desk:
            old = self.desk
            self._swap(text, state)
            if state.set_aside != old.set_aside:
                self._prompts.tell(
                    f"Your episode of {episode_title(old.episode) or 'queries'} is kept, under "
                    "Your episodes.",
                    {"Go back to it": partial(self.take_back, old.episode)},
                )

    def take_back(self, episode: Episode) -> None:
        """Show an episode of the user's own, such as one that was set aside."""
        others = tuple(other for other in self._set_aside() if other != episode)
        state = Desk(episode, is_edited=True, set_aside=others)
        self._swap("change of episode", state)

    def discard_set_aside(self) -> None:
        state = replace(self.desk, set_aside=())
        self._swap("discarding episodes", state)

    def restore(self, desk: Desk) -> None:
        self.history.forget()
        self._show(desk)

    def follow(self, moves: Moves) -> None:
        if (moved := moves.desk(self.desk)) != self.desk:
            self._show(moved)

    def edit(self, text: str, change: Callable[[Episode], Episode]) -> None:
        """Apply any function of `fewshift.episodes.edits` as one step that can be undone."""
        try:
            episode = change(self.current)
        except FewshiftError as error:
            self._prompts.refuse(str(error))
            return
        if episode != self.current:
            state = replace(self.desk, episode=episode, is_edited=True)
            self._swap(text, state)

    def move(self, photos: Sequence[Photo], place: Place) -> None:
        self.edit("move photos", lambda episode: edits.move_photos(episode, photos, place))

    def add_examples(self, photos: Sequence[Photo]) -> None:
        """Each becomes a support of its own class, or a query if it has none."""

        def with_photos(episode: Episode) -> Episode:
            for label in dict.fromkeys(photo.label for photo in photos):
                own = [photo for photo in photos if photo.label == label]
                episode = edits.move_photos(episode, own, label or None)
            return episode

        self.edit("add photos", with_photos)

    def remove(self, photos: Sequence[Photo], places: Sequence[Place] = ()) -> None:
        """Take photos from ``places``, or from wherever they are."""

        def without(episode: Episode) -> Episode:
            for place in places or (*episode.supports, None):
                episode = edits.remove_photos(episode, photos, place)
            return episode

        self.edit("remove photos", without)

    def new_class(self, name: str = "", photos: Sequence[Photo] = ()) -> None:
        self.edit("new class", lambda episode: edits.new_class(episode, name, photos))

    def name_classes(self, text: str) -> None:
        """Add the classes that ``text`` lists, on lines or else between commas."""

        def with_names(episode: Episode) -> Episode:
            for name in class_names(text):
                if name.casefold() not in map(str.casefold, episode.supports):
                    episode = edits.new_class(episode, name)
            return episode

        self.edit("naming classes", with_names)

    def rename_class(self, old: str, new: str) -> None:
        try:
            renamed = edits.rename_class(self.current, old, new)
        except FewshiftError as error:
            self._prompts.refuse(str(error))
            return
        with self.history.step("rename class"):
            self.edit("rename class", lambda _: renamed)
            self.renamed.emit(old, clean_name(new))

    def remove_class(self, name: str) -> None:
        self.edit("remove class", lambda episode: edits.remove_class(episode, name))

    def clear(self) -> None:
        self.show("new episode", Episode())

    def _set_aside(self) -> tuple[Episode, ...]:
        kept, episode = self.desk.set_aside, self.current
        is_work = self.is_edited and episode != Episode() and episode not in kept
        return (*kept, episode) if is_work else kept

    def _swap(self, text: str, state: Desk) -> None:
        self.history.swap(text, self._show, self.desk, state, Moves.desk)

    def _show(self, state: Desk) -> None:
        self.desk = state
        self.changed.emit()


class EditedReview(QObject):
    changed = Signal()

    def __init__(self, episode: EditedEpisode) -> None:
        super().__init__(episode)
        self._episode = episode
        self.current = Review()
        self.focus = ""
        """The photo being asked about. Undo returns to it."""
        episode.renamed.connect(self._rename)

    def edit(self, text: str, review: Review, episode: Episode | None = None) -> None:
        """One step that can be undone. The next photo is then chosen afresh."""
        history = self._episode.history
        with history.step(text):
            history.swap(text, self._show, (self.current, self.focus), (review, ""), _followed)
            if episode is not None:
                self._episode.edit(text, lambda _: episode)

    def look_at(self, path: str) -> None:
        self.focus = path

    def restore(self, review: Review) -> None:
        self._show((review, ""))

    def follow(self, moves: Moves) -> None:
        self._show(_followed(moves, (self.current, self.focus)))

    def forget_photos(self) -> None:
        self.edit("clearing the photos to label", Review())

    def _show(self, state: tuple[Review, str]) -> None:
        self.current, self.focus = state
        self.changed.emit()

    def _rename(self, old: str, new: str) -> None:
        if (renamed := rename_label(self.current, old, new)) != self.current:
            self.edit("rename class", renamed)


def class_names(text: str) -> list[str]:
    lines = text.strip().splitlines()
    names = lines if len(lines) > 1 else re.split(r"[,\t]", text)
    return [*filter(None, (clean_name(name.strip(" ,")) for name in names))]


def _followed(moves: Moves, state: tuple[Review, str]) -> tuple[Review, str]:
    review, focus = moves.review(state[0]), moves.path(state[1])
    return review, focus if focus in review.photos else ""
