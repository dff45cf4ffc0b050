"""Recognising sliding windows among given series."""

from collections import defaultdict

import numpy as np

_MAX_STRIDE = 16  # Each stride costs a pass, and wider ones share few points.


def join_overlapping(series: list[np.ndarray]) -> list[np.ndarray]:
    """Rebuild the series behind sliding windows, which may come in any order.

    Taken for unrelated series, such windows would put the same points on both sides of every
    split. Anything but windows of one length that mostly continue each other is returned as it is.
    """
    length = len(series[0])
    if len(series) < 2 or any(len(values) != length for values in series):
        return series
    bits = np.stack(series).astype(np.float32, copy=False).view(np.uint32)
    mixers = np.random.default_rng(0).integers(2**63, size=bits.shape[2], dtype=np.uint64)
    keys = np.einsum("ntd,d->nt", bits, mixers)
    links = _links(keys)
    # Stretches of a few repeated values, as in sparse counts, also match by chance.
    telling = sum(4 * len(np.unique(keys[i, s:])) > length for i, (_, s) in links.items())
    if 2 * telling < len(series) - 1:
        return series
    continued = {j for j, _ in links.values()}
    joined, used = [], set()
    # Heads of chains go first. What is left then are loops, which exactly periodic data can form.
    for i in sorted(range(len(series)), key=continued.__contains__):
        if i in used:
            continue
        used.add(i)
        pieces = [series[i]]
        while i in links and links[i][0] not in used:
            i, stride = links[i]
            used.add(i)
            pieces.append(series[i][-stride:])
        joined.append(np.concatenate(pieces))
    return joined


def _links(keys: np.ndarray) -> dict[int, tuple[int, int]]:
    """Map each window to the one that continues it, and to the steps by which that is ahead."""
    n, length = keys.shape
    links: dict[int, tuple[int, int]] = {}
    for stride in range(1, min(length // 2, _MAX_STRIDE) + 1):
        taken = {j for j, _ in links.values()}
        # Neighbours go first: in a flat stretch many windows fit, but the next one is right.
        for i in np.flatnonzero((keys[:-1, stride:] == keys[1:, :-stride]).all(axis=1)).tolist():
            if i not in links and i + 1 not in taken:
                links[i] = (i + 1, stride)
                taken.add(i + 1)
        heads = defaultdict(list)
        for j in sorted(set(range(n)) - taken):
            heads[keys[j, :-stride].tobytes()].append(j)
        for i in sorted(set(range(n)) - links.keys()):
            if (fitting := heads.get(keys[i, stride:].tobytes())) and fitting[-1] != i:
                links[i] = (fitting.pop(), stride)
    return links
