"""TimeGAN (Yoon, Jarrett and van der Schaar 2019): a GAN in a learned, supervised embedding."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from darts_timevae.models.baselines.adversarial import Adversarial, verdict_loss
from darts_timevae.models.baselines.batches import Batches
from darts_timevae.training.alternation import Alternation, Game

# The weights of the losses and the rules of turn-taking are those of the authors' experiments,
# which go beyond the equations of their paper.
_RECONSTRUCTION_WEIGHT = 10.0
_EMBEDDER_SUPERVISION_WEIGHT = 0.1
_GENERATOR_SUPERVISION_WEIGHT = 100.0
_MOMENT_WEIGHT = 100.0
_GENERATOR_TURNS = 2
_RESTING_LOSS = 0.15  # A discriminator that does better than this waits for the generator.


class TimeGAN(Adversarial):
    """A GAN that works in the embedding of a recurrent auto-encoder (Yoon et al. 2019).

    Training has three phases of equal length. The embedder and the recovery learn to reconstruct;
    the supervisor learns the next step of the embedding; then these, the generator and the
    discriminator learn together. The defaults are those of the authors' Stocks experiment.

    See `darts_timevae.baselines` for the options.

    Examples
    --------
    >>> model = TimeGAN(max_steps=3000, random_state=0).fit(series)
    >>> new = model.generate(n_series=100)
    """

    default_steps = 30_000

    def _default_hidden(self, width: int) -> int:
        return 24

    def _build(self, width: int) -> "_Networks":
        def bounded(inputs: int, outputs: int, depth: int | None = None) -> nn.Module:
            return nn.Sequential(self._recurrent(inputs, outputs, depth), nn.Sigmoid())

        code = self.hidden_dim
        assert code is not None
        return _Networks(
            embedder=bounded(width, code),
            recovery=bounded(code, width),
            generator=bounded(width, code),
            supervisor=bounded(code, code, max(self.n_rnn_layers - 1, 1)),
            discriminator=self._recurrent(code, 1),
        )

    def _plan(self, batches: Batches, steps: int, seed: int) -> Alternation:
        game = _Phases(self._network, batches, steps // 3)
        return Alternation(game, learning_rate=self.learning_rate, momentum=0.9, seed=seed)

    def _draw(self, count: int, length: int, noise: bool, generator: torch.Generator) -> Tensor:
        nets, z = self._network, torch.rand(count, length, len(self._low), generator=generator)
        return nets.recovery(nets.supervisor(nets.generator(z)))


class _Networks(nn.Module):
    def __init__(
        self,
        *,
        embedder: nn.Module,
        recovery: nn.Module,
        generator: nn.Module,
        supervisor: nn.Module,
        discriminator: nn.Module,
    ) -> None:
        super().__init__()
        self.embedder, self.recovery, self.supervisor = embedder, recovery, supervisor
        self.generator, self.discriminator = generator, discriminator


class _Phases(Game):
    """Batches that meet the same network are joined, since a call costs more than its rows."""

    def __init__(self, nets: _Networks, batches: Batches, phase_length: int) -> None:
        super().__init__()
        self.nets, self.batches, self.phase_length = nets, batches, phase_length

    def players(self) -> dict[str, list[nn.Module]]:
        nets = self.nets
        return {
            "autoencoder": [nets.embedder, nets.recovery],
            "supervisor": [nets.supervisor],
            "generator": [nets.generator, nets.supervisor],
            "discriminator": [nets.discriminator],
        }

    def moves(self, step: int, generator: torch.Generator) -> Iterator[tuple[str, Tensor]]:
        nets, real = self.nets, self.batches(generator)
        if step < self.phase_length:
            yield "autoencoder", self._reconstruction_loss(real, nets.embedder(real))
        elif step < 2 * self.phase_length:
            with torch.no_grad():
                code = nets.embedder(real)
            yield "supervisor", next_step_error(nets.supervisor(code), code)
        else:
            for _ in range(_GENERATOR_TURNS):
                # The generator's move leaves the embedder as it is, so both moves share one code.
                code = nets.embedder(real)
                yield "generator", self._generator_loss(real, code.detach(), generator)
                supervision = next_step_error(nets.supervisor(code), code)
                loss = self._reconstruction_loss(real, code)
                yield "autoencoder", loss + _EMBEDDER_SUPERVISION_WEIGHT * supervision
                real = self.batches(generator)
            if (loss := self._discriminator_loss(real, generator)) > _RESTING_LOSS:
                yield "discriminator", loss

    def _invent(self, generator: torch.Generator) -> Tensor:
        z = torch.rand(self.batches.shape, generator=generator, device=generator.device)
        return self.nets.generator(z)

    def _reconstruction_loss(self, real: Tensor, code: Tensor) -> Tensor:
        return _RECONSTRUCTION_WEIGHT * _root(functional.mse_loss(self.nets.recovery(code), real))

    def _generator_loss(self, real: Tensor, code: Tensor, generator: torch.Generator) -> Tensor:
        nets, raw = self.nets, self._invent(generator)
        refined, forecast = nets.supervisor(torch.cat([raw, code])).chunk(2)
        verdicts = nets.discriminator(torch.cat([raw, refined])).chunk(2)
        return (
            verdict_loss(verdicts[0], real=True)
            + verdict_loss(verdicts[1], real=True)
            + _GENERATOR_SUPERVISION_WEIGHT * _root(next_step_error(forecast, code))
            + _MOMENT_WEIGHT * moment_gap(real, nets.recovery(refined))
        )

    def _discriminator_loss(self, real: Tensor, generator: torch.Generator) -> Tensor:
        with torch.no_grad():
            raw = self._invent(generator)
            codes = torch.cat([self.nets.embedder(real), raw, self.nets.supervisor(raw)])
        on_real, on_raw, on_refined = self.nets.discriminator(codes).chunk(3)
        return (
            verdict_loss(on_real, real=True)
            + verdict_loss(on_raw, real=False)
            + verdict_loss(on_refined, real=False)
        )


def next_step_error(forecast: Tensor, code: Tensor) -> Tensor:
    """The mean squared error of each step's `forecast` of the next, and 0 if there is none."""
    error = forecast[:, :-1] - code[:, 1:]
    return error.square().sum() / max(error.numel(), 1)


def moment_gap(real: Tensor, fake: Tensor) -> Tensor:
    """How far two batches differ in the mean and the spread of each step and component."""
    (real_var, real_mean), (var, mean) = (torch.var_mean(x, 0, correction=0) for x in (real, fake))
    return (mean - real_mean).abs().mean() + (_root(var) - _root(real_var)).abs().mean()


def _root(square: Tensor) -> Tensor:
    """A square root whose gradient is finite at 0."""
    return (square + 1e-8).sqrt()
