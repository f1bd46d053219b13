"""Sums and random numbers that do not depend on how many processes share a batch."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed

from datamodules.batches import Batch


class _Sum(torch.autograd.Function):
    """Every process gets the sum, and every process's loss feeds back into each term."""

    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor) -> torch.Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return _Sum.apply(gradients[0])


@dataclass(frozen=True)
class Peers:
    """The processes that train one model together.

    When each computes the same loss from `sum`s, the mean of their gradients, which DDP takes,
    is the gradient of the whole batch. Shares may be unequal or empty.
    """

    count: int = 1

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        return _Sum.apply(tensor) if self.count > 1 else tensor


class Draws:
    """Random numbers for a batch. They are drawn for all of it, and each process keeps its own rows."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.device = batch, batch.folds.device
        self.generator = torch.Generator(self.device).manual_seed(batch.seed)

    def normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(self.batch.total, *shape, generator=self.generator, device=self.device)[self.batch.share]

    def choice(self, options: torch.Tensor) -> torch.Tensor:
        picks = torch.randint(len(options), (self.batch.total,), generator=self.generator, device=self.device)
        return options[picks[self.batch.share]]
