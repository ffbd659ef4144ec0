"""Guesses for the photos to label, which follow the supports, and the answers to them."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

from fewshift.episodes.edits import all_photos
from fewshift.errors import Cancelled
from fewshift.jobs import Event, Partial
from fewshift.labelling.audit import audit_queue, draw_audit, end_audit
from fewshift.labelling.guesses import Guesses, guess_labels
from fewshift.labelling.paths import Chosen
from fewshift.labelling.review import (
    Label,
    answer_photos,
    postpone,
    rejected,
    review_queue,
    taught_episode,
)
from fewshift.labelling.sorting import CopyPlan, copy_photos, plan_copies
from fewshift.labelling.table import Labelled, labelled_photos
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import ChosenModel, LiveScoring, Recovery
from fewshift_app.workspace.session import EditedEpisode, EditedReview, KnownPictures, Ownership

_SECONDS_BEFORE_FIRST = 1.0
"""Cached photos all arrive sooner, and the first question should be the least certain of all."""


class Labelling(Part):
    def __init__(
        self,
        jobs: Jobs,
        episode: EditedEpisode,
        review: EditedReview,
        pictures: KnownPictures,
        ownership: Ownership,
        model: ChosenModel,
        recovery: Recovery,
        scoring: LiveScoring,
    ) -> None:
        super().__init__(jobs)
        self._episode, self._review, self._ownership = episode, review, ownership
        self._model, self._recovery, self._scoring = model, recovery, scoring
        self._pictures = pictures
        self.guesses = Guesses()
        """The latest, kept while the next are computed."""
        self.is_complete = False
        """Whether `guesses` covers every photo, with the supports as they are now."""
        self.problem: Notice | None = None
        self._subject: object = None
        self._guessed_by: object = None
        self._first_heard = 0.0
        scoring.changed.connect(self._follow)
        review.changed.connect(self._follow)

    @property
    def has_classes(self) -> bool:
        return self._scoring.has_enough_classes and not self.shows_others_classes

    @property
    def shows_others_classes(self) -> bool:
        """Whether the classes are a data set's or the demo's, which the user's own replace."""
        is_idle_demo = self._ownership.shows_demo and not self._review.current.photos
        return self._episode.is_sample or is_idle_demo

    @property
    def is_auditing(self) -> bool:
        return bool(audit_queue(self._review.current, self._episode.current))

    def unconfirmed(self) -> Chosen:
        return review_queue(self._review.current, self._episode.current, self.guesses)

    def queue(self) -> Chosen:
        """The guessed photos to ask about, in order."""
        if audit := audit_queue(self._review.current, self._episode.current):
            paths = self.guesses.ranked.paths
            return Chosen(paths, paths.rows_of(filter(self.guesses.__contains__, audit)))
        return self.unconfirmed()

    def current(self) -> str:
        """The photo to ask about. It stays put while the queue reorders behind it."""
        if not self._review.focus:
            audit = audit_queue(self._review.current, self._episode.current)
            self._review.look_at(next(iter(audit or self.unconfirmed()), ""))
        return self._review.focus

    def look_at(self, path: str) -> None:
        self._review.look_at(path)
        self.changed.emit()

    def answer(self, path: str, label: Label) -> None:
        if not self._pictures.vouch_for(path):
            self._prompts.tell(f"{Path(path).name} has just changed. Please answer again.")
            return
        review = self._review.current
        copies = [other for other in self._pictures.copies_of(path) if other in review.photos]
        answered = answer_photos(review, self._episode.current, (*copies, path), label)
        self._review.edit("label", *answered)

    def skip(self, path: str) -> None:
        self._review.edit("skip", postpone(self._review.current, path))

    def start_audit(self) -> None:
        if self.is_complete:
            drawn = draw_audit(self._review.current, self._episode.current, self.guesses)
            self._review.edit("starting an audit", drawn)

    def end_audit(self) -> None:
        self._review.edit(
            "ending the audit", end_audit(self._review.current, self._episode.current)
        )

    def rows(self) -> list[Labelled]:
        return labelled_photos(self._review.current, self._episode.current, self.guesses)

    def preview_copies(self, folder: Path, then: Callable[[CopyPlan], object]) -> None:
        originals = [*self._review.current.sources]
        originals += (photo.path for photo in all_photos(self._episode.current))
        work = partial(plan_copies, self.rows(), folder, originals)
        self._jobs.analysis.submit(
            Job("Planning the copies", work, then, key=self, edits_project=True)
        )

    def copy(self, plan: CopyPlan) -> None:
        def done(count: int) -> None:
            self._prompts.tell(
                f"Copied {count:,} {'photo' if count == 1 else 'photos'} into {plan.folder}."
            )

        self._jobs.analysis.submit(Job("Sorting into folders", partial(copy_photos, plan), done))

    def retry(self, *, afresh: bool = False) -> None:
        """``afresh`` drops the guesses at once, for when their paths hold other pictures."""
        if afresh:
            self._guessed_by = None
        self._subject = None
        self._follow()

    def _follow(self) -> None:
        model = self._model.loaded
        episode = taught_episode(self._review.current, self._episode.current)
        photos, strictness = self._review.current.photos, self._scoring.strictness
        strangers = rejected(self._review.current, episode)
        subject = (model, episode.supports, photos, strangers, strictness, self.has_classes)
        if subject != self._subject:
            self._subject, self.is_complete, self.problem = subject, False, None
            self._jobs.labels.drop(self)
            # Undo can shorten the list, and guesses must not outlast their photos.
            is_shorter = len(photos) < len(self.guesses.ranked.paths)
            if model is not self._guessed_by or is_shorter or not (photos and self.has_classes):
                self.guesses, self._guessed_by, self._first_heard = Guesses(), model, 0.0
            if model and photos and self.has_classes:
                work = partial(
                    guess_labels,
                    model,
                    episode,
                    photos,
                    strictness,
                    earlier=self.guesses,
                    rejected=strangers,
                )
                self._start(self._jobs.labels, "Labelling", work, partial(self._show, True))
        self.changed.emit()

    def _show(self, is_complete: bool, guesses: Guesses) -> None:
        self.guesses, self.is_complete = guesses, is_complete
        self.changed.emit()

    def _heard(self, event: Event) -> None:
        if isinstance(event, Partial):
            self._first_heard = self._first_heard or time.monotonic()
            if self.guesses or time.monotonic() > self._first_heard + _SECONDS_BEFORE_FIRST:
                self._show(False, cast(Guesses, event.value))

    def _stopped(self, error: Exception) -> None:
        self.problem = self._recovery.explain(error, self.retry)
        if isinstance(error, Cancelled):
            self.problem = Notice("Labelling is paused.", {"Resume": self.retry})
        self.changed.emit()
