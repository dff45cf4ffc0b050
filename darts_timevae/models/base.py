"""What all generators do: `fit` and `generate`."""

import inspect
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from darts import TimeSeries

from darts_timevae import storage
from darts_timevae.data.checks import (
    Seed,
    SeriesLike,
    as_panel,
    as_rng,
    require_integer,
    require_variation,
    values_by_name,
)
from darts_timevae.data.panel import Panel
from darts_timevae.data.request import Request
from darts_timevae.data.schema import Schema
from darts_timevae.data.statics import StaticRequest
from darts_timevae.models.stored import MAX_WINDOW, StoredModel
from darts_timevae.training.modes import plain_torch
from darts_timevae.training.trainer import from_first_process
from darts_timevae.training.trainer_kwargs import several_processes


class GenerativeModel(StoredModel):
    """The base of `TimeVAE` and of the baselines.

    Attributes
    ----------
    metadata
        JSON values of the caller's own, which `save` and `load` keep.
    """

    supports_twins = False
    supports_conditions = False
    categorical_covariates: list[str] | None = None
    keep_identifiers = False
    _in_a_hurry = False

    def fit(
        self,
        series: SeriesLike | np.ndarray,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        verbose: bool | None = None,
    ) -> Self:
        """Train from scratch. If training fails or is interrupted, the model stays as it was.

        Parameters
        ----------
        series
            One series, a sequence of them, or a (series, time, component) array. Series may
            differ in length and size, and NaN marks a missing value.
        past_covariates
            Learned and generated jointly with `series`. Only the span of `series` is read.
        future_covariates
            Conditions, whose effect is learned. They are never altered.
        verbose
            Whether to show a progress bar. By default, terminals and notebooks get one.
        """
        conditioned = past_covariates is not None or future_covariates is not None
        if conditioned and not self.supports_conditions:
            raise ValueError(
                f"{self._title()} takes no covariates. Leave them out, or use TimeVAE()."
            )
        fresh = type(self)(**self._options())
        schema, panel, labels = Schema.fit(
            series,
            past_covariates,
            future_covariates,
            categorical=fresh.categorical_covariates or (),
            keep_identifiers=fresh.keep_identifiers,
        )
        fresh._schema, fresh.metadata = schema, self.metadata
        if isinstance(series, np.ndarray) and fresh.window_length is None:
            fresh.window_length = min(series.shape[1], MAX_WINDOW)
        with plain_torch():
            fresh._fit(panel, labels, fresh._rng, verbose)
            fresh._settled = fresh._picked()
            if not self._in_a_hurry:
                fresh._finish()
        if several_processes(self.pl_trainer_kwargs):
            # DDP shares the weights only. The prior and the stream depend on each process's seed.
            losses, data = fresh.losses, from_first_process(fresh._to_bytes())
            fresh = type(self).__new__(type(self))
            fresh._from_bytes(data, "The first process's model", self.pl_trainer_kwargs)
            fresh._losses = losses
        self.__dict__ = fresh.__dict__
        return self

    @plain_torch()
    def generate(
        self,
        series: SeriesLike | None = None,
        n_series: int = 1,
        *,
        length: int | None = None,
        start: Any = None,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        static_covariates: StaticRequest | None = None,
        noise: bool = True,
        variation: float = 0.0,
        random_state: Seed = None,
        as_array: bool = False,
        return_past_covariates: bool = False,
    ) -> Any:
        """Generate new series or, if `series` is given, twins of it.

        Parameters
        ----------
        series
            Series to make twins of. A twin has its source's index, components, dtype and static
            covariates. It resembles its source by design, so it is not anonymous.
        n_series
            The number of new series, or of twins for each given series.
        length, start
            For new series. By default they are one window long and each starts at a date of
            the training span that suits it. With `future_covariates`, they take their span.
        past_covariates, future_covariates
            The covariates, if `fit` had them. New series need the future covariates only.
        static_covariates
            For new series: the values to generate for, such as ``{"kind": "a"}``. By default
            each series carries a label that fits it.
        noise
            False gives the decoder's mean, which is the paper's denoised sample.
        variation
            How far level, trend and seasonal amplitude are widened. `augment` uses 1.
        random_state
            Repeats a result exactly. Without it, each call advances the model's own stream.
        as_array
            Whether to return one (series, time, component) array.
        return_past_covariates
            Whether to return a pair: the series, and the past covariates generated with them.

        Returns
        -------
        list[TimeSeries] | numpy.ndarray
            Series in the original units, with ``metadata["synthetic"]`` set. Twins come in the
            order of their sources, whose position is in ``metadata["source"]``.
        """
        if isinstance(series, int | np.integer):
            raise TypeError(f"The first argument is `series`. Write `generate(n_series={series})`.")
        n_series = require_integer("n_series", n_series, 1)
        variation = require_variation(variation)
        self._require_output_options(noise, return_past_covariates)
        if series is not None:
            if any(option is not None for option in (length, start, static_covariates)):
                raise ValueError(
                    "Twins take their `length`, `start` and `static_covariates` from `series`. "
                    "Leave those out, or leave out `series` to get new series."
                )
            if as_array and len(set(map(len, as_panel(series)))) > 1:
                raise ValueError("`as_array` needs series of equal length. Leave it out.")
            made, pasts = self.twins(
                series, n_series, past_covariates, future_covariates,
                noise=noise, variation=variation, random_state=random_state,
            )  # fmt: skip
            both: list[Any] = [made, pasts or []][: 1 + return_past_covariates]
            if as_array:
                names = (self.schema.components, self.schema.past)
                both = [
                    np.stack([values_by_name(x, own, "twin") for x in each])
                    for each, own in zip(both, names, strict=False)
                ]
            return tuple(both) if return_past_covariates else both[0]
        if past_covariates is not None:
            raise ValueError("New series read no `past_covariates`. Pass `series` too, for twins.")
        rng = self._stream(random_state)
        request = Request.for_series(
            self.schema,
            n_series,
            self._window(),
            length,
            start,
            future_covariates,
            static_covariates,
            rng,
        )
        return self._new(request, noise, variation, rng, as_array, return_past_covariates)

    @plain_torch()
    def generate_panel(
        self,
        n_series: int | None = None,
        *,
        future_covariates: SeriesLike | None = None,
        static_covariates: StaticRequest | None = None,
        noise: bool = True,
        random_state: Seed = None,
        return_past_covariates: bool = False,
    ) -> Any:
        """Generate a stand-in for the whole training data, in which no series is a real one.

        It has as many series unless `n_series` is given, and they begin and end as the real ones
        do. The other arguments are those of `generate`.

        Examples
        --------
        >>> stand_in = TimeVAE().fit(customers).generate_panel()
        """
        count = int(self.schema.spans.counts.sum()) if n_series is None else n_series
        count, rng = require_integer("n_series", count, 1), self._stream(random_state)
        self._require_output_options(noise, return_past_covariates)
        request = Request.for_panel(self.schema, count, future_covariates, static_covariates, rng)
        return self._new(request, noise, 0.0, rng, False, return_past_covariates)

    def generate_batches(
        self, n_series: int, batch_size: int = 1000, *, random_state: Seed = None, **options: Any
    ) -> Iterator[Any]:
        """Yield `n_series` new series in batches, for output that does not fit in memory.

        `options` are those of `generate`.
        """
        n_series = require_integer("n_series", n_series, 1)
        batch_size = require_integer("batch_size", batch_size, 1)
        # Mistakes are reported at this call, not at the first batch.
        inspect.signature(self.generate).bind(**options)
        self._window()
        rng = self._stream(random_state)

        def batch(done: int) -> Any:
            count, seed = min(batch_size, n_series - done), int(rng.integers(2**63))
            made = self.generate(n_series=count, random_state=seed, **options)
            if options.get("series") is None and not options.get("as_array"):
                self.schema.statics.number(made[0] if isinstance(made, tuple) else made, done)
            return made

        return map(batch, range(0, n_series, batch_size))

    def twins(
        self,
        series: SeriesLike,
        n_series: int | Sequence[int] = 1,
        past_covariates: SeriesLike | None = None,
        future_covariates: SeriesLike | None = None,
        *,
        noise: bool = True,
        variation: float = 0.0,
        random_state: Seed = None,
    ) -> tuple[list[TimeSeries], list[TimeSeries] | None]:
        """Return twins of `series` and of its past covariates, where the model supports them."""
        raise ValueError(
            f"{self._title()} makes no twins. Call `generate` without `series`, or use TimeVAE()."
        )

    def for_twins(self) -> Self:
        """Return an untrained copy whose `fit` leaves what twins do not need until it is needed."""
        model = self.untrained_model()
        model._in_a_hurry = self.supports_twins
        return model

    def _finish(self) -> None:
        # Products round by how arrays lie in memory, so they are laid out as `load` does it.
        self._restore(storage.from_bytes(storage.to_bytes(self._state()), "The model"))

    def _stream(self, random_state: Seed) -> np.random.Generator:
        return self._rng if random_state is None else as_rng(random_state)

    def _require_output_options(self, noise: bool, return_past_covariates: bool) -> None:
        if noise not in (True, False):
            raise ValueError(f"`noise` must be True or False, not {noise!r}.")
        if return_past_covariates and not self.schema.past:
            raise ValueError("The model was fitted without `past_covariates`, so it makes none.")

    def _new(
        self,
        request: Request,
        noise: bool,
        variation: float,
        rng: np.random.Generator,
        as_array: bool,
        return_past_covariates: bool,
    ) -> Any:
        values, labels = self._fill(request, noise, variation, rng)
        targets, past = map(
            np.ascontiguousarray, np.split(values, [len(self.schema.components)], 2)
        )
        new: Any = targets if as_array else request.deliver(targets, labels, rng)
        if not return_past_covariates:
            return new
        return new, past if as_array else request.deliver_past(past, new)

    def _fill(
        self, request: Request, noise: bool, variation: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `_sample`, but in the dtype of the targets, and never NaN."""
        values, labels = self._sample(request, noise, variation, rng)
        assert values.shape[2] == len(self.schema.names), "the components do not add up"
        values = np.ascontiguousarray(values, dtype=self.schema.dtype)
        if not np.isfinite([values.min(), values.max()]).all():
            raise FloatingPointError(
                "The model generates values that are not finite. Check that `future_covariates` "
                "have their training units, or fit again with a lower `learning_rate`."
            )
        return values, labels

    def _rehearse(self) -> None:
        with np.errstate(all="ignore"):
            self._new(self._small_request(), True, 0.0, as_rng(0), False, False)

    def _small_request(self) -> Request:
        schema, plan = self.schema, None
        if schema.future:
            index = schema.calendar.index(schema.calendar.first, 2)
            plan = TimeSeries(index, np.zeros((2, len(schema.future))), components=schema.future)
        return Request.for_series(schema, 1, 2, 2, schema.calendar.first, plan, None, as_rng(0))

    @abstractmethod
    def _fit(
        self, panel: Panel, labels: np.ndarray, rng: np.random.Generator, verbose: bool | None
    ) -> None:
        """Train a new instance, and settle `window_length` and `max_steps`."""

    @abstractmethod
    def _sample(
        self, request: Request, noise: bool, variation: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (series, time, panel column) values, and the static label of each series."""
