"""Errors of a frame classifier."""

import torch
from torchmetrics import Metric


class ClassificationErrors(Metric):
    """Percentages of wrong frames and wrong tokens, and the log loss per frame in nats.

    A token (a recording, or a table's row) gets the class with the highest weighted sum of its frames'
    probabilities. Its frames may arrive in several batches and on several processes.
    """

    full_state_update = False
    totals: torch.Tensor
    votes: torch.Tensor
    truth: torch.Tensor

    def __init__(self, tokens: int, classes: int) -> None:
        super().__init__()
        self.add_state("totals", torch.zeros(3, dtype=torch.float64), dist_reduce_fx="sum")
        self.add_state("votes", torch.zeros(tokens, classes), dist_reduce_fx="sum")
        self.add_state("truth", torch.full((tokens,), -1), dist_reduce_fx="max")

    def update(self, logits: torch.Tensor, classes: torch.Tensor, tokens: torch.Tensor, weights: torch.Tensor) -> None:
        log_probabilities = logits.double().log_softmax(1)
        losses = -log_probabilities.gather(1, classes[:, None])[:, 0]
        self.totals += torch.stack([torch.ones_like(losses), logits.argmax(1) != classes, losses]).sum(1)
        self.votes.index_add_(0, tokens, (log_probabilities.exp() * weights).to(self.votes))
        self.truth[tokens] = classes

    def compute(self) -> dict[str, torch.Tensor]:
        frames, wrong, loss = self.totals
        mistaken = (self.votes.argmax(1) != self.truth)[self.truth >= 0]
        return {
            "frame_error": 100 * wrong / frames,
            "token_error": 100 * mistaken.double().mean(),
            "log_loss": loss / frames,
        }
