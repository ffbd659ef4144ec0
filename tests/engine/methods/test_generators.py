"""TFFCN and TFH against their papers' layers, and the fast path against the literal one."""

import numpy as np
import pytest
import torch
from scipy.signal import correlate
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from torch.utils.flop_counter import FlopCounterMode

from fewshift.heads.classifiers import fit_classifier
from fewshift.heads.conformance import SHAPE, random_episode
from fewshift.heads.inputs import Shape, membership
from fewshift.methods import method_class
from helpers import build_method, logits_of


def bare(name, side, channels):
    method = method_class(name)
    with torch.device("meta"):
        return method(method.Params(), Shape(side, channels))


@pytest.mark.parametrize(
    ("name", "side", "channels", "count"),
    [("tffcn", 7, 512, 4_719_872), ("tffcn", 5, 640, 7_374_400), ("tfh", 7, 512, 24_251_648)],
)
def test_parameter_counts_are_the_papers(name, side, channels, count):
    assert sum(tensor.numel() for tensor in bare(name, side, channels).parameters()) == count


@pytest.mark.parametrize(("name", "millions"), [("tffcn", 202.9), ("tfh", 241.3)])
def test_multiply_adds_per_sample(name, millions):
    generator = bare(name, 7, 512)
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        output = generator(torch.empty(1, 512, 7, 7), torch.empty(1, *generator.noise_shape))
    assert output.shape == (1, 512, 7, 7)
    assert counter.get_total_flops() / 2e6 == pytest.approx(millions, abs=0.05)


def test_tffcn_computes_figure_3():
    method = build_method("tffcn", additions=False)
    weights = {name: value.numpy() for name, value in method.state_dict().items()}

    def convolve(layer, maps, padding):
        padded = np.pad(maps, [(0, 0), (padding, padding), (padding, padding)])
        planes = [correlate(padded, kernel, "valid")[0] for kernel in weights[f"{layer}.weight"]]
        return np.array(planes) + weights[f"{layer}.bias"][:, None, None]

    prototype, noise = torch.rand(16, 4, 4), torch.randn(8, 2, 2)
    hidden = np.maximum(convolve("conditioner.0", prototype.numpy(), 1), 0)
    noisy = convolve("conditioner.2", hidden, 0) + noise.numpy()
    two_to_four = np.array([[1, 0], [0.75, 0.25], [0.25, 0.75], [0, 1]])
    expected = expit(convolve("output", two_to_four @ noisy @ two_to_four.T, 1))
    np.testing.assert_allclose(
        method(prototype[None], noise[None])[0].detach(), expected, atol=1e-5
    )


@pytest.mark.parametrize("name", ["tffcn", "tfh"])
@pytest.mark.parametrize("side", [4, 5, 7])
@pytest.mark.usefixtures("in_fp32")
def test_fast_scores_equal_the_literal_equations_5_and_6(name, side):
    shape = Shape(side, 16, SHAPE.word_width)
    method = build_method(name, shape, additions=False, generated=9)
    episode = random_episode(shape=shape)
    noise = torch.randn(9, *method.noise_shape, generator=torch.Generator().manual_seed(0))

    prototypes = []
    for maps in episode.supports.maps.permute(0, 3, 1, 2).split(2):
        generated = method(maps.mean(0).expand(9, -1, -1, -1), noise)
        prototypes.append(torch.cat([maps, generated]).mean((0, 2, 3)))
    distances = torch.cdist(episode.queries.maps.mean((1, 2)), torch.stack(prototypes))
    np.testing.assert_allclose(logits_of(method, episode), -distances.detach().square(), atol=1e-4)


def test_the_loss_is_the_mean_squared_error_to_the_input_prototype():
    method, episode = build_method("tffcn", additions=False, train_generated=5), random_episode()
    torch.manual_seed(0)
    loss = method.losses(episode)["generation"]

    torch.manual_seed(0)
    noise = torch.randn(5, *method.noise_shape)
    photos = torch.cat(
        [e.maps.unflatten(0, (3, 2)) for e in (episode.supports, episode.queries)], 1
    )
    errors = [
        (method(prototype.expand(5, -1, -1, -1), noise) - prototype).square().mean()
        for prototype in photos.mean(1).permute(0, 3, 1, 2)
    ]
    assert loss.item() == pytest.approx(sum(errors).item() / 3, rel=1e-5)


