"""Synthetic training data that matches a real training set."""

import logging
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import GlobalForecastingModel

from darts_timevae.augmentation.alignment import (
    by_frequency,
    for_forecaster,
    for_generator,
    like_real,
    plan_ahead,
)
from darts_timevae.augmentation.internals import plan_margin, training_rows
from darts_timevae.augmentation.ratio import auto_ratio, twin_counts
from darts_timevae.augmentation.refusals import require_augmentable
from darts_timevae.augmentation.simple import RandomScaling
from darts_timevae.augmentation.training_set import Entry, TrainingSet
from darts_timevae.augmentation.trial import needs_no_twins
from darts_timevae.data.checks import Seed, SeriesLike, as_rng, require_number, require_variation
from darts_timevae.data.schema import MIN_OBSERVED
from darts_timevae.models import GenerativeModel, TimeVAE
from darts_timevae.models.twinning import Twinned

Generator: TypeAlias = GenerativeModel | RandomScaling
Ratio = float | Literal["auto"]

# About 8 GB as float64, before a forecaster has built its lagged table.
_MAX_SYNTHETIC_VALUES = 10**9

logger = logging.getLogger(__name__)


def augment(
    series: SeriesLike,
    past_covariates: SeriesLike | None = None,
    future_covariates: SeriesLike | None = None,
    sample_weight: SeriesLike | str | None = None,
    *,
    model: GlobalForecastingModel | None = None,
    generator: Generator | None = None,
    ratio: Ratio = "auto",
    variation: float = 1.0,
    random_state: Seed = 0,
    verbose: bool | None = None,
) -> dict[str, Any]:
    """Return arguments for a global forecaster's `fit`, with synthetic series added.

    Pass training data only. To backtest, use `AugmentedForecaster`, which augments each fold
    on its own.

    Parameters
    ----------
    series
        One series or a sequence of them.
    past_covariates
        One for each series. Each twin gets a past covariate generated with it.
    future_covariates
        One for each series. They are conditions, so twins share those of their source.
    sample_weight
        One series of weights for each series, ``"linear"`` or ``"exponential"``. Twins get the
        weights of their source, and the generator does not see points of weight 0.
    model
        The forecaster that will be trained, which is not changed. Twins then suit its lags and
        horizon, and help it more.
    generator
        ``TimeVAE()`` by default. An unfitted one is copied, and the copy is fitted on `series`.
        A fitted one is used as it is, so what it learned elsewhere carries over.
    ratio
        Synthetic time points per real one. Each series gets a whole multiple of its length, so a
        fraction gives more to some. ``"auto"`` adds less as the data grows, and nothing
        where a trial shows that the forecaster does better without.
    variation
        How far twins stray from their source in level, trend and seasonal amplitude. With 0
        they differ in noise alone.
    random_state
        Seeds the synthetic series, and the generator's training unless it has its own seed.
    verbose
        Whether the generator shows its progress.

    Returns
    -------
    dict
        ``"series"`` and whichever of the other three were given. The lists start with the real
        series, unchanged. With fewer than 8 observed points, they hold nothing else.

    Examples
    --------
    >>> model = LinearRegressionModel(lags=24, output_chunk_length=12)
    >>> model.fit(**augment(train, model=model)).predict(12, series=train)
    """
    if model is not None:
        require_augmentable(model)
    recipe = replace(Recipe.checked(generator, ratio, variation), model=model)
    real = TrainingSet.checked(series, past_covariates, future_covariates, sample_weight)
    synthetic, _ = synthesize(real, recipe, as_rng(random_state), verbose)
    return (real if synthetic is None else real.extended(synthetic)).arguments()


@dataclass(frozen=True)
class Recipe:
    """Which generator makes the synthetic series, how many, how varied, and for what model."""

    generator: Any
    ratio: Ratio
    variation: float
    model: GlobalForecastingModel | None = None

    @classmethod
    def checked(cls, generator: Generator | None, ratio: Ratio, variation: float) -> "Recipe":
        """Build a recipe from a user's options."""
        if generator is None:
            generator = TimeVAE()
        if isinstance(generator, type) or not hasattr(generator, "supports_twins"):
            raise TypeError(
                f"`generator` must be a generative model such as `TimeVAE()`, not {generator!r}."
            )
        if not isinstance(ratio, str):
            ratio = require_number("ratio", ratio)
        elif ratio != "auto":
            raise ValueError(f'`ratio` must be "auto" or a number of at least 0, not {ratio!r}.')
        return cls(generator, ratio, require_variation(variation))


def synthesize(
    real: TrainingSet, recipe: Recipe, rng: np.random.Generator, verbose: bool | None
) -> tuple[TrainingSet | None, Generator | None]:
    """Return synthetic entries for `real` and the fitted generator, or None twice.

    Each frequency gets a generator of its own, and the first of them is returned.
    """
    if recipe.ratio == 0:
        return None, None
    _require_use_of_covariates(recipe.generator, real.entries[0])
    views = {i: for_generator(entry, real.entries[0]) for i, entry in enumerate(real.entries)}
    views = {i: view for i, view in views.items() if _can_be_twinned(view)}
    if not views:
        logger.warning("No synthetic series were added: a component of each is never observed.")
        return None, None
    sources = [view.series for view in views.values()]
    ratio = auto_ratio(sources) if recipe.ratio == "auto" else recipe.ratio
    if (size := ratio * sum(map(len, sources)) * sources[0].width) > _MAX_SYNTHETIC_VALUES:
        raise ValueError(f"`ratio={ratio:g}` asks for {size:.2g} synthetic values. Lower it.")

    made, generator = [], recipe.generator
    for group in by_frequency(views):
        own = replace(recipe, generator=generator)
        made.append(_at_one_frequency(real, group, own, ratio, rng, verbose))
        generator = generator.untrained_model()  # What it has learned is of the first frequency.
    parts = [(part, fitted) for part, fitted in made if part is not None]
    if not parts:
        return None, None
    first, fitted = parts[0]
    return replace(first, entries=[one for part, _ in parts for one in part.entries]), fitted


