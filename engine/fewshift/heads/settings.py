"""Settings that methods share. An ``addition`` is not in any paper; the Paper recipe drops it."""

from dataclasses import dataclass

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
    steps: int = param(300, "Steps", "Training episodes in the Quick recipe.", high=10_000_000)
    learning_rate: float = param(
        1e-4, "Learning rate", "The optimiser's step size.", high=10, advanced=True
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
    cosine: bool = param(
        True,
        "Cosine distance",
        "Compare unit-length vectors, with a learned temperature.",
        addition=True,
        advanced=True,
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
    dropout: float = param(
        0.5, "Dropout", "In the layers that read word vectors.", high=0.95, advanced=True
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
