"""What the calendar and the covariates are known to do to each row of a panel."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from darts_timevae.data.calendar import Calendar, Season
from darts_timevae.data.closures import Closures
from darts_timevae.data.effects import Effects
from darts_timevae.data.inheritance import Inheritance
from darts_timevae.data.panel import Panel

_LEAST_GAIN = 0.1  # Dividing by less would make noise look like a large value.


class Term(NamedTuple):
    """`value = adjusted value * (1 + share) + amount`, each (row, component)."""

    share: np.ndarray
    amount: np.ndarray

    @classmethod
    def of(cls, effect: np.ndarray, relative: np.ndarray) -> "Term":
        return cls(effect * relative, effect * ~relative)


@dataclass(frozen=True)
class Known:
    """The series-level network sees series without all this: their adjusted values."""

    seasons: dict[Season, Term]
    covariates: Term | None  # With the holidays
    closed: Any  # (row, component) flags

    def at(self, rows: slice | np.ndarray) -> "Known":
        def cut(term: Term) -> Term:
            return Term(term.share[rows], term.amount[rows])

        seasons = {season: cut(term) for season, term in self.seasons.items()}
        return Known(seasons, self.covariates and cut(self.covariates), self.closed[rows])

    def under(self, seasons: list[tuple[Season, Term]]) -> "Known":
        """Add `seasons`, whose shares multiply all that is known so far."""
        known = self
        for season, (share, amount) in seasons:
            gain, shift = known._gain_and_shift()
            term = Term(share * gain, amount + share * shift)
            known = replace(known, seasons=known.seasons | {season: term})
        return known

    def remove(self, values: np.ndarray) -> np.ndarray:
        """Return adjusted values, which are unknown where a gain near 0 hides them."""
        gain, shift = self._gain_and_shift()
        return (values - shift) / np.where((gain > _LEAST_GAIN) & ~self.closed, gain, np.nan)

    def restore(self, adjusted: np.ndarray) -> np.ndarray:
        gain, shift = self._gain_and_shift()
        return np.where(self.closed, 0.0, adjusted * gain + shift)

    def _gain_and_shift(self) -> tuple[Any, Any]:
        terms = [*self.seasons.values(), *filter(None, [self.covariates])]
        gain = np.maximum(1 + sum(term.share for term in terms), 0.0)
        return gain, sum(term.amount for term in terms)


@dataclass
class Shared:
    """What `fit` learns of that from a panel."""

    effects: Effects
    closures: Closures
    inheritance: Inheritance

    @classmethod
    def of(cls, effects: Effects) -> Self:
        """With nothing but `effects`."""
        return cls(effects, Closures([], []), Inheritance(effects.relative, [], []))

    def known(self, panel: Panel, calendar: Calendar, quick: list[Season], window: int) -> Known:
        """Move what the panel shares toward what each of these series shows."""
        effects, inheritance = self.effects, self.inheritance
        closed = self.closures.own(panel, calendar)
        panel = panel.with_values(np.where(closed, np.nan, panel.values)) if closed.any() else panel
        inherited = [
            (season, Term.of(term, inheritance.relative))
            for season, term in inheritance.terms(panel, calendar).items()
        ]
        known = Known({}, None, closed)
        if effects:
            left = panel.with_values(known.under(inherited).remove(panel.values))
            terms = [
                Term.of(np.where(panel.flat[panel.owner], 0.0, term), effects.relative)
                for term in effects.compounded(effects.own(left, calendar, quick, window))
            ]
            seasons = dict(zip(effects.seasons, terms, strict=False))
            known = Known(seasons, terms[-1] if effects.weights.size else None, closed)
        return known.under(inherited)

    def state(self) -> dict[str, Any]:
        parts = {"closures": vars(self.closures), "inheritance": vars(self.inheritance)}
        return {"effects": self.effects.state(), **parts}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        closures, inheritance = Closures(**state["closures"]), Inheritance(**state["inheritance"])
        for part in (closures, inheritance):
            part.seasons = [(count, steps) for count, steps in part.seasons]
        return cls(Effects.restore(state["effects"]), closures, inheritance)
