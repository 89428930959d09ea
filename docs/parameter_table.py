"""Rewrites the parameter table in reference.md from the declarations: `make reference`."""

import json
import re
from pathlib import Path

from ssl_height_fusion.core.declaration import Declaration
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.messages.settings import NodeSettings

REFERENCE = Path(__file__).with_name("reference.md")
HEADING = "| Parameter | Default | Values | In flight | Meaning |\n|---|---|---|---|---|\n"


def row(name: str, declaration: Declaration) -> str:
    default = declaration.default
    values = ", ".join(f"`{choice}`" for choice in declaration.choices)
    if isinstance(default, float | tuple):
        values = "{:.4g} to {:.4g} {}".format(*declaration.bounds, declaration.unit).strip()
    shown = f"{len(default)} numbers" if isinstance(default, tuple) and len(default) > 4 else ""
    only = f" Only for `{declaration.method}`." if declaration.method else ""
    live = "yes" if declaration.live else ""
    twins = [name.replace("range", each, 1) for each in RANGE_NAMES]
    names = twins if name.startswith("range_") else [name]
    cells = (
        ", ".join(f"`{each}`" for each in names),
        shown or f"`{json.dumps(default)}`",
        values,
        live,
    )
    return f"| {' | '.join(cells)} | {declaration.description}{only} |\n"


def current_reference() -> str:
    rows = NodeSettings.declarations().items()
    table = HEADING + "".join(
        row(*each) for each in rows if not each[0].startswith(RANGE_NAMES[1:])
    )
    old_table = re.escape(HEADING) + r"(\|.*\n)*"
    return re.sub(old_table, lambda _: table, REFERENCE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    REFERENCE.write_text(current_reference(), encoding="utf-8")
