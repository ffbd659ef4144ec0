"""Settings that methods share. An ``addition`` is not in any paper; the Paper recipe drops it."""

from dataclasses import dataclass

from fewshift.episodes.plan import WIDE_WAYS
from fewshift.params import Params, param


@dataclass(frozen=True)
class MethodParams(Params):
    whiten: bool = param(
        False,
        "Whiten features",
        "Shrink the directions in which photos of one training class differ from each other.",
        addition=True,
    )


@dataclass(frozen=True)
class TrainedParams(MethodParams):
    whiten: bool = True
    steps: int = param(
        300, "Steps", "The most training episodes in the Quick recipe.", high=10_000_000
    )
    learning_rate: float = param(
        1e-4,
        "Learning rate",
        "The optimiser's step size. With 0, Quick lowers it whenever validation stalls, and stops "
        "once that no longer helps.",
        high=10,
        advanced=True,
        zero="Automatic",
    )
    weight_decay: float = param(
        0.0, "Weight decay", "How strongly weights are pulled to zero.", high=10, advanced=True
    )
    train_queries: int = param(
        4,
        "Training queries",
        "Queries per class in a training episode, where the data has enough.",
        low=1,
        high=1000,
        advanced=True,
    )


@dataclass(frozen=True)
class MetricParams(TrainedParams):
    steps: int = 1200
    learning_rate: float = 0.0
    cosine: bool = param(
        True,
        "Cosine distance",
        "Compare unit-length vectors, with a learned temperature.",
        addition=True,
        advanced=True,
    )


@dataclass(frozen=True)
class WideParams(MetricParams):
    """For a method whose work grows no faster than its episodes."""

    train_queries: int = 2
    wide_episodes: bool = param(
        True,
        "Wide episodes",
        f"Train on up to {WIDE_WAYS} classes at once, so that each query meets close rivals.",
        addition=True,
        advanced=True,
        is_recent=True,
    )


@dataclass(frozen=True)
class SemanticParams(MetricParams):
    name_prior: bool = param(
        True,
        "Name prior",
        "Start a name's vector from the related nouns that the backbone already recognises.",
        addition=True,
        advanced=True,
    )
    text_tower: bool = param(
        True,
        "Backbone's own words",
        "Read names with the backbone's text tower, if it has one and no word file is given.",
        addition=True,
        advanced=True,
        is_recent=True,
    )
    fade_names: bool = param(
        True,
        "Fade names",
        "Let a class's name count for less, the more supports it has.",
        addition=True,
        advanced=True,
        is_recent=True,
    )
    dropout: float = param(
        0.5, "Dropout", "In the layers that read word vectors.", high=0.95, advanced=True
    )


@dataclass(frozen=True)
class MixingParams(WideParams, SemanticParams):
    even_mix: bool = param(
        True,
        "Even mix",
        "Take half of a lone support's prototype from its photo, and half from its name. A learned "
        "gate comes to trust names as it can for the training classes only.",
        addition=True,
        advanced=True,
        is_recent=True,
    )


@dataclass(frozen=True)
class AttributeParams(Params):
    use_attribute: bool = param(
        False,
        "Read attributes",
        "Give the method each support's attribute word as well as its class word.",
        advanced=True,
    )


@dataclass(frozen=True)
class ClassifierParams(Params):
    classifier: str = param(
        "prototype",
        "Classifier",
        "Nearest class mean, logistic regression (C = 1) or a linear SVM (C = 10).",
        choices=("prototype", "logistic", "svm"),
        after_training=True,
    )


@dataclass(frozen=True)
class GeneratorParams(ClassifierParams, TrainedParams):
    generated: int = param(
        100,
        "Generated features (B)",
        "How many features are generated for each class and added to its supports.",
        high=10_000,
        after_training=True,
    )
    noise: float = param(
        1.0,
        "Noise",
        "The noise's standard deviation when scoring. 0 is a control: no variety, only rescaling.",
        high=100,
        advanced=True,
        after_training=True,
    )
    train_generated: int = param(
        4,
        "Generated in training",
        "Features generated for each class of a training episode.",
        low=1,
        high=1000,
        advanced=True,
    )
    rescale: bool = param(
        True,
        "Rescale features",
        "Scale each channel to [0, 1] for the generator's sigmoid, and back again.",
        addition=True,
        advanced=True,
    )
    residual: bool = param(
        True,
        "Residual generator",
        "Generate a change to the input map, trained to bring few supports nearer their class.",
        addition=True,
        advanced=True,
    )
    other_attributes: bool = param(
        True,
        "Other attributes",
        "Generate each class in the attributes that the training classes share.",
        addition=True,
        advanced=True,
        is_recent=True,
    )
    learning_rate: float = 1e-5
    train_queries: int = 19
