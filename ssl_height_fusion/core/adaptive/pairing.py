"""Pairs up what the sensors said about the same moment."""

import math

from ssl_height_fusion.core.adaptive.blocks import Block
from ssl_height_fusion.core.records import SensorRecord

_WAIT_S = 0.35


class Pairing:
    """Whatever their rates, a pair is ready once both sensors have spoken or one is overdue."""

    def __init__(self, range_record: SensorRecord, pressure_record: SensorRecord) -> None:
        self.ranges, self.pressures = Block(), Block()
        self._range_record, self._pressure_record = range_record, pressure_record

    def take(
        self, now_s: float, speed_mps: float
    ) -> tuple[float, float, float, float, float] | None:
        """Time, range, its variance, pressure and its share of a reading's; NaN where absent."""
        ranges, pressures = self.ranges, self.pressures
        if ranges.count and pressures.count:
            skew_s = pressures.time_s - ranges.time_s
            if abs(skew_s) > _WAIT_S + 0.4 * self._range_record.interval_s:
                # A slow sensor has missed a beat: its partner would be paired one beat off.
                (ranges if skew_s > 0.0 else pressures).take()
                return None
            range_s, range_m, range_m2 = ranges.take()
            time_s, pressure_m, share = pressures.take()
            return time_s, range_m + speed_mps * (time_s - range_s), range_m2, pressure_m, share
        if ranges.count and _overdue(now_s, pressures, self._pressure_record):
            return *ranges.take(), math.nan, 0.0
        if pressures.count and _overdue(now_s, ranges, self._range_record):
            time_s, pressure_m, share = pressures.take()
            return time_s, math.nan, 0.0, pressure_m, share
        return None


def _overdue(now_s: float, block: Block, record: SensorRecord) -> bool:
    return now_s - block.taken_s > max(_WAIT_S, 1.6 * record.interval_s)
