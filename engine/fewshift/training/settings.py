"""The Paper recipe's own settings, and how a recipe decides a method's defaults."""

from collections.abc import Mapping
from dataclasses import dataclass

from fewshift.errors import FewshiftError
from fewshift.heads.method import Method
from fewshift.heads.settings import MethodParams
from fewshift.params import Field, Params, check_names, param


@dataclass(frozen=True)
class PaperParams(Params):
    """The defaults are the MCD paper's; `_TFFCN_SCHEDULE` has the other paper's."""

    pretrain_epochs: int = param(
        60, "Pretraining epochs", "Passes over the training photos, with class labels.", high=10_000
    )
    distill_epochs: int = param(
        0, "Distillation epochs", "Passes in which a fresh copy learns from the first.", high=10_000
    )
    episode_epochs: int = param(
        30, "Episodic epochs", "Epochs of episodes, for the method itself.", high=10_000
    )
    episodes_per_epoch: int = param(
        1000, "Episodes per epoch", "Steps in one episodic epoch.", low=1, high=1_000_000
    )
    image_size: int = param(
        0,
        "Image size",
        "The side in pixels; 0 uses the backbone's usual size.",
        high=1024,
        zero="Usual",
    )
    checkpoint: str = param(
        "", "Backbone checkpoint", "Your own backbone weights, in place of the first stages."
    )
    imagenet: bool = param(
        False,
        "Start from pretrained weights",
        "Begin pretraining from the backbone's downloaded weights, not from scratch.",
        advanced=True,
    )
    batch_size: int = param(
        64, "Batch size", "Photos per pretraining step.", low=2, high=8192, advanced=True
    )
    smallest_crop: float = param(
        0.08,
        "Smallest crop",
        "The least share of a training photo's area that a random crop keeps. Photos of one whole, "
        "centred object learn better with 0.7.",
        low=0.01,
        high=1,
        advanced=True,
    )
    optimizer: str = param(
        "published",
        "Head's optimiser",
        "The method's authors' own, or Adam.",
        choices=("published", "adam"),
        advanced=True,
    )
    schedule: str = param(
        "mcd",
        "Schedule",
        "mcd pretrains with Adam, then trains episodes through the backbone. tffcn pretrains "
        "with SGD, distils, then freezes the backbone.",
        choices=("mcd", "tffcn"),
        advanced=True,
    )

    @property
    def stages(self) -> "Schedule":
        return _SCHEDULES[self.schedule]


@dataclass(frozen=True)
class Schedule:
    """How one paper trains."""

    defaults: PaperParams
    pretrains_with_sgd: bool
    freezes_backbone: bool
    """Whether episodes train the method alone, after pretraining."""
    crops_test_photos: bool
    """Whether a photo is scored by its centre, and not whole."""


_TFFCN_SCHEDULE = PaperParams(
    pretrain_epochs=100,
    distill_epochs=100,
    episode_epochs=50,
    episodes_per_epoch=600,
    schedule="tffcn",
)
_SCHEDULES = {
    "mcd": Schedule(
        PaperParams(), pretrains_with_sgd=False, freezes_backbone=False, crops_test_photos=False
    ),
    "tffcn": Schedule(
        _TFFCN_SCHEDULE, pretrains_with_sgd=True, freezes_backbone=True, crops_test_photos=True
    ),
}


def resolve_settings(
    method: type[Method], recipe: str, shots: int, settings: Mapping[str, object]
) -> tuple[MethodParams, PaperParams | None]:
    """Apply the user's settings to the recipe's defaults."""
    params = method.Params()
    if recipe == "quick":
        return params.updated(settings), None
    recipe_names = [field.name for field in PaperParams.fields()]
    check_names(settings, [*recipe_names, *(field.name for field in params.fields())])
    schedule = settings.get("schedule", method.training_options.schedule)
    paper = PaperParams().updated({"schedule": schedule}).stages.defaults
    paper = paper.updated({name: settings[name] for name in settings if name in recipe_names})
    params = without_additions(params).updated(method.paper_settings(shots))
    chosen = params.updated({name: settings[name] for name in settings if name not in recipe_names})
    for field in chosen.fields():
        changed = getattr(chosen, field.name) != getattr(params, field.name)
        if changed and not applies_to_paper(field):
            raise FewshiftError(
                f"{field.name} belongs to the Quick recipe. Paper has no additions, and its "
                "length is episode_epochs × episodes_per_epoch."
            )
    return chosen, paper


def applies_to_paper(field: Field) -> bool:
    return not field.addition and field.name != "steps"


def without_additions(params: MethodParams) -> MethodParams:
    return params.updated({field.name: False for field in params.fields() if field.addition})
