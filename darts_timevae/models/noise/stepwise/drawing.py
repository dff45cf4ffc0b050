"""One step of the noise model: a value for each component, drawn one after another.

Tensors end in (component, row). Values are in the original units, and stay float64 so that a
repeat is exact.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from darts_timevae.models.noise.stepwise.network import (
    BAR,
    DRAW,
    PARTS,
    REPEAT,
    SIGNALS,
    History,
    Mixture,
    Network,
    by_component,
    predict,
    signals,
)
from darts_timevae.models.windows.model import WindowModel, tensor

_MOST_GAIN = 10


class Given(NamedTuple):
    """All that is fixed before a step is drawn, its random numbers included."""

    mean: Tensor
    level: Tensor
    spread: Tensor
    season: Tensor  # (seasonality, row)
    uniform: Tensor
    normal: Tensor


class Trail(NamedTuple):
    """What the steps so far have left behind. See `History`."""

    values: Tensor  # The last 3, latest first
    means: Tensor  # The last 3
    bias: Tensor
    energy: Tensor

    @classmethod
    def blank(cls, mean: Tensor) -> "Trail":
        means = mean.repeat(3, 1, 1)
        return cls(means, means, *mean.new_zeros(2, *mean.shape, dtype=torch.float32))


@torch.inference_mode()
def add_stepwise_noise(
    model: WindowModel,
    mean: np.ndarray,
    level: np.ndarray,
    spread: np.ndarray,
    season: np.ndarray,
    limited: bool,
    rng: np.random.Generator,
) -> np.ndarray:
    """As `add_noise`, for series of any length."""
    means, levels, spreads = (
        torch.from_numpy(each.transpose(1, 2, 0).take(model.rules.free, axis=1))
        for each in (mean, level, spread)
    )
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    stepper, seasons = (
        Stepper(model, len(means), limited),
        torch.from_numpy(season).permute(1, 2, 0),
    )
    means.clamp_(
        *stepper.course
    )  # Values could not follow further, so the error would never close.
    trail = Trail.blank(means[0])
    for t, fixed in enumerate(
        zip(means, levels.expand_as(means), spreads.expand_as(means), seasons, strict=True)
    ):
        random = [draw(means.shape[1:], generator=generator) for draw in (torch.rand, torch.randn)]
        trail = stepper.advance(trail, Given(*fixed, *random), t)
        mean[:, t, model.rules.free] = trail.values[0].T.numpy()
    return mean


class Stepper:
    """Draws the steps of series of `length`. If `limited`, values keep near the training range."""

    def __init__(self, model: WindowModel, length: int, limited: bool) -> None:
        self.network, self.window = Network(model.stepwise), model.window
        # A long series has no window to finish, so it stays as if in the middle of one.
        self.horizon = model.window if length <= model.window else model.hop
        rules, units, free = model.rules, model.units, model.rules.free
        edges = np.where(np.isnan(rules.atom), units.low, rules.atom)
        constants = np.stack([rules.atom, edges, units.center, units.scale])[:, free, None]
        self.atom, self.edge, self.center, self.scale = torch.from_numpy(constants)
        bounds = (rules.lower, rules.upper)
        lower, upper = rules.range.clip(*bounds) if limited else bounds
        limits = np.column_stack([lower, upper, rules.step, rules.origin, rules.atom])[free]
        # A mean beyond an atom is what training saw too: it makes the atom likelier.
        course = np.where(
            [rules.atom <= lower, rules.atom >= upper], [[-np.inf], [np.inf]], [lower, upper]
        )
        self.course = torch.from_numpy(course[:, free, None])
        widens = model.effects.relative & ~units.effects_last & bool(model.effects)
        self.most_gain = tensor(np.where(widens, _MOST_GAIN, 1)[free, None])
        self.limits = [
            _Limits(*numbers, *allowed)
            for numbers, allowed in zip(
                limits.tolist(),
                self.network.weights["allowed"][..., 0].bool().tolist(),
                strict=True,
            )
        ]
        # Row i of `known` is what is known after i steps.
        self.known = torch.ones(4, 3).tril(-1)[..., None, None]
        # Row i of `below` sums the chances of the choices before i. The last is out of reach.
        self.below = torch.ones(DRAW + PARTS + 1, DRAW + PARTS).tril(-1)
        self.below[-1] = 2

    def advance(self, trail: Trail, given: Given, age: int) -> Trail:
        """Draw the step that follows the `age` steps of `trail`."""
        means = torch.cat([given.mean[None], trail.means[:2]])
        past = self._history(trail, means, given, age)
        step, context = self.network.prepare(past)
        reach = self._reach(given)[:, None]
        step.barred[:, REPEAT:].sub_((step.last - step.mean).abs_().gt_(reach), alpha=BAR)
        said = context.new_empty(SIGNALS, *given.mean.shape)
        tied, values, drawn = said[:3], [], []
        own = (given.level, given.spread, given.uniform, given.normal, *trail.values[:2])
        columns = (*(each[:, None] for each in own), step.mean - reach, step.mean + reach)
        for j, (one, level, spread, uniform, normal, last, second, low, high) in enumerate(
            zip(by_component(step), *map(torch.unbind, columns), strict=True)
        ):
            mixture = predict(
                self.network.layers[j], one, context, self.network.ties[j].bmm(tied.narrow(1, 0, j))
            )
            exact, draw = self._draw(mixture, uniform, normal)
            draw = draw.clamp_(low, high).double()
            value = self.limits[j].allow(level.addcmul(spread, draw), last if age else None)
            values.append(self.limits[j].choose(value, exact, last, second))
            drawn.append((value - level).div_(spread).float())
            if j < len(self.network.announce):
                context.addmm_(
                    self.network.announce[j], said[:, j].copy_(signals(one, drawn[j], exact))
                )
        scaled, share = torch.cat(drawn).clamp_(-50, 50), 1 / min(age + 1, self.horizon)
        return Trail(
            torch.cat([torch.cat(values)[None], trail.values[:2]]),
            means,
            trail.bias.lerp(scaled - past.means[0], share),
            trail.energy.lerp(scaled.square(), share),
        )

    def _reach(self, given: Given) -> Tensor:
        """How far from its mean a value may lie, in spreads.

        No value of a training window lies much further, so out there the network has learned
        nothing, and a long series may never come back. An effect that is a share widens the noise.
        """
        gain = (given.mean / given.level.maximum(given.spread / 10)).float()
        return gain.clamp_min_(1).clamp_max_(self.most_gain).mul_(self.window**0.5 + 1)

    def _history(self, trail: Trail, means: Tensor, given: Given, age: int) -> History:
        def scaled(values: Tensor) -> Tensor:
            return (values - given.level).div_(given.spread).float()

        recent, known = trail.values, self.known[min(age, 3)]
        return History(
            values=scaled(recent).clamp_(-50, 50),
            known=known.expand_as(recent),
            repeated=(recent[:2] == recent[1:]) * known[1:],
            at_atom=(recent[0] == self.atom) * known[0],
            means=scaled(means),
            bias=trail.bias,
            energy=trail.energy,
            position=known.new_full((1,), min(age, self.horizon) / self.window),
            season=given.season,
            level=(given.level - self.center).div_(self.scale).float(),
            log_spread=(given.spread / self.scale).float().log_(),
            edge=scaled(self.edge).clamp_(-1e6, 1e6),
        )

    def _draw(self, mixture: Mixture, uniform: Tensor, normal: Tensor) -> tuple[Tensor, Tensor]:
        """Make a choice for each row. Return those before DRAW as 1.0 or 0.0, and the draw."""
        passed = self.below.mm(mixture.logits.softmax(0)).le_(uniform)
        exact, parts = (passed[:-1] - passed[1:]).split_with_sizes([DRAW, PARTS])
        draws = mixture.means.addcmul_(mixture.log_scales.exp_(), normal)
        return exact, draws.mul_(parts).sum(0, keepdim=True)


class _Limits(NamedTuple):
    """The values that one component can take, and which exact choices it ever makes."""

    lower: float
    upper: float
    step: float
    origin: float
    atom: float
    lands: bool
    repeats: bool
    glides: bool

    def allow(self, value: Tensor, last: Tensor | None) -> Tensor:
        """Turn a draw into a value within the bounds and on the grid."""
        lower, upper, step = self.lower, self.upper, self.step
        # Reflection keeps draws from piling up on a bound, which would pass for atoms.
        if lower > -np.inf:
            value.clamp_min_(torch.rsub(value, 2 * lower))
        if upper < np.inf:
            value.clamp_max_(torch.rsub(value, 2 * upper)).clamp_min_(lower)
        if not step:
            return value
        rounded = (value - self.origin).div_(step).round_().mul_(step).add_(self.origin)
        # Repeats and atoms are choices of their own, so rounding must not add to them.
        if last is not None:
            away = value.gt_(last).sub_(0.5)
            rounded.addcmul_((rounded - last).abs_().lt_(step / 2), away, value=2 * step)
        low, high = lower + step * (self.atom == lower), upper - step * (self.atom == upper)
        return rounded.clamp_(min(low, upper), max(high, lower))

    def choose(self, value: Tensor, exact: Tensor, last: Tensor, second: Tensor) -> Tensor:
        """Put the exact choices into `value`. At weights of 0 and 1, `lerp` does not round."""
        if self.lands or self.repeats or self.glides:
            atom, repeat, glide = exact.double().unbind()
            if self.glides:
                value.lerp_(torch.rsub(second, last + last).clamp_(self.lower, self.upper), glide)
            if self.repeats:
                value.lerp_(last, repeat)
            if self.lands:
                value.lerp_(value.new_full((1,), self.atom), atom)
        return value
