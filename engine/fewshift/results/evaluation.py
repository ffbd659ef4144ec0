"""Scored episodes, one row per query, and the headline numbers that summarise them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewshift.data.dataset import Ids
from fewshift.episodes.sampler import Episodes
from fewshift.jobs import CurvePoint

Floats = NDArray[np.float64]

METRIC_NAMES = {"ssa": "SSA", "dsa": "DSA", "hm": "HM", "gap": "Gap", "accuracy": "Accuracy"}
_RESAMPLES = 1000
Z_95 = 1.96


@dataclass(frozen=True)
class Estimate:
    """A percentage, and the half-width of its 95% interval over episodes."""

    value: float
    ci95: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ± {self.ci95:.1f}"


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
        return float(harmonic_mean(self.per_episode.mean(0)))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """``ssa``, ``dsa``, ``hm`` and ``gap`` under shift, otherwise ``accuracy``."""
        table = self.per_episode
        if not self.is_shift:
            return {"accuracy": mean_estimate(table[:, 0])}
        return {
            "ssa": mean_estimate(table[:, 0]),
            "dsa": mean_estimate(table[:, 1]),
            "hm": bootstrap(table, harmonic_mean),
            "gap": mean_estimate(table[:, 0] - table[:, 1]),
        }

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
        return {
            **{name: estimate.value for name, estimate in self.estimates.items()},
            "ci95": self.estimates[self.metric].ci95,
            "intervals": {name: estimate.ci95 for name, estimate in self.estimates.items()},
            "episode_seconds": self.episode_seconds,
            **{name: getattr(plan, name) for name in settings},
            "fingerprint": plan.dataset.fingerprint,
            **self.provenance,
        }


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
