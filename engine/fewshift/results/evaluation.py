"""Scored episodes, one row per query, and the headline numbers that summarise them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import Ids
from fewshift.episodes.sampler import Episodes
from fewshift.jobs import CurvePoint
from fewshift.results.photo_variance import photo_variance

Floats = NDArray[np.float64]

METRIC_NAMES = {"ssa": "SSA", "dsa": "DSA", "hm": "HM", "gap": "Gap", "accuracy": "Accuracy"}
_RESAMPLES = 1000
_MOST_SEED_NOTES = 4
Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    """A percentage, and the half-widths of its 95% intervals."""

    value: float
    ci95: float
    """Over episodes, or over seeds where there is an ``sd``."""
    ci95_photos: float | None = None
    """Over those, and over other photos of the same classes too."""
    sd: float | None = None
    """Over seeds."""

    @property
    def widest(self) -> float:
        return self.ci95 if self.ci95_photos is None else self.ci95_photos

    @property
    def spread(self) -> float:
        """What follows ± wherever it is shown."""
        return self.widest if self.sd is None else self.sd

    @property
    def is_clear(self) -> bool:
        """Whether a difference is more than chance."""
        return abs(self.value) > self.widest

    def summary(self) -> dict[str, float]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        return f"{self.value:z.1f} ± {self.spread:.1f}"


@dataclass(frozen=True, eq=False)
class Evaluation:
    title: str
    episodes: Episodes
    scores: NDArray[np.float32]
    """``[episodes, ways, queries, ways]`` logits, for the queries of `Episodes`."""
    episode_seconds: float = 0.0
    provenance: Mapping[str, Any] = field(default_factory=dict)
    """The model's settings and versions; with the plan, enough to score it again."""
    curves: Sequence[CurvePoint] = ()
    """From the model's training, if it had any."""
    seeds: tuple["Evaluation", ...] = ()
    """Each seed's own, if it was repeated. Estimates are then means, and queries the first's."""
    by_shots: tuple["Evaluation", ...] = ()
    """The same model with other numbers of shots, if those were asked for."""

    @property
    def repeats(self) -> tuple["Evaluation", ...]:
        return self.seeds or (self,)

    @property
    def additions(self) -> Sequence[str]:
        """The settings in use that the method's paper does not have."""
        return self.provenance.get("additions") or ()

    @property
    def trained_on(self) -> str:
        return self.provenance.get("trained_on") or ""

    @property
    def classes_text(self) -> str:
        counts = sorted({len(repeat.episodes.plan.classes) for repeat in self.repeats})
        count = f"{counts[0]:,} to {counts[-1]:,}" if len(counts) > 1 else f"{counts[0]:,}"
        return f"{count} classes of {self.episodes.plan.dataset.name}"

    @property
    def task(self) -> str:
        """What a score must never be shown without."""
        plan = self.episodes.plan
        return f"{plan.ways}-way {plan.shots}-shot on {self.classes_text}"

    def describe(self) -> str:
        plans = [repeat.episodes.plan for repeat in self.repeats]
        if len(plans) == 1:
            return plans[0].describe()
        text = f"{plans[0].describe()}, and likewise up to seed {plans[-1].seed}"
        if len({plan.classes for plan in plans}) > 1:
            text += f". The seeds test different sets of {self.classes_text}"
        return text

    @property
    def spread_text(self) -> str:
        """Says what the ± of an estimate covers."""
        if len(self.seeds) < 2:
            return (
                "± is a 95% interval over episodes and other photos of these classes, not over "
                "training or splits."
            )
        return f"± is the standard deviation over {len(self.seeds)} seeds."

    @property
    def is_shift(self) -> bool:
        return self.episodes.plan.protocol == "shift"

    @property
    def metric(self) -> str:
        return "hm" if self.is_shift else "accuracy"

    @cached_property
    def predicted(self) -> Ids:
        """``[episodes, ways, queries]``: the way that each query was given."""
        ways: Ids = self.scores.argmax(-1)
        return ways

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        hits: NDArray[np.bool_] = self.predicted == self.episodes.targets
        return hits

    @cached_property
    def per_episode(self) -> Floats:
        """``[episodes, kinds]`` percentages: SSA and DSA under shift, otherwise accuracy alone."""
        episodes, ways, _ = self.correct.shape
        by_kind = self.correct.reshape(episodes, ways, 2 if self.is_shift else 1, -1)
        percentages: Floats = 100 * by_kind.mean((1, 3))
        return percentages

    @property
    def score(self) -> float:
        """HM under shift, otherwise accuracy."""
        return float(np.mean([harmonic_mean(one.per_episode.mean(0)) for one in self.repeats]))

    @cached_property
    def kinds(self) -> Ids:
        """For each query, its column of `per_episode`."""
        columns = self.per_episode.shape[1]
        places = np.arange(self.correct.shape[2]) * columns // self.correct.shape[2]
        return np.broadcast_to(places, self.correct.shape).ravel()

    def shares(self, weights: Floats) -> Floats:
        """Each query's part of a weighted sum of the columns of `per_episode`."""
        worth: Floats = (100 * weights / np.bincount(self.kinds))[self.kinds]
        return worth * self.correct.ravel()

    @property
    def score_shares(self) -> Floats:
        """Each query's part of `score`, by the slope of the harmonic mean."""
        means = self.per_episode.mean(0)
        ratios = np.divide(harmonic_mean(means), means, out=np.ones_like(means), where=means > 0)
        return self.shares(ratios**2 / len(means))

    def allowing_for_photos(self, estimate: Estimate, shares: Floats) -> Estimate:
        variance = photo_variance(shares, self.kinds, self.episodes)
        # Wilson's allowance, or a few photos that are always right would prove a perfect score.
        least = 100 * Z_95**2 / 2 / (len(np.unique(self.episodes.queries)) + Z_95**2)
        reach = max(least, float(np.hypot(estimate.ci95, Z_95 * variance**0.5)))
        return replace(estimate, ci95_photos=reach)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """``ssa``, ``dsa``, ``hm`` and ``gap`` under shift, otherwise ``accuracy``."""
        if self.seeds:
            names = self.seeds[0].estimates
            return {n: mean_over_seeds([seed.estimates[n] for seed in self.seeds]) for n in names}

        def weighted(*weights: float) -> Estimate:
            estimate = mean_estimate(self.per_episode @ np.array(weights))
            return self.allowing_for_photos(estimate, self.shares(np.array(weights)))

        if not self.is_shift:
            return {"accuracy": weighted(1)}
        hm = self.allowing_for_photos(bootstrap(self.per_episode, harmonic_mean), self.score_shares)
        return {"ssa": weighted(1, 0), "dsa": weighted(0, 1), "hm": hm, "gap": weighted(1, -1)}

    def summary(self) -> dict[str, Any]:
        plan = self.episodes.plan
        settings = (
            "protocol",
            "ways",
            "shots",
            "queries",
            "dirichlet",
            "episodes",
            "seed",
            "classes",
            "excluded",
        )
        record = {
            **{name: estimate.value for name, estimate in self.estimates.items()},
            "ci95": self.estimates[self.metric].ci95,
            "ci95_photos": self.estimates[self.metric].ci95_photos,
            "intervals": {name: estimate.ci95 for name, estimate in self.estimates.items()},
            "intervals_photos": {name: e.ci95_photos for name, e in self.estimates.items()},
            "episode_seconds": self.episode_seconds,
            **{name: getattr(plan, name) for name in settings},
            "fingerprint": plan.dataset.fingerprint,
            **self.provenance,
        }
        if self.by_shots:
            record["by_shots"] = [point.summary() for point in self.by_shots]
        if not self.seeds:
            return record
        tested = {name for seed in self.seeds for name in seed.episodes.plan.classes}
        return record | {
            "classes": [name for name in plan.dataset.classes if name in tested],
            "sd": self.estimates[self.metric].sd,
            "deviations": {name: estimate.sd for name, estimate in self.estimates.items()},
            "seeds": [seed.summary() for seed in self.seeds],
        }


