"""Loading a model from a method's name or a run."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fewshift.data.dataset import Dataset, Ids
from fewshift.errors import FewshiftError
from fewshift.features.backbones import Backbone, choose_backbone, is_file_name, require_known
from fewshift.features.backbones.weights import read_weights
from fewshift.features.changes import known_changes
from fewshift.features.extraction import Extractor
from fewshift.features.given import open_extractor
from fewshift.heads.inputs import Needs, Shape, View
from fewshift.heads.learner import Learner
from fewshift.heads.method import Method
from fewshift.heads.nouns import prepare_nouns
from fewshift.jobs import QUIET, JobContext
from fewshift.methods import method_class
from fewshift.models.runs import WEIGHTS_FILE, Run, open_run
from fewshift.models.source import Vocabulary, look_up_words
from fewshift.models.spec import DEFAULT_METHOD, OWN_METHOD, ModelSpec
from fewshift.plugins import LOADED, naming, plugins_of
from fewshift.runtime.devices import choose_device, seeded
from fewshift.storage.file_index import file_digest
from fewshift.words.lookup import Words
from fewshift.words.tower import word_source

SEEN_PHOTOS = "seen_photos"
"""The entry of a run's weights file that holds the digests of its training photos."""
_PLACEHOLDER = re.compile(r"(class|label|category)[ _-]?\w{1,3}|[a-z]?[ _-]?\d*", re.IGNORECASE)


class NeedsTraining(FewshiftError):
    def __init__(self, method: str, title: str) -> None:
        super().__init__(
            f"{title} must be trained first. Run `fewshift train DATA --method {method} --out "
            "RUN` on labelled classes other than these, then pass --model RUN."
        )


@dataclass(frozen=True, eq=False)
class Model:
    method: Method
    extractor: Extractor
    words: Words
    run: Run | None = None
    seen_photos: Ids = field(default_factory=lambda: np.zeros(0, np.int64))
    query_codes: dict[int, Tensor] = field(default_factory=dict)
    """Recently encoded queries by digest, which makes rescoring an edited episode cheap."""
    adapted_to: tuple[str, ...] = ()
    """The fingerprint of a data set, and those of its classes that `adapted` has fitted it on."""
    robust_to: tuple[str, ...] = ()
    learned_from: str = ""
    """The name of the data that fitted a model with no run."""

    @property
    def trained_on(self) -> str:
        return self.run.dataset if self.run else self.learned_from

    @property
    def title(self) -> str:
        return self.run.title if self.run else self.method.title

    @property
    def needs(self) -> Needs:
        return self.method.needs(self.method.params)

    @property
    def device(self) -> torch.device:
        return self.extractor.device

    @property
    def plugins(self) -> dict[str, str]:
        return plugins_of(self.method.registered_from, self.extractor.backbone.record.origin)

    @property
    def can_be_made_robust(self) -> bool:
        return isinstance(self.method, Learner) and bool(self.method.shape.views)

    def taught(self, changes: Iterable[str]) -> "Model":
        """The same model, whose classifiers also learn from their supports under ``changes``."""
        if (names := known_changes(changes)) and not self.can_be_made_robust:
            raise FewshiftError(
                f"{self.title} cannot be taught a change. Use the method {OWN_METHOD}."
            )
        return replace(self, robust_to=names)

    def seeing(self, change: str) -> "Model":
        """The same model, to which every photo looks changed in this way."""
        return replace(
            self, extractor=replace(self.extractor, change=change), query_codes={}, robust_to=()
        )

    def seen_classes(self, dataset: Dataset) -> set[str]:
        """The classes that trained or validated this model, known by name or by their photos."""
        if self.run is None:
            return set()
        shared = np.isin(dataset.digests, self.seen_photos)
        count = len(dataset.classes)
        share = np.bincount(dataset.class_ids, shared, count) / np.bincount(dataset.class_ids)
        renamed = {dataset.classes[index] for index in np.flatnonzero(share > 0.5)}
        named = {*self.run.classes["train"], *self.run.classes["val"]}
        if not shared.any():  # One data set's "c3" says nothing about another's.
            named = {name for name in named if not _PLACEHOLDER.fullmatch(name)}
        return renamed | named

    def vocabulary(
        self, dataset: Dataset, supports: Ids, context: JobContext, *, with_attributes: bool = False
    ) -> Vocabulary:
        """Words for the supports alone."""
        needs = self.needs
        by_tower = needs.text_tower and self.method.shape.text_tower
        return look_up_words(
            word_source(self.words, self.extractor.backbone.record, by_tower=by_tower),
            dataset,
            class_rows=supports if by_tower or needs.class_words else None,
            attribute_rows=supports if with_attributes or needs.support_attribute_words else None,
            device=self.device,
            context=context,
        )


