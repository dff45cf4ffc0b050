"""The distribution of each value, given the decoded mean and what came before.

A value is the component's atom, a repeat of the last value or change, or a draw from a mixture of
normals. Tensors end in (component, row) or (component, item, row), and are in units of the window's
spread around its level.
"""

import math
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

PARTS = 3
REPEAT, DRAW = 1, 3  # Choices: the atom, a repeat, a glide, and then the parts of the mixture
BAR = 1e4  # Taken off a logit, it leaves that choice no chance.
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


def predict(layers: Layers, step: Step, context: Tensor, tied: Tensor) -> Mixture:
    """The distribution of a value, given what the components before it did in this step.

    `context` is what they announced to the hidden layer, and `tied` are `Network.ties` times their
    first three signals.
    """
    hidden = torch.addmm(layers.own_bias, layers.own, step.features).add_(context).relu_()
    hidden = hidden + torch.addmm(layers.deep_bias, layers.deep, hidden).relu_()
    exact, weights, log_scales, slopes, offsets = torch.addmm(
        layers.head_bias, layers.head, hidden
    ).split_with_sizes([DRAW, PARTS, PARTS, (_REGRESSORS - 1) * PARTS, PARTS], -2)
    by_change, by_error, guide = tied.unbind()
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


class Network:
    def __init__(self, saved: dict[str, np.ndarray]) -> None:
        self.weights = weights = {name: torch.tensor(array) for name, array in saved.items()}
        guide, width = weights["guide"], len(weights["guide"])
        self.layers = by_component(
            Layers(
                weights["own.weight"].expand(width, -1, -1),
                weights["identity"] + weights["own.bias"][:, None],
                weights["deep.weight"].expand(width, -1, -1),
                weights["deep.bias"][:, None].expand(width, -1, -1),
                weights["head.weight"].add(weights["own_head"], alpha=0.25),
                weights["own_bias"] + weights["head.bias"][:, None],
            )
        )
        # By (signal, component, earlier component), for the first three signals
        ties = torch.cat([weights.get("current", torch.zeros(2, 1, 1)), guide[None]])
        self.ties = [tie[:, None, :j] for j, tie in enumerate(ties.unbind(1))]
        self.announce = weights.get("announce", torch.zeros(0)).unbind()

    def prepare(self, past: History) -> tuple[Step, Tensor]:
        """Also return what all components hear of the last step, as (hidden, row)."""
        weights = self.weights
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
        context = torch.addmm(
            weights["others.bias"][:, None], weights["others.weight"], torch.cat([signed[0], stood])
        )
        for k, index in enumerate(past.season):
            context = context + weights[f"seasons.{k}"][index].T
        lagged = torch.cat([changes[0], errors[0]]).clamp_(-4, 4).mul_(len(stood) ** -0.5)
        spread, known = past.log_spread.exp(), past.known[0]
        can_land = (
            ((past.edge - last[0]).abs_() + 4 * (known - 1)).mul_(spread).le_(weights["leap"])
        )
        can_repeat = known * (1 - past.at_atom)
        can_glide = can_repeat * past.known[1] * (1 - past.repeated[0])
        possible = torch.stack([can_land, can_repeat, can_glide], dim=1).mul_(weights["allowed"])
        step = Step(
            features.transpose(0, 1),
            torch.cat([errors, move, changes[:1]]).transpose(0, 1),
            (weights["lagged"] @ lagged)[:, None],
            last.transpose(0, 1),
            mean.transpose(0, 1),
            spread[:, None],
            possible.sub_(1).mul_(BAR),
        )
        return step, context
