"""A learned prior: a Gaussian mixture over the state of a window, and a chain that moves in it.

The state is the latent with the window's level and spread. Posteriors of real windows fill only
a thin part of the paper's standard normal, so draws from that decode to windows never seen.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import linalg

from darts_timevae.data.crowd import shared_range
from darts_timevae.data.panel import group_mean

_RIDGE = 1e-7
_MOST_PARTS = 192
_MOST_NUMBERS = 4_000_000


@dataclass
class Prior:
    center: np.ndarray  # (state,); all else is in units of `scale` around this
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray
    means: np.ndarray  # (part, state)
    factors: np.ndarray  # (part, state, rank); a part's covariance is factor @ factor.T
    members: np.ndarray  # (pair, 3): a static label, a part, and how many windows had both
    starts: np.ndarray  # (part, choice): steps into the training span at which such windows began
    identity: np.ndarray  # (state, state) root of the precision of what a series keeps for good
    memory: np.ndarray  # The same for what it keeps from one window to the next

    @classmethod
    def fit(
        cls,
        states: np.ndarray,
        following: np.ndarray,
        *,
        series: np.ndarray,
        labels: np.ndarray,
        strata: np.ndarray,
        starts: np.ndarray,
        latent: int,
        phases: np.ndarray,
        independent: float,
        private: bool,
        rng: np.random.Generator,
    ) -> Self:
        """Fit to (window, state) `states`.

        `following` holds the states half a window later, or NaN. No part spans two `strata`.
        The first `latent` coordinates are the latent. Clustering also sees `phases`. `independent`
        counts the windows that do not overlap: with more parts than they support, samples would
        replay them. If `private`, no part or limit is that of one series.
        """
        center, scale = states.mean(0), states.std(0)
        scale = np.where(scale > 0, scale, 1.0)
        states, following = (states - center) / scale, (following - center) / scale
        size = states.shape[1]
        rank = min(size, 256)
        parts = min(
            independent / 4, len(states) / (1.2 * size), _MOST_PARTS, _MOST_NUMBERS / (size * rank)
        )
        rest = (size - latent) // 2
        emphasis = np.sqrt(np.repeat([0.5 / latent, 1 / rest, 0.5 / rest], [latent, rest, rest]))
        # The decoder memorises a few windows. Loosening the latent keeps samples off them.
        loose = np.where(np.arange(size) < latent, min(16 / independent, 0.7), 0.0)
        part, pulled = np.zeros(len(states), np.int64), states.copy()
        jitter = np.zeros_like(states)
        for stratum in np.unique(strata):
            rows = np.flatnonzero(strata == stratum)
            count = max(int(parts * len(rows) / len(states)), 1)
            mean, spread = states[rows].mean(0), states[rows].std(0) + _RIDGE
            pulled[rows] = mean + np.sqrt(1 - loose) * (states[rows] - mean)
            jitter[rows] = loose * spread**2
            points = (states[rows] - mean) / spread * emphasis
            points = np.hstack([points, phases[rows]])
            cluster = _cluster(points, count, rng)
            part[rows] = (
                part.max() + 1 + (_mixed(cluster, points, series[rows]) if private else cluster)
            )
        part = np.unique(part, return_inverse=True)[1]
        groups = [part == k for k in range(part.max() + 1)]
        pairs, counts = np.unique(np.column_stack([labels, part]), axis=0, return_counts=True)
        low, high = states.min(0), states.max(0)
        if private:
            low, high = np.transpose([shared_range(column, series) for column in states.T])
        return cls(
            center,
            scale,
            low,
            high,
            np.stack([pulled[group].mean(0) for group in groups]),
            np.stack([_factor(pulled[g], jitter[g][0], rank) for g in groups], dtype=np.float32),
            np.column_stack([pairs, counts]),
            np.stack([rng.choice(starts[group], 128) for group in groups]),
            *_persistence(states, following, series),
        )

    def sample(
        self, count: int, hops: int, allowed: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Draw (count, hops, state) chains, each with a fitting `allowed` label and start."""
        members = self.members[allowed[self.members[:, 0]]]
        label, part, _ = members[
            rng.choice(len(members), count, p=members[:, 2] / members[:, 2].sum())
        ].T
        states = np.empty((count, hops, len(self.center)))
        noise = rng.standard_normal((count, self.factors.shape[2]))
        ranked = np.argsort(part, kind="stable")
        present, firsts = np.unique(part[ranked], return_index=True)
        groups = np.split(noise[ranked].astype(np.float32), firsts[1:])
        spreads = [group @ self.factors[k].T for k, group in zip(present, groups, strict=True)]
        states[ranked, 0] = self.means[part[ranked]] + np.concatenate(spreads)
        if hops > 1:
            self._walk(states, label, rng)
        margin = 0.05 * (self.high - self.low)
        states = states.clip(self.low - margin, self.high + margin) * self.scale + self.center
        return states, label, self.starts[part, rng.integers(self.starts.shape[1], size=count)]

    def _walk(self, states: np.ndarray, label: np.ndarray, rng: np.random.Generator) -> None:
        """Continue each chain by Gibbs sampling: observe the state with noise, then redraw it.

        Such a chain keeps the mixture as its distribution at every hop, so it cannot drift. One
        further observation, made once, holds it near the series that it began as.
        """
        count, hops, size = states.shape
        precision = self.identity @ self.identity.T + self.memory @ self.memory.T
        factors = self.factors.astype(np.float64)
        roots = np.linalg.cholesky(np.eye(factors.shape[2]) + factors.mT @ precision @ factors)
        posterior = np.linalg.solve(roots, factors.mT).mT
        pull = self.means @ precision
        constant = -np.log(roots.diagonal(axis1=1, axis2=2)).sum(1) - (pull * self.means).sum(1) / 2
        # All parts side by side, so that each hop takes one product.
        to_shift, pulled = np.hstack(list(posterior)), np.einsum("ks,ksr->kr", pull, posterior)
        labels, label = np.unique(label, return_inverse=True)
        weights = np.zeros((len(labels), len(self.means)))
        members = self.members[np.isin(self.members[:, 0], labels)]
        weights[np.searchsorted(labels, members[:, 0]), members[:, 1]] = members[:, 2]
        with np.errstate(divide="ignore"):
            constant = constant[:, None] + np.log(weights[label].T)

        def observe(root: np.ndarray, state: np.ndarray) -> np.ndarray:
            return (state @ root + rng.standard_normal((count, size))) @ root.T

        lasting = observe(self.identity, states[:, 0])
        for hop in range(1, hops):
            evidence = lasting + observe(self.memory, states[:, hop - 1])
            shift = (evidence @ to_shift).reshape(count, *pulled.shape)
            shift -= pulled
            score = constant + self.means @ evidence.T + np.einsum("nkr,nkr->kn", shift, shift) / 2
            part = np.argmax(score + rng.gumbel(size=score.shape), axis=0)
            draw = shift[np.arange(count), part] + rng.standard_normal((count, shift.shape[2]))
            states[:, hop] = self.means[part] + (posterior[part] @ draw[..., None])[..., 0]

    def state(self) -> dict[str, Any]:
        return dict(vars(self))


