"""The network that turns one view into a code, and the linear CCA on top of a pair of them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import torch
from torch import nn

from datamodules.base import Schema
from zoo.core.layers import BatchNorm, Input
from zoo.core.peers import Peers
from zoo.multiview import algebra

_RELEVANCE_SPEED = 50


class Encoder(nn.Module):
    """An MLP with batch normalisation, a linear path around it, and a bounded output.

    Without the bound, correlation losses cheat: both views give a few rows of each batch huge codes, and
    those rows alone correlate perfectly. A table's columns also have a scale that learns much faster than the weights,
    so that columns of noise fade before the network can memorise them.
    """

    def __init__(self, view: Schema, hidden: Sequence[int], size: int) -> None:
        super().__init__()
        self.input = Input(view)
        widths = [self.input.width, *hidden]
        self.relevance = None if self.input.statics else nn.Parameter(torch.zeros(self.input.width))
        self.layers = nn.ModuleList(nn.Linear(a, b, bias=False) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(BatchNorm(width) for width in hidden)
        self.last = nn.Linear(widths[-1], size, bias=False)
        self.direct = nn.Linear(widths[0], size, bias=False)
        self.output = BatchNorm(size)

    def standardised(self, rows: torch.Tensor) -> torch.Tensor:
        return self.input(rows, self.last.weight.dtype)

    def forward(self, standardised: torch.Tensor, peers: Peers) -> torch.Tensor:
        hidden = scaled = (
            standardised if self.relevance is None else standardised * (_RELEVANCE_SPEED * self.relevance).exp()
        )
        for layer, norm in zip(self.layers, self.norms, strict=True):
            hidden = norm(layer(hidden), peers).relu_()
        return self.output(self.last(hidden) + self.direct(scaled), peers).tanh()


def joint_covariance(pairs: Iterable[Sequence[torch.Tensor]], peers: Peers) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean and covariance of two views side by side, over all batches and processes; differentiable."""
    blocks = (algebra.with_ones(first, second) for first, second in pairs)
    first = next(blocks)
    return algebra.mean_and_covariance(peers.sum(sum((rows.T @ rows for rows in blocks), first.T @ first)))


class Alignment(nn.Module):
    """The linear CCA of two codes, which orders their components and pairs them up."""

    mean: torch.Tensor
    weights: torch.Tensor
    covariance: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size
        for name, shape in {"mean": (2, size), "weights": (2, size, size), "covariance": (2 * size, 2 * size)}.items():
            self.register_buffer(name, torch.zeros(shape, dtype=torch.float64))

    def forward(self, code: torch.Tensor, view: int) -> torch.Tensor:
        return (code - self.mean[view - 1]) @ self.weights[view - 1]

    def solve(self, mean: torch.Tensor, covariance: torch.Tensor) -> None:
        problem = algebra.Problem(covariance, self.size)
        problem.require_rank(self.size, "the code of view")
        self.mean.copy_(mean.view_as(self.mean))
        self.weights.copy_(problem.weights(0, self.size).view_as(self.weights))
        self.covariance.copy_(covariance)
