"""What pretraining adds: the same network, with and without it, after a spike and a level shift.

Run it as `python examples/pretrained.py [plot.png]`. The series are simulated.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae import TimeVAEForecaster

step, months = np.arange(60), pd.date_range("2020-01-01", periods=60, freq="MS")
usual = 100 + 8 * np.sin(np.pi * step / 6) + np.random.default_rng(0).normal(0, 2, 60)
cases = {"a spike": usual + 50 * (step == 44), "a level shift": usual + 30 * (step >= 40)}

figure, axes = plt.subplots(1, 2, sharey=True, figsize=(11, 4), layout="constrained")
for axis, (title, values) in zip(axes, cases.items(), strict=True):
    series = TimeSeries(months, values)
    axis.plot(series[:48].to_series(), color="black", label="known")
    axis.plot(series[48:].to_series(), ".", color="black", label="what came")
    for weights, colour in (("untrained", "C1"), ("default", "C0")):
        model = TimeVAEForecaster(random_state=0, weights=weights).fit(series[:48])
        paths = model.predict(12, num_samples=500).all_values()[:, 0]
        low, median, high = np.quantile(paths, [0.1, 0.5, 0.9], axis=1)
        axis.plot(months[48:], median, color=colour, label=f"{weights} weights, 80% interval")
        axis.fill_between(months[48:], low, high, color=colour, alpha=0.2, linewidth=0)
    axis.set_title(f"After {title}")
axes[0].legend(loc="upper left")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "pretrained.png", dpi=80)
