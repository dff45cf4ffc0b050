"""Train one of the paper's rival generators, and put its windows beside real ones and TimeVAE's.

Run it as `python examples/baselines.py [plot.png]`. The data ships with statsmodels. Training is
cut to a few seconds, so this shows the calls and is no measure of the models.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from darts import TimeSeries
from statsmodels.datasets import elec_equip

from darts_timevae import TimeVAE
from darts_timevae.baselines import TForcing

# EU manufacture of electrical equipment, from Eurostat.
series = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")
starts = np.random.default_rng(0).integers(len(series) - 24, size=4).tolist()
windows = {"real": [series[start : start + 24] for start in starts]}
for model in (
    TForcing(24, max_steps=400, cell="lstm", n_rnn_layers=1, batch_size=32, random_state=0),
    TimeVAE(24, random_state=0),
):
    windows[type(model).__name__] = model.fit(series).generate(n_series=4)

figure, axes = plt.subplots(1, 3, sharey=True, figsize=(11, 3.2), layout="constrained")
for axis, (title, made) in zip(axes, windows.items(), strict=True):
    axis.plot(np.hstack([one.values() for one in made]), linewidth=1)
    axis.set(title=title, xlabel="Month of the window")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "baselines.png", dpi=80)
