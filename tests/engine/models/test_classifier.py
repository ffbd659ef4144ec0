"""Auto fitted to a task, on made-up views whose truth is known."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from fewshift.features.backbones import BACKBONES
from fewshift.heads.inputs import Shape, View, membership
from fewshift.methods.auto import Auto
from fewshift.models.classifier import Classifier, Lesson, folds

WIDTH, WAYS = 48, 6
VIEWS = (View(WIDTH), View(WIDTH, is_top=False), View(WIDTH, is_top=False))
AUTO = Auto(Auto.Params(), Shape(architecture="vit_small_patch14_dinov2", views=VIEWS))
_fixed = torch.Generator().manual_seed(0)
FIELDS = 3 * torch.randn(2, 3, WIDTH, generator=_fixed)
CENTRES = torch.randn(WAYS + 1, WIDTH, generator=_fixed)


def photos(counts, seed, signal=0.55, field=0):
    """Every photo shares its field's look. Only the second view holds the class."""
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    noise = torch.randn(len(labels), 3, WIDTH, generator=torch.Generator().manual_seed(seed))
    vectors = FIELDS[field] + noise
    vectors[:, 1] += signal * CENTRES[labels]
    return AUTO.encode_queries(vectors.flatten(1)[:, None, None]), labels


def fit(counts, unlabelled=None, rejected=None, seed=1, signal=0.55):
    codes, _ = photos(counts, seed, signal)
    lesson = Lesson(
        codes,
        AUTO.vectors(codes),
        membership(counts, torch.device("cpu")),
        np.arange(len(codes)),
        codes[:0] if unlabelled is None else unlabelled,
        AUTO.vectors(codes[:0] if rejected is None else rejected),
    )
    return Classifier(AUTO, BACKBONES["dinov2"], lesson)


def judge(classifier, codes):
    return classifier.judge(classifier.score(codes[None])[0], codes, AUTO.vectors(codes))


QUERIES, TRUTH = photos([150] * WAYS, seed=99)


def is_right(classifier):
    return (judge(classifier, QUERIES).probabilities.argmax(1) == TRUTH).float()


def mean_right(counts, **given):
    return np.mean([is_right(fit(counts, seed=seed, **given)).mean() for seed in range(4)])


def test_the_view_that_sorts_the_supports_gets_the_weight():
    weights = fit([8] * WAYS).fitted.view_weights[0]
    assert weights[1] > 3 * max(weights[0], weights[2])


def test_a_class_that_is_confirmed_whole_does_not_take_the_others_photos():
    folder, truth = photos([0] + [60] * (WAYS - 1), seed=7, signal=0.45)
    for seed in range(3):
        verdicts = judge(fit([63] + [3] * (WAYS - 1), folder, seed=seed, signal=0.45), folder)
        assert (verdicts.probabilities.argmax(1) == 0).sum() <= 0.04 * len(truth)


def test_unlabelled_photos_cut_the_errors_on_new_photos():
    folder, _ = photos([60] * WAYS, seed=7)
    assert mean_right([3] * WAYS, unlabelled=folder) > mean_right([3] * WAYS) + 0.08


@pytest.mark.parametrize(
    "folder",
    [
        photos([4, 3, 3, 4, 3, 3], seed=7)[0],
        photos([240, 12, 12, 12, 12, 12], seed=7)[0],
        torch.cat([photos([30] * WAYS, seed=7)[0], photos([90], seed=8, field=1)[0]]),
        photos([90], seed=8, field=1)[0],
        photos([1], seed=7)[0],
    ],
    ids=["few", "lopsided", "a third strangers", "all strangers", "one"],
)
def test_an_awkward_folder_costs_at_most_a_point(folder):
    assert mean_right([5] * WAYS, unlabelled=folder) > mean_right([5] * WAYS) - 0.01


@pytest.mark.parametrize("unlabelled", [None, QUERIES[::3]], ids=["alone", "with a folder"])
@pytest.mark.parametrize("signal", [0.3, 0.55])
def test_confidence_follows_the_difficulty_of_the_task(signal, unlabelled):
    queries, truth = photos([150] * WAYS, seed=99, signal=signal)
    unlabelled = None if unlabelled is None else queries[::3]
    verdicts = judge(fit([20] * WAYS, unlabelled, signal=signal), queries)
    right = (verdicts.probabilities.argmax(1) == truth).float().mean()
    assert abs(verdicts.confidence.mean() - right) < 0.09


def test_strangers_and_a_class_that_was_left_out_are_unknown():
    classifier = fit([8] * WAYS, signal=1.5)
    codes, labels = photos([100] * (WAYS + 1), seed=5, signal=1.5)
    unknown = judge(classifier, codes).unknown.float()
    assert unknown[labels < WAYS].mean() < 0.07
    assert unknown[labels == WAYS].mean() > 0.9
    strangers = judge(classifier, photos([100], seed=6, field=1)[0])
    assert strangers.unknown.all()
    assert strangers.confidence.max() < 0.5


def test_photos_answered_none_of_these_teach_what_is_unknown():
    codes, _ = photos([0] * WAYS + [108], seed=5, signal=0.8)
    rejected, alike = codes[:8], codes[8:]
    before, after = fit([8] * WAYS, signal=0.8), fit([8] * WAYS, rejected=rejected, signal=0.8)
    assert judge(after, rejected).unknown.all()
    caught = [judge(classifier, alike).unknown.float().mean() for classifier in (before, after)]
    assert caught[1] > max(0.9, caught[0])
    assert judge(after, photos([50] * WAYS, seed=9, signal=0.8)[0]).unknown.float().mean() < 0.08


def test_a_small_class_keeps_its_recall_when_the_others_grow():
    def recall(others):
        fits = (fit([2] + [others] * (WAYS - 1), seed=seed) for seed in range(6))
        return np.mean([is_right(classifier)[TRUTH == 0].mean() for classifier in fits])

    assert recall(30) > recall(2) - 0.1


def test_a_query_is_judged_alone_after_learning_from_a_folder():
    classifier = fit([3] * WAYS, unlabelled=QUERIES[::5])
    together, alone = judge(classifier, QUERIES), judge(classifier, QUERIES[7:8])
    torch.testing.assert_close(alone.confidence, together.confidence[7:8], atol=1e-3, rtol=0)


def test_near_copies_are_held_out_together_and_no_class_is_left_empty():
    members, groups = membership([6, 4, 1], torch.device("cpu")), [0, 0, 0, 3, 3, 5, 6, 6, 6, 6, 10]
    masks = folds(members, np.array(groups))
    assert sorted(torch.nonzero(~mask)[:, 0].tolist() for mask in masks) == [[0, 1, 2], [3, 4], [5]]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's peak memory.")
def test_memory_grows_with_queries_times_supports_and_not_with_classes_too():
    script = f"""
import resource, runpy, torch
names = runpy.run_path({__file__!r})
names["CENTRES"].resize_(300, 48).normal_()
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
before = peak()
names["judge"](names["fit"]([7] * 300), names["photos"]([2000], 0)[0])
print((peak() - before) / 2**20)
"""
    grown = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    assert float(grown) < 0.6  # Gigabytes. Queries × classes × supports alone would take 5.
