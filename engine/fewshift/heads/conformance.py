"""What every method must do, checked on random features. See docs/adding-a-method.md."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from fewshift.heads.inputs import BaseClasses, Examples, Shape, TrainingEpisode, membership
from fewshift.heads.method import Method
from fewshift.runtime.devices import seeded

SHAPE = Shape(side=4, channels=16, word_width=6)
_CPU = torch.device("cpu")

Check = Callable[[type[Method]], None]
CHECKS: list[Check] = []


def check_method(method: type[Method]) -> None:
    """Raise AssertionError at the first of `CHECKS` that the class fails."""
    for check in CHECKS:
        check(method)


def _check(check: Check) -> Check:
    CHECKS.append(check)
    return check


def random_examples(count: int, shape: Shape = SHAPE, seed: int = 0) -> Examples:
    with seeded(seed):
        return Examples(
            torch.rand(count, shape.side, shape.side, shape.channels) * 2,
            torch.randn(count, shape.word_width),
            torch.randn(count, shape.word_width),
            torch.ones(count, dtype=torch.bool),
        )


def random_episode(
    ways: int = 3, shots: int = 2, queries: int = 2, shape: Shape = SHAPE
) -> TrainingEpisode:
    return TrainingEpisode(
        random_examples(ways * shots, shape, seed=1),
        membership([shots] * ways, _CPU),
        random_examples(ways * queries, shape, seed=2),
        torch.arange(ways).repeat_interleave(queries),
    )


def fitted(
    kind: type[Method],
    shape: Shape = SHAPE,
    *,
    additions: bool = True,
    seed: int = 0,
    **settings: object,
) -> Method:
    params = kind.Params()
    if not additions:
        settings = {field.name: False for field in params.fields() if field.addition} | settings
    with seeded(seed), torch.no_grad():
        method = kind(params.updated(settings), shape)
        maps = random_examples(40, shape, seed=3).maps
        nouns = torch.randn(20, shape.word_width), torch.randn(20, shape.channels)
        method.fit(BaseClasses(maps.mean((1, 2)), torch.arange(40) % 4, maps, *nouns))
    return method.eval()


def _distinct_examples(count: int, seed: int) -> Examples:
    """Pooled noise is all alike, and an iterative method would break the tie by its rounding."""
    examples = random_examples(count, seed=seed)
    return replace(examples, maps=examples.maps * examples.maps[:, :1, :1])


@torch.no_grad()
def _codes(method: Method, episodes: int, supports: int, queries: int) -> tuple[Tensor, Tensor]:
    given = _distinct_examples(episodes * supports, seed=4)
    asked = _distinct_examples(episodes * queries, seed=5)
    return (
        method.encode_supports(method.prepared(given)).unflatten(0, (episodes, supports)),
        method.encode_queries(method.prepare(asked.maps)).unflatten(0, (episodes, queries)),
    )


@torch.no_grad()
def _logits(method: Method) -> Tensor:
    supports, queries = _codes(method, 2, 6, 7)
    return method.score(supports, membership([1, 3, 2], _CPU), queries)


def _train(method: Method, steps: int) -> list[float]:
    """The loss before each step on one episode. A method with no weights takes none."""
    if not list(method.parameters()):
        return []
    optimizer, episode = torch.optim.Adam(method.parameters(), 1e-3), random_episode()
    totals = []
    for _ in range(steps):
        with seeded(0):
            total = torch.stack([*method.train().losses(episode).values()]).sum()
        optimizer.zero_grad()
        total.backward()
        optimizer.step()
        totals.append(total.item())
    method.eval()
    return totals


def _require_close(found: Tensor, wanted: Tensor, problem: str, atol: float = 1e-3) -> None:
    torch.testing.assert_close(found, wanted, atol=atol, rtol=1e-4, msg=problem)


@_check
def classes_may_have_different_numbers_of_supports(kind: type[Method]) -> None:
    for additions in (True, False):
        logits = _logits(fitted(kind, additions=additions))
        assert logits.shape == (2, 7, 3), "Logits must be [episodes, queries, ways]."
        assert logits.isfinite().all(), "Logits must be finite."


@_check
def the_same_seed_gives_the_same_scores(kind: type[Method]) -> None:
    first, second = (_logits(fitted(kind, seed=7)) for _ in range(2))
    assert torch.equal(first, second), "The same seed must give the same logits."


@_check
def episodes_are_independent_and_query_order_is_ignored(kind: type[Method]) -> None:
    method, members = fitted(kind), membership([2, 2, 2], _CPU)
    supports, queries = _codes(method, 3, 6, 6)
    together = method.score(supports, members, queries)
    alone = method.score(supports[1:2], members, queries[1:2])
    _require_close(alone, together[1:2], "An episode's logits depend on the rest of the batch.")
    order = [4, 0, 3, 5, 2, 1]
    shuffled = method.score(supports, members, queries[:, order])
    _require_close(shuffled, together[:, order], "Logits depend on the order of the queries.")


@_check
def queries_are_independent_unless_transductive(kind: type[Method]) -> None:
    if kind.is_transductive:
        return
    problem = "A query's logits depend on the other queries. Declare `is_transductive = True`."
    members = membership([2, 2, 2], _CPU)
    for additions, steps in ((True, 0), (False, 0), (True, 5)):  # A weight may start at zero.
        method = fitted(kind, additions=additions)
        _train(method, steps)
        supports, queries = _codes(method, 3, 6, 4)
        together = method.score(supports, members, queries)
        for episode, query in np.ndindex(3, 4):
            one = queries[episode, query, None, None]
            alone = method.score(supports[episode, None], members, one)
            _require_close(alone[0, 0], together[episode, query], problem)


@_check
def a_photo_is_encoded_the_same_alone_and_in_company(kind: type[Method]) -> None:
    method = fitted(kind)
    five = method.prepared(random_examples(5))
    one = method.prepared(random_examples(5)[:1])
    problem = "A photo's code depends on other photos. Only `score` may bring them together."
    _require_close(method.encode_supports(one), method.encode_supports(five)[:1], problem, 1e-4)
    alone, together = method.encode_queries(one.maps), method.encode_queries(five.maps)
    _require_close(alone, together[:1], problem, 1e-4)


@_check
def training_on_one_episode_lowers_its_loss(kind: type[Method]) -> None:
    method = fitted(kind, additions=False)
    if totals := _train(method, 15):
        assert totals[-1] < totals[0], "Training on one episode must lower its loss."
    else:
        assert not method.needs(method.params).training, (
            "A method with no weights must return `Needs(training=False)` from `needs`."
        )


@_check
def the_map_has_a_point_for_each_support_and_prototype(kind: type[Method]) -> None:
    method = fitted(kind)
    supports, queries = _codes(method, 1, 5, 2)
    marks = method.landmarks(supports[0], membership([2, 3], _CPU))
    width = method.points(queries[0]).shape[1]
    assert (marks.supports.shape, marks.prototypes.shape) == ((5, width), (2, width)), (
        "`landmarks` must give a vector for each support and class, as wide as those of `points`."
    )


@_check
def the_state_dict_holds_all_that_was_learned(kind: type[Method]) -> None:
    method = fitted(kind, seed=1)
    _train(method, 2)
    with seeded(0):
        loaded = kind(method.params, SHAPE).eval()
    loaded.load_state_dict(method.state_dict())
    problem = "A loaded method scores differently. Keep what it learns in parameters or buffers."
    _require_close(_logits(loaded), _logits(method), problem)
