"""A trial on the end of the training data: does the forecaster have anything to learn from twins?

Twins teach what the series-level model would forecast. Where the forecaster alone already does
better, as on cycles that are no season or on a covariate that explains everything, they do harm.
"""

import numpy as np
from darts.models import LinearRegressionModel, SKLearnModel
from darts.models.forecasting.forecasting_model import GlobalForecastingModel

from darts_timevae.augmentation.alignment import known_ahead
from darts_timevae.augmentation.cloning import clone
from darts_timevae.augmentation.internals import plan_margin, training_rows
from darts_timevae.augmentation.training_set import Entry, TrainingSet
from darts_timevae.models import TimeVAE
from darts_timevae.training.modes import restoring_numpy_seed

_HELD_OUT = 0.25  # The share of a typical series that the trial forecasts
_ORIGINS, _MOST_SERIES = 6, 30  # These bound its cost.
# The share of the series-level model's error that wins. A stand-in must win clearly, since the
# forecaster that it stands for may be much worse.
_WINS, _STAND_IN_WINS = 1.0, 0.85
_STAND_IN_LAGS, _STAND_IN_HORIZON = 6, 6  # Small, so that it can be fitted on short series


def needs_no_twins(
    model: GlobalForecastingModel | None, real: TrainingSet, views: TrainingSet, generator: object
) -> bool:
    """Whether `model`, or else a linear one, beats the forecasts of a TimeVAE `generator`.

    Only regression models without a likelihood are tried, as they fit in a moment. `views` are
    `real` as a generator reads it.
    """
    if not isinstance(generator, TimeVAE):
        return False
    wins = _STAND_IN_WINS if model is None else _WINS
    if model is None:
        if views.entries[0].past_covariates is not None:
            return False  # Twins keep what those foretell, which the generator's forecast ignores.
        model, real = _stand_in(views), views
    if not isinstance(model, SKLearnModel) or model.likelihood is not None:
        return False
    span, horizon, lookback, _ = training_rows(model)
    held = max(int(_HELD_OUT * np.median([len(one) for one in real.series])), horizon)
    margin = plan_margin(model)
    usable = [
        i
        for i, view in enumerate(views.entries)
        if len(view.series) - held > max(span, lookback + horizon)
        and _is_whole(view)
        and known_ahead(real.entries[i], margin) == margin
    ]
    if len(usable) < len(views.entries) / 2:
        return False
    early = [real.entries[i]._replace(series=real.series[i][:-held]) for i in usable]
    ends = np.unique(np.linspace(horizon, held, _ORIGINS).round().astype(int))
    cuts = [(i, end) for i in usable[:_MOST_SERIES] for end in ends.tolist()]

    def histories(of: TrainingSet) -> dict:
        entries = [
            of.entries[i]._replace(series=of.series[i][:-end], sample_weight=None)
            for i, end in cuts
        ]
        return TrainingSet(entries).arguments()

    with restoring_numpy_seed():
        fitted = clone(model, 0).fit(**TrainingSet(early, real.weighting).arguments())
        own = fitted.predict(model.output_chunk_length, **histories(real), show_warnings=False)
    taught = generator.extend(n=horizon, num_samples=1, **histories(views))
    errors = np.zeros(2)
    for (i, end), *forecasts in zip(cuts, own, taught, strict=True):
        values, steps = real.series[i].values(copy=False), len(forecasts[0])
        actual = values[-end:][horizon - steps : horizon]
        scale = np.abs(np.diff(values, axis=0)).mean(0)
        misses = np.abs([one.values(copy=False)[-steps:] - actual for one in forecasts])
        errors += (misses / np.where(scale > 0, scale, np.inf)).sum(axis=(1, 2))
    return bool(errors[0] < wins * errors[1])


def _stand_in(views: TrainingSet) -> LinearRegressionModel:
    first = views.entries[0]
    return LinearRegressionModel(
        lags=_STAND_IN_LAGS,
        lags_future_covariates=None if first.future_covariates is None else (0, _STAND_IN_HORIZON),
        output_chunk_length=_STAND_IN_HORIZON,
        use_static_covariates=False,
    )


def _is_whole(view: Entry) -> bool:
    """A view has a gap wherever a value, a covariate or a weight is missing."""
    return all(np.isfinite(one.values(copy=False)).all() for one in view if one is not None)
