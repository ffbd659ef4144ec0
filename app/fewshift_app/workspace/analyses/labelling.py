"""The labelling loop: answers, and the refits that follow them in the background."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from PySide6.QtCore import QTimer, Signal

from fewshift.data.dataset import Photo
from fewshift.episodes.edits import all_photos
from fewshift.errors import Cancelled
from fewshift.jobs import Event, Partial
from fewshift.labelling.audit import audit_queue, draw_audit, end_audit
from fewshift.labelling.estimate import Estimate
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.loop import (
    Fit,
    GuessAhead,
    answer_question,
    next_question,
    question_queue,
    refit,
)
from fewshift.labelling.oddities import Suspect
from fewshift.labelling.paths import Chosen
from fewshift.labelling.review import (
    Label,
    answer_photos,
    confirmed,
    postpone,
    review_queue,
    with_photos,
)
from fewshift.labelling.sorting import CopyPlan, copy_photos, plan_copies
from fewshift.labelling.table import Labelled, labelled_photos
from fewshift.projects.moves import Moves
from fewshift.results.predictions import Prediction
from fewshift_app.prompts import Notice
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.analyses.fresh_guesses import FreshGuesses
from fewshift_app.workspace.base import Jobs, Part
from fewshift_app.workspace.model import ChosenModel, LiveScoring, Recovery
from fewshift_app.workspace.session import EditedEpisode, EditedReview, KnownPictures, Ownership

_SECONDS_BEFORE_FIRST = 1.0
"""Cached photos all arrive sooner, and the first question should be chosen among all."""
_ANSWERS_PER_CLASS = 3
_SECONDS_OF_READING = 5.0
"""While photos are still being read, answers are learned from this often."""
_MOST_AT_ONCE = 4000
"""In a larger folder a refit takes a while, so the photos on screen go first."""


class Labelling(Part):
    asked = Signal()
    """Some photos were put first among the questions."""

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
        self.fit = Fit()
        """The latest, kept while the next is computed."""
        self.is_complete = False
        """Whether `fit` covers every photo, and has learned from every answer."""
        self.problem: Notice | None = None
        self.only: list[Label] | None = None
        """The classes to ask about, or None for all."""
        self._marked: Mapping[str, Label] = {}
        self._wanted: Sequence[str] = ()
        self._answers: tuple[object, object, dict[str, Label]] = None, None, {}
        self._task: object = None
        self._lessons: object = None
        self._guessed_by: object = None
        self._is_behind = False
        self._first_heard = self._heard_since = 0.0
        self._soon = QTimer(self, singleShot=True, interval=0)  # One step makes several changes.
        self._soon.timeout.connect(self._refit)
        self._fresh = FreshGuesses(jobs)
        self._fresh.changed.connect(self.changed)
        scoring.changed.connect(self._follow)
        review.changed.connect(self._follow)

    @property
    def guesses(self) -> Guesses:
        return self.fit.guesses

    @property
    def estimate(self) -> Estimate | None:
        """The project's one accuracy estimate, which every page shows."""
        return None if self.answers_before_estimate > 0 else self.fit.estimate

    @property
    def answers_before_estimate(self) -> int:
        """Early on, whole classes may be unnamed, and the classifier is sure of wrong labels.

        Once there are enough, it is negative.
        """
        supports = self._episode.current.supports
        known = len(self._review.current.answers) + sum(map(len, supports.values()))
        return _ANSWERS_PER_CLASS * len(supports) - known

    @property
    def classes(self) -> list[str]:
        """The user's own, with or without examples."""
        return [] if self.shows_others_classes else [*self._episode.current.supports]

    @property
    def has_classes(self) -> bool:
        return len(self.classes) > 1

    @property
    def has_guesses(self) -> bool:
        """With one class or none, or nothing to tell them apart by, there are only questions."""
        return len(self.guesses.classes) > 1 and any(
            self.guesses[p].nearest for p in self.guesses.ranked[:1]
        )

    @property
    def is_sorting(self) -> bool:
        return bool(self._review.current.photos) and not self.shows_others_classes

    @property
    def shows_others_classes(self) -> bool:
        """Whether the supports are a data set's or the demo's, which the user's own replace."""
        review, episode, ownership = self._review.current, self._episode, self._ownership
        was_sorted_by = bool(review.answers) and not episode.desk.set_aside
        return (
            episode.is_sample
            or (ownership.shows_demo and not review.photos)
            or (ownership.has_drawn_supports and not was_sorted_by)
        )

    @property
    def is_auditing(self) -> bool:
        return bool(self._audit_queue())

    def answers(self) -> dict[str, Label]:
        """Not to be changed. One refresh asks many times."""
        review, episode = self._review.current, self._episode.current
        if review is not self._answers[0] or episode is not self._answers[1]:
            self._answers = review, episode, confirmed(review, episode)
        return self._answers[2]

    def examples(self, name: str) -> Iterator[Photo]:
        """Its supports, and then its answers, the oldest first."""
        supports = self._episode.current.supports.get(name, ())
        yield from supports
        for path, label in self.answers().items():
            if label == name and all(path != photo.path for photo in supports):
                yield Photo(path, name)

    def newest(self, path: str) -> Guesses:
        """Those that hold the latest guess for a photo on screen."""
        return self._fresh.of(path) or self.guesses

    def guess(self, path: str) -> Prediction | None:
        """None if there is none yet, or if its class has gone since the last refit."""
        guess = self.newest(path).get(path)
        return guess if guess and guess.nearest in self._episode.current.supports else None

    def marked(self) -> dict[str, Label]:
        """The unanswered photos that were marked wrong in a grid, with what they are not."""
        review = self._review.current
        return {
            path: label
            for path, label in self._marked.items()
            if path in review.photos and path not in review.answers
        }

    def suspects(self) -> list[Suspect]:
        review = self._review.current
        return [
            suspect
            for suspect in self.fit.suspects
            if review.answers.get(suspect.path) == suspect.label
            and suspect.path not in review.rechecked
        ]

    def strangers(self) -> list[str]:
        """A group that fits no class."""
        answers = self._review.current.answers
        return [p for p in self.fit.new_class if answers.get(p) is None]

    def unconfirmed(self) -> Chosen:
        """The least certain first."""
        return review_queue(self._review.current, self._episode.current, self.guesses)

    def queue(self) -> Chosen:
        """The guessed photos to ask about, in order."""
        if audit := self._audit_queue():
            paths = self.guesses.ranked.paths
            return Chosen(paths, paths.rows_of(filter(self.guesses.__contains__, audit)))
        queue = question_queue(self.fit, self._review.current, self._episode.current)
        if wanted := [*filter(self.guesses.__contains__, self.wanted())]:
            rows = queue.paths.rows_of(wanted), queue.without(wanted).rows
            return Chosen(queue.paths, np.concatenate(rows))
        return queue

    def current(self) -> str:
        """The photo to ask about. It stays put while the queue reorders behind it."""
        if not self._review.focus:
            review, episode = self._review.current, self._episode.current
            marked = [] if self.only else [p for p in self.marked() if p not in review.postponed]
            first = next(iter(self.wanted() or self._audit_queue() or marked), None)
            self._review.look_at(first or next_question(self.fit, review, episode, self.only) or "")
        return self._review.focus

    def look_at(self, path: str) -> None:
        """An empty path has the next question chosen afresh."""
        self._review.look_at(path)
        self.changed.emit()

    def ask_next(self, paths: Sequence[str]) -> None:
        """Put these questions first. Those that are not among the photos to label join them."""
        review = self._review.current
        if new := [path for path in paths if path not in review.photos]:
            self._review.edit("adding photos", with_photos(review, new, new))
        self._wanted, self.only = paths, None
        self.look_at(next(iter(self.wanted() or paths), ""))
        self.asked.emit()

    def wanted(self) -> list[str]:
        """What is left of `ask_next`'s photos."""
        review = self._review.current
        waiting = (p for p in self._wanted if p in review.photos and p not in review.postponed)
        return [path for path in waiting if path not in self.answers()]

    def ask_only(self, labels: list[Label] | None) -> None:
        self.only = labels
        self.look_at("")

    def answer(self, path: str, label: Label) -> None:
        if self._vouch_for([path]):
            review, episode = self._review.current, self._episode.current
            answered = answer_question(self.fit, review, episode, path, label, self._copies(path))
            self._review.edit("label", *answered)

    def answer_all(
        self, labels: Mapping[str, Label], marked: Mapping[str, Label] | None = None
    ) -> bool:
        """One step, or False. The ``marked`` photos lack those labels, and are asked next."""
        if not self._vouch_for([*labels]):
            return False
        review, episode = self._review.current, self._episode.current
        for suspect in self.suspects():
            if suspect.path in labels:
                review, episode = answer_question(
                    self.fit, review, episode, suspect.path, labels[suspect.path]
                )
        for label in dict.fromkeys(labels.values()):
            paths = [path for path, given in labels.items() if given == label]
            paths += [copy for path in paths for copy in self._copies(path)]
            review, episode = answer_photos(review, episode, paths, label)
        history = self._episode.history
        with history.step("labelling in the grid"):
            if marked:
                history.swap("marks", self._mark, self._marked, {**self._marked, **marked}, _moved)
            self._review.edit("label", review, episode)
        return True

    def forget_marks(self) -> None:
        self._marked, self._wanted, self.only = {}, (), None

    def skip(self, path: str) -> None:
        self._review.edit("skip", postpone(self._review.current, path))

    def start_audit(self) -> None:
        if self.fit.estimate:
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
        self._task = None
        self._follow()

    def _audit_queue(self) -> list[str]:
        review = self._review.current
        return audit_queue(review, self._episode.current) if review.audit else []

    def _copies(self, path: str) -> list[str]:
        photos = self._review.current.photos
        return [other for other in self._pictures.copies_of(path) if other in photos]

    def _vouch_for(self, paths: Sequence[str]) -> bool:
        changed = next((path for path in paths if not self._pictures.vouch_for(path)), None)
        if changed:
            self._prompts.tell(f"{Path(changed).name} has just changed. Please answer again.")
        return changed is None

    def _mark(self, marked: Mapping[str, Label]) -> None:
        self._marked = marked

    def _follow(self) -> None:
        """Other photos or another model cancel the refit. Answers let it finish, and queue one."""
        model, review = self._model.loaded, self._review.current
        supports = self._episode.current.supports
        task = (model, review.photos, self.is_sorting)
        lessons = (supports, review.answers, review.rechecked, self._scoring.strictness)
        if self.only and not {*supports, None}.issuperset(self.only):
            self.only = None
        if task != self._task:
            self._jobs.labels.drop(self)
            self._fresh.follow(None)
            # Undo can shorten the list, and guesses must not outlast their photos.
            guessed = self.guesses.ranked.paths
            is_shorter = review.photos[: len(guessed)] != guessed
            if model is not self._guessed_by or is_shorter or not self.is_sorting:
                self.fit, self._guessed_by, self._first_heard = Fit(), model, 0.0
        if (task, lessons) != (self._task, self._lessons):
            self._task, self._lessons = task, lessons
            self.is_complete, self._is_behind, self.problem = False, True, None
            self._soon.start()
            is_large = len(review.photos) > _MOST_AT_ONCE and self.fit.survey is not None
            if is_large and model and model.method.takes_slices:
                state = review, self._episode.current, self._scoring.strictness
                self._fresh.follow(GuessAhead(model, *state))
        self.changed.emit()

    def _refit(self) -> None:
        model = self._model.loaded
        if model and self.is_sorting and self._is_behind and not self._jobs.find(self):
            self._is_behind, self._heard_since = False, 0.0
            state = self._review.current, self._episode.current, self._scoring.strictness
            work = partial(refit, model, *state, earlier=self.fit)
            self._start(self._jobs.labels, "Labelling", work, self._fitted)

    def _fitted(self, fit: Fit) -> None:
        self.fit, self.is_complete = fit, not self._is_behind
        if self.is_complete:
            self._fresh.follow(None)
        self._refit()
        self.changed.emit()

    def _heard(self, event: Event) -> None:
        if not isinstance(event, Partial):
            return
        now, fit = time.monotonic(), cast(Fit, event.value)
        self._first_heard, self._heard_since = self._first_heard or now, self._heard_since or now
        is_due = self.guesses or now > self._first_heard + _SECONDS_BEFORE_FIRST
        if is_due and len(fit.guesses) > len(self.guesses):
            self.fit = fit
            if self._is_behind and now > self._heard_since + _SECONDS_OF_READING:
                self._jobs.labels.drop(self)
                self._refit()
            self.changed.emit()

    def _stopped(self, error: Exception) -> None:
        if self._is_behind and not isinstance(error, Cancelled):
            self._refit()  # What has changed since may be the cure.
            return
        self.problem = self._recovery.explain(error, self.retry)
        if isinstance(error, Cancelled):
            self.problem = Notice("Labelling is paused.", {"Resume": self.retry})
        self.changed.emit()


def _moved(moves: Moves, marked: Mapping[str, Label]) -> Mapping[str, Label]:
    return {moves.path(path): label for path, label in marked.items()}