def _cluster(points: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    if count == 1:
        return np.zeros(len(points), np.int64)
    from sklearn.cluster import KMeans, kmeans_plusplus

    # Seeding costs more than all iterations, and a part of the points serves as well.
    some = points[:: len(points) // 4000 or 1]
    count = min(count, len(np.unique(some[:, -1] + some[:, 0])))
    seeds = kmeans_plusplus(some, count, random_state=int(rng.integers(2**31)))[0]
    kmeans = KMeans(count, init=seeds, n_init=1, max_iter=20, random_state=0)
    return kmeans.fit_predict(points.astype(np.float32))


def _mixed(cluster: np.ndarray, points: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Merge clusters into their neighbours, the smallest first, until no series has half of one."""
    centers, sizes = group_mean(points, cluster, cluster.max() + 1)
    sizes, cluster = sizes[:, 0].astype(float), cluster.copy()

    def owned(k: int) -> bool:
        return bool(sizes[k] and 2 * np.bincount(series[cluster == k]).max() > sizes[k])

    pending = set(filter(owned, range(len(sizes))))
    while pending and np.count_nonzero(sizes) > 1:
        pending.remove(k := min(pending, key=sizes.__getitem__))
        size, sizes[k] = sizes[k], 0
        into = int(np.where(sizes > 0, np.square(centers - centers[k]).sum(1), np.inf).argmin())
        sizes[into] += size
        centers[into] += (centers[k] - centers[into]) * size / sizes[into]
        cluster[cluster == k] = into
        pending = pending | {into} if owned(into) else pending - {into}
    return cluster


def _factor(group: np.ndarray, jitter: np.ndarray, rank: int) -> np.ndarray:
    size = group.shape[1]
    covariance = np.cov(group, rowvar=False, bias=True).reshape(size, size) + np.diag(jitter)
    variances, axes = linalg.eigh(covariance, subset_by_index=(size - rank, size - 1))
    return axes * np.sqrt(variances.clip(0))


def _persistence(
    states: np.ndarray, following: np.ndarray, series: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `identity` and `memory`, such that chains move as much as real series do."""
    size = states.shape[1]
    variances, axes = linalg.eigh(states.T @ states / len(states))
    whiten = axes / np.sqrt(variances.clip(0) + 1e-6)

    def sharpness(deviations: np.ndarray) -> np.ndarray:
        """The precision of an observation that leaves as much doubt as `deviations` show."""
        white = deviations @ whiten
        # The share of doubt is kept above 0, where few windows span only some directions.
        share, directions = linalg.eigh(white.T @ white / len(white))
        return directions * (1 / share.clip(1e-3, 1) - 1) @ directions.T

    def root(precision: np.ndarray) -> np.ndarray:
        values, directions = linalg.eigh(precision)
        return whiten @ directions * np.sqrt(values.clip(0))

    paired = ~np.isnan(following[:, 0])
    if paired.sum() < 2:  # Series of one window say nothing of change: vary a little.
        return root(9 * np.eye(size)), np.zeros((size, size))
    series = np.unique(series, return_inverse=True)[1]
    totals = np.zeros((series.max() + 1, size))
    np.add.at(totals, series, states)
    seen = np.bincount(series)[series]
    within = (states - totals[series] / seen[:, None]) * np.sqrt(seen / (seen - 1).clip(1))[:, None]
    hop = (following[paired] - states[paired]) / np.sqrt(2)
    lasting = sharpness(within[seen > 1] if (seen > 1).any() else hop)
    return root(lasting), root(sharpness(hop) - lasting)
