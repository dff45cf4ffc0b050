"""Training the noise network on real windows, by the likelihood of each value in its pass."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from darts_timevae.models.noise.network import EXACT, LOG_WIDTHS, OUTPUTS, Network
from darts_timevae.models.noise.passes import FEATURES, REGRESSORS, Setting, passes, view

_HIDDEN = 16  # Four times as many fool the judges no better.
_LEARNING_RATE, _WARM_UP = 0.025, 0.1
_OWN = 0.3  # Components share their weights, and learn what is their own this much more slowly.
_VALUES, _ROWS = 5000, (32, 512)  # In one step
_BARRED = 30.0  # Taken off a logit, it leaves that choice no chance.


class Examples(NamedTuple):
    """Real values of one component, each with its `View`. Arrays are (item, row)."""

    features: np.ndarray
    regressors: np.ndarray
    centers: np.ndarray  # The line, and the left and the right neighbour, less the value
    matches: np.ndarray  # 1 for the exact choices that give the value
    cell: np.ndarray  # The width of the range that is rounded to it, and 0 if it is unknown

    @classmethod
    def of(
        cls, values: np.ndarray, setting: Setting, cell: np.ndarray, at_atom: np.ndarray
    ) -> np.ndarray:
        """The fields one below the other, for (step, window) arrays, pass after pass."""
        tables = []
        for depth, current in enumerate(passes(len(values))):
            seen = view(values if depth else setting.mean + setting.guide, setting, current)
            steps, (_, low, high, _) = current.steps, current.around
            centers = np.stack([seen.regressors[-1], seen.left, seen.right]) - values[steps]
            matches = [
                at_atom[steps],
                (centers[1] == 0) & (depth > 0),
                (centers[2] == 0) & (depth > 1),
            ]
            usable = (cell[low] > 0) & (cell[high] > 0) | (depth == 0)
            fields = cls(
                seen.features,
                seen.regressors,
                centers,
                np.stack(matches),
                (cell[steps] * usable)[None],
            )
            tables.append(
                np.concatenate(fields, dtype=np.float32).reshape(-1, steps.size * values.shape[1])
            )
        return np.hstack(tables)


_SIZES = [FEATURES, REGRESSORS, 3, EXACT, 1]


def train(examples: np.ndarray, length: int, steps: int, rng: np.random.Generator) -> Network:
    """Fit to the (row, component, item) `examples` of windows of that `length`."""
    table, width = torch.from_numpy(examples), examples.shape[1]
    sizes = np.array([len(one.steps) for one in passes(length)]) * (len(table) // length)
    depth = functional.one_hot(torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes))).float()
    features, _, _, matches, cell = table.split(_SIZES, 2)
    some = features[:: len(table) // 2000 + 1].flatten(0, 1)
    center, scale = some.mean(0), some.std(0).nan_to_num().clamp_min(0.3)
    features.sub_(center).div_(scale)
    known = (cell > 0).float()
    start = _start(
        (matches * known).permute(1, 2, 0) @ depth / (known.permute(1, 2, 0) @ depth).clamp_min(1)
    )

    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    shapes = {(_HIDDEN, FEATURES + len(sizes)): 0.25, start.shape[1:]: 0.02}
    shared = [gain * torch.randn(shape, generator=generator) for shape, gain in shapes.items()]
    weights = [one.requires_grad_() for one in shared + [torch.zeros(width, *x) for x in shapes]]
    optimizer = torch.optim.Adam(weights, betas=(0.9, 0.98), fused=True)

    def layers() -> tuple[Tensor, Tensor]:
        return weights[0].add(weights[2], alpha=_OWN), weights[1].add(
            weights[3], alpha=_OWN
        ) + start

    # The first passes have few steps, but shape the whole window.
    chances, size = np.repeat(sizes**-0.5, sizes), int(np.clip(_VALUES // width, *_ROWS))
    chances = chances.cumsum() / chances.sum()
    for step in range(steps):
        rows = torch.from_numpy(chances[:-1].searchsorted(rng.random(size)))
        features, *rest = table.index_select(0, rows).permute(1, 2, 0).contiguous().split(_SIZES, 1)
        (first, head), flags = layers(), depth[rows].T.expand(width, -1, -1)
        hidden = first.bmm(torch.cat([features, flags], 1)).relu_()
        jitter = torch.rand(width, 1, size, generator=generator) - 0.5
        optimizer.zero_grad()
        _loss(head.bmm(torch.cat([hidden, flags], 1)), jitter, *rest).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1.0, foreach=True)
        done = (step + 1) / (steps + 1)
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * min(done / _WARM_UP, 1) * (1 - done)
        optimizer.step()

    first, head = (layer.detach() for layer in layers())
    kernel = first[..., :FEATURES] / scale
    bias = first[..., FEATURES:] - (kernel @ center)[..., None]
    return Network(
        *(x.contiguous().numpy() for x in (kernel, bias, head[..., :_HIDDEN], head[..., _HIDDEN:]))
    )


def _start(rates: Tensor) -> Tensor:
    """A head that follows mean and guide, with exact choices at (component, choice, pass) rates."""
    start = torch.zeros(len(rates), sum(OUTPUTS), _HIDDEN + rates.shape[2])
    logits, widths, shifts, slopes = start[..., _HIDDEN:].split(OUTPUTS, 1)
    logits[:, :EXACT] = torch.where(rates > 0, (rates + 1e-3).log(), -_BARRED)
    logits[:, EXACT:] = torch.tensor([-1.0, -1.5, -3, -3])[:, None]
    widths += torch.tensor([-1.2, -0.3, -1.2, -1.2])[:, None]
    shifts[:, 2:] = torch.tensor([-0.2, 0.2])[:, None]
    slopes[:, :3] = torch.tensor([1, 1, 0.4])[:, None]
    return start


def _loss(
    outputs: Tensor,
    jitter: Tensor,
    regressors: Tensor,
    centers: Tensor,
    matches: Tensor,
    cell: Tensor,
) -> Tensor:
    """The negative log of the chance that a value is chosen exactly, or drawn and rounded to."""
    logits, widths, shifts, slopes = outputs.split(OUTPUTS, 1)
    fitted = centers[:, :1] + (slopes * regressors).sum(1, keepdim=True)
    widths = widths.clamp(*LOG_WIDTHS)
    misses = torch.cat([fitted, fitted, centers[:, 1:]], 1) + jitter * cell
    scores = misses * (-widths).exp() + shifts
    # Beyond 5 deviations the penalty grows linearly, so that an outlier cannot derail a step.
    penalty = functional.huber_loss(scores, torch.zeros_like(scores), reduction="none", delta=5.0)
    drawn = (cell.clamp_min(1e-9) / (2 * torch.pi) ** 0.5).log() - widths - penalty
    chances = logits + torch.cat([(matches - 1) * 1e9, drawn], 1)
    return ((logits.logsumexp(1) - chances.logsumexp(1)) * (cell[:, 0] > 0)).mean()