def _at_one_frequency(
    real: TrainingSet,
    group: dict[int, Entry],
    recipe: Recipe,
    ratio: float,
    rng: np.random.Generator,
    verbose: bool | None,
) -> tuple[TrainingSet | None, Generator | None]:
    """Do what `synthesize` does for the views in `group`, by their positions in `real`."""
    generator, automatic = recipe.generator, recipe.ratio == "auto"
    positions, views = list(group), TrainingSet(list(group.values()))
    n_observed = sum(_observed(one).any(axis=1).sum() for one in views.series)
    if n_observed < (1 if generator.is_fitted else MIN_OBSERVED):
        if not automatic:
            logger.warning(
                f"No synthetic series were added at frequency {views.series[0].freq_str}: there "
                f"are {n_observed} observed points, and a generator needs {MIN_OBSERVED}."
            )
        return None, None

    lengths = np.array([len(one) for one in views.series])
    fit_seed, sample_seed = rng.integers(2**31, size=2).tolist()
    # A ratio that the user chose should never come to nothing through rounding.
    counts = twin_counts(lengths, ratio, at_least=0 if automatic else 1, rng=rng)
    if not counts.any():
        return None, None
    if not generator.is_fitted:
        seed = {"random_state": fit_seed} if generator.random_state is None else {}
        generator = generator.untrained_model(
            **seed, **_categorical(generator, recipe.model, views)
        )
        if isinstance(generator, GenerativeModel):
            generator = generator.for_twins()
        generator = generator.fit(**views.arguments(), verbose=verbose)

    if not generator.supports_twins:
        n_series = max(round(ratio * lengths.sum() / generator.window_length), 1)
        windows = generator.generate(n_series=n_series, random_state=sample_seed)
        return like_real(windows, real), generator
    sources = replace(real, entries=[real.entries[i] for i in positions])
    if automatic and needs_no_twins(recipe.model, sources, views, generator):
        logger.info("No synthetic series were added: the forecaster does better without them.")
        return None, None
    made = _twins(replace(recipe, generator=generator), sources, views, counts, sample_seed)
    real, entries = real.with_weight_series(), []  # Built-in ones count from each series' own end.
    for i, (twins, pasts) in made.items():
        if (position := positions[i]) != i:  # The generator saw only some of the series.
            twins = [one.with_metadata({**one.metadata, "source": position}) for one in twins]
        entries += for_forecaster(real.entries[position], twins, pasts)
    return TrainingSet(entries), generator


def _twins(
    recipe: Recipe, sources: TrainingSet, views: TrainingSet, counts: np.ndarray, seed: int
) -> dict[int, Twinned]:
    """Twins by the position of their source. Only TimeVAE's go on past its end."""
    generator, model, given = recipe.generator, recipe.model, views.arguments()
    options: dict[str, Any] = {"variation": recipe.variation, "random_state": seed}
    if not isinstance(generator, TimeVAE):
        twins, pasts = generator.twins(n_series=counts.tolist(), **given, **options)
        blocks = enumerate(map(slice, counts.cumsum() - counts, counts.cumsum()))
        return {i: (twins[own], pasts and pasts[own]) for i, own in blocks if counts[i]}
    plans = reach = None
    if "future_covariates" in given:
        plans = list(map(plan_ahead, sources.entries, views.entries))
        margin = 0 if model is None else plan_margin(model)
        pairs = zip(plans, views.series, strict=True)
        reach = [max(len(plan) - len(one) - margin, 0) for plan, one in pairs]
    options |= {"reach": reach, "rows": None if model is None else training_rows(model)}
    pasts = given.get("past_covariates")
    return generator.training_twins(views.series, counts.tolist(), pasts, plans, **options)


def _categorical(
    generator: Generator, model: GlobalForecastingModel | None, views: TrainingSet
) -> dict[str, Any]:
    """The option that tells `generator` which of the covariates `model` reads as categories."""
    if not isinstance(generator, TimeVAE):
        return {}
    names = list(generator.categorical_covariates or [])
    for name in ("past_covariates", "future_covariates"):
        given = getattr(views.entries[0], name)
        stated = getattr(model, f"categorical_{name}", None) or []  # These include encoders'.
        names += [one for one in stated if given is not None and one in given.components]
    return {"categorical_covariates": names or None}


def _observed(series: TimeSeries) -> np.ndarray:
    return ~np.isnan(series.values(copy=False))


def _can_be_twinned(view: Entry) -> bool:
    """A generator needs to see every component."""
    return all(_observed(one).any(axis=0).all() for one in view if one is not None)


def _require_use_of_covariates(generator: Any, entry: Entry) -> None:
    given = entry.past_covariates is not None or entry.future_covariates is not None
    if given and not generator.supports_twins:
        raise ValueError(
            f"{type(generator).__name__} makes series that are unrelated to any covariates. "
            "Use `TimeVAE()` as the generator, or leave the covariates out."
        )
