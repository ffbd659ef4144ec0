"""An episode's photos for methods whose prototypes are weighted sums of them."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Points:
    """Each episode's supports and then its queries, as unit vectors or as their dot products.

    A prototype is given as one row of ``[episodes, ways, points]`` weights.
    """

    values: Tensor
    """``[episodes, points, width]``, or ``[episodes, points, points]`` for products, of which
    the rows of points that no prototype will weigh may be left off the end."""
    are_products: bool = False

    @property
    def count(self) -> int:
        return self.values.shape[2 if self.are_products else 1]

    @property
    def vectors(self) -> Tensor:
        assert not self.are_products, "a method that `takes_products` has no vectors"
        return self.values

    def tabulated(self) -> "Points":
        """As products if that is smaller, which pays when prototypes change many times."""
        if self.are_products or self.count >= self.values.shape[2]:
            return self
        return Points(self.values @ self.values.mT, are_products=True)

    def between(self, rows: slice, columns: slice) -> Tensor:
        """Products of points with points, in a new tensor."""
        if self.are_products:
            return self.values[:, rows, columns].clone()
        return self.values[:, rows] @ self.values[:, columns].mT

    def products(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Of the prototypes with each point, and with themselves."""
        products = weights[..., : self.values.shape[1]] @ self.values
        if not self.are_products:
            products = products @ self.values.mT
        return products, (weights * products).sum(2, keepdim=True).clamp_min(1e-12)

    def closeness(self, weights: Tensor) -> Tensor:
        """Minus the squared distances from the prototypes to each point."""
        products, squares = self.products(weights)
        return 2 * products - (1 + squares)


def mean_weights(members: Tensor, count: int) -> Tensor:
    """``[ways, count]`` weights that make each class's mean support."""
    weights = members.new_zeros(len(members), count)
    weights[:, : members.shape[1]] = members / members.sum(1, keepdim=True)
    return weights
