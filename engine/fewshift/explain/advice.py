"""Which support to add and which to drop, measured on labelled photos outside the episode."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, zip_longest
from statistics import NormalDist

import numpy as np
import torch
from numpy.typing import NDArray

from fewshift.data.copies import copy_groups, rows_unlike
from fewshift.data.dataset import Dataset, Ids, Photo
from fewshift.episodes.episode import Episode
from fewshift.errors import FewshiftError
from fewshift.jobs import QUIET, JobContext
from fewshift.models.encoded import EncodedEpisode, encode_episode, photo_table, support_source
from fewshift.models.model import Model
from fewshift.models.scoring import score_codes, support_codes
from fewshift.results.evaluation import Floats

_JUDGES_PER_CLASS = 60
_CANDIDATES_PER_CLASS = 24
_FEWEST_JUDGES_PER_CLASS = 2
_NEIGHBOURS = 5
_CLEARLY = 2.0
"""A cured query's class must be this many times as likely as any other."""
_FALSE_ALARM_RATE = 0.05
"""For all of an episode's supports together."""

_Outcomes = tuple[Floats, Floats, list[dict[str, float]]]


@dataclass(frozen=True)
class Change:
    photo: Photo
    """Its label is the class that it would join or leave."""
    gain: float
    """In points of accuracy on the judging photos, with every class weighted alike."""
    fixes: Mapping[str, float] = field(default_factory=dict)
    """By path, the episode's wrong queries that it would put clearly right, with the chance that
    their class would then have. They play no part in ``gain``."""
    looks_like: str = ""
    """For a support, another class whose photos surround it."""


@dataclass(frozen=True)
class Advice:
    additions: tuple[Change, ...]
    """Best first. No photo judges itself or its near copy."""
    harmful: tuple[Change, ...]
    """Supports that seem to be in the wrong class, then those whose removal helps by more than
    chance."""
    judges: int

    def offers(self, episode: Episode, query: Photo | None = None) -> list[Change]:
        """The best photo of each class and attribute. The surest cure for ``query`` comes first.

        A class that would gain from an attribute that it lacks is offered no more of what it has.
        """
        path = query.path if query else ""
        cures = sorted((c for c in self.additions if path in c.fixes), key=lambda c: -c.fixes[path])
        useful = [*cures, *(change for change in self.additions if round(change.gain, 1) > 0)]
        is_new = [episode.attribute_in_support(change.photo) is False for change in useful]
        lacking = {change.photo.label for change in compress(useful, is_new)}
        best: dict[tuple[str, str], Change] = {}
        for change, brings_more in zip(useful, is_new, strict=True):
            if brings_more or change.photo.label not in lacking:
                best.setdefault((change.photo.label, change.photo.attribute), change)
        return [*best.values()]


def advise(
    model: Model, episode: Episode, dataset: Dataset | None = None, context: JobContext = QUIET
) -> Advice:
    """Candidates and judges come from ``dataset``, or else from the labelled queries."""
    if model.method.is_transductive:
        raise FewshiftError(
            f"{model.method.title} reads all queries together, so other photos cannot measure "
            "what a support is worth to these ones. For advice, choose a method such as Auto."
        )
    trial = _Trial(model, episode, _pool(episode, dataset), context)
    additions: list[tuple[float, float, Photo, dict[str, float]]] = []
    harmful = []
    starts = np.cumsum([0, *trial.counts])
    everyone = np.arange(starts[-1])
    threshold = NormalDist().inv_cdf(1 - _FALSE_ALARM_RATE / len(everyone))
    for way in range(len(trial.counts)):
        context.progress("Trying each photo", way, len(trial.counts))
        candidates = np.flatnonzero(trial.targets == way)[:_CANDIDATES_PER_CLASS]
        if len(candidates):
            codes = trial.add_supports(candidates)
            positions = np.array([np.insert(everyone, starts[way + 1], code) for code in codes])
            changes, nudges, fixes = trial.changes(positions, way, 1)
            weights = trial.weights * (np.arange(len(trial.judges)) != candidates[:, None])
            weights /= weights.sum(1, keepdims=True)
            gains, ties = ((values * weights).sum(1) for values in (changes, nudges))
            photos = (trial.judges[index] for index in candidates)
            additions += zip(gains, ties, photos, fixes, strict=True)
        if trial.counts[way] > 1:
            own = everyone[starts[way] : starts[way + 1]]
            changes, _, _ = trial.changes(np.array([np.delete(everyone, i) for i in own]), way, -1)
            for index, terms in zip(own, changes * trial.weights, strict=True):
                other = (
                    trial.rival_class(int(index)) if terms.sum() >= -np.linalg.norm(terms) else ""
                )
                if other or terms.sum() > threshold * np.linalg.norm(terms):
                    gain = 100 * float(terms.sum())
                    harmful.append(Change(trial.supports[index], gain, looks_like=other))
    additions.sort(key=lambda entry: entry[:2], reverse=True)
    return Advice(
        tuple(Change(photo, 100 * float(gain), fixes) for gain, _, photo, fixes in additions),
        tuple(sorted(harmful, key=lambda change: (not change.looks_like, -change.gain))),
        len(trial.judges),
    )


