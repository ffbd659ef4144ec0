"""A simulated review on the Label page: its queue against a random order."""

import random
from statistics import mean

from figures import Figure

from fewshift.data.dataset import Photo
from fewshift.episodes.episode import Episode
from fewshift.labelling.guesses import guess_labels
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Review, answer_photo, confirmed, review_queue
from fewshift.models.classifier import DEFAULT_STRICTNESS
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec

GOAL = 0.98


def photos_reviewed(model, truth, seed, at_random):
    """From one support a class, how many answers it takes until the goal's share is correct."""
    generator = random.Random(seed)
    shuffled = generator.sample(sorted(truth), len(truth))
    first = {truth[path]: path for path in shuffled}
    episode = Episode({name: (Photo(path, name),) for name, path in first.items()})
    review = Review(photos=PathList(path for path in shuffled if path not in first.values()))

    def guess():
        return guess_labels(model, episode, review.photos, DEFAULT_STRICTNESS)

    def following():
        if at_random:
            return next((path for path in review.photos if path not in review.answers), None)
        return next(iter(review_queue(review, episode, guesses)), None)

    guesses = guess()
    path = following()
    while True:
        labels = {path: row.label for path, row in guesses.items()}
        labels |= confirmed(review, episode)
        if sum(label == truth[path] for path, label in labels.items()) >= GOAL * len(labels):
            return len(review.answers)
        before = episode
        review, episode = answer_photo(review, episode, path, truth[path], labels[path])
        path = following()  # The page moves on before the new scores arrive.
        if episode != before:
            guesses = guess()


def review(data, split="test", seeds=range(5)):
    model = load_model(ModelSpec("auto"))
    photos = map(data.photo, data.rows_of(data.classes_in(split)))
    truth = {photo.path: photo.label for photo in photos}
    queued, shuffled = (
        [photos_reviewed(model, truth, seed, at_random) for seed in seeds]
        for at_random in (False, True)
    )
    detail = f"{queued} against {shuffled}, of {len(truth):,} photos"
    share = mean(queued) / max(1, mean(shuffled))
    return [Figure("Reviews until 98% correct, queue / random", share, "<= 0.5", detail)]
