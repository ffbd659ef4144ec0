"""A baseline that borrows a rival's backbone and whitening, to show what each is worth."""

from dataclasses import replace

from torch import Tensor, nn

from fewshift.heads.learner import Learner
from fewshift.models.model import Model
from fewshift.results.credit import WHITEN


class _PooledView(nn.Module):
    """A layered extractor's features begin with the pooled vector, so none is extracted twice."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, maps: Tensor) -> Tensor:
        return maps[..., : self.width]


def controls_between(baseline: Model, model: Model) -> dict[str, Model]:
    """By title, in order from ``baseline``. There are none unless one of the two learns nothing."""
    if _is_plain(baseline):
        return _towards(baseline, model)
    return dict(reversed(_towards(model, baseline).items())) if _is_plain(model) else {}


def _is_plain(model: Model) -> bool:
    needs = model.needs
    is_fitted = model.run or needs.adapts or isinstance(model.method, Learner)
    return not (is_fitted or needs.maps or needs.text_tower)


def _towards(plain: Model, rival: Model) -> dict[str, Model]:
    extractor, title, controls = rival.extractor, plain.title, {}
    kind, params = type(plain.method), plain.method.params
    shape = replace(plain.method.shape, architecture=extractor.backbone.architecture)
    if len({(one.backbone.name, one.identity) for one in (extractor, plain.extractor)}) > 1:
        method = kind(params, shape).to(rival.device).eval()
        if extractor.layered:
            method.add_module("prepare", _PooledView(extractor.backbone.record.width))
        title += f" on {extractor.backbone.description}"
        controls[title] = Model(method, extractor, plain.words)
    if rival.method.params.whiten:
        shape = replace(shape, channels=rival.method.shape.channels)
        method = kind(params.updated({WHITEN: True}), shape).to(rival.device).eval()
        method.prepare = rival.method.prepare
        whitened = Model(method, extractor, plain.words, learned_from=rival.trained_on)
        controls[f"{title} with whitening"] = whitened
    return {
        title: control
        for title, control in controls.items()
        if (kind, control.method.params) != (type(rival.method), rival.method.params)
    }