def _pool(episode: Episode, dataset: Dataset | None) -> list[Photo]:
    """Photos of the episode's classes, taken from each attribute in turn."""
    taken = [*chain(episode.queries, *episode.supports.values())]
    generator = np.random.default_rng(0)
    pool: list[Photo] = []
    free = rows_unlike(dataset, dataset.rows_of(episode.supports), taken) if dataset else ()
    for label in episode.supports:
        photos = []
        if dataset:
            rows = generator.permutation(dataset.rows_of([label]))[:5000]
            photos = [*map(dataset.photo, rows[np.isin(rows, free)])]
        if len(photos) < _FEWEST_JUDGES_PER_CLASS:
            photos += [query for query in episode.queries if query.label == label]
        by_attribute = defaultdict(list)
        for photo in photos:
            by_attribute[photo.attribute].append(photo)
        pool += [*filter(None, chain(*zip_longest(*by_attribute.values())))][:_JUDGES_PER_CLASS]
    return pool


def _are_new(encoded: EncodedEpisode, context: JobContext) -> NDArray[np.bool_]:
    """For each query, whether it is a near copy of no support and of no earlier query."""
    supports, queries = encoded.support_table, encoded.query_table
    digests = np.concatenate([supports.digests, queries.digests])
    groups = copy_groups(supports.paths + queries.paths, digests, context)
    return np.equal(groups, np.arange(len(groups)))[len(supports) :]


class _Trial:
    """Scores the judges under many variations of one episode's supports."""

    def __init__(
        self, model: Model, episode: Episode, pool: Sequence[Photo], context: JobContext
    ) -> None:
        encoded = encode_episode(model, Episode(episode.supports, tuple(pool)), context)
        usable = _are_new(encoded, context)
        usable &= np.isin([photo.label for photo in encoded.queries], encoded.classes)
        self._digests = encoded.query_digests[usable]
        if len(self._digests) < 2:
            raise FewshiftError(
                "Measuring a photo's worth needs other labelled photos of these classes. Open a "
                "data set that has them, or drop in queries from folders named after the classes."
            )
        self._model, self._context = model, context
        self._codes = encoded.support_codes
        self._judge_codes = encoded.query_codes[torch.from_numpy(usable)]
        self.supports, self.counts = encoded.supports, encoded.counts
        self.judges = [encoded.queries[index] for index in np.flatnonzero(usable).tolist()]
        self.targets = np.array([encoded.classes.index(photo.label) for photo in self.judges])
        per_class = np.bincount(self.targets)
        self.weights: Floats = 1 / per_class[self.targets] / np.count_nonzero(per_class)
        asked = encode_episode(model, episode, context)
        answers = np.array(asked.classes)[asked.logits(context).argmax(1)]
        labels = np.array([query.label for query in asked.queries], str)
        is_wrong = (answers != labels) & np.isin(labels, asked.classes)
        self._wrong = list(compress(asked.queries, is_wrong))
        wrong_codes = asked.query_codes[torch.from_numpy(is_wrong)]
        self._scored = torch.cat([self._judge_codes, wrong_codes])
        self._classes = asked.classes
        self._before = self._outcomes(np.arange(len(self.supports))[None], self.counts)
        own = encode_episode(model, Episode(episode.supports, self.supports), context).query_codes
        with torch.no_grad():
            points = model.method.points
            self._distances = torch.cdist(points(own), points(self._judge_codes)).cpu().numpy()

    def rival_class(self, support: int) -> str:
        """The commonest class among a support's nearest judges, if its own is not among them."""
        own = self._classes.index(self.supports[support].label)
        nearest = self.targets[np.argsort(self._distances[support])[:_NEIGHBOURS]]
        if own in nearest or (self.targets == own).sum() < _NEIGHBOURS:
            return ""
        return self._classes[np.bincount(nearest).argmax()]

    def add_supports(self, judges: Ids) -> Ids:
        """Encode some judges as supports, and return their positions among the codes."""
        table = photo_table(
            [self.judges[index] for index in judges.tolist()], self._digests[judges]
        )
        rows = np.arange(len(judges))
        source = support_source(self._model, table, self._context)
        codes = support_codes(self._model.method, source, rows, self._context)
        self._codes = torch.cat([self._codes[: len(self.supports)], codes])
        return len(self.supports) + rows

    def changes(self, positions: Ids, way: int, by: int) -> _Outcomes:
        """`_outcomes` with ``by`` more supports in one class, less those of the episode itself."""
        counts = [count + by if index == way else count for index, count in enumerate(self.counts)]
        right, chance, fixes = self._outcomes(positions, counts)
        return right - self._before[0], chance - self._before[1], fixes

    def _outcomes(self, positions: Ids, counts: list[int]) -> _Outcomes:
        """By variation: the judges' rightness and true class's chance, and the queries cured."""
        scores = score_codes(
            self._model.method,
            self._codes,
            positions,
            counts,
            self._scored,
            np.tile(np.arange(len(self._scored)), (len(positions), 1)),
            self._context,
        )
        judges = np.arange(len(self.judges))
        logits, asked = np.split(scores, [len(judges)], axis=1)
        chances = torch.from_numpy(logits).double().softmax(-1).numpy()[:, judges, self.targets]
        shots = sum(counts) / len(counts)
        odds = self._model.method.calibrated(torch.from_numpy(asked), shots).softmax(-1).numpy()
        truth = [self._classes.index(query.label) for query in self._wrong]
        own = odds[:, np.arange(len(truth)), truth]
        is_cured = own >= _CLEARLY * np.sort(odds, -1)[..., -2]
        fixes = [
            {
                query.path: chance
                for query, chance in compress(zip(self._wrong, row, strict=True), cured)
            }
            for row, cured in zip(own.tolist(), is_cured, strict=True)
        ]
        return (logits.argmax(-1) == self.targets).astype(np.float64), chances, fixes
