"""Training and scoring several models, over seeds, across data sets and at several shots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

from fewshift.data.dataset import Dataset
from fewshift.data.names import listing
from fewshift.episodes.plan import MOST_SEEDS, EpisodePlan, EpisodeSettings, plan_episodes
from fewshift.errors import FewshiftError
from fewshift.features.backbones import is_features_file
from fewshift.jobs import Event, JobContext, Note, Progress
from fewshift.models.evaluation import compare_models
from fewshift.models.model import Model, needs_training
from fewshift.models.planning import classes_to_score
from fewshift.models.spec import ModelSpec
from fewshift.results.comparison import Comparison
from fewshift.training.train import check_test_episodes, ready_model


@dataclass(frozen=True)
class Experiment:
    dataset: Dataset
    settings: EpisodeSettings
    seeds: int | None = None
    train_on: Dataset | None = None
    by_shots: Sequence[int] = ()

    def __post_init__(self) -> None:
        seeds = 1 if self.seeds is None else self.seeds
        if not isinstance(seeds, Integral) or not 1 <= int(seeds) <= MOST_SEEDS:
            raise FewshiftError(
                f"seeds says how many seeds to run, from 1 to {MOST_SEEDS}, and cannot be "
                f"{seeds!r}. The first is given by seed."
            )
        if self.train_on is not None and self.train_on.fingerprint == self.dataset.fingerprint:
            object.__setattr__(self, "train_on", None)

    def run(self, specs: Sequence[ModelSpec], context: JobContext) -> Comparison:
        first = self.settings.seed
        repeats = [replace(self.settings, seed=first + n) for n in range(self.seeds or 1)]
        self._check(specs, repeats)
        said: set[Note] = set()
        contexts = [context.part(partial(self._tell, context, said, s.seed)) for s in repeats]
        models: list[list[Model]] = []
        for settings, part in zip(repeats, contexts, strict=True):
            models.append(self._ready(specs, settings, models[0] if models else (), part))
        plans = self._plans(models, [*map(self._for_scoring, repeats)])
        sweeps = [self._sweep(plan, s) for plan, s in zip(plans, repeats, strict=True)]
        notes = self._notes(specs, models[0], plans[0])
        seeds = [
            compare_models(*work, notes=notes)
            for work in zip(models, plans, sweeps, contexts, strict=True)
        ]
        return Comparison.over(seeds) if self.seeds else seeds[0]

    def _check(self, specs: Sequence[ModelSpec], repeats: Sequence[EpisodeSettings]) -> None:
        if self.train_on is not None and all(spec.run for spec in specs):
            raise FewshiftError(
                f"A saved run is trained already, so nothing can train on {self.train_on.name}. "
                "Give a method in its place, or leave out the data to train on."
            )
        if self.train_on is not None and any(is_features_file(spec.backbone) for spec in specs):
            raise FewshiftError(
                f"The features are those of {self.dataset.name}, so they cannot train on "
                f"{self.train_on.name}. Use a backbone, which serves both."
            )
        splitting = specs if self.train_on is None else ()
        for settings in map(self._for_scoring, repeats):
            for shots in (settings.shots, *self.by_shots):
                check_test_episodes(self.dataset, splitting, replace(settings, shots=shots))

    def _tell(self, context: JobContext, said: set[Note], seed: int, event: Event) -> None:
        if isinstance(event, Progress) and self.seeds:
            event = replace(event, stage=f"Seed {seed}: {event.stage}")
        if isinstance(event, Note):
            if event in said:
                return
            said.add(event)
        context.report(event)

    def _ready(
        self,
        specs: Sequence[ModelSpec],
        settings: EpisodeSettings,
        earlier: Sequence[Model],
        context: JobContext,
    ) -> list[Model]:
        """Only training depends on the seed, so other models are loaded once."""
        data = self.dataset
        if self.train_on is not None:
            data, settings = self.train_on, replace(settings, test_classes=())
        return [
            earlier[place]
            if earlier and not needs_training(spec)
            else ready_model(data, spec, settings, context)
            for place, spec in enumerate(specs)
        ]

    def _for_scoring(self, settings: EpisodeSettings) -> EpisodeSettings:
        if self.train_on is None:
            return settings
        return replace(settings, train_classes=(), val_classes=())

    def _plans(
        self, models: Sequence[Sequence[Model]], repeats: Sequence[EpisodeSettings]
    ) -> list[EpisodePlan]:
        """Seeds may test other classes, but a mean needs one protocol and one number of ways."""

        def plans(**fixed: str | int) -> list[EpisodePlan]:
            return [
                plan_episodes(self.dataset, self._classes(ones, s), replace(s, **fixed))  # type: ignore[arg-type]
                for ones, s in zip(models, repeats, strict=True)
            ]

        found = plans()
        if len({plan.protocol for plan in found}) > 1:
            found = [replace(plan, fell_back=True) for plan in plans(protocol="standard")]
        ways = min(plan.ways for plan in found)
        return [replace(plan, ways=ways) for plan in found]

    def _classes(self, models: Sequence[Model], settings: EpisodeSettings) -> Sequence[str]:
        classes = classes_to_score(models, self.dataset, settings)
        novel = [name for name in classes if name not in _adapted_classes(models)]
        return novel if len(novel) >= 2 else classes

    def _sweep(self, plan: EpisodePlan, settings: EpisodeSettings) -> list[EpisodePlan]:
        """Every point has the classes and queries that the most shots leave."""
        if not self.by_shots:
            return []
        ways = None if settings.all_classes else plan.ways
        settings = replace(settings, protocol=plan.protocol, ways=ways)
        most = replace(settings, shots=max(self.by_shots))
        fullest = plan_episodes(self.dataset, plan.classes, most)
        settings = replace(settings, queries=fullest.queries)
        return [
            plan_episodes(self.dataset, fullest.classes, replace(settings, shots=shots))
            for shots in sorted(set(self.by_shots))
        ]

    def _notes(
        self, specs: Sequence[ModelSpec], models: Sequence[Model], plan: EpisodePlan
    ) -> list[str]:
        notes = [
            f"{model.title} is a saved run, so the seeds vary its episodes but not its training."
            for spec, model in zip(specs, models, strict=True)
            if spec.run and self.seeds
        ]
        if self.train_on is not None:
            name, learned = self.train_on.name, _adapted_classes(models)
            if not any(model.trained_on for model in models):
                notes.append(f"Nothing learns from {name}, so it does not change these scores.")
            if scored := [c for c in plan.classes if c in learned]:
                notes.append(f"Not novel, being training classes of {name}: {listing(scored)}.")
            elif shared := [c for c in self.dataset.classes if c in learned]:
                notes.append(f"Left out, being training classes of {name}: {listing(shared)}.")
        return notes


def _adapted_classes(models: Sequence[Model]) -> set[str]:
    return {name for model in models for name in model.adapted_to[1:]}
