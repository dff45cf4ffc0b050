"""The CPU time of `TimeVAEForecaster.predict`, beside that of Chronos-2 in the same run."""

from dataclasses import replace
from functools import partial

from darts import TimeSeries

from darts_timevae import TimeVAEForecaster
from darts_timevae.benchmark.forecast_methods import load_chronos2
from darts_timevae.benchmark.settings import SETTINGS, draw_task
from darts_timevae.benchmark.timing import cpu_seconds
from darts_timevae.training.quiet import quiet_lightning

N_SERIES = 100


def measure(name: str, panel: list[TimeSeries], num_samples: int) -> dict[str, float]:
    """Time warm models on `N_SERIES` series of a panel, or on as many as it has."""
    task = draw_task(replace(SETTINGS["standard"], n_series=N_SERIES), name, panel, draw=0)
    horizon, series = task.protocol.horizon, task.histories
    chronos2, timevae = load_chronos2(task.protocol), TimeVAEForecaster(random_state=0)
    timevae.fit(series)
    calls = {
        "median": partial(timevae.predict, horizon, series),
        "paths": partial(timevae.predict, horizon, series, num_samples=num_samples),
        "chronos2": partial(chronos2.predict, horizon, series, predict_likelihood_parameters=True),
    }
    with quiet_lightning():
        seconds = {call: cpu_seconds(work) for call, work in calls.items()}
    sizes = {"n_series": len(series), "n": task.protocol.n, "horizon": horizon}
    return seconds | sizes | {"num_samples": num_samples}


def describe(speed: dict[str, float]) -> str:
    """Return the result of `measure` as text."""
    own = {"median": "the median", "paths": f"{speed['num_samples']:,} paths"}
    lines = [
        f"CPU time on one thread to predict {speed['horizon']} steps of {speed['n_series']} "
        f"series of {speed['n']} steps",
        f"chronos2: {speed['chronos2']:.3f} s",
    ]
    lines += [
        f"timevae, {label}: {speed[call]:.3f} s, {speed['chronos2'] / speed[call]:.1f}x its speed"
        for call, label in own.items()
    ]
    return "\n".join(lines)
