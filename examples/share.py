"""A stand-in for a panel of customers, checked against customers that the model never saw.

Run it as `python examples/share.py [plot.png]`. The customers are simulated.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae import TimeVAE, evaluate

rng = np.random.default_rng(0)
months, t = pd.date_range("2017", periods=84, freq="MS"), np.arange(84)
lockdown = -0.7 * np.exp(-(t - 38).clip(0) / 3) * (t >= 38)
customers = []
for i in range(80):
    growth, december = rng.normal(0.006, 0.003) * t, rng.uniform(0.2, 0.5) * (months.month == 12)
    logs = rng.normal(6, 0.8) + growth + december + rng.uniform(0.5, 1.5) * lockdown
    about = pd.DataFrame({"email": [f"client{i}@example.org"], "plan": [["basic", "plus"][i % 2]]})
    spent = np.exp(logs + rng.normal(0, rng.uniform(0.03, 0.08), 84)).round(2)
    joined = rng.choice([0, 0, 0, 24])
    customers.append(TimeSeries(months[joined:], spent[joined:], static_covariates=about))
real, holdout = customers[:50], customers[50:]

stand_in = TimeVAE(random_state=0).fit(real).generate_panel()
print(stand_in[0].static_covariates)
checks = ["growth", "size", "season", "comovement", "near_copies", "membership"]
print(evaluate(real, stand_in, holdout=holdout, scores=checks, verbose=False))

figure, axes = plt.subplots(1, 2, sharey=True, figsize=(11, 4), layout="constrained")
for axis, panel, title in zip(axes, (real, stand_in), ("Real", "Stand-in"), strict=True):
    for customer in panel[:20]:
        axis.semilogy(customer.to_series(), linewidth=0.8)
    axis.set_title(f"{title}: 20 of {len(panel)} customers")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "share.png", dpi=80)
