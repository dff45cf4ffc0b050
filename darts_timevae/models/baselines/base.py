"""What the baselines share: options, scaling to [0, 1], training, sampling and their state."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from darts_timevae.data.checks import Seed, require_integer, require_number
from darts_timevae.data.panel import Panel
from darts_timevae.data.request import Request
from darts_timevae.models.base import GenerativeModel
from darts_timevae.models.baselines.batches import Batches
from darts_timevae.models.windows.model import chunks
from darts_timevae.nn.layers import load_weights, weights_of
from darts_timevae.nn.recurrent import Cell, Recurrent, initialise_recurrent
from darts_timevae.training.plan import Plan
from darts_timevae.training.trainer import train
from darts_timevae.training.trainer_kwargs import step_budget

_DEFAULT_WINDOW = 24  # As in the TimeVAE paper's experiments
_MAX_BATCH_STATES = 200_000_000  # Several GB, once gates and gradients are counted
# Steps are made one after another, so even long series need company to be quick.
_CHUNK_STEPS = 256


@dataclass(eq=False, repr=False)
class Baseline(GenerativeModel):
    """The base of the recurrent generators, which see each component scaled to [0, 1].

    The fields are the options, which `darts_timevae.baselines` describes. A subclass restates
    those whose default differs, and sets the `default_steps` that stand in for `max_steps`.
    """

    default_steps: ClassVar[int]
    _denoises: ClassVar[bool] = False

    window_length: int | None = None
    _: KW_ONLY
    max_steps: int | None = None
    random_state: Seed = None  # type: ignore[assignment]
    pl_trainer_kwargs: Any = None
    cell: Cell = "gru"
    hidden_dim: int | None = None
    n_rnn_layers: int = 3
    batch_size: int = 128
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        if self.cell not in ("gru", "lstm"):
            raise ValueError(f"`cell` must be 'gru' or 'lstm', not {self.cell!r}.")
        if self.hidden_dim is not None:
            self.hidden_dim = require_integer("hidden_dim", self.hidden_dim, 1, 2048)
        self.n_rnn_layers = require_integer("n_rnn_layers", self.n_rnn_layers, 1, 16)
        self.batch_size = require_integer("batch_size", self.batch_size, 2, 65_536)
        self.learning_rate = require_number("learning_rate", self.learning_rate, 1e-12)
        super().__init__(**vars(self))

    def _picked(self) -> dict[str, Any]:
        return super()._picked() | {"hidden_dim": self.hidden_dim}

    def _fit(
        self, panel: Panel, labels: np.ndarray, rng: np.random.Generator, verbose: bool | None
    ) -> None:
        width, longest = panel.values.shape[1], int(panel.lengths.max())
        window = self.window_length = self.window_length or min(_DEFAULT_WINDOW, longest)
        hidden = self.hidden_dim = self.hidden_dim or self._default_hidden(width)
        if self.batch_size * window * (hidden * self.n_rnn_layers + width) > _MAX_BATCH_STATES:
            raise ValueError(
                f"A batch of {self.batch_size:,} windows of {window:,} steps takes {self._title()} "
                "too much memory. Lower `window_length`, `batch_size` or `hidden_dim`."
            )
        self._low = np.nanmin(panel.values, axis=0)
        self._span = np.nanmax(panel.values, axis=0) - self._low
        unit = (panel.values - self._low) / np.where(self._span > 0, self._span, 1.0)
        batches = Batches(panel.with_values(unit), window, self.batch_size)
        steps = self.max_steps = self.max_steps or step_budget(
            self.default_steps, batches.per_epoch, self.pl_trainer_kwargs
        )
        self._network: Any = self._build(width)
        initialise_recurrent(self._network, int(rng.integers(2**62)))
        self._losses = train(
            self._plan(batches, steps, int(rng.integers(2**62))),
            steps=steps,
            steps_per_epoch=batches.per_epoch,
            trainer_kwargs=self.pl_trainer_kwargs,
            description=f"{self._title()} (window {window})",
            verbose=verbose,
        )
        self._network.cpu().float()

    @torch.no_grad()
    def _sample(
        self, request: Request, noise: bool, variation: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        if variation:
            raise ValueError(
                f"{self._title()} has no level, trend or seasons for `variation` to widen. "
                "Leave it out, or use TimeVAE()."
            )
        if not noise and not self._denoises:
            raise ValueError(
                f"{self._title()} does not tell noise from signal, so it cannot honour "
                "`noise=False`. Leave it out, or use TimeVAE()."
            )
        labels = request.draw_labels(len(request), rng)
        generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
        values = np.empty((len(request), request.length, len(self._low)), request.schema.dtype)
        size = min(request.length, _CHUNK_STEPS) * len(self._low)
        for some in chunks(len(request), size, torch.device("cpu")):
            unit = self._draw(len(values[some]), request.length, noise, generator)
            values[some] = self._low + self._span * unit.numpy()
        return values, labels

    def _state(self) -> dict[str, Any]:
        return {"low": self._low, "span": self._span, "weights": weights_of(self._network)}

    def _restore(self, state: dict[str, Any]) -> None:
        self._low, self._span = state["low"], state["span"]
        self._network = self._build(len(self._low))
        load_weights(self._network, state["weights"])

    def _recurrent(self, inputs: int, outputs: int, depth: int | None = None) -> Recurrent:
        assert self.hidden_dim is not None
        depth = depth or self.n_rnn_layers
        return Recurrent(inputs, outputs, cell=self.cell, hidden=self.hidden_dim, depth=depth)

    @abstractmethod
    def _default_hidden(self, width: int) -> int:
        """The size of the recurrent state for `width` components."""

    @abstractmethod
    def _build(self, width: int) -> nn.Module:
        """All networks as one module, whose weights are yet to be drawn or loaded."""

    @abstractmethod
    def _plan(self, batches: Batches, steps: int, seed: int) -> Plan:
        """How the networks are trained."""

    @abstractmethod
    def _draw(self, count: int, length: int, noise: bool, generator: torch.Generator) -> Tensor:
        """Return (count, length, component) values in [0, 1]."""
