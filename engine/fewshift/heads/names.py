"""Class names as evidence: how far the supports bear them out, and what they then add."""

import torch
from torch import Tensor

from fewshift.heads.metric import class_means
from fewshift.heads.nouns import NounSpace

_LISTED_ODDS, _OWN_ODDS = 2.0, 4.0
"""The head start, in logits, of any class name over a noun, and of a class's own name."""
_WEIGHT_AT_ONE_SHOT = 8.0
"""It fades as supports grow: they say what the user means by a name better than the name does."""
_FAMILIARITY_PER_LOGIT = 0.04
_MOST_FAMILIARITY = 0.1


class NameEvidence:
    """For ``[episodes, supports, width]`` unit image vectors and their names' embeddings.

    Names are trusted when they fit their supports about as well as ordinary nouns can, and also
    tell the supports apart. Each class then speaks through the phrases that fit its supports,
    so one misleading name among good ones gives way to a better word.
    """

    def __init__(self, images: Tensor, names: Tensor, members: Tensor, space: NounSpace) -> None:
        nouns, self._scale = space.nouns, space.logit_scale
        self._nouns, self._names = nouns, class_means(names, members)
        means = self._scale * class_means(images, members)
        by_name, by_noun = means @ self._names.mT, means @ nouns.T
        self._fit = by_name.diagonal(dim1=1, dim2=2) - by_noun.logsumexp(-1)
        chance = 1 / len(members)
        agreement = by_name.softmax(-1).diagonal(dim1=1, dim2=2).mean(1)
        self.mean_fit = self._fit.clamp(-10, 2).mean(1)
        """``[episodes]``: by how many logits the names suit their supports better than nouns."""
        fits = ((self.mean_fit + 6) / 2).clamp(0, 1)
        separates = (2 * (agreement - chance) / (1 - chance) - 0.5).clamp(0, 1)
        self.trust = (fits * separates)[:, None, None]
        """``[episodes, 1, 1]``, from 0 to 1."""
        head_start = _LISTED_ODDS + _OWN_ODDS * torch.eye(len(members), device=images.device)
        of_names, of_nouns = (
            torch.cat([by_name + head_start, by_noun], -1)
            .softmax(-1)
            .tensor_split([len(members)], -1)
        )
        weight = self.trust * _WEIGHT_AT_ONE_SHOT * 2 / (1 + members.sum(1).mean())
        self._phrases = weight * (of_names @ self._names + of_nouns @ nouns)

    def likeness(self, queries: Tensor) -> Tensor:
        """``[episodes, queries, ways]`` cosines to the names themselves, trusted or not."""
        return queries @ self._names.mT

    def scores(self, queries: Tensor) -> Tensor:
        """``[episodes, queries, ways]``, on the scale of a cosine between two images."""
        return queries @ self._phrases.mT

    def familiarity(self, queries: Tensor) -> Tensor:
        """The same shape: negative where a name suits a query less than it suits its supports."""
        rivals = (self._scale * queries @ self._nouns.T).logsumexp(-1, keepdim=True)
        fit = self._scale * self.likeness(queries) - rivals - self._fit.clamp(max=0)[:, None]
        return self.trust * (_FAMILIARITY_PER_LOGIT * fit).clamp(max=_MOST_FAMILIARITY)
