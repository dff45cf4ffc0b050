"""`evaluate`: every score of synthetic series, each beside its value for real against real."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm.auto import tqdm

from darts_timevae.data.checks import Seed, as_rng, require_integer
from darts_timevae.evaluation.chaining import join_overlapping
from darts_timevae.evaluation.findings import NOT_MEASURABLE
from darts_timevae.evaluation.inputs import Inputs, Samples, read_inputs, typical_length
from darts_timevae.evaluation.judges import Device
from darts_timevae.evaluation.pairs import Pair
from darts_timevae.evaluation.protocol import MIN_LENGTH, MIN_WINDOWS
from darts_timevae.evaluation.report import Report
from darts_timevae.evaluation.scorers import SCORES, PaperScorer, Scorer
from darts_timevae.evaluation.windows import Windows

_PROTOCOLS = {"default": Scorer, "paper": PaperScorer}
_WINDOW_LENGTH = 24
_SHORT_WINDOW = 8
_FEW_WINDOWS = 20
# Far enough out for every score to fail, and near enough for float32 to square.
_FARTHEST = 1e6


def evaluate(
    real: Samples,
    synthetic: Samples,
    *,
    scores: Sequence[str] | None = None,
    protocol: str = "default",
    window_length: int | None = None,
    max_windows: int = 2000,
    random_state: Seed = 0,
    device: Device = None,
    verbose: bool = True,
) -> Report:
    """Judge whether synthetic series pass for real ones without copying them.

    Parameters
    ----------
    real, synthetic
        One `TimeSeries`, a sequence of them, or an array (series, time, component), from any
        generator. Counts and lengths may differ, and NaNs are allowed. Components of series are
        matched by name. `real` should be all that the generator saw, or copies go unnoticed.
    scores
        Which to measure, out of "discriminative", "predictive", "texture", "distribution",
        "autocorrelation", "cross_correlation", "novelty" and "copied_share". All by default.
    protocol
        "default" tests classifiers and the forecaster on stretches of time that they never saw.
        "paper" computes the discriminative, predictive, texture and novelty scores on all windows
        as the benchmarks do, which takes several times as long.
    window_length
        Length of the windows that are compared. By default 24, or less for short series.
    max_windows
        How many windows of each side are sampled. Copies are sought among all real windows.
    random_state
        Seed of the sampling and the judges.
    device
        Where the GRUs and the neighbour search run. By default one GPU if there is one.
    verbose
        Whether to show progress.

    Returns
    -------
    Report
        Scores, references, verdicts and plots.

    Examples
    --------
    >>> report = evaluate(series, model.generate(n_series=500))
    >>> print(report)
    >>> report.to_html("report.html")
    """
    names = _score_names(scores)
    if protocol not in _PROTOCOLS:
        raise ValueError(f"`protocol` must be one of {list(_PROTOCOLS)}, not {protocol!r}.")
    if window_length is not None:
        window_length = require_integer("window_length", window_length, MIN_LENGTH)
    max_windows = require_integer("max_windows", max_windows, 4 * MIN_WINDOWS)
    rng = as_rng(random_state)
    inputs = read_inputs(real, synthetic)
    all_real, all_synthetic = _cut(inputs, window_length, complete=protocol == "paper")
    pair = Pair.draw(inputs.components, all_real, all_synthetic, max_windows, rng)
    # An integer is passed on as it is, so that "paper" repeats the benchmark's figures exactly.
    seed = random_state if isinstance(random_state, int) else int(rng.integers(2**31))
    scorer = _PROTOCOLS[protocol](pair, seed, device)
    findings = {}
    with tqdm(names, unit="score", disable=not verbose, leave=False) as bar:
        for name in bar:
            bar.set_description(f"Evaluating {name}")
            finding = getattr(scorer, name)()
            alone = len(inputs.components) == 1
            findings[name] = replace(finding, component="") if alone else finding
    notes = _notes(pair) + [
        f"{name} is not measurable: {SCORES[name].obstacle}."
        for name, finding in findings.items()
        if finding.verdict == NOT_MEASURABLE
    ]
    return Report(findings, pair, inputs.unit, protocol=protocol, notes=notes, seed=seed)


def _score_names(scores: Sequence[str] | None) -> list[str]:
    names = list(SCORES) if scores is None else [scores] if isinstance(scores, str) else scores
    if len(names) == 0 or any(name not in SCORES for name in names):
        raise ValueError(f"`scores` is {scores!r}. Choose one or more of {list(SCORES)}.")
    return [name for name in SCORES if name in names]


def _cut(inputs: Inputs, window_length: int | None, *, complete: bool) -> list[Windows]:
    """Cut both sides at `window_length`, or at the longest default that gives enough windows."""
    sides = [
        [
            inputs.unit.scale(values, float).clip(-_FARTHEST, _FARTHEST).astype(np.float32)
            for values in side.values
        ]
        for side in (inputs.real, inputs.synthetic)
    ]
    lengths = [window_length] if window_length else _default_lengths(*sides)
    sides = [join_overlapping(series) for series in sides]
    # The real side has to be split in two for the references.
    needed = 2 * MIN_WINDOWS, MIN_WINDOWS
    for length in lengths:
        real, synthetic = (Windows.cut(series, length, complete=complete) for series in sides)
        if len(real) >= needed[0] and len(synthetic) >= needed[1]:
            return [real, synthetic]
    raise ValueError(
        f"`real` has {len(real)} and `synthetic` {len(synthetic)} windows of {length} steps that "
        f"are {'free of NaN' if complete else 'at least half observed'}; {needed[0]} and "
        f"{needed[1]} are needed. Pass more or longer series"
        f"{', or a smaller `window_length`' if window_length else ''}."
    )


def _default_lengths(real: list[np.ndarray], synthetic: list[np.ndarray]) -> Sequence[int]:
    """Fit most series of both sides, and leave room for a few windows that do not overlap."""
    lengths = [[len(values) for values in series] for series in (real, synthetic)]
    room = max(min(sum(lengths[0]) // 5, sum(lengths[1]) // 2), _SHORT_WINDOW)
    longest = min(_WINDOW_LENGTH, room, *map(typical_length, lengths))
    return range(max(longest, MIN_LENGTH), MIN_LENGTH - 1, -1)


def _notes(pair: Pair) -> list[str]:
    notes = []
    for name, side in (("real", pair.all_real), ("synthetic", pair.all_synthetic)):
        if side.n_independent < _FEW_WINDOWS:
            notes.append(
                f"The {name} data is worth only {side.n_independent:.0f} separate windows, so "
                "limits are wide and only gross faults show."
            )
        if side.missing.any():
            notes.append(f"{side.missing.mean():.1%} of the {name} values are missing.")
    if pair.real.windows.gaps().any() or pair.synthetic.windows.gaps().any():
        notes.append("Most windows have gaps, so both sides were given the same and interpolated.")
    return notes
