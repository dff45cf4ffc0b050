"""The noise model: the distribution of each value, given the decoded mean and what came before.

The paper's samples are decoder means, which any classifier tells from real data. Real series
repeat values, drop to zero, spike, and do so together. So each value is either the component's
atom, a repeat of the last value, a repeat of the last change (as in interpolated data), or a draw
from a mixture of normals. Components are drawn one after another within a step, and each sees
those drawn before it.

Tensors here end in (component, row) or (component, item, row), and are in units of the window's
spread around its level. Training predicts all components at once. Sampling passes one at a time
through the same functions, without the component axis.
"""

import math
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from darts_timevae.nn.layers import Dense

PARTS = 3
ATOM, REPEAT, GLIDE, DRAW = range(4)  # The mixture's parts are the choices from DRAW on.
BAR = 1e4  # Taken off a logit, it leaves that choice no chance.
_HIDDEN = 32
_FEATURES = 24
SIGNALS = 6
_REGRESSORS = 7


class History(NamedTuple):
    """What is known just before a step. Lagged fields are (lag, component, row)."""

    values: Tensor  # The last 3 values, latest first. The decoded mean stands in for unknown ones.
    known: Tensor  # 1.0 where those were observed
    repeated: Tensor  # 1.0 where each of the last 2 equalled the one before it
    at_atom: Tensor
    means: Tensor  # The decoded mean now and at the last 2 steps
    bias: Tensor  # The mean error of the decoder so far in the window
    energy: Tensor  # The mean square of the values so far
    position: Tensor  # (row,), from 0 to 1
    season: Tensor  # (seasonality, row)
    level: Tensor  # Of the window, against all training data
    log_spread: Tensor
    edge: Tensor  # Where the atom or the lower bound lies


class Step(NamedTuple):
    """The share of a prediction that does not depend on the other components of its step."""

    features: Tensor
    regressors: Tensor
    cross: Tensor  # What the last step of all components predicts
    last: Tensor
    mean: Tensor
    spread: Tensor  # Against that of all training data
    barred: Tensor  # Added to the logits of the choices before DRAW


class Layers(NamedTuple):
    """The weights of each component: those that all share, with its own added."""

    own: Tensor
    own_bias: Tensor
    deep: Tensor
    deep_bias: Tensor
    head: Tensor
    head_bias: Tensor


class Mixture(NamedTuple):
    logits: Tensor  # Of the choices: DRAW exact ones, then the parts
    means: Tensor  # Of the parts
    log_scales: Tensor


_Fields = TypeVar("_Fields", Step, Layers)


def by_component(fields: _Fields) -> list[_Fields]:
    return [type(fields)(*one) for one in zip(*map(torch.unbind, fields), strict=True)]


def predict(layers: Layers, step: Step, heard: Tensor, told: Tensor) -> Mixture:
    """The distribution of a value, given what the components before it did in this step.

    `heard` is what they announced to the hidden layer, and `told` are `Texture.ties` times their
    first three signals.
    """
    affine = torch.baddbmm if step.features.ndim == 3 else torch.addmm
    hidden = affine(layers.own_bias, layers.own, step.features).add_(heard).relu_()
    hidden = hidden + affine(layers.deep_bias, layers.deep, hidden).relu_()
    exact, weights, log_scales, slopes, offsets = affine(
        layers.head_bias, layers.head, hidden
    ).split_with_sizes([DRAW, PARTS, PARTS, (_REGRESSORS - 1) * PARTS, PARTS], -2)
    by_change, by_error, guide = told.unbind()
    # Laws that tie components hold in their own units, whatever each window's spread.
    regressors = torch.cat(
        [step.regressors, step.cross + by_change + by_error, (guide / step.spread).clamp_(-6, 6)],
        dim=-2,
    )
    linear = (torch.unflatten(slopes, -2, (-1, PARTS)) * regressors.unsqueeze(-2)).sum(-3)
    logits = torch.cat([exact + step.barred, weights], dim=-2)
    return Mixture(logits, linear + offsets + step.mean, log_scales.clamp(-6, 3))


