"""Denoise a series, fill a gap in it, and sample its future.

Run it as `python examples/complete.py [plot.png]`. The data ships with statsmodels.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from darts import TimeSeries
from statsmodels.datasets import elec_equip

from darts_timevae import TimeVAE

# EU manufacture of electrical equipment, from Eurostat.
values = elec_equip.load().data.iloc[:, 0]
dates = pd.date_range(values.index[0], periods=len(values), freq="MS")
real = TimeSeries(dates, values.to_numpy())[-84:]
hidden = real.values()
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
    real.plot(ax=axis, label="real", color="lightgray")
    result.plot(ax=axis, label=name, color="tab:blue", low_quantile=0.1, high_quantile=0.9)
    axis.set_xlabel("")
    axis.legend(loc="lower right", ncols=2)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "complete.png", dpi=80)
