"""Which of some pretended NVIDIA cards is chosen."""

import pytest
import torch

import fewshift
from fewshift.errors import FewshiftError
from fewshift.runtime import cluster, devices
from helpers import pretend_cards

GTX_1080, V100, RTX_4090 = (6, 1), (7, 0), (8, 9)


@pytest.mark.parametrize(
    ("targets", "card", "is_usable"),
    [
        ("sm_75 sm_80 sm_120 compute_120", GTX_1080, False),
        ("sm_75 sm_80", V100, False),
        ("sm_50 sm_60 sm_70", GTX_1080, True),
        ("sm_80 sm_86 sm_90", RTX_4090, True),
        ("sm_86", (8, 0), False),
        ("sm_80 sm_90", (12, 0), False),
        ("sm_80 compute_90", (12, 0), True),
        ("sm_90a compute_90a", (10, 0), False),
        ("sm_90a", (9, 0), True),
        ("sm_100f", (10, 3), True),
        ("compute_100f", (12, 0), False),
    ],
)
def test_a_card_is_chosen_only_if_torch_has_code_for_it(monkeypatch, targets, card, is_usable):
    pretend_cards(monkeypatch, [card], targets)
    assert devices.choose_device().type == ("cuda" if is_usable else "cpu")


def test_an_old_card_is_explained_once_and_refused_by_name(
    monkeypatch, caplog, small_folder, stand_in_hub
):
    pretend_cards(monkeypatch, [GTX_1080])
    assert devices.choose_device("cpu").type == "cpu"
    assert not caplog.messages
    for _ in range(2):
        fewshift.embed(small_folder)
    [said] = caplog.messages
    assert "using the CPU" in said
    assert "no kernels for the Card 0, of compute capability 6.1" in said
    assert "run.py torch" in devices.describe_device().problem
    for name in ("cuda", "cuda:0"):
        with pytest.raises(FewshiftError, match=r"use auto or cpu.*no kernels for the Card 0"):
            fewshift.embed(small_folder, device=name)


def test_newer_cards_beside_an_old_one_are_used(monkeypatch):
    pretend_cards(monkeypatch, [V100, RTX_4090, V100, RTX_4090])
    first = torch.device("cuda:1")
    assert devices.choose_device() == devices.choose_device("cuda") == first
    with pytest.raises(FewshiftError, match="no kernels"):
        devices.choose_device("cuda:0")
    monkeypatch.setattr(cluster, "rank", lambda: 1)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert cluster.own_device(first) == torch.device("cuda:3")
