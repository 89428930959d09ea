"""Numbers as spreadsheets spell them: decimal commas, digit groups and typographic signs."""

import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError

_SPELLING = str.maketrans({"\u2212": "-", "\u221e": "inf", "'": None, "\u2019": None})
_BLANKS = ("", "-", "nan", "na", "n/a", "#n/a", "null", "none")
_GROUPED = r"[+-]?[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{decimal}]\d*)?"


def to_numbers(cells: pd.DataFrame) -> pd.DataFrame:
    """Floats for cells indexed by line number, or an error that names the first bad cell."""
    texts = {
        name: _tidy(cells[name].dropna().astype(str))
        for name in cells
        if cells[name].dtype.kind not in "fiu"
    }
    # A comma that can't be a group mark makes the comma the whole file's decimal mark.
    english = _GROUPED.format(group=",", decimal=".")
    commas = any(
        (text.str.fullmatch(r"[+-]?[\d.]*,\d+(?:e[+-]?\d+)?") & ~text.str.fullmatch(english)).any()
        for text in texts.values()
    )
    group, decimal = ".," if commas else ",."
    if not commas:
        _refuse_ambiguous(texts, cells)
    numbers = {name: _parse(name, text, group, decimal) for name, text in texts.items()}
    return cells.assign(**numbers).astype(float)


def _tidy(text: pd.Series) -> pd.Series:
    text = text.str.translate(_SPELLING).str.strip().str.lower()
    text = text.str.replace("(?<=\\d)[ \u00a0\u202f](?=\\d{3})", "", regex=True)
    return text[~text.isin(_BLANKS)]


def _refuse_ambiguous(texts: dict[str, pd.Series], cells: pd.DataFrame) -> None:
    """1,234 may be a thousand or a little over one, unless a decimal point elsewhere tells."""
    points = any(text.str.contains(".", regex=False).any() for text in texts.values())
    plain = cells.drop(columns=list(texts))
    if points or (plain.where(plain.abs() < float("inf")) % 1 > 0).any(axis=None):
        return
    for name, text in texts.items():
        doubtful = text[text.str.fullmatch(_GROUPED.format(group=",", decimal="."))]
        if len(doubtful):
            raise HeightFusionError(
                f"line {doubtful.index[0]}: {name} {doubtful.iloc[0]} could have a decimal comma "
                "or a thousands mark: save the file with decimal points and no thousands marks"
            )


def _parse(name: str, text: pd.Series, group: str, decimal: str) -> pd.Series:
    grouped = text.str.fullmatch(_GROUPED.format(group=group, decimal=decimal))
    plain = text.mask(grouped, text.str.replace(group, "", regex=False))
    valid = plain.str.fullmatch(
        rf"[+-]?(?:(?:\d+[{decimal}]?\d*|[{decimal}]\d+)(?:e[+-]?\d+)?|inf)"
    )
    valid |= plain.isin(("infinity", "-infinity", "-nan"))
    if not valid.all():
        line = valid.idxmin()
        raise HeightFusionError(
            f"line {line}: {name} {text[line][:40]!r} is not a number like 1{decimal}5: "
            "correct it, or leave the cell empty"
        )
    return plain.str.replace(",", ".", regex=False).astype(float)
