"""The records of the backbones that come with Fewshift."""

import pkgutil
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

from fewshift.features.backbones.record import (
    WEIGHTS_FILE,
    BackboneRecord,
    Layer,
    Pooling,
    TextTower,
)
from fewshift.storage.hub import HubModel


def _lazy(function: str) -> Callable[..., Any]:
    """A ``module:function`` of this package, imported when called, since it needs torch."""
    return partial(_call, f"{__package__}.{function}")


def _call(function: str, *arguments: object) -> Any:
    return pkgutil.resolve_name(function)(*arguments)


SIGLIP_FILES = HubModel(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    {
        "config.json": "c8cd2a20e58a738f44f267ae19f9568ff1095698",
        "tokenizer.json": "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
        WEIGHTS_FILE: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
    },
)

SHIPPED = (
    BackboneRecord(
        name="resnet18",
        title="ResNet-18",
        size=224,
        build=_lazy("networks:resnet18"),
        hub=HubModel(
            "timm/resnet18.a1_in1k",
            "491b427b45c94c7fb0e78b5474cc919aff584bbf",
            {WEIGHTS_FILE: "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"},
        ),
        megabytes=47,
        fusable=True,
    ),
    BackboneRecord(name="resnet12", title="ResNet-12", size=84, build=_lazy("networks:resnet12")),
    BackboneRecord(name="conv4", title="Conv-4", size=84, build=_lazy("networks:conv4")),
    BackboneRecord(
        name="dinov2",
        title="DINOv2-S",
        size=224,
        build=_lazy("networks:timm_network"),
        architecture="vit_small_patch14_dinov2",
        hub=HubModel(
            "timm/vit_small_patch14_dinov2.lvd142m",
            "4610ca143709d58a633b6397a74412c2c3842454",
            {WEIGHTS_FILE: "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081"},
        ),
        megabytes=88,
        adapt_weights=_lazy("weights:resample_positions"),
        layers=(
            Layer(6, Pooling.MEAN, 1.5),
            Layer(6, Pooling.CENTRE, 3),
            Layer(9, Pooling.CENTRE, 4),
        ),
        width=384,
        confidence_scales={"distance": 1.5},
    ),
    BackboneRecord(
        name="siglip2",
        title="SigLIP 2",
        size=224,
        build=_lazy("networks:siglip"),
        architecture="siglip",
        hub=SIGLIP_FILES,
        megabytes=1500,
        mean=(0.5, 0.5, 0.5),
        std=(0.5, 0.5, 0.5),
        text_tower=TextTower(
            _lazy("siglip_text:encode"),
            nouns=str(files("fewshift_assets") / "siglip_nouns.safetensors"),
            attributes=str(files("fewshift_assets") / "siglip_attributes.safetensors"),
            everyday_likeness=0.02,
            cache_name="siglip2-base",
        ),
        layers=(
            Layer(4, Pooling.MEAN, 1),
            Layer(8, Pooling.CENTRE, 6),
            Layer(8, Pooling.SPREAD, 3),
        ),
        width=768,
        partner="dinov2",
        confidence_scales={"distance": 2.1},
        cpu_batch=4,
        prefers_int8=True,
    ),
)

ANY_TIMM_MODEL = BackboneRecord(name="", title="", size=224, build=_lazy("networks:timm_network"))
"""Serves every architecture that has no record of its own."""
