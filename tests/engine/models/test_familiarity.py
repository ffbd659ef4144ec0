import torch
from torch.nn import functional

from fewshift.heads.inputs import View
from fewshift.models.familiarity import Resemblance


def test_a_large_class_does_not_make_a_small_classs_photos_unknown():
    generator = torch.Generator().manual_seed(0)
    centres = torch.eye(128)[:4]

    def photos(labels):
        noise = 0.2 * torch.randn(len(labels), 128, generator=generator)
        return functional.normalize(centres[labels] + noise)

    labels = torch.repeat_interleave(torch.tensor([100, 100, 4, 4]))
    members = functional.one_hot(labels).T.float()
    resemblance = Resemblance(photos(labels), members, [View()], torch.ones(1, 1))
    threshold = resemblance.threshold([torch.arange(208) % 4 != fold for fold in range(4)])
    known = resemblance(photos(torch.tensor([2, 3] * 100))).amax(1) > threshold
    assert known.float().mean() > 0.85
