"""ROS 2 and ROS 1 bags, read without ROS."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.core.parameters import RANGE_NAMES
from ssl_height_fusion.logs.bag import decoding
from ssl_height_fusion.logs.bag.salvage import Channel
from ssl_height_fusion.logs.bag.stamps import on_one_clock
from ssl_height_fusion.logs.bag.storage import load
from ssl_height_fusion.logs.bag.topics import QUANTITIES, choose, is_wanted, samples
from ssl_height_fusion.logs.flight import Flight
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.output import ends
from ssl_height_fusion.logs.streams import cut_off, merge
from ssl_height_fusion.messages.settings import BASE_FRAME

_REQUIRED = ("range", "pressure")


def read(path: Path, options: ReadOptions) -> Flight:
    warnings: list[str] = []
    channels, damaged = load(path, lambda topic, kind: is_wanted(topic, kind, options), warnings)
    if not channels:
        raise HeightFusionError("not a bag, or cut off before its first topic: use another copy")
    tables: dict[str, pd.DataFrame] = {}
    chosen: dict[str, Channel] = {}
    for quantity in (each for each in QUANTITIES if not options.leaves_out(each)):
        try:
            channel = choose(quantity, channels, options, warnings)
            if channel and len(table := samples(quantity, channel, warnings)):
                tables[quantity], chosen[quantity] = table, channel
        except ModuleNotFoundError as error:
            if quantity in (*_REQUIRED, *options.use):
                raise
            warnings.append(f"no {quantity} is used, as reading it needs {error.name}")
        if quantity not in tables and quantity in (*_REQUIRED, *options.use):
            listed = ", ".join(sorted(each.topic for each in channels))[:300]
            raise HeightFusionError(
                f"no {next(iter(QUANTITIES[quantity].getters))} messages among {listed}"
                f"{'; the bag is cut off' * bool(damaged)}: "
                f"record the {quantity} topic, or go without by --use {quantity}=none"
            )
    sources = {quantity: channel.topic for quantity, channel in chosen.items()}
    rows = merge(on_one_clock(tables, sources, warnings))
    warnings += [cut_off(", ".join(damaged), rows)] if damaged else []
    simulated, mounting = b"ssl_height_fusion: simulated" in ends(path), {}
    # In a bag that we wrote, the vehicle's frame has the usual name.
    ours = simulated or b"ssl_height_fusion: recorded" in ends(path)
    base_frame = BASE_FRAME if ours else str(options.parameters.get("base_frame", BASE_FRAME))
    try:
        mounting = _mounting(channels, chosen, base_frame)
    except ModuleNotFoundError as error:
        warnings.append(f"/tf_static is not used, as reading it needs {error.name}")
    types = {quantity: channel.kind for quantity, channel in chosen.items()}
    return Flight(path.resolve().name, rows, simulated, tuple(warnings), mounting, sources, types)


def _mounting(
    channels: Iterable[Channel], chosen: Mapping[str, Channel], base_frame: str
) -> dict[str, object]:
    """Where the bag's static transforms put the sensors."""
    if not (static := [each for each in channels if each.topic.endswith("tf_static")]):
        return {}
    from ssl_height_fusion.messages.transforms import Transforms  # scipy is slow to load

    tree = Transforms(base_frame)
    for _, transform in (each for channel in static for each in decoding.transforms(channel)):
        tree.add(transform)
    return {
        name: values
        for sensor in (*RANGE_NAMES, "imu")
        if sensor in chosen
        for name, values in tree.mounting(sensor, decoding.frame(chosen[sensor])).items()
        if any(values)
    }
