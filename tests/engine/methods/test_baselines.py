"""Each baseline's defining computation, written out the slow and plain way."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from fewshift.heads.conformance import random_episode
from helpers import build_method, logits_of

EPISODE = random_episode()
SUPPORTS, QUERIES = EPISODE.supports.maps.mean((1, 2)), EPISODE.queries.maps.mean((1, 2))
WORDS = EPISODE.supports.class_words


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def class_means(supports):
    return supports.unflatten(0, (3, 2)).mean(1)


def assert_scores(method, expected):
    np.testing.assert_allclose(logits_of(method, EPISODE), expected, atol=2e-4, rtol=1e-4)


def test_protonet_is_the_squared_distance_to_the_class_mean():
    assert_scores(build_method("protonet"), -torch.cdist(QUERIES, class_means(SUPPORTS)).square())


@pytest.mark.parametrize(
    ("control", "rescaled"),
    [
        ("unit", lambda maps: functional.normalize(maps.mean((1, 2)))),
        ("clip", lambda maps: maps.clamp(0, 1).mean((1, 2))),
    ],
)
def test_the_controls_rescale_without_generating(control, rescaled):
    prototypes = class_means(rescaled(EPISODE.supports.maps))
    expected = -torch.cdist(rescaled(EPISODE.queries.maps), prototypes).square()
    assert_scores(build_method("protonet", control=control), expected)


def test_am3_mixes_the_visual_mean_with_the_class_word():
    method = build_method("am3", additions=False)
    semantic = method.g(WORDS)
    share = method.h(semantic)
    prototypes = class_means(share * SUPPORTS + (1 - share) * semantic)
    assert_scores(method, -torch.cdist(QUERIES, prototypes))


def test_relationnet_convolves_the_concatenated_maps_and_regresses_to_one_hot():
    method = build_method("relationnet", additions=False)
    kernel = torch.cat([method.class_half.weight, method.query_half.weight], 1)
    pairs = torch.stack(
        [
            torch.cat([prototype, query], -1).permute(2, 0, 1)
            for query in EPISODE.queries.maps
            for prototype in class_means(EPISODE.supports.maps)
        ]
    )
    first = functional.conv2d(pairs, kernel, method.query_half.bias, padding=1)
    relations = method.relation(first).sigmoid().view(6, 3)
    assert_scores(method, relations.log())
    expected = (relations - torch.eye(3)[EPISODE.targets]).square().mean()
    torch.testing.assert_close(method.losses(EPISODE)["relation"], expected)


def test_matchingnet_reads_the_supports_once_per_support():
    method = build_method("matchingnet", additions=False)
    context = method.context(SUPPORTS[None])[0][0]
    memory = SUPPORTS + context[:, :16] + context[:, 16:]
    expected = []
    for query in QUERIES:
        state, cell = query, torch.zeros(16)
        for _ in range(6):
            read = (memory @ state).softmax(0) @ memory
            state, cell = method.reader(torch.cat([query, read]), (state, cell))
            state = state + query
        attention = (100 * functional.cosine_similarity(state[None], memory).relu()).softmax(0)
        expected.append(attention.view(3, 2).sum(1).log())
    assert_scores(method, torch.stack(expected))


@pytest.mark.parametrize("pooled", [True, False])
def test_agam_weights_channels_then_positions_and_aligns_its_branches(pooled):
    method = build_method("agam", additions=False, pooled=pooled)

    def channel(branch, maps, word):
        pooled = maps.mean((0, 1)), maps.amax((0, 1))
        return sum(branch.channel(torch.cat([vector, word])) for vector in pooled).sigmoid()

    def spatial(branch, maps, word):
        joined = torch.cat([maps, word.expand(4, 4, -1)], -1)
        return branch.spatial(torch.stack([joined.mean(-1), joined.amax(-1)])).sigmoid()[0]

    def attended(branch, maps, word):
        maps = maps * channel(branch, maps, word)
        maps = maps * spatial(branch, maps, word)[..., None]
        return maps.mean((0, 1)) if pooled else maps.flatten()

    nothing = torch.zeros(0)
    photos = list(zip(EPISODE.supports.maps, WORDS, strict=True))
    supports = torch.stack([attended(method.guided, *photo) for photo in photos])
    queries = torch.stack([attended(method.plain, maps, nothing) for maps in EPISODE.queries.maps])
    assert_scores(method, -torch.cdist(queries, class_means(supports)).square())

    plain = torch.stack([channel(method.plain, maps, nothing) for maps, _ in photos])
    guided = torch.stack([channel(method.guided, *photo) for photo in photos])
    products = functional.normalize(plain) * functional.normalize(guided)
    expected = torch.log(1 + torch.exp(-products)).mean()
    torch.testing.assert_close(method.losses(EPISODE)["channel alignment"], expected)


def test_mapnet_propagates_over_one_graph_per_query():
    method = build_method("mapnet", additions=False)
    expected = []
    for query in QUERIES:
        visual = torch.cat([SUPPORTS, query[None]])
        semantic = torch.cat([method.g(WORDS), torch.zeros(1, 16)])
        m = method.relation_out(method.relation_in((visual[:, None] - visual) ** 2)).mean(-1)
        weights = torch.exp(-m / m.std()).fill_diagonal_(0)
        root = torch.diag(weights.sum(1) ** -0.5)
        spread = 0.8 * torch.linalg.inv(torch.eye(7) - 0.2 * root @ weights @ root)
        visual, semantic = spread @ visual, spread @ semantic
        share = method.fusion(torch.cat([visual, semantic], 1))
        fused = share * visual + (1 - share) * semantic
        expected.append(-(fused[-1] - class_means(fused[:-1])).square().sum(1))
    assert_scores(method, torch.stack(expected))


def test_sgap_adds_a_verb_part_to_what_the_noun_part_leaves():
    method = build_method("sgap", additions=False)
    method.noun.after[0].bias += 1.4  # So that some entries pass the threshold and some do not.

    def block(layers, vectors):
        word = layers.predict_word(vectors)
        return layers.after((1 + layers.gate(word)) * layers.before(vectors))

    def embedded(vectors):
        noun = block(method.noun, vectors)
        noun[noun < 1.5] = 0
        assert 0 < (noun > 0).float().mean() < 1
        rest = vectors - noun
        return rest + noun + block(method.verb, rest)

    distances = torch.cdist(embedded(QUERIES), class_means(embedded(SUPPORTS)))
    assert_scores(method, -0.25 * distances.square())
    assert list(method.train().losses(EPISODE)) == ["class", "triplet", "words"]