def signals(step: Step, value: Tensor, exact: Tensor) -> Tensor:
    """What a value tells later components. `exact` is 1.0 at its choice, if that is before DRAW."""
    change, error = (value - step.last).clamp_(-6, 6), (value - step.mean).clamp_(-6, 6)
    atom, repeat, glide = exact.split_with_sizes([1, 1, 1], -2)
    size = change.abs().mul_(4).log1p_()
    return torch.cat([change, error, change * step.spread, size, atom, repeat + glide], dim=-2)


class Texture(nn.Module):
    allowed: Tensor
    earlier: Tensor
    guide: Tensor
    leap: Tensor

    def __init__(self, width: int, season_counts: list[int]) -> None:
        super().__init__()
        self.own, self.deep = Dense(_FEATURES, _HIDDEN), Dense(_HIDDEN, _HIDDEN)
        self.others = Dense(2 * width, _HIDDEN, gain=0.3)
        self.identity = nn.Parameter(torch.zeros(width, _HIDDEN, 1))
        self.seasons = nn.ParameterList(torch.zeros(count, _HIDDEN) for count in season_counts)
        outputs = DRAW + PARTS * (2 + _REGRESSORS)
        self.head = Dense(_HIDDEN, outputs, gain=0.1)
        self.own_head = nn.Parameter(torch.zeros(width, outputs, _HIDDEN))
        # The parts start as noise around the mean, a random walk, and small smooth changes.
        start = torch.zeros(2 + _REGRESSORS, PARTS)
        start[1] = torch.tensor([-0.3, -1.0, -2.0])
        start[2] = torch.tensor([0.2, 0.7, 1.0])
        start[6] = 1.0
        start[7] = torch.tensor([0.0, 0.5, 1.0])
        start = torch.cat([torch.zeros(DRAW), start.flatten()])
        self.own_bias = nn.Parameter(start.repeat(width, 1)[..., None])
        self.lagged = nn.Parameter(torch.zeros(width, 2 * width))
        if width > 1:
            self.announce = nn.Parameter(torch.zeros(width - 1, _HIDDEN, SIGNALS))
            self.current = nn.Parameter(torch.zeros(2, width, width))
        self.register_buffer("guide", torch.zeros(width, width))
        self.register_buffer("leap", torch.zeros(width, 1))
        self.register_buffer("allowed", torch.zeros(width, DRAW, 1))
        self.register_buffer("earlier", torch.ones(width, width).tril(-1), persistent=False)

    def start_from(self, rates: Tensor, leap: Tensor, guide: Tensor) -> None:
        """Take what closed forms can tell, and bar the choices that never occur.

        `rates` are the (component, DRAW) shares of the exact choices. `leap` is the longest step
        onto the atom, in standard deviations of all data. `guide` regresses the change of each
        component on those of the components before it.
        """
        self.guide.copy_(guide)
        self.leap.copy_(leap[:, None])
        self.allowed.copy_((rates > 0).float()[..., None])
        rest = (1 - rates.sum(1, keepdim=True)).clamp_min(1e-3) / PARTS
        with torch.no_grad():
            self.own_bias[:, :DRAW, 0] = (rates.clamp_min(1e-4) / rest).log()

    def layers(self) -> Layers:
        width = len(self.identity)
        return Layers(
            self.own.weight.expand(width, -1, -1),
            self.identity + self.own.bias[:, None],
            self.deep.weight.expand(width, -1, -1),
            self.deep.bias[:, None].expand(width, -1, -1),
            self.head.weight.add(self.own_head, alpha=0.25),
            self.own_bias + self.head.bias[:, None],
        )

    def ties(self) -> Tensor:
        """(signal, component, earlier component) weights of the first three signals."""
        if len(self.guide) == 1:
            return self.guide.expand(3, 1, 1)
        return torch.cat([self.current * self.earlier, self.guide[None]])

    def prepare(self, past: History) -> tuple[Step, Tensor]:
        """Also return what all components hear of the last step, as (hidden, row)."""
        last, mean, edge = past.values[:1], past.means[:1], past.edge.clamp(-100, 100)
        changes, errors = past.values[:2] - past.values[1:], past.values[:2] - past.means[1:]
        move = mean - past.means[1:2]
        features = last.new_empty(_FEATURES, *last.shape[1:])
        signed, sizes, flags = features.split_with_sizes([12, 3, 9])
        torch.cat(
            [4 * changes, errors, 4 * move, last, mean, past.bias[None], edge - mean, edge - last,
             past.level[None], past.energy[None] - 1], out=signed
        )  # fmt: skip
        # Linear near 0 and logarithmic beyond, like asinh but several times cheaper.
        torch.copysign(signed.abs().log1p_(), signed, out=signed)
        torch.cat([changes, changes[:1] - changes[1:]], out=sizes)
        # The log of a size plus 0.003, by `log1p`, which is the faster.
        sizes.abs_().mul_(1 / 0.003).log1p_().mul_(1 / 3).add_(math.log(0.003) / 3 + 0.5)
        position = past.position.expand_as(last)
        torch.cat(
            [past.known, past.repeated, past.at_atom[None], past.log_spread[None] / 2, position,
             position.square()], out=flags
        )  # fmt: skip
        stood = past.at_atom + past.repeated[0]
        heard = torch.addmm(
            self.others.bias[:, None], self.others.weight, torch.cat([signed[0], stood])
        )
        for index, table in zip(past.season, self.seasons, strict=True):
            heard = heard + functional.embedding(index, table).T
        lagged = torch.cat([changes[0], errors[0]]).clamp_(-4, 4).mul_(len(stood) ** -0.5)
        spread, known = past.log_spread.exp(), past.known[0]
        can_land = ((past.edge - last[0]).abs_() + 4 * (known - 1)).mul_(spread).le_(self.leap)
        can_repeat = known * (1 - past.at_atom)
        can_glide = can_repeat * past.known[1] * (1 - past.repeated[0])
        possible = torch.stack([can_land, can_repeat, can_glide], dim=1).mul_(self.allowed)
        step = Step(
            features.transpose(0, 1),
            torch.cat([errors, move, changes[:1]]).transpose(0, 1),
            (self.lagged @ lagged)[:, None],
            last.transpose(0, 1),
            mean.transpose(0, 1),
            spread[:, None],
            possible.sub_(1).mul_(BAR),
        )
        return step, heard

    def loss(self, past: History, value: Tensor, exact: Tensor) -> Tensor:
        """The negative log-likelihood of each value, whose choice is given as in `signals`."""
        (step, heard), value = self.prepare(past), value[:, None]
        said = signals(step, value, exact)
        if len(value) > 1:
            announced = torch.bmm(self.announce, said[:-1])
            heard = heard + (self.earlier[:, :-1] @ announced.flatten(1)).view(-1, *heard.shape)
        told = (self.ties() @ said[:, :3].transpose(0, 1))[:, :, None]
        mixture = predict(self.layers(), step, heard, told)
        log_exact, log_parts = mixture.logits.log_softmax(1).split_with_sizes([DRAW, PARTS], 1)
        z = (value - mixture.means) / mixture.log_scales.exp()
        # Beyond 5 deviations the penalty grows linearly, so that an outlier cannot derail a step.
        penalty = functional.huber_loss(z, torch.zeros_like(z), reduction="none", delta=5.0)
        drawn = (log_parts - mixture.log_scales - penalty).logsumexp(1)
        # A repeat or glide whose earlier values lie outside the window is a draw like any other.
        exact = exact * (step.barred == 0)
        return drawn * (exact.sum(1) - 1) - (log_exact * exact).sum(1)
