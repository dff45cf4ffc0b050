"""Drawing values from the noise model, step by step, around a decoded mean."""

import numpy as np
import torch
from torch import Tensor

from darts_timevae.models.core import Core
from darts_timevae.models.objective import edges
from darts_timevae.nn.texture import ATOM, DRAW, GLIDE, REPEAT, History, Mixture


@torch.no_grad()
def add_noise(
    core: Core,
    mean: np.ndarray,
    level: np.ndarray,
    spread: np.ndarray,
    season: np.ndarray,
    limited: bool,
    rng: np.random.Generator,
) -> None:
    """Replace the (series, time, component) `mean` by noisy values, in place.

    `level` and `spread` broadcast against it. All are in the original units, and stay float64 so
    that a repeat is exact. If `limited`, values keep close to the training range.
    """
    texture, rules, units, free = core.texture, core.rules, core.units, core.rules.free
    if texture is None:
        return
    device = texture.allowed.device
    count, length, _ = mean.shape
    generator = torch.Generator(device).manual_seed(int(rng.integers(2**63)))

    def by_step(values: np.ndarray) -> Tensor:
        moved = torch.from_numpy(values).to(device)[..., free].permute(1, 2, 0).contiguous()
        return moved.expand(length, -1, -1)

    def constant(values: np.ndarray) -> Tensor:
        return torch.from_numpy(values[free, None]).to(device)

    means, levels, spreads = by_step(mean), by_step(level), by_step(spread)
    seasons = torch.from_numpy(season).to(device)
    atom, edge = constant(rules.atom), constant(edges(core))
    center, scale = constant(units.center), constant(units.scale)
    lower, upper = (
        rules.range.clip(rules.lower, rules.upper) if limited else (rules.lower, rules.upper)
    )
    limits = np.column_stack([lower, upper, rules.step, rules.origin, rules.atom])[free].tolist()

    result = torch.empty_like(means)
    recent, known = means[:1].repeat(3, 1, 1), means.new_zeros(3, len(free), count).float()
    bias, energy = torch.zeros_like(known[:2])
    # A long series has no window to finish, so it stays as if in the middle of one.
    horizon = core.window if length <= core.window else core.hop
    for t in range(length):
        here, size = levels[t], spreads[t]
        decoded = ((means[[t, max(t - 1, 0), max(t - 2, 0)]] - here) / size).float()
        past = History(
            values=((recent - here) / size).float().clamp(-50, 50),
            known=known,
            repeated=(recent[:2] == recent[1:]) * known[1:],
            at_atom=(recent[0] == atom) * known[0],
            means=decoded,
            bias=bias,
            energy=energy,
            position=known.new_full((count,), min(t, horizon) / core.window),
            season=seasons[:, t],
            level=((here - center) / scale).float(),
            log_spread=(size / scale).log().float(),
            edge=((edge - here) / size).float().clamp(-1e6, 1e6),
        )
        step = texture.prepare(past)
        uniform = torch.rand(len(free), count, generator=generator, device=device)
        normal = torch.randn(len(free), count, generator=generator, device=device)
        heard, told = torch.zeros_like(step.hidden[0]), known.new_zeros(3, len(free), count)
        drawn = torch.empty_like(bias)
        for j in range(len(free)):
            one = slice(j, j + 1)
            mixture = texture.predict(step, decoded[0], heard, told[:, :j], one)
            choice, draw = _draw(mixture, uniform[j], normal[j])
            last = recent[:2, j] if t else None
            value = _settle(here[j] + size[j] * draw.clamp(-50, 50), choice, last, *limits[j])
            result[t, j], drawn[j] = value, (value - here[j]) / size[j]
            if j + 1 < len(free):
                signals = texture.signals(past, step, drawn[one], choice[None], one)
                heard.addmm_(texture.announce[j], signals[0])
                told[:, j] = signals[0, :3]
        drawn, share = drawn.clamp(-50, 50), 1 / min(t + 1, horizon)
        bias, energy = bias.lerp(drawn - decoded[0], share), energy.lerp(drawn.square(), share)
        recent = torch.cat([result[t : t + 1], recent[:2]])
        if t < 3:
            known = torch.cat([torch.ones_like(known[:1]), known[:2]])
    mean[..., free] = result.permute(2, 0, 1).cpu().numpy()


def _draw(mixture: Mixture, uniform: Tensor, normal: Tensor) -> tuple[Tensor, Tensor]:
    """Make a choice for each row of one component, and draw from its part."""
    choice = (mixture.logits[0].softmax(0)[:-1].cumsum(0) <= uniform).sum(0)
    part = (choice - DRAW).clamp_min(0)[None]
    scale = mixture.log_scales[0].gather(0, part).exp()
    return choice, (mixture.means[0].gather(0, part) + scale * normal)[0]


def _settle(
    value: Tensor,
    choice: Tensor,
    last: Tensor | None,
    lower: float,
    upper: float,
    step: float,
    origin: float,
    atom: float,
) -> Tensor:
    """Turn a draw into a value that the component can take."""
    # Reflection keeps draws from piling up on a bound, which would pass for atoms.
    if lower > -np.inf:
        value = torch.where(value < lower, 2 * lower - value, value)
    value = torch.where(value > upper, 2 * upper - value, value).clamp(lower, upper)
    if step:
        exact, value = value, origin + step * ((value - origin) / step).round()
        # Repeats and atoms are choices of their own, so rounding must not add to them.
        if last is not None:
            away = torch.where(exact > last[0], step, -step)
            value = torch.where((value - last[0]).abs() < step / 2, value + away, value)
        inward = step * (atom == lower), step * (atom == upper)
        value = value.clamp(min(lower + inward[0], upper), max(upper - inward[1], lower))
    if last is not None:
        value = torch.where(choice == GLIDE, (2 * last[0] - last[1]).clamp(lower, upper), value)
        value = torch.where(choice == REPEAT, last[0], value)
    return value if np.isnan(atom) else torch.where(choice == ATOM, atom, value)
