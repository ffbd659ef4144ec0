"""The image encoders on offer. Nothing here imports torch, so listing them is instant."""

import re
import sys
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from fewshift.errors import FewshiftError
from fewshift.features.backbones.record import IMAGENET_MEAN, IMAGENET_STD, WEIGHTS_FILE
from fewshift.features.backbones.record import BackboneRecord as BackboneRecord
from fewshift.features.backbones.record import NoPretrainedWeights as NoPretrainedWeights
from fewshift.features.backbones.record import TextTower as TextTower
from fewshift.features.backbones.shipped import ANY_TIMM_MODEL, SHIPPED
from fewshift.jobs import JobContext
from fewshift.plugins import NotRegistered, load_installed, registering
from fewshift.storage.file_index import file_digest
from fewshift.storage.hub import HubModel, downloaded_file, versions_on_disk

DEFAULT_BACKBONE = "resnet18"
SMALL_BACKBONE = "dinov2"
"""What a small exported model is built on."""
CHECKPOINT_SUFFIXES = (".pt", ".pth", ".ckpt", ".safetensors", ".bin", ".tar")
_PRECOMPUTED = "features"


@dataclass(frozen=True)
class Backbone:
    """A network with chosen weights and preprocessing: what a run stores. `record` has the rest.

    Its fields are part of the run format.
    """

    name: str
    architecture: str
    """The name that its record is filed under, or timm's name for it."""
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
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    origin: str = "pretrained"
    """``pretrained`` on other images, trained ``from scratch``, or the user's ``checkpoint``,
    ``module`` or ``features``."""

    @property
    def is_precomputed(self) -> bool:
        """Whether there is no network, and ``weights`` is an .npy file of features."""
        return self.origin == _PRECOMPUTED

    @property
    def record(self) -> BackboneRecord:
        return record_of(self.architecture)

    @property
    def description(self) -> str:
        return self.title if self.origin == "pretrained" else f"{self.title} ({self.origin})"

    @property
    def has_text_tower(self) -> bool:
        """Weights of the user's own no longer line up with the published text tower."""
        return self.record.text_tower is not None and not self.weights

    @property
    def has_pretrained_weights(self) -> bool:
        return bool(self.repository or self.record.weights)

    @property
    def visible_share(self) -> float:
        """The central share of a photo's width and height that the network sees."""
        return self.size / (self.crop_from or self.size)

    @property
    def needs_download(self) -> bool:
        published = self._published
        if self.weights or published.weights or published.hub is None:
            return False
        return downloaded_file(published.hub, WEIGHTS_FILE) is None

    def weights_file(self, context: JobContext) -> Path:
        return Path(self.weights) if self.weights else self._published.weights_file(context)

    def downloaded_versions(self) -> list[Path]:
        """The repository's weights under every commit that is on disk."""
        is_from_hub = self.repository and not self.weights
        return versions_on_disk(self.repository, WEIGHTS_FILE) if is_from_hub else []

    @property
    def _published(self) -> BackboneRecord:
        """A timm model that the user names has a repository, but no pinned commit."""
        hub = self.record.hub or (HubModel(self.repository) if self.repository else None)
        return replace(self.record, name=self.name, hub=hub)

    def __getstate__(self) -> tuple[dict[str, Any], BackboneRecord | None]:
        """The record goes along, since another process has not run the user's registration."""
        return vars(self), _records.get(self.architecture)

    def __setstate__(self, state: tuple[dict[str, Any], BackboneRecord | None]) -> None:
        fields, record = state
        vars(self).update(fields)
        if record:
            _records.setdefault(self.architecture, record)


BACKBONES: dict[str, Backbone] = {}
"""What is on offer, by name."""
MODULES: dict[str, Backbone] = {}
"""Those that `module_backbone` has frozen, which no list shows."""
_records: dict[str, BackboneRecord] = {}


def record_of(architecture: str) -> BackboneRecord:
    return _records.get(architecture, ANY_TIMM_MODEL)


