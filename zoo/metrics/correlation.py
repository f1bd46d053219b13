"""Total correlation between two views' embeddings."""

import torch
from torchmetrics import Metric


class TotalCorrelation(Metric):
    """The sum, over components, of the Pearson correlation between the views. Nothing is fitted."""

    higher_is_better = True
    full_state_update = False
    sums: torch.Tensor

    def __init__(self, components: int) -> None:
        super().__init__()
        self.add_state("sums", torch.zeros(6, components, dtype=torch.float64), dist_reduce_fx="sum")

    def update(self, first: torch.Tensor, second: torch.Tensor) -> None:
        a, b = first.double(), second.double()
        self.sums += torch.stack([torch.ones_like(a), a, b, a * a, b * b, a * b]).sum(1)

    def compute(self) -> dict[str, torch.Tensor]:
        a, b, aa, bb, ab = self.sums[1:] / self.sums[0]
        spread_a, spread_b = aa - a * a, bb - b * b
        varies = (spread_a > 1e-12 * aa) & (spread_b > 1e-12 * bb)
        correlations = torch.where(varies, (ab - a * b) / (spread_a * spread_b).sqrt(), 0)
        return {"total_correlation": correlations.sum()}
