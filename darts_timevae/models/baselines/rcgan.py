"""RCGAN (Esteban, Hyland and Rätsch 2017): a recurrent generator and discriminator."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from darts_timevae.models.baselines.adversarial import Adversarial, verdict_loss
from darts_timevae.models.baselines.batches import Batches
from darts_timevae.nn.recurrent import Cell, Recurrent
from darts_timevae.training.alternation import Alternation, Game

_MIN_LATENT = 5  # With one noise component for one series, samples would have little variety.


@dataclass(eq=False, repr=False, kw_only=True)
class RCGAN(Adversarial):
    """A GAN of two recurrent networks, with fresh noise and a verdict at each step.

    This is the model of Esteban et al. (2017) without conditions, since the TimeVAE paper's data
    sets have no labels. Both networks learn by Adam with a momentum of 0.5, and the noise has as
    many components as the data, or five if that is more.

    See `darts_timevae.baselines` for the options.

    Examples
    --------
    >>> model = RCGAN(max_steps=3000, random_state=0).fit(series)
    >>> new = model.generate(n_series=100)
    """

    default_steps = 20_000

    cell: Cell = "lstm"
    n_rnn_layers: int = 1
    batch_size: int = 28

    def _default_hidden(self, width: int) -> int:
        return 100

    def _build(self, width: int) -> "_Networks":
        return _Networks(self._recurrent(max(width, _MIN_LATENT), width), self._recurrent(width, 1))

    def _plan(self, batches: Batches, steps: int, seed: int) -> Alternation:
        game = _Contest(self._network, batches)
        return Alternation(game, learning_rate=self.learning_rate, momentum=0.5, seed=seed)

    def _draw(self, count: int, length: int, noise: bool, generator: torch.Generator) -> Tensor:
        return (self._network.invent(count, length, generator) + 1) / 2


class _Networks(nn.Module):
    """Both work on values in [-1, 1]."""

    def __init__(self, generator: Recurrent, discriminator: Recurrent) -> None:
        super().__init__()
        self.generator, self.discriminator = generator, discriminator

    def invent(self, count: int, length: int, generator: torch.Generator) -> Tensor:
        shape = (count, length, self.generator.layers.input_size)
        z = torch.randn(shape, generator=generator, device=generator.device)
        return self.generator(z).tanh()


class _Contest(Game):
    def __init__(self, nets: _Networks, batches: Batches) -> None:
        super().__init__()
        self.nets, self.batches = nets, batches

    def players(self) -> dict[str, list[nn.Module]]:
        return {"generator": [self.nets.generator], "discriminator": [self.nets.discriminator]}

    def moves(self, step: int, generator: torch.Generator) -> Iterator[tuple[str, Tensor]]:
        nets, real = self.nets, 2 * self.batches(generator) - 1
        fake = nets.invent(len(real), real.shape[1], generator)
        on_real, on_fake = nets.discriminator(torch.cat([real, fake.detach()])).chunk(2)
        yield "discriminator", verdict_loss(on_real, real=True) + verdict_loss(on_fake, real=False)
        yield "generator", verdict_loss(nets.discriminator(fake), real=True)
