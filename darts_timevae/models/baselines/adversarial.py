"""What the two GANs share."""

import torch
from torch import Tensor
from torch.nn import functional

from darts_timevae.models.baselines.base import Baseline
from darts_timevae.training.alternation import require_alternation


class Adversarial(Baseline):
    """A baseline whose networks take turns, which not every trainer option allows."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_alternation(self._title(), self.pl_trainer_kwargs)


def verdict_loss(logits: Tensor, *, real: bool) -> Tensor:
    """The mean cross-entropy of a discriminator's `logits`, at every step, against one label.

    A generator takes this loss with ``real=True`` on its own output. Unlike the negative of the
    discriminator's loss, it keeps a gradient while the discriminator is winning.
    """
    return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))
