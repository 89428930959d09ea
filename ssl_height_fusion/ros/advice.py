"""Every warning and error in the diagnostics: what is wrong, then what to do."""

from typing import NamedTuple

OK, WARN, ERROR = range(3)


class Advice(NamedTuple):
    level: int
    text: str  # may have {fields}


WAITING = Advice(WARN, "No height yet: run `ssl-height doctor` to check the input topics")
LOST = Advice(ERROR, "Height lost, as neither sensor is usable: take manual control")
UNCERTAIN = Advice(ERROR, "Height too uncertain to fly on: descend until the range returns")
DISAGREE = Advice(WARN, "Range and pressure disagree: look for rising ground or a wall's echo")

ABSENT = Advice(WARN, "No {sensor} messages: check the topic with `ssl-height doctor`")
SILENT = Advice(WARN, "The {sensor} messages stopped: check the driver and the link")
SLOW = Advice(WARN, "The {sensor} stream is slow: raise its rate to 10 Hz or more")
INVALID = Advice(WARN, "The {sensor} readings are invalid: check the driver and the wiring")
FROZEN = Advice(WARN, "The {sensor} reading is frozen: land, and power-cycle the sensor")
OUTLIERS = Advice(WARN, "Most {sensor} readings are outliers: check the sensor's mounting")
NO_ECHO = Advice(WARN, "The range sensor has no echo: fly lower, or expect the height to drift")
TILTED = Advice(WARN, "Too tilted to use the range: level out, or check the IMU's frame")
UNIT = Advice(WARN, "Pressure arrives in {unit} and is converted: make the driver publish Pa")

NO_CLOCK = Advice(WARN, "Nothing on /clock: publish it, or set use_sim_time to false")
UNSTAMPED = Advice(WARN, "Stamps are zero or stuck, so arrival time is used: fix the driver")
CLOCKS = Advice(WARN, "Topics are on different clocks, aligned by arrival time: use one clock")
STEP = Advice(WARN, "Stamps stepped and the state was kept: let time sync settle before flying")
STRAY = Advice(WARN, "A message with a stray stamp was dropped: check the driver's clock")
LOOP = Advice(WARN, "Time looped, so the estimator restarted: expected only when a bag loops")

MODEL_UNUSABLE = Advice(WARN, "Cold start, as model_file is unusable ({why}): move it away")
MODEL_UNWRITABLE = Advice(WARN, "Can't save model_file ({why}): check its folder and the disk")
RECORDING_STOPPED = Advice(WARN, "Recording stopped ({why}): free some space and restart")
