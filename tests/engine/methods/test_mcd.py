"""MCD against its equations, worked in NumPy one photo at a time as the paper writes them."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import expit, log_softmax, softmax

from fewshift.heads.conformance import SHAPE, random_episode, random_examples
from fewshift.heads.inputs import membership
from helpers import build_method, logits_of


class Paper:
    def __init__(self, method):
        self.w = {name: value.double().numpy() for name, value in method.state_dict().items()}

    def perceptron(self, name, x):
        hidden = np.maximum(self.w[f"{name}.0.weight"] @ x + self.w[f"{name}.0.bias"], 0)
        return self.w[f"{name}.3.weight"] @ hidden + self.w[f"{name}.3.bias"]

    def attention(self, x, f):
        q, k = x @ self.w["w_query.weight"].T, f @ self.w["w_key.weight"].T
        return softmax(q @ k.T / np.sqrt(f.shape[1]), -1) @ (f @ self.w["w_value.weight"].T)

    def decoupled(self, word, f):
        s = self.perceptron("g.layers", word)
        alpha = expit(self.perceptron("h", s))
        return alpha * self.attention(s, f) + (1 - alpha) * s

    def query(self, f):
        z = f + self.attention(f, f)
        z = (z - z.mean(1, keepdims=True)) / np.sqrt(z.var(1, keepdims=True) + 1e-5)
        return (z * self.w["norm.weight"] + self.w["norm.bias"]).mean(0)

    def episode(self, episode, from_reconstruction=False):
        supports = episode.supports
        maps = supports.maps.flatten(1, 2).numpy()
        z_l = np.array([*map(self.decoupled, supports.class_words.numpy(), maps)])
        z_a = np.array([*map(self.decoupled, supports.attribute_words.numpy(), maps)])
        beta = np.array([expit(self.perceptron("h", z)) for z in z_a])
        z_rec = beta * z_a + (1 - beta) * z_l
        prototypes = (z_rec if from_reconstruction else z_l).reshape(3, 2, -1).mean(1)
        z_q = np.array([self.query(f) for f in episode.queries.maps.flatten(1, 2).numpy()])
        logits = -np.linalg.norm(z_q[:, None] - prototypes, axis=2)
        return logits, ((z_rec - maps.mean(1)) ** 2).mean(1)


def test_scores_and_both_losses_follow_equations_1_to_18():
    method, episode = build_method("mcd", additions=False, gamma=0.3), random_episode()
    logits, squared_errors = Paper(method).episode(episode)
    losses = method.losses(episode)

    np.testing.assert_allclose(logits_of(method, episode), logits, atol=1e-4)
    expected = -log_softmax(logits, 1)[np.arange(6), episode.targets].mean()
    assert losses["class"].item() == pytest.approx(expected, rel=1e-4)
    assert losses["reconstruction"].item() == pytest.approx(0.3 * squared_errors.mean(), rel=1e-4)


@pytest.mark.parametrize("ablation", ["scf", "scf_saf"])
def test_the_ablations_drop_reconstruction_and_choose_their_prototypes(ablation):
    method, episode = build_method("mcd", additions=False, ablation=ablation), random_episode()
    logits, _ = Paper(method).episode(episode, from_reconstruction=ablation == "scf_saf")
    np.testing.assert_allclose(logits_of(method, episode), logits, atol=1e-4)
    assert list(method.losses(episode)) == ["class"]


def test_a_photo_with_no_attribute_trains_the_class_loss_only():
    method, episode = build_method("mcd", additions=False, gamma=1), random_episode()
    _, squared_errors = Paper(method).episode(episode)

    def reconstruction(has_attribute):
        supports = replace(episode.supports, has_attribute=has_attribute)
        return method.losses(replace(episode, supports=supports))["reconstruction"].item()

    assert reconstruction(torch.arange(6) < 2) == pytest.approx(squared_errors[:2].mean(), rel=1e-4)
    assert reconstruction(torch.zeros(6, dtype=torch.bool)) == 0


def test_prediction_does_not_read_attributes():
    method, episode = build_method("mcd"), random_episode()
    blank = replace(episode.supports, attribute_words=torch.zeros(6, SHAPE.word_width))
    assert np.array_equal(
        logits_of(method, episode), logits_of(method, replace(episode, supports=blank))
    )


def test_whitening_matches_its_definition_on_pooled_features():
    from fewshift.heads.whitening import Whitening

    maps, labels = torch.rand(30, 2, 2, 8), torch.arange(30) % 3
    whitening = Whitening(8)
    whitening.fit(maps.mean((1, 2)), labels)

    unit = torch.nn.functional.normalize(maps.mean((1, 2))).double().numpy()
    residuals = unit - np.array([unit[labels == label].mean(0) for label in labels])
    values, axes = np.linalg.eigh(residuals.T @ residuals / 30)
    expected = (unit - unit.mean(0)) @ axes @ np.diag((values + values.mean()) ** -0.5) @ axes.T
    expected *= np.sqrt(8) / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(whitening(maps).mean((1, 2)), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["mcd", "am3"])
def test_a_name_counts_once_however_many_supports_there_are(name):
    photo = random_examples(1)

    def prototype(shots, **settings):
        method = build_method(name, **settings)
        code = method.encode_supports(method.prepared(photo))
        marks = method.landmarks(code.expand(2 * shots, -1), membership([shots] * 2, "cpu"))
        return marks.prototypes[0], torch.nn.functional.normalize(code[:, : SHAPE.channels])[0]

    likeness = [torch.dot(*prototype(shots)).item() for shots in (1, 5, 500)]
    assert likeness[0] < likeness[1] < likeness[2] == pytest.approx(1, abs=1e-4)
    torch.testing.assert_close(prototype(5, fade_names=False)[0], prototype(1)[0])


def test_a_tower_s_name_is_its_own_prior():
    shape = replace(SHAPE, word_width=SHAPE.channels, text_tower=True)
    method = build_method("mcd", shape, whiten=False)
    words = method.g.tower_centre + torch.eye(SHAPE.channels)
    torch.testing.assert_close(method.g(words), method.g.prior_length * torch.eye(SHAPE.channels))


@pytest.mark.parametrize("name", ["mcd", "am3"])
def test_an_even_mix_gives_the_photo_half_whatever_the_name(name):
    supports = random_episode().supports
    even, gated = (
        build_method(name, even_mix=choice).encode_supports(supports)[:, -1]
        for choice in (True, False)
    )
    assert even.tolist() == [0.5] * len(even)
    assert len(set(gated.tolist())) > 1
