"""The loss of a discriminator that gives its verdict at every step."""

import torch
from torch import Tensor
from torch.nn import functional


def verdict_loss(logits: Tensor, *, real: bool) -> Tensor:
    """The mean cross-entropy of `logits` against one label.

    A generator takes this loss with ``real=True`` on its own output. Unlike the negative of the
    discriminator's loss, it keeps a gradient while the discriminator is winning.
    """
    return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, real))
