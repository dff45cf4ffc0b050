"""The noise model: the distribution of each value, given the decoded mean and what came before.

The paper's samples are decoder means, which any classifier tells from real data. Real series
repeat values, drop to zero, spike, and do so together. So each value is either the component's
atom, a repeat of the last value, a repeat of the last change (as in interpolated data), or a draw
from a mixture of normals. Components are drawn one after another within a step, and each sees
those drawn before it.

Tensors here are (component, row), in units of the window's spread around its level.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from darts_timevae.nn.layers import Dense

PARTS = 3
ATOM, REPEAT, GLIDE, DRAW = range(4)  # The mixture's parts are the choices from DRAW on.
_HIDDEN = 32
_FEATURES = 24
_SIGNALS = 6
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
    season: Tensor  # (row, seasonality)
    level: Tensor  # Of the window, against all training data
    log_spread: Tensor
    edge: Tensor  # Where the atom or the lower bound lies


class Mixture(NamedTuple):
    logits: Tensor  # (component, DRAW + part, row)
    means: Tensor  # (component, part, row)
    log_scales: Tensor


class Step(NamedTuple):
    """The share of a prediction that does not depend on the other components of its step."""

    hidden: Tensor  # (component, hidden, row)
    regressors: Tensor  # (component, regressor, row)
    cross: Tensor  # (component, row)
    spread: Tensor  # (component, row), against that of all training data
    barred: Tensor  # (component, DRAW, row), added to the logits of the choices before DRAW


def _squash(x: Tensor) -> Tensor:
    """Linear near 0 and logarithmic beyond, like asinh but several times cheaper."""
    return x.abs().log1p().copysign(x)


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
            self.announce = nn.Parameter(torch.zeros(width - 1, _HIDDEN, _SIGNALS))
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

    def prepare(self, past: History) -> Step:
        (last, second, third), (mean, mean_1, mean_2) = past.values, past.means
        change, change_1 = last - second, second - third
        error, error_1, move = last - mean_1, second - mean_2, mean - mean_1
        bend, edge = change - change_1, past.edge.clamp(-100, 100)
        signed = _squash(
            torch.stack(
                [4 * change, 4 * change_1, error, error_1, 4 * move, last, mean, past.bias,
                 edge - mean, edge - last, past.level, past.energy - 1], dim=1
            )
        )  # fmt: skip
        sizes = (torch.stack([change, change_1, bend], dim=1).abs() + 0.003).log() / 3 + 0.5
        flags = torch.stack(
            [*past.known, *past.repeated, past.at_atom, past.log_spread / 2,
             past.position.expand_as(last), past.position.square().expand_as(last)], dim=1
        )  # fmt: skip
        shared = self.others(torch.cat([signed[:, 0], past.at_atom + past.repeated[0]]).T)
        for k, table in enumerate(self.seasons):
            shared = shared + functional.embedding(past.season[:, k], table)
        features = torch.cat([signed, sizes, flags], dim=1)
        weight = self.own.weight.expand(len(last), -1, -1)
        hidden = torch.baddbmm(self.identity + (shared + self.own.bias).T, weight, features)
        regressors = torch.stack([error, error_1, move, change], dim=1)
        cross = self.lagged @ torch.cat([change, error]).clamp(-4, 4) / len(last) ** 0.5
        can_repeat = past.known[0] * (1 - past.at_atom)
        can_glide = can_repeat * past.known[1] * (1 - past.repeated[0])
        spread = past.log_spread.exp()
        can_land = (
            ((past.edge - last).abs() - 4 * (1 - past.known[0])) * spread <= self.leap
        ).float()
        possible = self.allowed * torch.stack([can_land, can_repeat, can_glide], dim=1)
        return Step(hidden, regressors, cross, spread, (possible - 1) * 1e4)

    def signals(
        self, past: History, step: Step, value: Tensor, choice: Tensor, which: slice
    ) -> Tensor:
        """What drawn values tell later components, as (component, signal, row)."""
        change = (value - past.values[0, which]).clamp(-6, 6)
        linear = [change, (value - past.means[0, which]).clamp(-6, 6), change * step.spread[which]]
        flags = [(choice == ATOM).float(), ((choice == REPEAT) | (choice == GLIDE)).float()]
        return torch.stack([*linear, _squash(4 * change).abs(), *flags], dim=1)

    def predict(
        self, step: Step, mean: Tensor, heard: Tensor | float, told: Tensor, which: slice
    ) -> Mixture:
        """The distribution of the components `which`.

        `told` holds the first three signals of at least the components before them, as (signal,
        component, row), and `heard` is the sum of what those announced.
        """
        hidden = functional.relu(step.hidden[which] + heard)
        deep = self.deep.weight.expand(len(hidden), -1, -1)
        hidden = hidden + functional.relu(torch.baddbmm(self.deep.bias[:, None], deep, hidden))
        head = self.head.weight + self.own_head[which] / 4
        out = torch.baddbmm(self.own_bias[which] + self.head.bias[:, None], head, hidden)
        atoms, weights, log_scales, slopes, follow, guided, offsets = out.split(
            [DRAW, PARTS, PARTS, 4 * PARTS, PARTS, PARTS, PARTS], dim=1
        )
        cross = step.cross[which]
        linear = (slopes.unflatten(1, (4, PARTS)) * step.regressors[which, :, None]).sum(1)
        if len(self.guide) > 1:
            known = slice(told.shape[1])
            current = self.current[:, which, known] * self.earlier[which, known]
            cross = cross + (current @ told[:2]).sum(0)
            # Laws that tie components hold in their own units, whatever each window's spread.
            guide = self.guide[which, known] @ told[2] / step.spread[which]
            linear = linear + guided * guide.clamp(-6, 6)[:, None]
        means = mean[which, None] + linear + follow * cross[:, None] + offsets
        logits = torch.cat([atoms + step.barred[which], weights], dim=1)
        return Mixture(logits, means, log_scales.clamp(-6, 3))

    def loss(self, past: History, value: Tensor, choice: Tensor) -> Tensor:
        """The negative log-likelihood of each value. `choice` is at most DRAW."""
        step, every = self.prepare(past), slice(None)
        signals = self.signals(past, step, value, choice, every)
        heard: Tensor | float = 0.0
        if len(value) > 1:
            said = torch.bmm(self.announce, signals[:-1])
            heard = (self.earlier[:, :-1] @ said.flatten(1)).view(-1, *said.shape[1:])
        mixture = self.predict(step, past.means[0], heard, signals[:, :3].transpose(0, 1), every)
        # A repeat or glide whose earlier values lie outside the window is a draw like any other.
        barred = step.barred.gather(1, choice.long().clamp(max=DRAW - 1)[:, None])[:, 0] < 0
        choice = choice.masked_fill(barred, DRAW)
        log_p = mixture.logits.log_softmax(1)
        z = (value[:, None] - mixture.means) * (-mixture.log_scales).exp()
        # Beyond 5 deviations the penalty grows linearly, so that an outlier cannot derail a step.
        density = (
            log_p[:, DRAW:]
            - mixture.log_scales
            - functional.huber_loss(z, torch.zeros_like(z), reduction="none", delta=5.0)
        )
        exact = log_p.gather(1, choice.long()[:, None])[:, 0]
        return -torch.where(choice == DRAW, density.logsumexp(1), exact)
