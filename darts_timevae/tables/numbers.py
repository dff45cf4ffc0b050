"""Cells to numbers. One decimal mark and one unit must fit a whole column."""

import re

import numpy as np
import pandas as pd

from darts_timevae.tables.sheet import Sheet, counted, listed

# A dash is not among them, since accounts write it for 0.
MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", ":", "?"}
MISSING |= {".", "..", "..."}
_FLAGS = {"true": "1", "false": "0"}
_POWERS = {"k": "e3", "K": "e3", "M": "e6", "B": "e9", "bn": "e9"}
_GAPS = " '\u2019\u00a0\u202f"  # Thousands marks that cannot be taken for a decimal mark
_OTHER = {".": ",", ",": "."}
_STYLES = {
    mark: rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GAPS}][0-9]{{2}})*"
    rf"(?:[{other}{_GAPS}][0-9]{{3}})+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for mark, other in _OTHER.items()
}
_DIGITS = "|".join(_STYLES.values())
_CURRENCY = r"[A-Z]{0,2}\$|[£¥₹₩€\u20a6-\u20bf]|USD|EUR|GBP|CHF|Rs\.?"
_DRESSED = re.compile(
    rf"(?P<sign>[-+(\u2212]?)(?:(?P<currency>{_CURRENCY})\s*(?P<inner>[-(\u2212]?))?"
    rf"(?P<digits>{_DIGITS})(?P<power>[kKMB]|bn)?"
    rf"(?P<unit>\s?(?:%|°[CF]?|{_CURRENCY})|\s[a-zA-Zµł/²³]{{1,5}})?(?P<close>[-)]?)"
)


def looks_like_number(text: str) -> bool:
    return len(text) < 400 and (text.lower() in _FLAGS or _DRESSED.fullmatch(text) is not None)


def read_numbers(sheet: Sheet, columns: list[str]) -> dict[str, np.ndarray]:
    """Read columns as float64, with NaN for missing values. Bad ones are kept as problems."""
    markers = [marker.strip().lower() for marker in sheet.options.missing]
    digits, numbers, marked = {}, {}, 0
    for name in filter(sheet.is_text, columns):
        with sheet.attempt():
            digits[name] = _digits(sheet, name, markers)
            marked += sheet.text(name).str.lower().isin(markers).to_numpy()[sheet.codes(name)].sum()
    proofs = {name: _proven_mark(text) for name, text in digits.items()}
    # A marker of -200 also stands for -200.0 and -200,00.
    numeric = pd.to_numeric([marker.replace(",", ".") for marker in markers], errors="coerce")
    for name in (name for name in columns if name in digits or not sheet.is_text(name)):
        with sheet.attempt():
            if name in digits:
                mark = sheet.options.decimal or proofs[name]
                mark = mark or _likely_mark(sheet, name, digits[name], {*proofs.values()} - {None})
                values = _parse(sheet, name, digits[name], mark)[sheet.codes(name)]
            else:
                values = sheet.cells[name].to_numpy("float64", na_value=np.nan)
            is_marker = np.isin(values, numeric)
            numbers[name], marked = np.where(is_marker, np.nan, values), marked + is_marker.sum()
            if (endless := np.isinf(numbers[name])).any():
                raise sheet.cell_error(name, endless, _advice(sheet, [str(values[endless][0])]))
    if marked:
        sheet.note(f"read {counted(marked, 'cell')} with a {sheet.say.missing} marker as missing.")
    return numbers


def _advice(sheet: Sheet, cells: list[str]) -> str:
    return (
        f"is not a finite number{f', nor is {listed(cells[1:], 5)}' * (len(cells) > 1)}. Correct "
        f"it, or delete the row if it holds units or totals. If it marks a missing value, pass "
        f"{sheet.say(missing=cells[:6])}."
    )


def _digits(sheet: Sheet, name: str, markers: list[str]) -> pd.Series:
    """Return the distinct cells without currency and unit, and empty where they are missing."""
    lower = (text := sheet.text(name)).str.lower()
    text = text.mask(lower.isin([*MISSING, *markers]), "")
    text = text.mask(lower.isin(list(_FLAGS)), lower[lower.isin(list(_FLAGS))].map(_FLAGS))
    if (bare := text.str.fullmatch(f"(?:{_DIGITS})?")).all():
        return text
    parts = text[~bare].str.extract(rf"^(?:{_DRESSED.pattern})$").fillna("")
    if len(bad := text[~bare][parts["digits"] == ""]):
        sheet.require(name, ~text.index.isin(bad.index), _advice(sheet, bad.str[:60].tolist()))
    units = (parts["currency"] + parts["unit"].str.strip()).reindex(text.index, fill_value="")
    unit = units[units != ""].mode().get(0, "")
    # 0.05 among percentages may mean 5%.
    alike = (units == unit) | ((units == "") & ((unit != "%") | text.isin(["", "0"])))
    sheet.require(name, alike, f"is not in {unit} like the others. Put the column in one unit.")
    minus = (parts["sign"] + parts["inner"] + parts["close"]).str.contains("[-(\u2212]")
    read = np.where(minus, "-", "") + parts["digits"] + parts["power"].replace(_POWERS)
    sheet.note(f"read {text[read.index[0]]!r} in {name!r} as {read.iloc[0]}, and so on.")
    return text.mask(~bare, read)


def _proven_mark(text: pd.Series) -> str | None:
    """Return the decimal mark that most cells show. 1,200 proves nothing; 1,5 does."""
    points, commas = (text.str.fullmatch(style).sum() for style in _STYLES.values())
    return None if points == commas else "." if points > commas else ","


def _likely_mark(sheet: Sheet, name: str, text: pd.Series, proven: set[str | None]) -> str:
    """Settle cells such as 1,200 by the rest of the table, or ask."""
    if not (has_mark := text.str.contains("[.,]")).any():
        return "."
    cell, say = text[has_mark].iloc[0], sheet.say
    seen, shown = "," if "," in cell else ".", sheet.text(name)[has_mark].iloc[0]
    if not all(re.fullmatch(style, cell) for style in _STYLES.values()):
        return seen  # As many cells show the other mark, and `_parse` names the first.
    # No number format writes 950 beside 1.200 unless the mark groups thousands.
    mixed = text[has_mark].str.endswith("0").any() and not text[~has_mark].isin(["", "0"]).all()
    groups = _OTHER[seen]
    if proven == {groups} or (seen == "," and (shown[0] in "$£" or (mixed and not proven))):
        sheet.note(f"read {shown} in {name!r} as thousands. If not, pass {say(decimal=seen)}.")
        return groups
    choice = f"{say(decimal=groups)} if '{seen}' marks thousands"
    usual = proven if len(proven) == 1 else {"," if sheet.separator == ";" else "."}
    if mixed or seen not in usual:
        problem = f"has two readings. Pass {say(decimal=seen)} if it is a fraction, or {choice}."
        sheet.require(name, ~has_mark, problem)
    if not proven and sheet.separator:
        sheet.note(f"read {shown} in {name!r} as a fraction. Pass {choice}.")
    return seen


def _parse(sheet: Sheet, name: str, text: pd.Series, mark: str) -> np.ndarray:
    problem = f"does not have the decimal mark '{mark}' of the others. Correct it"
    problem += f", or pass {sheet.say(decimal=_OTHER[mark])}." if sheet.options.decimal else "."
    sheet.require(name, text.str.fullmatch(f"(?:{_STYLES[mark]})?"), problem)
    text = text.str.replace(f"[{_OTHER[mark]}{_GAPS}]", "", regex=True).str.replace(",", ".")
    return text.mask(text == "", "nan").astype("float64").to_numpy()
