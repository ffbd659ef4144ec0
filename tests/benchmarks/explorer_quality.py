"""Whether the explorer's advice and overlays are worth following, on a data set's test classes."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from figures import Figure
from PIL import ImageDraw

import fewshift
from fewshift.data.dataset import Photo
from fewshift.data.images import read_image
from fewshift.episodes.plan import EpisodeSettings
from fewshift.episodes.sampler import sample_episodes
from fewshift.explain.advice import advise
from fewshift.explain.explanation import explain_query
from fewshift.models.classify import classify_episode
from fewshift.models.planning import plan_for
from fewshift.models.spec import ModelSpec
from fewshift.training.train import ready_model

_MASKED_SHARE = 0.2


def _episodes(data, count, queries):
    drawn = sample_episodes(plan_for([], data, EpisodeSettings(episodes=count, queries=queries)))
    return map(drawn.episode, range(count))


def suggestions(data):
    """The ranking never sees an episode's own queries, so the gain on them is held out."""
    model = ready_model(data, ModelSpec("protonet"), EpisodeSettings())
    generator = np.random.default_rng(0)
    best, random = [], []
    for episode in _episodes(data, 150, queries=3):
        before = classify_episode(model, episode).accuracy

        def gain(photo, episode=episode, before=before):
            supports = {**episode.supports, photo.label: (*episode.supports[photo.label], photo)}
            return classify_episode(model, replace(episode, supports=supports)).accuracy - before

        pool = [change.photo for change in advise(model, episode, data).additions]
        best.append(gain(pool[0]))
        random += [gain(pool[index]) for index in generator.integers(len(pool), size=8)]
    # A random photo can do harm on average, so the target is a floor and not a ratio.
    target, detail = f">= {1.5 * max(0, np.mean(random)):.2f}", f"random: {np.mean(random):.2f}"
    return [Figure("Points gained by the suggested photo", np.mean(best), target, detail)]


def overlays(data, methods=("protonet", "mcd", "tffcn"), backbone=""):
    """Paint the hottest fifth of each query grey, and then a random fifth."""
    figures = []
    for method in methods:
        model = ready_model(data, ModelSpec(method, backbone=backbone), EpisodeSettings())
        generator = np.random.default_rng(0)
        drops = []
        with tempfile.TemporaryDirectory() as folder:
            for episode in _episodes(data, 4, queries=1):
                for query in episode.queries:
                    explanation = explain_query(model, episode, query)
                    heat = explanation.heat
                    orders = np.argsort(-heat.ravel()), generator.permutation(heat.size)
                    paths = [Path(folder) / f"{len(drops)}-{kind}.png" for kind in range(2)]
                    masked = tuple(
                        _masked(query, o, len(heat), p) for o, p in zip(orders, paths, strict=True)
                    )
                    after = classify_episode(model, replace(episode, queries=masked))
                    label, before = explanation.probabilities[0]
                    drops.append(
                        100 * (before - after.probabilities[:, after.classes.index(label)])
                    )
        marked, random = np.mean(drops, 0)
        name = f"Masking {fewshift.methods.method_class(method).title}'s overlay, extra points lost"
        figures.append(Figure(name, marked - random, ">= 0", f"{marked:.1f} against {random:.1f}"))
    return figures


def _masked(query, order, side, path):
    step = 224 // side
    image = read_image(query.path).resize((224, 224))
    for cell in order[: round(_MASKED_SHARE * side**2)]:
        y, x = (step * place for place in divmod(int(cell), side))
        ImageDraw.Draw(image).rectangle((x, y, x + step - 1, y + step - 1), "grey")
    image.save(path)
    return Photo(str(path))
