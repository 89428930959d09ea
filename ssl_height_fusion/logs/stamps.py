"""Header stamps and arrival times, as one clock for all of a bag's topics."""

from collections.abc import Mapping

import pandas as pd


def on_one_clock(
    tables: Mapping[str, pd.DataFrame], topics: Mapping[str, str], warnings: list[str]
) -> list[pd.DataFrame]:
    return [
        table.assign(time_s=table["stamp_s"]).drop(columns=["stamp_s", "arrival_s"])
        for table in tables.values()
    ]