def register_backbone(record: BackboneRecord) -> None:
    """Offer a backbone under ``record.name`` wherever one can be chosen, in this process.

    Registering a name again replaces its record. docs/adding-a-backbone.md has a whole example.

    Parameters
    ----------
    record : BackboneRecord
        How to build the network, and where its weights are.

    Examples
    --------
    >>> import torch
    >>> from fewshift.features.backbones import BackboneRecord
    >>> build = lambda backbone: torch.nn.Conv2d(3, 16, 8, stride=8)
    >>> record = BackboneRecord(name="tiny", title="Tiny", size=32, build=build)
    >>> fewshift.register_backbone(record)
    """
    name, architecture = record.name, record.architecture or record.name
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise FewshiftError(f"Name a backbone with letters, digits, _, - and ., not {name!r}.")
    others = [known for known in BACKBONES.values() if known.name != name]
    is_shipped = any(name == shipped.name for shipped in SHIPPED)
    if is_shipped or any(known.architecture == architecture for known in others):
        taken = name if is_shipped else architecture
        raise FewshiftError(f"{taken!r} is taken. Give {record.title} a name of its own.")
    _offer(replace(record, origin=registering(sys._getframe(1).f_globals, backbones=[name])))


def _offer(record: BackboneRecord) -> None:
    BACKBONES[record.name] = backbone_of(record)


def backbone_of(record: BackboneRecord) -> Backbone:
    """File the record, and give its pretrained backbone."""
    architecture = record.architecture or record.name
    _records[architecture] = record
    return Backbone(
        record.name,
        architecture,
        record.title,
        record.size,
        record.hub.repository if record.hub else "",
        record.megabytes,
        mean=tuple(map(float, record.mean)),
        std=tuple(map(float, record.std)),
    )


for _shipped in SHIPPED:
    _offer(_shipped)


def choose_backbone(
    name: str | None = None, *, for_demo: bool = False, default: str = DEFAULT_BACKBONE
) -> Backbone:
    """Look up a backbone, a timm model, a checkpoint or a file of features.

    The demo uses its own backbone until the default is downloaded.
    """
    if for_demo and (name == "conv4" or (not name and BACKBONES[default].needs_download)):
        weights = files("fewshift_assets") / "demo" / "conv4.safetensors"
        return replace(BACKBONES["conv4"], title="Conv-4 (demo)", size=64, weights=str(weights))
    name = name or default
    load_installed()
    if known := BACKBONES.get(name) or MODULES.get(name):
        return known
    return _file_backbone(name) if is_file_name(name) else _timm_backbone(name)


def is_file_name(name: str) -> bool:
    """Whether a backbone is given as ``FILE`` or ``NETWORK:FILE``."""
    return name not in BACKBONES and name.lower().endswith((*CHECKPOINT_SUFFIXES, ".npy"))


def is_features_file(name: str) -> bool:
    return is_file_name(name) and name.lower().endswith(".npy")


def _file_backbone(name: str) -> Backbone:
    named = re.fullmatch(r"((?:timm/)?[\w.-]{2,}):(.+)", name)  # One letter is a drive.
    network, path = named.groups() if named and not is_features_file(name) else ("", name)
    file = Path(path).expanduser().absolute()
    if not file.is_file():
        raise FewshiftError(f"{path} does not exist. Check the path, or choose the file again.")
    if is_features_file(name):
        return Backbone(
            file.name, _PRECOMPUTED, file.name, 1, "", 0, str(file), origin=_PRECOMPUTED
        )
    from fewshift.features.backbones.checkpoints import network_in

    base = choose_backbone(network or network_in(file, file_digest(file)))
    title = f"{file.name}, {base.title}"
    return replace(base, title=title, weights=str(file), origin="checkpoint")


def require_known(stored: Backbone) -> None:
    """A file must not choose what is built or downloaded, only name what is on offer."""
    if stored.is_precomputed and stored.weights:
        return
    if stored.origin == "module" and stored.name not in MODULES:
        raise FewshiftError(
            f"The run was trained on a {stored.title} module, and holds none of its code. In "
            "Python, pass that module, with the same weights, as backbone=."
        )
    known = choose_backbone(stored.name)
    for part in ("name", "architecture", *(() if stored.weights else ("repository",))):
        if getattr(stored, part) != getattr(known, part):
            raise FewshiftError(
                f"The run gives {stored.name} the {part} {getattr(stored, part)!r}, which is not "
                "its own. The run is damaged; train it again."
            )


def _timm_backbone(name: str) -> Backbone:
    import timm

    name = name.removeprefix("timm/")
    try:
        config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
    except RuntimeError:  # timm's answer to an unknown weights tag.
        config = None
    if config is None:
        others = "a timm model such as resnet50.a1_in1k, or a checkpoint such as mine.pth"
        raise NotRegistered("backbone", name, ", ".join([*BACKBONES, others]))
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
    load_installed()
    return list(BACKBONES)
