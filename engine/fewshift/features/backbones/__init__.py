"""The image encoders on offer. Nothing here imports torch, so listing them is instant."""

from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from fewshift.errors import FewshiftError
from fewshift.jobs import JobContext
from fewshift.storage.hub import downloaded_file, hub_file

WEIGHTS_FILE = "model.safetensors"
DEFAULT_BACKBONE = "resnet18"


class NoPretrainedWeights(FewshiftError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"{name} has no pretrained weights. Train it from pixels with the Paper recipe "
            "(--recipe paper), or choose a pretrained backbone such as resnet18."
        )


@dataclass(frozen=True)
class Backbone:
    """An architecture, its weights and its preprocessing."""

    name: str
    architecture: str
    """``conv4``, ``resnet12``, ``resnet18``, ``siglip``, or timm's name for it."""
    title: str
    size: int
    """The side of the square that the network sees."""
    repository: str = ""
    """Where pretrained weights are on the Hub; empty if there are none."""
    megabytes: int = 0
    weights: str = ""
    """A local file that replaces the repository's weights."""
    crop_from: int = 0
    """If set, resize to this square and crop the centre, as the papers test."""
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    origin: str = "pretrained"
    """``pretrained`` on other images, trained ``from scratch``, or the user's ``checkpoint``."""

    @property
    def has_text_tower(self) -> bool:
        """Weights of the user's own no longer line up with the published text tower."""
        return self.architecture == "siglip" and not self.weights

    @property
    def visible_share(self) -> float:
        """The central share of a photo's width and height that the network sees."""
        return self.size / (self.crop_from or self.size)

    @property
    def needs_download(self) -> bool:
        return bool(
            not self.weights
            and self.repository
            and downloaded_file(self.repository, WEIGHTS_FILE) is None
        )

    def weights_file(self, context: JobContext) -> Path:
        if self.weights:
            return Path(self.weights)
        if not self.repository:
            raise NoPretrainedWeights(self.name)
        return hub_file(self.repository, WEIGHTS_FILE, context)


BACKBONES = {
    backbone.name: backbone
    for backbone in (
        Backbone("resnet18", "resnet18", "ResNet-18", 224, "timm/resnet18.a1_in1k", 47),
        Backbone("resnet12", "resnet12", "ResNet-12", 84),
        Backbone("conv4", "conv4", "Conv-4", 84),
        Backbone(
            "dinov2",
            "vit_small_patch14_dinov2",
            "DINOv2-S",
            224,
            "timm/vit_small_patch14_dinov2.lvd142m",
            88,
        ),
        Backbone(
            "siglip2",
            "siglip",
            "SigLIP 2",
            224,
            "google/siglip2-base-patch16-224",
            1500,
            mean=(0.5, 0.5, 0.5),
            std=(0.5, 0.5, 0.5),
        ),
    )
}


def choose_backbone(
    name: str | None = None, *, for_demo: bool = False, default: str = DEFAULT_BACKBONE
) -> Backbone:
    """Look up a backbone or a timm model. The demo uses its own until the default is downloaded."""
    if for_demo and (name == "conv4" or (not name and BACKBONES[default].needs_download)):
        weights = files("fewshift_assets") / "demo" / "conv4.safetensors"
        return replace(BACKBONES["conv4"], title="Conv-4 (demo)", size=64, weights=str(weights))
    name = name or default
    return BACKBONES.get(name) or _timm_backbone(name.removeprefix("timm/"))


def require_known(stored: Backbone) -> None:
    """A file must not choose what is built or downloaded, only name what is on offer."""
    known = choose_backbone(stored.name)
    for part in ("name", "architecture", *(() if stored.weights else ("repository",))):
        if getattr(stored, part) != getattr(known, part):
            raise FewshiftError(
                f"The run gives {stored.name} the {part} {getattr(stored, part)!r}, which is not "
                "its own. The run is damaged; train it again."
            )


def _timm_backbone(name: str) -> Backbone:
    import timm

    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # timm's answer to an unknown weights tag.
        config = None
    if config is None:
        raise FewshiftError(
            f"There is no backbone named {name!r}. Choose {', '.join(BACKBONES)}, "
            "or a timm model such as resnet50.a1_in1k."
        )
    return Backbone(
        name,
        name,
        name,
        size=config.input_size[-1] if config.fixed_input_size else 224,
        repository=config.hf_hub_id or "",
        mean=tuple(config.mean),
        std=tuple(config.std),
    )


def backbone_names() -> list[str]:
    """List the backbones on offer. ``backbone`` also takes the name of a timm model.

    Returns
    -------
    list of str

    Examples
    --------
    >>> "resnet18" in fewshift.backbone_names()
    """
    return list(BACKBONES)
