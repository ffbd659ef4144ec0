"""BD-CSPN."""

from torch import Tensor

from fewshift.heads.centring import Transductive
from fewshift.heads.points import Points
from fewshift.heads.rectification import RectifiedParams, rectify
from fewshift.methods import register


@register
class BDCSPN(Transductive):
    """Liu, Song and Qin, "Prototype Rectification for Few-Shot Learning" (2020),
    arXiv:1911.10713.

    The queries are shifted to the supports' mean. Each prototype takes in the queries that are
    nearest to it, weighted by their cosines, and a query takes the nearest prototype by cosine.
    """

    name = "bdcspn"
    title = "BD-CSPN"
    summary = "Moves each prototype towards the queries nearest to it. Reads all queries together."
    revision = 1
    takes_products = True
    Params = RectifiedParams
    params: RectifiedParams

    def infer(self, points: Points, members: Tensor) -> Tensor:
        products, squares, query_squares = rectify(points, members, self.params)
        return 2 * products / (squares * query_squares).sqrt() - 2
