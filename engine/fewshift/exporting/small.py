"""The small model: a compact backbone in 8 bits, under a head that the app's classifier teaches."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Teaching
from fewshift.exporting.checking import compare_with_app
from fewshift.exporting.facts import Exported, confusion_of
from fewshift.exporting.parts import Parts
from fewshift.exporting.seeing import CROPS, Seen, see, small_network
from fewshift.exporting.student import LinearHead, confidence_scale
from fewshift.exporting.trials import Trial, trials
from fewshift.features.backbones import SMALL_BACKBONE
from fewshift.heads.inputs import View
from fewshift.heads.kernel import thinned
from fewshift.jobs import JobContext
from fewshift.models.classifier import Lesson
from fewshift.models.classify import predictions_of
from fewshift.models.encoded import EncodedEpisode
from fewshift.models.model import Model, load_model
from fewshift.models.spec import OWN_METHOD, ModelSpec
from fewshift.results.predictions import Prediction, Predictions
from fewshift.runtime.second_process import SecondProcess

_MOST_REMEMBERED, _MOST_REJECTED = 256, 96
"""The unknown rule keeps these photos' vectors in the file, at 6 to 12 kB each."""
_CHECKED = 12


@torch.no_grad()
def write_small(
    supports: EncodedEpisode, teaching: Teaching, path: Path, context: JobContext
) -> tuple[Exported, float]:
    """Also gives the points that it is expected to lose to the app on the unlabelled photos."""
    spec = ModelSpec(OWN_METHOD, backbone=SMALL_BACKBONE, device="cpu", precision="fp32")
    student, others = load_model(spec, context), teaching.others
    loose = supports.with_queries(supports.loose_photos(others, context), context)
    guesses = predictions_of(loose, supports.classifier(context, others), teaching.episode, context)
    rejected = supports.with_queries([*map(Photo, others.rejected[-_MOST_REJECTED:])], context)
    views, ways = student.method.shape.views, len(supports.classes)
    changes = supports.model.robust_to
    network = small_network(student.extractor, context)
    seen = see(student.extractor, network, supports, loose, rejected, context)
    refits = [*trials(supports, [*loose.queries], others, context)]
    labels = seen.members.argmax(0)
    true = torch.cat([labels[:0], *(labels[~t.is_kept & seen.is_used] for t in refits)])
    taught = [torch.from_numpy(t.held_out)[seen.is_used[~t.is_kept]] for t in refits]
    # Mirroring and turning would blur classes such as left and right, so they are tried first.
    choices = sorted({min(len(changes) + CROPS, len(seen.variants)), len(seen.variants)})
    tried = {kinds: _held_out(seen, views, refits, kinds, context) for kinds in choices}
    kinds = min(tried, key=lambda k: float((tried[k] - torch.eye(ways)[true]).square().sum()))
    held, head = tried[kinds], _head(seen, views, guesses, seen.is_used, kinds)

    context.progress("Building the ONNX model")
    parts = Parts.of(student, _lesson(student, seen, supports), teaching.strictness)
    parts = replace(parts, head=head, scale=confidence_scale(held, true))
    with SecondProcess() as process:
        process.run(partial(parts.write, supports.classes, path.absolute(), network), context)
    rows = torch.nonzero(seen.is_used)[:, 0][:: 1 + int(seen.is_used.sum()) // _CHECKED]
    photos = [supports.supports[row] for row in rows.tolist()]
    expected = _own_predictions(parts, supports.classes, photos, seen.labelled[rows])
    chances = torch.from_numpy(guesses.probabilities)[_is_known(guesses)]
    left_out = head.left_out.argmax(1)
    agrees = torch.cat([held.argmax(1), left_out]) == torch.cat([*taught, chances]).argmax(1)
    losses = chances.amax(1) - chances[torch.arange(len(chances)), left_out]
    exported = replace(
        compare_with_app(path, expected, context),
        checked=len(agrees),
        agreed=int(agrees.sum()),
        is_small=True,
        confusion=confusion_of(true.numpy(), held.argmax(1).numpy(), ways),
    )
    return exported, 100 * float(losses.sum()) / max(1, len(guesses.rows))


def _is_known(guesses: Predictions) -> Tensor:
    return torch.tensor([row.label is not None for row in guesses.rows], dtype=torch.bool)


def _head(
    seen: Seen, views: Sequence[View], guesses: Predictions, is_kept: Tensor, kinds: int
) -> LinearHead:
    """It learns from the first ``kinds`` of variant."""
    is_kept, is_known = is_kept & seen.is_used, _is_known(guesses)
    chances = torch.from_numpy(guesses.probabilities)[is_known]
    return LinearHead(
        torch.cat([seen.labelled[is_kept], seen.loose[is_known]]),
        torch.cat([seen.members.T[is_kept], chances]),
        views,
        seen.variants[:kinds, is_kept],
    )


def _held_out(
    seen: Seen, views: Sequence[View], refits: Sequence[Trial], kinds: int, context: JobContext
) -> Tensor:
    """The scores of the supports that each trial leaves out, from a head that it teaches."""
    scores = [seen.members.T[:0]]
    for trial in refits:
        context.check()
        head = _head(seen, views, trial.unlabelled, trial.is_kept, kinds)
        scores.append(head(seen.labelled[~trial.is_kept & seen.is_used]))
    return torch.cat(scores)


def _lesson(student: Model, seen: Seen, supports: EncodedEpisode) -> Lesson:
    """For Auto's unknown rule on the small backbone."""
    changes = len(supports.model.robust_to)
    rows = thinned(seen.members, _MOST_REMEMBERED // (1 + changes))
    groups = supports.support_groups[rows.numpy()]

    def lesson(vectors: Tensor) -> Lesson:
        codes = student.method.encode_queries(vectors[rows, None, None])
        return Lesson(codes, vectors[rows], seen.members[:, rows], groups, codes[:0], seen.rejected)

    return replace(lesson(seen.labelled), changed=tuple(map(lesson, seen.variants[:changes])))


def _own_predictions(
    parts: Parts, classes: tuple[str, ...], photos: Sequence[Photo], vectors: Tensor
) -> Predictions:
    verdicts = parts.judge(parts.classifier(), vectors[:, None, None])
    names = [classes[best] for best in verdicts.probabilities.argmax(1).tolist()]
    columns = zip(photos, names, verdicts.confidence.tolist(), verdicts.unknown, strict=True)
    rows = tuple(
        Prediction(photo, None if unknown else name, confidence, name, None, None, True)
        for photo, name, confidence, unknown in columns
    )
    return Predictions(classes, rows, verdicts.probabilities.numpy(), ())