def needs_training(spec: ModelSpec) -> bool:
    if spec.run:
        return False
    method = method_class(spec.method or DEFAULT_METHOD)
    return spec.recipe == "paper" or method.needs(method.Params().updated(spec.settings)).training


def load_model(spec: ModelSpec, context: JobContext = QUIET, *, for_demo: bool = False) -> Model:
    """Load a run, or a method that needs no training. Downloads the backbone if it must."""
    if spec.run:
        return _load_run(open_run(spec.run), spec, context).taught(spec.robust_to)
    method = method_class(spec.method or DEFAULT_METHOD)
    if needs_training(spec):
        raise NeedsTraining(method.name, method.title)
    params, device = method.Params().updated(spec.settings), choose_device(spec.device)
    backbone = choose_backbone(spec.backbone, for_demo=for_demo, default=method.default_backbone)
    extractor = open_extractor(backbone, device, context, spec.precision)
    prepare_nouns(backbone, context)
    shape = Shape(architecture=backbone.architecture, text_tower=backbone.has_text_tower)
    if issubclass(method, Learner):
        extractor = extractor.with_layers(spec.precision, context)
        shape = replace(shape, views=views_of(extractor))
    untrained = method(params, shape)
    return Model(untrained.to(device).eval(), extractor, spec.words).taught(spec.robust_to)


def views_of(extractor: Extractor) -> tuple[View, ...]:
    views = []
    for record in (one.backbone.record for one in extractor.layered):
        views.append(View(record.width))
        views += (View(record.width, layer.weight, is_top=False) for layer in record.layers)
    return tuple(views) or (View(),)


def _load_run(run: Run, spec: ModelSpec, context: JobContext) -> Model:
    with naming(list(run.plugins)):
        method_type = method_class(run.method)
        require_known(run.backbone)
    for file, code in run.plugins.items():
        if file in LOADED and LOADED[file].origin.code != code:
            context.note(f"{file} has been edited since {run.name} was trained with it.")
    trained = method_type.Params.recorded(run.settings)
    params = trained.updated(spec.settings)
    fixed = [field.name for field in params.fields() if not field.after_training]
    conflicts = [(name, getattr(trained, name), getattr(params, name)) for name in fixed]
    conflicts += [
        ("recipe", run.recipe, "paper" if spec.recipe == "paper" else run.recipe),
        ("method", run.method, spec.method or run.method),
        ("backbone", run.backbone.name, _name_beside(spec.backbone, run.backbone)),
    ]
    for name, own, asked in conflicts:
        if own != asked:
            raise FewshiftError(
                f"{run.name} was trained with {name} {own}, so it cannot score with {asked}. "
                "Leave that setting out, or train a new run."
            )
    device = choose_device(spec.device)
    extractor = open_extractor(run.backbone, device, context, spec.precision, run.backbone_identity)
    if extractor.identity != run.backbone_identity:
        raise FewshiftError(
            f"{extractor.weights} is not the {run.backbone.title} that {run.name} was trained "
            "with. Restore those weights, or train the run again."
        )
    prepare_nouns(run.backbone, context)
    with seeded(abs(run.seed)):
        method = method_type(params, Shape(**run.shape))
    weights = read_weights(run.path / WEIGHTS_FILE)
    try:
        seen_photos = weights.pop(SEEN_PHOTOS).clone().numpy()  # A view would keep the file open.
        method.load_state_dict(weights)
    except (KeyError, RuntimeError) as error:
        raise FewshiftError(f"{run.path / WEIGHTS_FILE} does not fit its run: {error}") from error
    method.to(device).eval().requires_grad_(False)
    return Model(method, extractor, _run_words(run, spec.words), run, seen_photos)


def _name_beside(asked: str, own: Backbone) -> str:
    """A run's ``own`` name for a backbone, if it holds a copy of the file that was ``asked``."""
    if is_file_name(asked) and own.weights:
        digests = {file_digest(Path(one.weights)) for one in (choose_backbone(asked), own)}
        return own.name if len(digests) == 1 else asked
    return asked or own.name


def _run_words(run: Run, given: Words) -> Words:
    """The run's own word vectors, which ``given`` may say have moved."""
    words = replace(
        run.words,
        files=given.files or run.words.files,
        substitutes={**run.words.substitutes, **given.substitutes},
    )
    if run.words_identity:
        present = all(Path(file).is_file() for file in words.files)
        if not present or words.identity() != run.words_identity:
            raise FewshiftError(
                f"{run.name} was trained with the word vectors {run.words.title}, which are "
                "missing or differ from those given. Pass the same files with --words."
            )
    return words
