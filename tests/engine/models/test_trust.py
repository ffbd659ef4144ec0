"""The auto method, honest confidence, and what supports say about themselves."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.functional import normalize

import fewshift
from fewshift.api.inputs import read_supports
from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.explain.health import check_supports
from fewshift.features.backbones import BACKBONES
from fewshift.heads.inputs import Examples, Shape, membership
from fewshift.heads.nouns import NounSpace
from fewshift.jobs import QUIET
from fewshift.methods.auto import Auto
from fewshift.models.classifier import Classifier, Lesson
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec

NOUNS = NounSpace(BACKBONES["siglip2"].record).nouns
OBJECTS = [10, 420, 560, 780, 950]
MEMBERS = membership([1] * 5, torch.device("cpu"))


def photos_of(objects, seed):
    """As SigLIP's photos are: a little like their noun, and mostly like nothing in particular."""
    noise = torch.randn(len(objects), 768, generator=torch.Generator().manual_seed(seed))
    return normalize(0.5 * (NOUNS[objects] - NOUNS.mean(0)) + normalize(noise))


def auto_with(words, **settings):
    method = Auto(Auto.Params(**settings), Shape(architecture="siglip", text_tower=True))
    images = photos_of(OBJECTS, seed=0)
    return (
        method,
        method.encode_supports(Examples(images[:, None, None], words, words, None)),
        images,
    )


def auto_logits(words, **settings):
    method, supports, _ = auto_with(words, **settings)
    queries = method.encode_queries(photos_of(OBJECTS * 100, seed=1)[:, None, None])
    return method.score(supports[None], MEMBERS, queries[None])[0]


def accuracy(logits):
    return (logits.argmax(1) == torch.arange(5).repeat(100)).float().mean()


def test_true_names_help():
    method, supports, _ = auto_with(NOUNS[OBJECTS])
    assert method.learn(supports[None], MEMBERS).name_trust == 1
    assert (
        accuracy(auto_logits(NOUNS[OBJECTS]))
        > accuracy(auto_logits(NOUNS[OBJECTS], names=False)) + 0.02
    )


@pytest.mark.parametrize(
    "named", [OBJECTS[1:] + OBJECTS[:1], [1, 100, 200, 300, 700], OBJECTS[:1] * 5]
)
def test_shuffled_unrelated_or_identical_names_change_nothing(named):
    torch.testing.assert_close(auto_logits(NOUNS[named]), auto_logits(NOUNS[named], names=False))


def test_one_misleading_name_among_true_ones_does_not_sink_its_class():
    logits = auto_logits(NOUNS[[*OBJECTS[:4], 300]])
    assert (logits.argmax(1)[4::5] == 4).float().mean() > 0.9


def test_auto_is_the_default_for_predict_and_no_worse_than_protonet(shapes, small_folder):
    queries = shapes.source / "test" / "cat"
    default, auto = (fewshift.predict(small_folder, queries, **o) for o in ({}, {"method": "auto"}))
    assert default.rows == auto.rows
    difference = fewshift.compare(
        shapes, ["protonet", "auto"], shots=5, protocol="standard"
    ).difference()
    assert difference.value > -1


def test_auto_learns_what_to_ignore_from_training_classes():
    demo = fewshift.demo_dataset()
    only_test = replace(demo, split_ids=np.maximum(demo.split_ids, 1))
    with_train, without = (
        fewshift.evaluate(d, method="auto", episodes=300).score for d in (demo, only_test)
    )
    assert with_train > without + 10


def test_a_photo_unlike_every_class_is_unknown_unless_strictness_is_zero():
    method, supports, images = auto_with(NOUNS[OBJECTS])
    pooled = torch.cat(
        [normalize(images[:2] + 0.5 * photos_of(OBJECTS[:2], 1)), photos_of([1, 300], 2)]
    )
    codes = method.encode_queries(pooled[:, None, None])
    logits = method.score(supports[None], MEMBERS, codes[None])[0]
    lesson = Lesson(supports, images, MEMBERS, np.arange(5), codes[:0], images[:0])
    classifier = Classifier(method, BACKBONES["siglip2"], lesson)
    lenient, usual, strict = (classifier.judge(logits, codes, pooled, s) for s in (0, 0.5, 1))
    assert usual.unknown.tolist() == [False, False, True, True]
    assert usual.confidence[:2].min() > 0.9 > 0.2 > usual.confidence[2:].max()
    assert not lenient.unknown.any()
    assert strict.unknown[2:].all()
    assert strict.confidence[strict.unknown].max() <= 0.5


def test_one_query_never_depends_on_the_others(shapes, small_folder):
    together = fewshift.predict(small_folder, shapes.source / "test")
    alone = fewshift.predict(small_folder, together.rows[7].photo.path)
    assert alone.rows[0].confidence == pytest.approx(together.rows[7].confidence, abs=1e-5)


def test_training_calibrates_confidence_on_validation_classes():
    demo = fewshift.demo_dataset()
    run = fewshift.train(demo, method="protonet")
    scores = torch.from_numpy(fewshift.evaluate(demo, model=run, episodes=500).scores)
    right = (scores.argmax(-1) == torch.arange(5)[:, None]).float().mean()
    method = load_model(ModelSpec(run=str(run.path))).method
    calibrated, raw = (
        s.softmax(-1).amax(-1).mean() for s in (method.calibrated(scores, 1), scores)
    )
    assert abs(calibrated - right) < abs(raw - right) - 0.05


def test_supports_reveal_a_wrong_label_and_a_duplicate(small_folder, stand_in_hub, tmp_path):
    folder = shutil.copytree(small_folder, tmp_path / "supports")
    model = load_model(ModelSpec("auto"))
    clean = check_supports(model, Episode(read_supports(folder, QUIET)[0]))
    assert (clean.tried, clean.suspects) == (24, ())
    assert clean.interval[0] < 90 < clean.accuracy

    stray = next(folder.glob("car/*/0.jpg")).rename(folder / "cat" / "stray.jpg")
    original = next(folder.glob("apple/*/0.jpg"))
    Image.open(original).save(folder / "apple" / "again.png")
    health = check_supports(model, Episode(read_supports(folder, QUIET)[0]))
    assert [(s.photo.path, s.looks_like) for s in health.suspects] == [(str(stray), "car")]
    assert health.confused[0][:2] == ("car", "cat")
    assert {str(original), str(folder / "apple" / "again.png")} in [
        {a.path, b.path} for a, b in health.duplicates
    ]


def test_lone_supports_give_no_estimate(small_folder, stand_in_hub):
    supports = {c.name: (Photo(str(next(c.glob("*/0.jpg")))),) for c in small_folder.iterdir()}
    assert check_supports(load_model(ModelSpec("auto")), Episode(supports)).accuracy is None
