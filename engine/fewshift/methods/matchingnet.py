"""MatchingNet with full context embeddings."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from fewshift.heads.inputs import Shape
from fewshift.heads.method import Method, QueryFunction
from fewshift.heads.metric import Metric
from fewshift.heads.settings import MetricParams
from fewshift.methods import register
from fewshift.params import Value


@register
class MatchingNet(Method):
    """Vinyals et al., "Matching Networks for One Shot Learning" (2016), arXiv:1606.04080.

    This is the version of "A Closer Look at Few-shot Classification": one LSTM puts the supports
    in each other's context, and another lets each query read them once per support.
    """

    name = "matchingnet"
    title = "MatchingNet"
    summary = "Each query attends over all supports, after LSTMs put both in context."
    revision = 1
    takes_slices = True
    Params = MetricParams

    def __init__(self, params: MetricParams, shape: Shape) -> None:
        super().__init__(params, shape)
        width = shape.channels
        self.context = nn.LSTM(width, width, batch_first=True, bidirectional=True)
        self.reader = nn.LSTMCell(2 * width, width)
        self.metric = Metric(cosine=True, squared=False) if params.cosine else None

    @classmethod
    def paper_settings(cls, shots: int) -> Mapping[str, Value]:
        return {"learning_rate": 1e-3}

    def scorer(self, supports: Tensor, members: Tensor) -> QueryFunction:
        """The logarithm of the attention that each class receives."""
        forward, backward = self.context(supports)[0].chunk(2, -1)
        memory = supports + forward + backward
        from_query, from_memory = self.reader.weight_ih.chunk(2, 1)
        memory_gates = memory @ from_memory.T

        def logits(queries: Tensor) -> Tensor:
            # The reader's own steps, with the inputs that never change projected only once.
            query_gates = queries @ from_query.T + self.reader.bias_ih
            state, cell = queries, torch.zeros_like(queries)
            for _ in range(supports.shape[1]):
                gates = functional.linear(state, self.reader.weight_hh, self.reader.bias_hh)
                gates += torch.baddbmm(query_gates, (state @ memory.mT).softmax(-1), memory_gates)
                admit, keep, _, emit = gates.sigmoid().chunk(4, -1)
                cell = keep * cell + admit * gates.chunk(4, -1)[2].tanh()
                state = emit * cell.tanh() + queries
            return self._by_class(state, memory, members)

        return logits

    def _by_class(self, state: Tensor, memory: Tensor, members: Tensor) -> Tensor:
        if self.metric is not None:
            likeness = self.metric(state, memory)
        else:
            unit = functional.normalize
            likeness = 100 * (unit(state, dim=-1) @ unit(memory, dim=-1).mT).relu()
        attention = likeness.float().log_softmax(-1)
        by_class: Tensor = (attention[:, :, None] + members.log()).logsumexp(-1)
        return by_class
