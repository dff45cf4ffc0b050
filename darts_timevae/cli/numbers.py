"""Text cells to numbers."""

import re

import numpy as np
import pandas as pd

from darts_timevae.cli.options import ReadOptions
from darts_timevae.cli.sheet import Sheet, counted

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"})
_FLAGS = {"true": "1", "false": "0"}
_GAP = "[ '\u2019\u00a0\u202f]"  # Thousands marks that cannot be taken for a decimal mark.
_PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_TWO_READINGS = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
_LOOSE = re.compile(
    rf"[-+\u2212(]?[$€£]? ?-?[.,]?[0-9]+(?:(?:[.,]|{_GAP})[0-9]{{3}})*(?:[.,][0-9]*)?"
    r"(?:e[-+]?[0-9]+)? ?[%)$€£]?|[-+]?inf(?:inity)?|true|false",
    re.IGNORECASE,
)


def looks_like_number(text: str) -> bool:
    """Say whether a cell is meant as a number, even if it cannot be read as one."""
    return _LOOSE.fullmatch(text) is not None


def read_numbers(sheet: Sheet, columns: list[str], options: ReadOptions) -> dict[str, np.ndarray]:
    """Read columns as float64, with NaN for missing values."""
    markers = [marker.strip().lower() for marker in options.missing]
    texts, marked = {}, 0
    for column in columns:
        text = sheet.cells[column].str.lower().str.replace("\u2212", "-")
        marked += text.isin(markers).sum()
        text = text.mask(text.isin([*MISSING, *markers]), "")
        texts[column] = text.replace(_FLAGS) if text.isin(list(_FLAGS)).any() else text
    marks = _decimal_marks(sheet, texts, options.decimal)
    # A marker of -200 also stands for -200.0 and -200,00.
    numeric = [float(m) for m in (m.replace(",", ".") for m in markers) if re.fullmatch(_PLAIN, m)]
    numbers = {}
    for column, text in texts.items():
        values = _parse(sheet, column, text, marks[column], grouped=options.decimal is not None)
        is_marker = np.isin(values, numeric)
        marked += is_marker.sum()
        numbers[column] = np.where(is_marker, np.nan, values)
    if marked:
        sheet.note(f"read {counted(marked, 'cell')} with a --missing marker as missing.")
    return numbers


def _decimal_marks(sheet: Sheet, texts: dict[str, pd.Series], given: str | None) -> dict[str, str]:
    """Find each column's decimal mark. Cells such as 1,200 prove nothing; 1,5 does."""
    if given or sheet.separator is None:
        return dict.fromkeys(texts, given if given and sheet.separator else ".")
    marks, proven, doubtful = {}, set(), {}
    for column, text in texts.items():
        points, commas = (text.str.contains(mark, regex=False) for mark in ".,")
        marks[column], has_mark = (",", commas) if commas.sum() > points.sum() else (".", points)
        if not text[has_mark].str.fullmatch(_TWO_READINGS).all():
            proven.add(marks[column])
        elif has_mark.any():
            doubtful[column] = has_mark
    usual = proven if len(proven) == 1 else {"," if sheet.separator == ";" else "."}
    for column, has_mark in doubtful.items():
        text, mark = texts[column], marks[column]
        # No number format writes 950 beside 1.200 unless the mark groups thousands.
        mixed = text[has_mark].str.endswith("0").any() and not text[~has_mark].isin(["", "0"]).all()
        other = "," if mark == "." else "."
        choice = f"--decimal '{other}' if '{mark}' marks thousands"
        if mixed or mark not in usual:
            raise sheet.cell_error(
                column,
                has_mark.to_numpy(),
                f"has two readings. Pass --decimal '{mark}' if it is a fraction, or {choice}.",
            )
        if not proven:
            sheet.note(f"read {text[has_mark].iloc[0]} in {column!r} as a fraction. Pass {choice}.")
    return marks


def _parse(sheet: Sheet, column: str, text: pd.Series, mark: str, grouped: bool) -> np.ndarray:
    other = "," if mark == "." else "."
    group = f"(?:{_GAP}|[{other}])" if grouped else _GAP
    in_groups = text.str.fullmatch(
        rf"[-+]?[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+(?:[{mark}][0-9]*)?"
    )
    if in_groups.any():
        text = text.mask(in_groups, text.str.replace(group, "", regex=True))
    stray_mark = text.str.contains(other, regex=False)
    text = text.str.replace(mark, ".", regex=False)
    bad = (stray_mark | ~(text.str.fullmatch(_PLAIN) | (text == ""))).to_numpy()
    if not bad.any():
        values = text.mask(text == "", "nan").astype("float64").to_numpy()
        bad = np.isinf(values)
        if not bad.any():
            return values
    if re.fullmatch(r"[-+]?[0-9]+(?:[.,][0-9]+)+", text.iloc[int(bad.argmax())]):
        advice = "Name the decimal mark with --decimal '.' or ','; the other then marks thousands."
    else:
        advice = (
            "Correct it, delete the row if it holds units or totals, "
            "or pass it to --missing if it stands for a missing value."
        )
    raise sheet.cell_error(column, bad, f"is not a plain finite number. {advice}")
