"""While a large folder is predicted again, the photos on screen get their new guesses first."""

from functools import partial

from PySide6.QtCore import QTimer

from fewshift.errors import FewshiftError
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.loop import GuessAhead
from fewshift_app.workers.queue import Job
from fewshift_app.workspace.base import Jobs, Part


class FreshGuesses(Part):
    """A photo counts as on screen once a view has asked for its guess."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(jobs)
        self._guess: GuessAhead | None = None
        self._known: dict[str, Guesses] = {}
        self._asked: set[str] = set()
        self._waiting: list[str] = []
        self._soon = QTimer(self, singleShot=True, interval=0)  # One paint asks for many.
        self._soon.timeout.connect(self._fetch)

    def follow(self, guess: GuessAhead | None) -> None:
        """With None, the folder's own guesses are the newest again."""
        self._jobs.previews.drop(self)
        self._guess, self._asked, self._waiting = guess, set(), []
        if guess is None:
            self._known = {}

    def of(self, path: str) -> Guesses | None:
        if self._guess and path not in self._asked:
            self._asked.add(path)
            self._waiting.append(path)
            self._soon.start()
        return self._known.get(path)

    def _fetch(self) -> None:
        if self._guess and self._waiting and not self._jobs.find(self):
            work, self._waiting = partial(self._guess, self._waiting), []
            # The refit meets the same errors, and explains them.
            job = Job("Labelling", work, self._arrived, self, explains=(FewshiftError,))
            self._jobs.previews.submit(job)

    def _arrived(self, guesses: Guesses) -> None:
        self._known |= dict.fromkeys(guesses, guesses)
        self._fetch()
        self.changed.emit()
