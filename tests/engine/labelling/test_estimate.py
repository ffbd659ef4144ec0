import numpy as np
import pytest

from fewshift.episodes.episode import Episode
from fewshift.labelling.estimate import estimate_accuracy
from fewshift.labelling.guesses import GUESS, Guesses
from fewshift.labelling.paths import PathList
from fewshift.labelling.review import Forecast, Review, rename_label, taught_episode

PATHS = PathList(map(str, range(400)))


def estimate(outcomes, confidence=0.9, is_unknown=False):
    """Every photo is guessed a cat, then a dog or an eel. An outcome is a forecast and answer."""
    table = np.zeros(len(PATHS), GUESS)
    table["confidence"], table["is_unknown"] = confidence, is_unknown
    table["second"] = [1] * 300 + [2] * 100
    guesses = Guesses(["cat", "dog", "eel"], PATHS, table)
    forecasts = {f"a{n}": forecast for n, (forecast, _) in enumerate(outcomes)}
    answers = {f"a{n}": answer for n, (_, answer) in enumerate(outcomes)}
    return estimate_accuracy(guesses, guesses.ranked, Review(forecasts=forecasts), answers)


def half_right(confidence, overall=0.9):
    return [(Forecast("cat", confidence, overall), answer) for answer in ("cat", "dog") * 40]


def test_mistakes_lower_the_estimate_only_if_they_were_not_expected():
    assert estimate(half_right(0.5)).accuracy == pytest.approx(90, abs=1)
    low, high = estimate(half_right(0.9)).interval
    assert low < 55 < high < 80


def test_answers_decide_whether_unknown_photos_count_as_right():
    def accuracy(answer):
        return estimate([(Forecast(None, 0.25, 0.25), answer)] * 20, is_unknown=True).accuracy

    assert accuracy("cat") < 10 < 80 < accuracy(None)


def test_a_run_of_new_classes_says_that_more_are_out_there():
    assert estimate([(Forecast("cat", 0.9, 0.9, True), "dog")] * 4).accuracy < 50


def test_the_confusion_matrix_adds_up_and_gives_its_photos():
    found = estimate([])
    wrong = 1 - found.accuracy / 100
    assert found.confusion[:, 0] == pytest.approx([400 * (1 - wrong), 300 * wrong, 100 * wrong])
    assert found.by_class == pytest.approx({"cat": found.accuracy})
    assert [*found.photos_in("eel", "cat")] == [*PATHS[300:]]
    assert (len(found.photos_in("cat", "cat")), len(found.photos_in("cat", "dog"))) == (400, 0)


def test_the_curve_says_whether_answers_still_help():
    flat, rising = estimate(half_right(0.5)), estimate(half_right(0.5, overall=0.8))
    assert (flat.would_more_help, rising.would_more_help) == (False, True)
    assert estimate(half_right(0.5), confidence=[0.3] * 30 + [0.95] * 370).would_more_help
    assert rising.curve[0] == (0, pytest.approx(80, abs=1))
    assert rising.curve[-1] == (80, rising.accuracy)


def test_a_renamed_class_keeps_its_forecasts_right():
    review = Review(answers={"a": "cat"}, forecasts={"a": Forecast("cat", 0.5, 0.5)})
    assert rename_label(review, "cat", "lynx").forecasts["a"].label == "lynx"


def test_a_huge_class_is_thinned_but_keeps_the_photos_that_were_asked_about():
    answers = {"dog": "dog"} | dict.fromkeys(map(str, range(20_000)), "cat")
    review = Review((), PathList(answers), answers, forecasts={"0": Forecast("dog", 0.5, 0.5)})
    taught = taught_episode(review, Episode({"cat": (), "dog": ()})).supports
    assert (len(taught["cat"]), taught["cat"][-1].path, len(taught["dog"])) == (3000, "0", 1)
