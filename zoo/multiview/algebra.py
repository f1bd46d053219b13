"""Canonical correlation on covariance matrices. Everything here is float64."""

from typing import NamedTuple

import torch

from datamodules.errors import InputError

_RANK_TOLERANCE = 1e-10
_LOSS_RIDGE = 1e-6
_BLOCK = 128


def add_moments(moments: torch.Tensor, rows: torch.Tensor) -> None:
    """Add `rows' rows` to the upper triangle of `moments`, by blocks that skip most of the lower one."""
    for first in range(0, rows.shape[1], _BLOCK):
        block = slice(first, first + _BLOCK)
        moments[block, first:].addmm_(rows[:, block].T, rows[:, first:])


def with_ones(first: torch.Tensor, second: torch.Tensor, origin: torch.Tensor | None = None) -> torch.Tensor:
    """Both views side by side, less `origin`, then a column of ones: their moments include the count and the sums."""
    rows = first.new_empty(len(first), first.shape[1] + second.shape[1] + 1, dtype=torch.float64)
    rows[:, : first.shape[1]], rows[:, first.shape[1] : -1], rows[:, -1] = first, second, 1
    if origin is not None:
        rows[:, :-1] -= origin
    return rows


def mean_and_covariance(moments: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """From the upper triangle of the moments of rows `with_ones`."""
    upper = moments[:-1, :-1].triu() / moments[-1, -1]
    mean = moments[:-1, -1] / moments[-1, -1]
    return mean, upper + upper.triu(1).T - mean.outer(mean)


def inverse_deviations(covariance: torch.Tensor) -> torch.Tensor:
    """One over each column's standard deviation; 0 for a constant column."""
    variance = covariance.diagonal().detach()
    return torch.where(variance > 0, variance.rsqrt(), 0)


def total_correlation(covariance: torch.Tensor, split: int) -> torch.Tensor:
    """The sum of the canonical correlations between the columns before and from `split`; differentiable.

    Working on correlations makes the small ridge, which dead or repeated columns need, independent of scale.
    """
    scale = inverse_deviations(covariance)
    joint = covariance * scale.outer(scale) + _LOSS_RIDGE * torch.eye(len(scale), device=scale.device)
    if not joint.isfinite().all():
        raise InputError("training diverged; lower learning_rate")
    cross = joint[:split, split:]
    for own in (joint[:split, :split], joint[split:, split:]):
        cross = torch.linalg.solve_triangular(torch.linalg.cholesky(own), cross, upper=False).T
    return torch.linalg.svdvals(cross).sum()


class Basis(NamedTuple):
    """A view's principal axes, as weights on its raw columns, and the variance of standardised data along each."""

    axes: torch.Tensor
    variances: torch.Tensor

    @classmethod
    def of(cls, covariance: torch.Tensor) -> "Basis":
        scale = inverse_deviations(covariance)
        variances, axes = torch.linalg.eigh(covariance * scale.outer(scale))
        kept = variances > _RANK_TOLERANCE * variances[-1].clamp(min=1)
        return cls(scale[:, None] * axes[:, kept], variances[kept])


class Problem:
    """One joint covariance, decomposed once so that solving it for each ridge is cheap."""

    def __init__(self, covariance: torch.Tensor, split: int) -> None:
        self.covariance, self.split = covariance, split
        self.bases = Basis.of(covariance[:split, :split]), Basis.of(covariance[split:, split:])
        self.ranks = tuple(len(basis.variances) for basis in self.bases)
        self.cross = self.bases[0].axes.T @ covariance[:split, split:] @ self.bases[1].axes

    def require_rank(self, components: int, of: str) -> None:
        if components > min(self.ranks) or not components:
            view = self.ranks.index(min(self.ranks)) + 1
            raise InputError(f"cannot find {max(components, 1)} components: {of} {view} has rank {min(self.ranks)}")

    def directions(self, ridge: float, components: int | None = None) -> tuple[torch.Tensor, torch.Tensor]:
        """Each view's canonical directions, with `ridge` added to the variance of every standardised column."""
        first, second = ((basis.variances + ridge).rsqrt()[:, None] for basis in self.bases)
        left, _, right = torch.linalg.svd(first * self.cross * second.T, full_matrices=components is None)
        return self.bases[0].axes @ (first * left[:, :components]), self.bases[1].axes @ (
            second * right.T[:, :components]
        )

    def weights(self, ridge: float, components: int) -> torch.Tensor:
        """Both views' directions, stacked, with unit variance, and signed so that view 1's top loading is positive."""
        first, second = self.directions(ridge, components)
        own = self.covariance[: self.split, : self.split], self.covariance[self.split :, self.split :]
        first, second = (
            each / (each * (part @ each)).sum(0).sqrt() for each, part in zip((first, second), own, strict=True)
        )
        loadings = inverse_deviations(own[0])[:, None] * (own[0] @ first)
        return torch.cat([first, second]) * loadings.gather(0, loadings.abs().argmax(0, keepdim=True)).sign()


def component_moments(covariance: torch.Tensor, first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """For each pair of directions: the two variances and the covariance of the projections."""
    split = len(first)
    blocks = ((first, covariance[:split, :split], first), (second, covariance[split:, split:], second))
    return torch.stack(
        [(a * (part @ b)).sum(0) for a, part, b in (*blocks, (first, covariance[:split, split:], second))]
    )


def correlations(moments: torch.Tensor) -> torch.Tensor:
    """From `component_moments`; 0 where a projection is constant."""
    spread = moments[0] * moments[1]
    return torch.where(spread > 0, moments[2] / spread.sqrt(), 0)
