"""Every warning and error in the diagnostics: what is wrong, then what to do."""

from typing import NamedTuple

from ssl_height_fusion.core.records import Explanation

OK, WARN, ERROR = range(3)


class Advice(NamedTuple):
    level: int
    text: str  # may have {fields}


WAITING = Advice(WARN, "No height yet: run `ssl-height doctor` to check the input topics")
LOST = Advice(ERROR, "Height lost, as neither sensor is usable: take manual control")
UNCERTAIN = Advice(ERROR, "Height too uncertain to fly on: descend until the range returns")
# For a vehicle that may be parked.
UNKNOWN = Advice(ERROR, "Height not known well enough: fly by hand until the range sees the ground")
DISAGREE = Advice(WARN, "Range and pressure disagree: look for rising ground or a wall's echo")

# What to say while one of these is the likeliest explanation. The others are no fault.
EXPLAINED = {
    Explanation.RANGE_BLOCKED: Advice(
        WARN, "The range is blocked, stuck or hears false echoes: clear the sensor's lens and beam"
    ),
    Explanation.RANGE_SATURATED: Advice(
        WARN, "The range is saturated: set range_max_m just under the reading that it stops at"
    ),
    Explanation.RANGE_UNIT: Advice(
        WARN, "The range is in the wrong unit: make the driver publish metres"
    ),
    Explanation.RANGE_LATE: Advice(
        WARN, "The range is late: stamp it when it is measured, or set range_delay_s"
    ),
    Explanation.PRESSURE_STEP: Advice(
        WARN, "The barometer stepped: shield it from draughts, propeller wash and light"
    ),
    Explanation.PRESSURE_LAG: Advice(
        WARN, "The barometer lags: turn its filter down, or use the unfiltered topic"
    ),
    Explanation.IMU_FAULT: Advice(
        WARN, "The accelerometer is wrong: damp its vibration, and check its unit and axes"
    ),
}

ABSENT = Advice(WARN, "No {sensor} messages: check the topic with `ssl-height doctor`")
SILENT = Advice(WARN, "The {sensor} messages stopped: check the driver and the link")
SLOW = Advice(WARN, "The {sensor} stream is slow: raise its rate to 10 Hz or more")
INVALID = Advice(WARN, "The {sensor} readings are invalid: check the driver and the wiring")
FROZEN = Advice(WARN, "The {sensor} reading is frozen: power-cycle the sensor once on the ground")
OUTLIERS = Advice(WARN, "Most {sensor} readings are outliers: check the sensor's mounting")
NO_ECHO = Advice(WARN, "The range sensor has no echo: fly lower, or expect the height to drift")
NO_READING = Advice(
    WARN, "The range sensor sees no ground: normal if parked, else check its limits"
)
TILTED = Advice(WARN, "Too tilted to use the range: level out, or set the sensors' rotations")
UNIT = Advice(WARN, "Pressure arrives in {unit} and is converted: make the driver publish Pa")

VIRTUAL_INVALID = Advice(WARN, "height/range is silent, as the height is invalid: see the state")
VIRTUAL_UNCERTAIN = Advice(
    WARN, "height/range is silent, as the height is too uncertain: it resumes with a good range"
)
VIRTUAL_TILTED = Advice(WARN, "height/range is silent, as the tilt is too great: level out")
VIRTUAL_TOO_HIGH = Advice(WARN, "height/range is silent above 600 m: MAVLink can't carry more")

NO_CLOCK = Advice(WARN, "Nothing on /clock: publish it, or set use_sim_time to false")
UNSTAMPED = Advice(WARN, "Stamps are zero or stuck, so arrival time is used: fix the driver")
CLOCKS = Advice(WARN, "Topics are on different clocks, aligned by arrival time: use one clock")
STEP = Advice(WARN, "Stamps stepped and the state was kept: let time sync settle before flying")
STRAY = Advice(WARN, "A message with a stray stamp was dropped: check the driver's clock")
LOOP = Advice(WARN, "Time looped, so the estimator restarted: expected only when a bag loops")

MODEL_UNUSABLE = Advice(WARN, "Cold start, as model_file is unusable ({why}): move it away")
MODEL_UNWRITABLE = Advice(WARN, "Can't save model_file ({why}): check its folder and the disk")
RECORDING_STOPPED = Advice(WARN, "Recording stopped ({why}): free some space and restart")
