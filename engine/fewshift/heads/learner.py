"""Methods that fit themselves to a task, and can go on to learn from unlabelled photos."""

from abc import ABC, abstractmethod

from torch import Tensor

from fewshift.heads.method import Method


class Fitted(ABC):
    """A method fitted to supports. Tensors start with an axis of episodes, as in `Method.score`."""

    view_weights: Tensor | None = None
    """``[episodes, views]``: what each view's distances are multiplied by."""
    name_trust: Tensor | None = None
    """``[episodes]``, from 0 to 1, if class names are read."""

    @abstractmethod
    def __call__(self, queries: Tensor) -> Tensor:
        """``[episodes, queries, ways]`` logits."""

    @abstractmethod
    def held_out(self, is_kept: Tensor) -> Tensor:
        """The logits of the other supports, from only those that ``is_kept`` marks."""

    @abstractmethod
    def with_unlabelled(self, queries: Tensor) -> "Fitted":
        """For one episode. The result still scores each query alone."""

    @abstractmethod
    def familiarity_bonus(self, queries: Tensor) -> Tensor:
        """``[episodes, queries, ways]``, added to the queries' likeness to each class."""


class Learner(Method, ABC):
    """Reads every view in ``shape.views``."""

    @abstractmethod
    def learn(self, supports: Tensor, members: Tensor) -> Fitted:
        """Also serves as `scorer`."""

    @abstractmethod
    def vectors(self, codes: Tensor) -> Tensor:
        """The backbone's own vectors, from query or support codes, each view at unit length."""