def test_quick_generates_signed_features_and_paper_stays_within_zero_and_one():
    maps = random_episode().supports.maps
    quick, paper = build_method("tffcn"), build_method("tffcn", additions=False)
    assert quick.generated_vectors(quick.prepare(maps)).min() < 0
    vectors = paper.generated_vectors(maps)
    assert 0 < vectors.min() < vectors.max() < 1


def test_zero_noise_generates_one_feature_many_times():
    vectors = build_method("tffcn", noise=0).generated_vectors(random_episode().supports.maps)
    torch.testing.assert_close(vectors, vectors[:, :1].expand_as(vectors))


def test_generating_nothing_is_protonet():
    episode = random_episode()
    np.testing.assert_allclose(
        logits_of(build_method("tffcn", additions=False, generated=0), episode),
        logits_of(build_method("protonet"), episode),
        atol=1e-5,
    )


@pytest.mark.parametrize("ways", [2, 5])
@pytest.mark.parametrize(
    ("classifier", "reference"),
    [
        ("logistic", LogisticRegression(C=1, max_iter=1000, tol=1e-8)),
        ("svm", SVC(C=10, kernel="linear", break_ties=True)),
    ],
)
def test_linear_heads_predict_as_scikit_learn_does(classifier, reference, ways):
    generator = torch.Generator().manual_seed(0)
    supports, queries = (torch.rand(3, n, 12, generator=generator) for n in (ways * 4, 200))
    members = membership([4] * ways, torch.device("cpu"))
    ours = fit_classifier(classifier, supports, members)(queries).argmax(-1).numpy()
    theirs = [
        reference.fit(given.numpy(), members.argmax(0)).predict(asked.numpy())
        for given, asked in zip(supports, queries, strict=True)
    ]
    assert (ours == theirs).mean() >= 0.995


def test_remembered_prototypes_are_forgotten_when_the_weights_change():
    method, episode = build_method("tffcn", additions=False), random_episode()
    before = logits_of(method, episode)
    assert np.array_equal(logits_of(method, episode), before)
    method.train().output.bias.data += 1
    assert not np.allclose(logits_of(method.eval(), episode), before)


@pytest.mark.parametrize("name", ["tffcn", "tfh"])
def test_generating_in_16_bits_barely_moves_the_scores(name, request):
    def logits():
        return logits_of(build_method(name, additions=False), random_episode())

    fast = logits()
    request.getfixturevalue("in_fp32")
    np.testing.assert_allclose(fast, logits(), rtol=0.01)


@pytest.mark.parametrize(
    ("classifier", "reference"),
    [
        ("logistic", LogisticRegression(tol=1e-8, max_iter=5000)),
        ("svm", SVC(C=10, kernel="linear", break_ties=True)),
    ],
)
@pytest.mark.parametrize("counts", [[1, 6], [2, 9, 4], [30, 20, 25], [130, 9], [130, 4, 7]])
def test_linear_heads_fit_uneven_overlapping_classes_episode_by_episode(
    classifier, reference, counts
):
    generator, labels = np.random.default_rng(0), np.repeat(range(len(counts)), counts)
    supports = generator.normal(3, 1, (4, len(labels), 32)).astype(np.float32)
    supports[0, -1] = supports[0, 0]  # One photo under two labels.
    queries = generator.normal(3, 1, (4, 200, 32)).astype(np.float32)
    score = fit_classifier(classifier, torch.from_numpy(supports), membership(counts, "cpu"))
    expected = [reference.fit(s, labels).predict(q) for s, q in zip(supports, queries, strict=True)]
    assert (score(torch.from_numpy(queries)).argmax(2).numpy() == expected).mean() > 0.99


@pytest.mark.parametrize(("noise", "samples"), [(0.001, [4]), (5.0, [4, 50])])
@pytest.mark.usefixtures("in_fp32")
def test_tfh_takes_a_few_samples_for_all_only_where_they_agree(noise, samples, monkeypatch):
    method = build_method("tfh", additions=False, generated=50, noise=noise)
    maps, counts, whole = random_episode().supports.maps, [], method.pooled_samples
    exact = method.generated_vectors(maps).sum(1)
    monkeypatch.setattr(method, "pooled_samples", lambda m, n: counts.append(n) or whole(m, n))
    torch.testing.assert_close(method.generated_sums(maps), exact, rtol=0.005, atol=0)
    assert counts == samples
