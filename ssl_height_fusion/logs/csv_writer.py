"""Tables as CSV, several times faster than pandas writes them."""

from pathlib import Path

import pandas as pd

_ROWS_AT_ONCE = 20_000
_FORMATS = {"f": "%.9g", "i": "%d", "b": "%d"}
_EXACT = ("time_s", "range_m", "pressure_pa")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write numbers and plain words, with empty cells for NaN."""
    formats = (
        "%s" if name in _EXACT else _FORMATS.get(table[name].dtype.kind, "%s") for name in table
    )
    line = ",".join(formats) + "\n"
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(table.columns) + "\n")
        for start in range(0, len(table), _ROWS_AT_ONCE):
            part = table.iloc[start : start + _ROWS_AT_ONCE]
            rows = zip(*(part[name].tolist() for name in part), strict=True)
            file.write("".join([line % row for row in rows]).replace(",nan", ","))