def over_seeds(seeds: Sequence[Evaluation]) -> Evaluation:
    """One model's evaluations as one. A fact that differs between them becomes None."""
    first, facts = seeds[0], [seed.provenance for seed in seeds]
    provenance = {
        name: value if all(other[name] == value for other in facts) else None
        for name, value in first.provenance.items()
    }
    notes = [n for n in facts[0].get("notes", ()) if all(n in other["notes"] for other in facts)]
    particular = [
        f"Seed {seed.episodes.plan.seed}: {note}"
        for seed in seeds
        for note in seed.provenance.get("notes", ())
        if note not in notes
    ]
    notes += particular[:_MOST_SEED_NOTES]
    if particular[_MOST_SEED_NOTES:]:
        notes.append("More notes on single seeds are in the JSON.")
    trained = [seed for seed in seeds if not seed.provenance.get("untrained")]
    title, untrained = (trained or seeds)[0].title, len(seeds) - len(trained)
    if trained and untrained:
        title += f" (untrained in {untrained} of {len(seeds)} seeds)"
    return replace(
        first,
        title=title,
        episode_seconds=float(np.mean([seed.episode_seconds for seed in seeds])),
        provenance=provenance | {"notes": notes, "untrained": untrained > 0},
        seeds=tuple(seeds),
        by_shots=tuple(map(over_seeds, zip(*(seed.by_shots for seed in seeds), strict=True))),
    )


def mean_over_seeds(estimates: Sequence[Estimate]) -> Estimate:
    """With Student's interval. One seed has no deviation, and keeps its own intervals."""
    if len(estimates) == 1:
        return estimates[0]
    from scipy.special import stdtrit

    values = np.array([estimate.value for estimate in estimates])
    deviation = float(values.std(ddof=1))
    reach = float(stdtrit(len(values) - 1, 0.975)) * deviation / len(values) ** 0.5
    # The seeds share their photos, so more seeds do not shrink that part.
    of_photos = np.mean([estimate.widest**2 - estimate.ci95**2 for estimate in estimates])
    return Estimate(float(values.mean()), reach, float(np.sqrt(reach**2 + of_photos)), deviation)


def harmonic_mean(accuracies: Floats) -> Floats:
    """Over the last axis. It is 0 if any accuracy is, and the accuracy itself if there is one."""
    with np.errstate(divide="ignore"):
        mean: Floats = accuracies.shape[-1] / (1 / accuracies).sum(-1)
    return mean


def mean_estimate(values: Floats) -> Estimate:
    spread = values.std(ddof=1) if len(values) > 1 else 0.0
    return Estimate(float(values.mean()), float(Z_95 * spread / np.sqrt(len(values))))


def bootstrap(table: Floats, statistic: Callable[[Floats], Floats]) -> Estimate:
    """Estimate a statistic of the column means of ``[episodes, columns]``, resampling episodes."""
    # Episodes score few distinct values, so drawing counts of each is far cheaper than indices.
    distinct, counts = np.unique(table, axis=0, return_counts=True)
    drawn = np.random.default_rng(0).multinomial(len(table), counts / len(table), _RESAMPLES)
    low, high = np.percentile(statistic(drawn @ distinct / len(table)), [2.5, 97.5])
    return Estimate(float(statistic(table.mean(0))), float(high - low) / 2)
