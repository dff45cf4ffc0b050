"""Simulated series, with what real business and sensor data does and the decoder does not know."""

import numpy as np
from scipy.special import expit

_WARM_UP = 40


class Simulator:
    """Draws `count` series of `length` steps, whose seasons have the lengths `periods`."""

    def __init__(
        self, count: int, length: int, periods: tuple[float, ...], rng: np.random.Generator
    ) -> None:
        self.count, self.length, self.periods, self.rng = count, length, periods, rng
        self.time = np.arange(length) + rng.integers(10_000)
        self.cycle = periods[0] if periods else 1
        # Over the days, hours or weeks of a short history, the economy hardly moves.
        self.brisk = self.cycle not in (1, 4, 12)
        self.hourly = len(periods) > 1

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (series, step) values, and the same without noise and outliers."""
        signal = self._trend() + self._residual() + self._shifts()
        for rank, period in enumerate(self.periods):
            signal += self._season(period, rank)
        if 48 <= self.cycle <= 53:
            signal += self._feasts()
        noise = self._noise()
        if self.hourly:
            signal += self._weather()
        if self.brisk and not self.hourly:
            noise += self._promotions() + self._holidays()
            signal += self._month_ends()
        return self._measured(signal + noise, signal)

    def _trend(self) -> np.ndarray:
        calm = np.where(self._sometimes(0.8 if self.brisk else 0.2), 0.08, 1)
        drift = self._size(-1.2 - 0.55 * np.log(self.cycle), 1.0) * (0.7 + self._normal(1))
        turning = self._size(-1.7 - 0.6 * np.log(self.cycle), 1.0) * self._autoregression(
            expit(2 + self._normal(1))
        )
        bends = self._events(self._sometimes(0.3) * 1.5 / self.length) * self._normal()
        slope = drift * (1 + bends.cumsum(1)) + turning * self._sometimes(0.7)
        walk = self._size(-1.1 - 0.8 * self.brisk, 0.9) * self._sometimes(
            0.4 if self.brisk else 0.7
        )
        return (calm * slope + walk * self._surprises()).cumsum(1)

    def _residual(self) -> np.ndarray:
        """An autoregression, and waves as of the business cycle."""
        memory = expit(0.5 + 2 * self.hourly + 1.2 * self._normal(1))
        quick = self._size(-0.8, 0.9) * self._autoregression(memory)
        length = max(self.cycle, 3) * self._size(1.2, 0.7)
        pole = np.exp((2j * np.pi * self._sometimes(0.6) - self._size(0.5, 0.6)) / length)
        waves = self._autoregression(pole) * self._size(-0.3 + 0.7 * self.hourly, 0.8)
        return quick * self._sometimes(0.7) + waves * self._sometimes(0.3)

    def _weather(self) -> np.ndarray:
        """Heating or cooling: a bent response to a temperature with warm days and warm spells."""
        days, hours = (np.exp(-1 / self._size(center, 0.5)) for center in (3.8, 1.6))
        spells = self._filtered(self._autoregression(days), hours) * (1 - hours)
        sun = np.sin(2 * np.pi * (self.time / 24 + self.rng.random((self.count, 1))))
        temperature = spells + self._size(-0.3, 0.5) * sun * np.exp(
            0.3 * self._autoregression(days)
        )
        demand = np.logaddexp(0, 2 * (temperature + self._normal(1) + 0.5)) / 2
        return demand * self._size(2.3, 0.7) * self._sometimes(0.6)

    def _shifts(self) -> np.ndarray:
        """Jumps of the level, which in some series wear off."""
        jumps = (
            self._events(self._rate(2 / max(self.length, 50)))
            * self._size(1.2, 0.6)
            * self._normal()
        )
        return self._filtered(jumps, np.where(self._sometimes(0.6), 1, 0.85))

    def _season(self, period: float, rank: int) -> np.ndarray:
        """A profile that drifts, and whose size varies."""
        profile = self._profile(period)
        if rank:  # Weekends differ from working days in level and in shape.
            weekend = (self.time + self.rng.integers(168)) // 24 % 7 >= 5
            change = self._normal(1) + self._profile(self.cycle)
            profile = np.where(self._sometimes(0.7), weekend * change, profile)
        angle = np.pi * expit(-2 + 1.3 * self._normal(1)) * np.linspace(0, 0.5, self.length)
        profile = np.cos(angle) * profile + np.sin(angle) * self._profile(period)
        wander = self._autoregression(np.exp(-1 / (period * self._size(1.0, 0.8))))
        gain = np.exp(self._size(-2.2 + 0.6 * self.hourly, 0.7).clip(max=0.6) * wander)
        size = self._size(0.3 + 1.7 * self.hourly - 1.7 * rank, 1.1)
        return size * gain * profile * self._sometimes(0.95 if self.hourly else 0.75)

    def _profile(self, period: float) -> np.ndarray:
        """Smooth or rough, and sometimes with one sharp peak, such as December or Saturday."""
        order = np.arange(1, min(round(period) // 2, 30) + 1)
        weights = order ** -self.rng.uniform(0.8 * self.hourly, 2.2, (self.count, 1))
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        coefficients = weights * (self._normal(len(order)) + 1j * self._normal(len(order)))
        waves = (coefficients @ np.exp(2j * np.pi * np.outer(order, self.time) / period)).real
        away = (self.time + period * self.rng.random((self.count, 1))) % period - period / 2
        peak = np.exp(-((away / (0.4 + period / 40)) ** 2)) * (1.5 + 2 * self._normal(1))
        return waves + peak * self._sometimes(0.3)

    def _noise(self) -> np.ndarray:
        volatility = np.exp(self._rate(0.8) * self._autoregression(np.full((self.count, 1), 0.95)))
        outliers = self._events(self._rate(0.08)) * self._size(1.4, 0.5) * self._normal()
        outliers *= np.where(self._sometimes(0.03), 30, 1)  # A slip of the keyboard
        size = self._size(-0.4 - 0.9 * self.hourly - 0.5 * (self.cycle in (1, 4)), 0.8)
        return size * volatility * self._surprises() + outliers

    def _promotions(self) -> np.ndarray:
        """Sharp lifts, which linger or borrow from the steps after them."""
        lifts = self._events(self._sometimes(0.3) * self.rng.uniform(0.02, 0.2, (self.count, 1)))
        lifts = lifts * self._size(1.2, 0.5) * np.exp(0.5 * self._normal())
        return self._filtered(lifts, self.rng.uniform(-0.2, 0.5, (self.count, 1)))

    def _feasts(self) -> np.ndarray:
        """A few peaks in a year of weeks. Each builds up, and some move by a week between years."""
        peaks = np.zeros((self.count, self.length))
        year = (self.time // self.cycle).astype(int) - int(self.time[0] // self.cycle)
        for _ in range(4):
            moves = self._normal(year[-1] + 1) * self._sometimes(0.4)
            date = self.cycle * self.rng.random((self.count, 1)) + 0.8 * moves[:, year]
            until = (date - self.time) % self.cycle
            peaks += self._size(1.2, 0.6) * np.exp(-np.floor(until) / self._size(0.0, 0.7))
        return peaks * self._sometimes(0.4)

    def _holidays(self) -> np.ndarray:
        """A quiet day, after a busy one."""
        days = self._events(self._sometimes(0.4 * (self.cycle < 10)) * 0.025) * self._size(1.0, 0.5)
        return 0.5 * np.roll(days, -1, axis=1) - days

    def _month_ends(self) -> np.ndarray:
        month = 30.44 if self.cycle < 10 else 4.35
        return self._profile(month) * self._size(-0.6, 0.6) * self._sometimes(0.5)

    def _measured(self, *paths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the values and their signal a level: as amounts, growth rates, or counts."""
        center, spread = paths[1].mean(1, keepdims=True), paths[0].std(1, keepdims=True)
        both = (
            (np.stack(paths) - center)
            / spread
            * self._size(-1.6 + 0.3 * self.brisk, 0.8).clip(max=0.9)
        )
        both = np.where(self._sometimes(0.6), np.exp(both.clip(max=6)), 1 + both)
        both = np.where(self._sometimes(0.7), both.clip(0), both)
        if self.cycle == 7:  # Closed on Sundays
            both *= ~(self._sometimes(0.08) & (self.time % 7 == 0))
        values, signal = both * self._size(1.0, 1.8)
        counts = self.rng.poisson(values.clip(0, 1e9))
        return np.where(self._sometimes(0.08), counts, values), signal

    def _normal(self, length: int | None = None) -> np.ndarray:
        return self.rng.standard_normal((self.count, length or self.length))

    def _surprises(self) -> np.ndarray:
        """Standard noise, whose tails are heavy in some series."""
        return self._normal() * np.exp(self._rate(0.7) * self._normal())

    def _size(self, center: float, width: float) -> np.ndarray:
        return np.exp(center + width * self._normal(1))

    def _rate(self, most: float) -> np.ndarray:
        """Near 0 in most series."""
        return most * self.rng.random((self.count, 1)) ** 3

    def _sometimes(self, chance: float) -> np.ndarray:
        return self.rng.random((self.count, 1)) < chance

    def _events(self, rate: np.ndarray) -> np.ndarray:
        return self.rng.random((self.count, self.length)) < rate

    def _autoregression(self, pole: np.ndarray) -> np.ndarray:
        """Of about unit variance. A complex pole gives waves."""
        white = self._normal(self.length + _WARM_UP) * np.sqrt(1 - np.abs(pole) ** 2)
        return self._filtered(white, pole)[:, _WARM_UP:]

    def _filtered(self, impulses: np.ndarray, pole: np.ndarray) -> np.ndarray:
        length = impulses.shape[1]
        response = np.cumprod(np.broadcast_to(pole, impulses.shape), axis=1) / pole
        spectrum = np.fft.rfft(impulses, 2 * length) * np.fft.rfft(response.real, 2 * length)
        return np.fft.irfft(spectrum)[:, :length]
