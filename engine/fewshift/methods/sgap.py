"""SGAP, semantic-guided attentive prototypes."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import Needs, Shape, TrainingEpisode
from fewshift.heads.method import Method
from fewshift.heads.metric import Metric, class_means, pool
from fewshift.heads.settings import MethodParams, WideParams
from fewshift.methods import register
from fewshift.params import Value

_NOUN_THRESHOLD = 1.5
_WORD_WEIGHT = 0.1


@dataclass(frozen=True)
class SgapParams(WideParams):
    weight_decay: float = 0.01


class _GuidedBlock(nn.Module):
    def __init__(self, channels: int, words: int) -> None:
        super().__init__()
        self.predict_word = nn.Sequential(nn.Linear(channels, words), nn.ReLU())
        self.gate = nn.Sequential(
            nn.Linear(words, channels), nn.ReLU(), nn.Linear(channels, channels), nn.Sigmoid()
        )
        self.before = nn.Sequential(nn.Linear(channels, channels), nn.ReLU())
        self.after = nn.Sequential(nn.Linear(channels, channels), nn.ReLU())

    def forward(self, words: Tensor, vectors: Tensor) -> Tensor:
        output: Tensor = self.after((1 + self.gate(words)) * self.before(vectors))
        return output


@register
class SGAP(Method):
    """Ji, Liu, Pang and Li, "SGAP-Net: Semantic-Guided Attentive Prototypes Network for Few-Shot
    Human-Object Interaction Recognition" (AAAI 2020).

    The class word is its noun and the attribute its verb. Only training supports see true words;
    every other photo uses words predicted from it.
    """

    name = "sgap"
    title = "SGAP"
    summary = "Splits features into a noun part and a verb part, each guided by a word."
    revision = 1
    takes_slices = True
    Params = SgapParams

    def __init__(self, params: SgapParams, shape: Shape) -> None:
        super().__init__(params, shape)
        self.support_norm = nn.BatchNorm1d(shape.channels)
        self.noun = _GuidedBlock(shape.channels, shape.word_width)
        self.verb = _GuidedBlock(shape.channels, shape.word_width)
        # Moving each prototype halfway to the query quarters the squared distance.
        self.metric = Metric(cosine=params.cosine, squared=True, scale=0.25)

    @classmethod
    def needs(cls, params: MethodParams) -> Needs:
        return Needs(class_words=True, attribute_words=True)

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-6, "train_queries": 4}

    def encode_queries(self, maps: Tensor) -> Tensor:
        return self._embed_unlabelled(pool(maps))[0]

    def score(self, supports: Tensor, members: Tensor, queries: Tensor) -> Tensor:
        logits: Tensor = self.metric(queries, class_means(supports, members))
        return logits

    def losses(self, episode: TrainingEpisode) -> dict[str, Tensor]:
        supports, queries, targets = episode.supports, episode.queries, episode.targets
        vectors = self.support_norm(pool(supports.maps))
        rest = self._without_noun(supports.class_words.relu(), vectors)
        verbs = torch.where(
            supports.has_attribute[:, None],
            supports.attribute_words.relu(),
            self.verb.predict_word(rest),
        )
        prototypes = class_means((vectors + self.verb(verbs, rest))[None], episode.members)[0]
        embedded, nouns, verbs = self._embed_unlabelled(pool(queries.maps))
        others = (targets + torch.randint_like(targets, 1, len(prototypes))) % len(prototypes)
        noun_errors = (nouns - queries.class_words.relu()).norm(dim=1)
        verb_errors = (verbs - queries.attribute_words.relu()).norm(dim=1) * queries.has_attribute
        return {
            "class": functional.cross_entropy(self.metric(embedded, prototypes).float(), targets),
            "triplet": functional.triplet_margin_loss(
                embedded, prototypes[targets], prototypes[others]
            ),
            "words": _WORD_WEIGHT * (noun_errors + verb_errors).mean(),
        }

    def _without_noun(self, nouns: Tensor, vectors: Tensor) -> Tensor:
        part: Tensor = self.noun(nouns, vectors)
        return vectors - part * (part >= _NOUN_THRESHOLD)

    def _embed_unlabelled(self, vectors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The embedding (rest + noun part + verb part), and the two predicted words."""
        nouns = self.noun.predict_word(vectors)
        rest = self._without_noun(nouns, vectors)
        verbs = self.verb.predict_word(rest)
        return vectors + self.verb(verbs, rest), nouns, verbs
