"""How often the predicted labels are right, from a random sample that a person checks."""

import random
from dataclasses import dataclass, replace
from itertools import takewhile

from fewshift.episodes.episode import Episode
from fewshift.labelling.guesses import Guesses
from fewshift.labelling.review import Review, confirmed, review_queue
from fewshift.results.sample_size import percent_interval

AUDIT_SIZE = 50


@dataclass(frozen=True)
class AuditEstimate:
    checked: int
    right: int
    interval: tuple[float, float]
    """The 95% interval of the accuracy, in percent."""

    @property
    def accuracy(self) -> float:
        return 100 * self.right / self.checked


def draw_audit(
    review: Review,
    episode: Episode,
    guesses: Guesses,
    size: int = AUDIT_SIZE,
    seed: int | None = None,
) -> Review:
    """Sample the unconfirmed photos uniformly, and fix their predictions before any answer."""
    population = review_queue(review, episode, guesses)
    sample = random.Random(seed).sample(population, min(size, len(population)))
    audit = {path: guesses[path].label for path in sample}
    return replace(review, audit=audit, audit_population=len(population), is_audit_stale=False)


def audit_queue(review: Review, episode: Episode) -> list[str]:
    answers = confirmed(review, episode)
    return [path for path in review.audit if path not in answers]


def audit_estimate(review: Review, episode: Episode) -> AuditEstimate | None:
    """Counts up to the first unanswered photo: answers picked out of turn are not random."""
    answers = confirmed(review, episode)
    checked = list(takewhile(answers.__contains__, review.audit))
    if not checked:
        return None
    right = sum(answers[path] == review.audit[path] for path in checked)
    return AuditEstimate(len(checked), right, percent_interval(right, len(checked)))


def end_audit(review: Review, episode: Episode) -> Review:
    """Keep the part of the sample that was answered in turn, which is a random sample too."""
    checked = takewhile(confirmed(review, episode).__contains__, review.audit)
    return replace(review, audit={path: review.audit[path] for path in checked})
