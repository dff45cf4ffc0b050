"""Training the noise model: what was known before steps of real windows, and what followed."""

import numpy as np
import torch
from torch import Tensor, nn

from darts_timevae.data.panel import Panel, evenly
from darts_timevae.models.windows.core import Core, tensor
from darts_timevae.nn.texture import ATOM, DRAW, GLIDE, REPEAT, History
from darts_timevae.nn.windows import Window, take


class NoiseLoss(nn.Module):
    """Scores the noise model on random steps of a batch, against `values`, which hold `terms`."""

    raw: Tensor
    choice: Tensor
    effect: Tensor | None
    sizes: Tensor
    free: Tensor
    lags: Tensor

    def __init__(
        self, core: Core, panel: Panel, values: np.ndarray, terms: list[np.ndarray]
    ) -> None:
        super().__init__()
        assert core.texture is not None
        self.texture = core.texture
        rules, units, free = core.rules, core.units, core.rules.free
        center, scale = panel.center, panel.scale
        change = values - panel.lagged(values, 1)
        choice = _choices(panel, change, values == rules.atom)
        rates = np.stack([(choice == kind).mean(0) for kind in range(DRAW)], axis=1)
        leap = np.where(choice == ATOM, np.nan_to_num(np.abs(change)), 0).max(0) / units.scale
        self.texture.start_from(
            tensor(rates[free]),
            tensor(1.01 * leap[free] + 1e-3),
            tensor(_guide((change / scale[panel.owner])[:, free], (scale / units.scale)[:, free])),
        )
        del change
        effect = None
        if terms:
            gain, shift = core.effects.gain_and_shift(terms)
            shift = (shift + (gain - 1) * center[panel.owner]) / scale[panel.owner]
            effect = tensor(np.stack([gain, shift], axis=1)[..., free])
        sizes = [
            (center - units.center) / units.scale,
            scale / units.scale,
            (core.edges - center) / scale,
            rules.step / scale,
        ]
        buffers = {
            "raw": tensor(((values - center[panel.owner]) / scale[panel.owner])[:, free]),
            "choice": torch.from_numpy(np.ascontiguousarray(choice[:, free])),
            "effect": effect,
            "sizes": tensor(np.stack(sizes, axis=1)[..., free].clip(-1e6, 1e6)),
            "free": torch.from_numpy(free),
            "lags": torch.arange(4)[:, None],
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(
        self, window: Window, owner: Tensor, mean: Tensor, picks: Tensor, jitter: Tensor
    ) -> Tensor:
        length = mean.shape[1]
        level, spread, mean = (
            part.index_select(2, self.free) for part in (window.level, window.spread, mean)
        )
        if self.effect is not None:
            gain, shift = take(self.effect, window.rows).unbind(2)
            mean = ((mean * spread + level) * gain + shift - level) / spread
        values = (take(self.raw, window.rows) - level) / spread
        known = window.inside & ~values.isnan()
        values = torch.where(known, values, mean).clamp(-50, 50)
        totals = torch.stack([known.float(), values - mean, values.square() * known])
        totals = totals.cumsum(2) - totals

        batch, step = picks // length, picks % length
        cells = batch * length + (step - self.lags).clamp_min(0)

        def at(table: Tensor, where: Tensor) -> Tensor:
            return take(table.flatten(0, 1), where).transpose(-1, -2).contiguous()

        seen = at(known, cells) & (step >= self.lags)[:, None]
        means = at(mean, cells)
        lagged = torch.where(seen, at(values, cells), means)
        choices = at(take(self.choice, window.rows), cells)
        choice = choices[0]
        count, bias, energy = (at(total, picks) for total in totals)
        level, spread = at(level, batch), at(spread, batch)
        offset, ratio, edge, grid = take(self.sizes, owner[batch]).permute(1, 2, 0)
        past = History(
            values=lagged[1:],
            known=seen[1:].float(),
            repeated=((lagged[1:3] == lagged[2:]) & seen[1:3] & seen[2:]).float(),
            at_atom=((choices[1] == ATOM) & seen[1]).float(),
            means=means[:3],
            bias=bias / count.clamp_min(1),
            energy=energy / count.clamp_min(1),
            position=step / length,
            season=take(window.season.flatten(0, 1), picks).T,
            level=offset + level * ratio,
            log_spread=(spread * ratio).log(),
            edge=((edge - level) / spread).clamp(-1e6, 1e6),
        )
        # A value on a grid stands for its whole cell, or the mixture would collapse onto points.
        value = lagged[0] + (choice == DRAW) * (jitter - 0.5) * (grid / spread).clamp(max=10)
        exact = (choice[:, None] == self.lags[:DRAW]).float()
        return (self.texture.loss(past, value, exact) * seen[0]).mean()


def _guide(change: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Regress each column of `change` on those before it, and rescale by the series' `sizes`."""
    change = np.nan_to_num(change[evenly(len(change), 50_000)])
    limit = 6 * change.std(0)
    change = change.clip(-limit, limit)
    moments = change.T @ change / len(change)
    ridge = max(len(moments) / len(change), 1e-3) * moments.diagonal() + 1e-12
    root = np.linalg.cholesky(moments + np.diag(ridge))
    size = np.exp(np.log(sizes).mean(0))
    return np.tril(-root.diagonal()[:, None] * np.linalg.inv(root), -1) * size[:, None] / size


def _choices(panel: Panel, change: np.ndarray, at_atom: np.ndarray) -> np.ndarray:
    """How each value came about: as the atom, a repeat, a glide or a draw."""
    glides = np.abs(change - panel.lagged(change, 1)) < 1e-3 * np.abs(change)
    glides &= panel.lagged(at_atom.astype(np.float32), 1) == 0
    glides &= glides.mean(0) > 0.15  # On a grid, a few changes repeat by chance.
    return np.select([at_atom, change == 0, glides], [ATOM, REPEAT, GLIDE], DRAW).astype(np.uint8)
