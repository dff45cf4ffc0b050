"""Read the level, trend and season of real monthly data.

Run it as `python examples/decompose.py [plot.png]`. The data ships with statsmodels.
"""

import sys

from darts import TimeSeries
from statsmodels.datasets import elec_equip

from darts_timevae import TimeVAE

# EU manufacture of electrical equipment, from Eurostat.
series = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")
series = series.with_columns_renamed(series.components[0], "electrical equipment")

model = TimeVAE(random_state=0).fit(series)
parts = model.decompose(series)
print(parts.season_coefficients[12, 1].round(1))
print(parts.trend_coefficients.round(2))
print(f"{len(model.encode(series).z)} windows, each with a latent of {model.latent_dim}")
parts.plot().savefig(sys.argv[1] if len(sys.argv) > 1 else "decompose.png", dpi=80)
