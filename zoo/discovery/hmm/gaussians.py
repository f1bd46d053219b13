"""The states' diagonal Gaussian mixtures."""

import math

import torch
from torch import Tensor, nn

from zoo.discovery.hmm.factors import Means, Precisions, Proportions

_MEAN_PRIOR = (1.0, 0.0)  # Features are standardised, so a mean is a standard normal.
_PRECISION_PRIOR = (1.0, 1.0)


def expanded(values: Tensor) -> Tensor:
    """Each frame's sufficient statistics: its values, their squares and a one."""
    return torch.cat([values, values.square(), values.new_ones(len(values), 1)], 1)


class Gaussians(nn.Module):
    """Gaussians laid out as (component, state, unit), whose first `shared` means are common to a unit's states.

    A shared mean meets several precisions, so a joint Normal-Gamma posterior would not be conjugate. Means and
    precisions have independent priors and posteriors instead, and each is conjugate given the other.
    """

    def __init__(self, components: int, states: int, units: int, width: int, shared: int) -> None:
        super().__init__()
        self.shape, self.widths = (components, states, units), [shared, width - shared]
        self.unit_means = Means((components, 1, units, shared), _MEAN_PRIOR)
        self.state_means = Means((*self.shape, width - shared), _MEAN_PRIOR)
        self.precisions = Precisions((*self.shape, width), _PRECISION_PRIOR)
        self.mixing = Proportions((states, units), (1.0,) * components)

    def mean_moments(self) -> tuple[Tensor, ...]:
        """Each mean's expected value and expected square."""
        shared = self.unit_means.moments().expand(*self.shape, -1, -1)
        return torch.cat([shared, self.state_means.moments()], -2).unbind(-1)

    def prior_frames(self) -> Tensor:
        """How many frames each unit's prior has learned from: none, unless it was once a posterior."""
        return (self.mixing.prior - 1).sum((0, 2))

    def weights(self) -> Tensor:
        """The matrix that takes `expanded` frames to each Gaussian's expected log density plus log mixing weight."""
        (mean, square), precision = self.mean_moments(), self.precisions.expected()
        constant = 0.5 * (self.precisions.expected_log() - precision * square - math.log(2 * math.pi)).sum(-1)
        constant += self.mixing.expected_log().permute(2, 0, 1)
        return torch.cat([precision * mean, -0.5 * precision, constant[..., None]], -1).flatten(0, 2).T

    def learn(self, moments: Tensor, rate: float) -> None:
        """Update the means, then the precisions, from each Gaussian's sum of `expanded` frames."""
        width = sum(self.widths)
        sums, squares, counts = moments.view(*self.shape, -1).split([width, width, 1], -1)
        counts = counts.expand_as(sums)
        evidence = self.precisions.expected()[..., None] * torch.stack([counts, sums], -1)
        shared, own = evidence.split(self.widths, -2)
        self.unit_means.learn(shared.sum(1, keepdim=True), rate)
        self.state_means.learn(own, rate)
        mean, square = self.mean_moments()
        scatter = (squares - 2 * mean * sums + counts * square).clamp(min=0)
        self.precisions.learn(0.5 * torch.stack([counts, scatter], -1), rate)
        self.mixing.learn(counts[..., 0].permute(1, 2, 0), rate)
