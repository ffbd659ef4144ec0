"""Telling how a photo has been changed, from the same photos seen in each way."""

from collections.abc import Sequence

import torch
from torch import Tensor

_NOISE = 0.3
_SHARPNESS = 8.0


class Gate:
    """A linear ridge. It learns the change and not the classes, since each kind has them all."""

    def __init__(self, kinds: Sequence[Tensor]) -> None:
        """Each of ``kinds`` is ``[photos, width]``."""
        rows = torch.cat([*kinds])
        eye = torch.eye(len(kinds), device=rows.device)
        targets = torch.cat([eye[kind].expand(len(some), -1) for kind, some in enumerate(kinds)])
        self._centre = rows.mean(0)
        rows = rows - self._centre
        gram = rows @ rows.T
        gram.diagonal().add_(_NOISE * gram.diagonal().mean() + 1e-9)
        self._weights = _SHARPNESS * rows.T @ torch.linalg.solve(gram, targets - targets.mean(0))

    def __call__(self, vectors: Tensor) -> Tensor:
        """``[..., kinds]`` chances."""
        return torch.softmax((vectors - self._centre) @ self._weights, -1)
