"""What pretraining minimises."""

import numpy as np
import torch
from torch import Tensor, nn

from darts_timevae.models.series.conditioning import Posterior
from darts_timevae.nn.series import SeriesVAE
from darts_timevae.pretraining.batches import draw_batch
from darts_timevae.pretraining.corpus import Corpus
from darts_timevae.training.descent import Objective

_LEVELS = (0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97)
# No real series is Gaussian, so the likeliest character is not the one that forecasts best.
_ELBO_WEIGHT = 0.02
_SIGNAL_WEIGHT = 0.03
# Small losses count in full, and the few series that nothing can forecast by their logarithm.
_SOFTENING = 2.0


class Pretraining(Objective):
    """The pinball loss of held-out points, the error of the denoised ones, and the ELBO."""

    def __init__(self, network: SeriesVAE, corpus: Corpus) -> None:
        super().__init__()
        self.network, self.corpus = network, corpus

    def networks(self) -> list[nn.Module]:
        return [self.network]

    def draw(self, generator: torch.Generator) -> tuple[Tensor, ...]:
        return (torch.randint(2**62, (), generator=generator),)

    def forward(self, seed: Tensor) -> Tensor:
        batch = draw_batch(self.corpus, np.random.default_rng(int(seed)))
        values, signal, observed, wanted = map(torch.from_numpy, batch[:4])
        known, generator = values[:, observed], torch.Generator().manual_seed(int(seed))
        posterior = Posterior(
            self.network, known, observed[None], values.shape[1], batch.periods, generator
        )
        levels = torch.tensor(_LEVELS, dtype=torch.float64)
        errors = values[:, wanted] - posterior.quantiles(wanted[None], torch.special.ndtri(levels))
        pinball = (errors * (levels[:, None, None] - (errors < 0).double())).mean((0, 2))
        lag = round(posterior.periods[0]) if posterior.periods and len(observed) > 30 else 1
        naive = (known[:, lag:] - known[:, :-lag]).abs().mean(1) + 0.02 * known.std(1)
        loss = (pinball / naive + _SOFTENING).log()
        loss = loss + _ELBO_WEIGHT * posterior.negative_elbo() / len(observed)

        simulated, signal = slice(len(signal)), signal[:, observed]
        denoised = posterior.box_cox.invert(posterior.signal())[simulated]
        noise = (known[simulated] - signal).abs().mean(1) + 0.1 * naive[simulated]
        left = ((denoised - signal).abs().mean(1) / noise + 0.5).log()
        return ((loss.sum() + _SIGNAL_WEIGHT * left.sum()) / len(loss)).float()
