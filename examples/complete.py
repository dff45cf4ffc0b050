"""Denoise a series, fill a gap in it, and sample its future.

Run it as `python examples/complete.py [plot.png]`. The data ships with statsmodels.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from darts import TimeSeries
from statsmodels.datasets import elec_equip

from darts_timevae import TimeVAE

# EU manufacture of electrical equipment, from Eurostat.
real = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")[-84:]
hidden = real.values() + np.random.default_rng(0).normal(0, 3, (84, 1))  # Noise, and a gap
hidden[30:50] = np.nan
known = real.with_values(hidden)[:-12]

model = TimeVAE(random_state=0).fit(known)
results = {
    "denoise": model.denoise(known),
    "impute": model.impute(known, num_samples=200),
    "extend": model.extend(known, 12, num_samples=200),
}
figure, axes = plt.subplots(3, sharex=True, figsize=(10, 6), layout="constrained")
for axis, (name, result) in zip(axes, results.items(), strict=True):
    axis.plot(real.to_series(), color="lightgray", label="real")
    axis.plot(known.to_series(), ".", color="black", markersize=4, label="given")
    low, median, high = np.quantile(result.all_values()[:, 0], [0.1, 0.5, 0.9], axis=1)
    axis.plot(result.time_index, median, linewidth=1, label=name)
    axis.fill_between(result.time_index, low, high, alpha=0.25)
    axis.legend(loc="lower right", ncols=3)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "complete.png", dpi=80)
