"""Numbers as spreadsheets spell them: decimal commas, digit groups, typographic signs and dates."""

import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError

DATE = r"\s*\d{4}-\d\d-\d\d[Tt ]\d"
_SPELLING = str.maketrans({"\u2212": "-", "\u221e": "inf", "'": None, "\u2019": None})
_BLANKS = ("", "-", "nan", "-nan", "na", "n/a", "#n/a", "null", "none")
_FLAGS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+(?:[{1}]\d*)?"  # by a group and a decimal mark


def to_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """Floats for cells indexed by line number, or an error that names the first bad cell."""
    words, cells = cells.filter(["flight_mode"]), cells.drop(columns="flight_mode", errors="ignore")
    plain = cells.select_dtypes("number")
    texts = {name: _tidy(cells[name]) for name in cells if name not in plain}
    every = pd.concat({"": pd.Series(dtype=str), **texts})
    # A comma that can't be a group mark makes the comma the whole file's decimal mark.
    doubtful = every.str.fullmatch(_GROUPED.format(",", "."))
    commas = (every.str.fullmatch(r"[+-]?[\d.]*,\d+(?:e[+-]?\d+)?") & ~doubtful).any()
    # 1,234 may be a thousand or a little over one, unless a decimal point elsewhere tells.
    if doubtful.any() and not (
        commas or every.str.contains(".", regex=False).any() or (plain % 1 > 0).any(axis=None)
    ):
        (name, line), text = next(iter(every[doubtful].items()))
        raise HeightFusionError(
            f"line {line}: {name} {text} could have a decimal comma or a thousands mark: "
            "save the file with decimal points and no thousands marks"
        )
    numbers = {
        name: _parse(name, text, *(".," if commas else ",.")) for name, text in texts.items()
    }
    modes = {name: words[name].dropna().astype(str).str.strip() for name in words}
    return cells.assign(**numbers).astype(float).assign(**modes)


def _tidy(cells: pd.Series) -> pd.Series:
    text = cells.dropna().astype(str).str.translate(_SPELLING).str.strip().str.lower()
    text = text.str.replace("(?<=\\d)[ \u00a0\u202f](?=\\d{3})", "", regex=True)
    text = text.replace(_FLAGS) if cells.name in ("landed", "armed") else text
    return text[~text.isin(_BLANKS)]


def _parse(name: str, text: pd.Series, group: str, decimal: str) -> pd.Series:
    if name == "time_s" and text[:1].str.match(DATE).any():
        dates = text.str.upper().str.replace(",", ".")
        dates = pd.to_datetime(dates, format="ISO8601", utc=True, errors="coerce")
        numbers = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(1, "s")
        like = "a date and time like 2025-06-30T14:05:09.25"
    else:
        grouped = text.str.fullmatch(_GROUPED.format(group, decimal))
        plain = text.mask(grouped, text.str.replace(group, "", regex=False))
        plain = plain.str.translate(str.maketrans(group + decimal, ",."))
        numbers, like = pd.to_numeric(plain, errors="coerce"), f"a number like 1{decimal}5"
    if numbers.isna().any():
        line = numbers.isna().idxmax()
        raise HeightFusionError(
            f"line {line}: {name} {text[line][:40]!r} is not {like}: "
            "correct it, or leave the cell empty"
        )
    return numbers
