import fewshift
from fewshift.episodes.episode import Episode
from fewshift.explain import held_out
from fewshift.models.model import load_model
from fewshift.models.spec import ModelSpec
from helpers import draw_bursts


def test_each_photo_is_held_out_once_with_its_near_copies(tmp_path, stand_in_hub, monkeypatch):
    supports = fewshift.load_dataset(draw_bursts(tmp_path)).photos_by_class()
    supports["c"] = supports["c"][:1]
    folds, classify = [], held_out.classify_episode

    def watched(model, episode, *arguments, **keywords):
        folds.append(episode)
        return classify(model, episode, *arguments, **keywords)

    def scenes(photos):
        return {photo.path.rpartition("-")[0] for photo in photos}

    monkeypatch.setattr(held_out, "classify_episode", watched)
    mistakes = held_out.find_mistakes(load_model(ModelSpec("auto")), Episode(supports))
    assert len(mistakes.rows) == len(mistakes.by_path) == 32
    assert mistakes.untested == ("c",)
    assert sum(t.errors for t in mistakes.by_class) == len(mistakes.select(correct=False)) > 0
    for fold in folds:
        assert not any(scenes(fold.queries) & scenes(held) for held in fold.supports.values())
