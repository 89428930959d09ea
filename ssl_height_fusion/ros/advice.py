"""Every warning and error in the diagnostics: what is wrong, then what to do."""

from typing import NamedTuple

from ssl_height_fusion.core.records import Explanation

OK, WARN, ERROR = range(3)


class Advice(NamedTuple):
    text: str  # may have {fields}
    level: int = WARN


WAITING = Advice("No height yet: run `ssl-height doctor` to check the input topics")
LOST = Advice("Height lost, as neither sensor is usable: take manual control", ERROR)
UNCERTAIN = Advice("Height too uncertain to fly on: descend until the range returns", ERROR)
# For a vehicle that may be parked.
UNKNOWN = Advice("Height not known well enough: fly by hand until the range sees the ground", ERROR)
DISAGREE = Advice("Range and pressure disagree: look for rising ground or a wall's echo")

# What to say while one of these is the likeliest explanation. The others are no fault.
_FAULTS = {
    "range blocked": "The range is blocked, stuck or hears false echoes: clear its lens and beam",
    "range saturated": "The range is saturated: set range_max_m under the reading that it stops at",
    "range in the wrong unit": "The range is in the wrong unit: make the driver publish metres",
    "range late": "The range is late: stamp it when it is measured, or set range_delay_s",
    "barometer stepped": "The barometer stepped: shield it from draughts, propeller wash and light",
    "barometer lags": "The barometer lags: turn its filter down, or use the unfiltered topic",
    "accelerometer wrong": "The accelerometer is wrong: damp its vibration, and check its axes",
}
EXPLAINED = {Explanation(name): Advice(text) for name, text in _FAULTS.items()}

ABSENT = Advice("No {sensor} messages: check the topic with `ssl-height doctor`")
SILENT = Advice("The {sensor} messages stopped: check the driver and the link")
SLOW = Advice("The {sensor} stream is slow: raise its rate to 10 Hz or more")
INVALID = Advice("The {sensor} readings are invalid: check the driver and the wiring")
FROZEN = Advice("The {sensor} reading is frozen: power-cycle the sensor once on the ground")
OUTLIERS = Advice("Most {sensor} readings are outliers: check the sensor's mounting")
NO_ECHO = Advice("The range sensor has no echo: fly lower, or expect the height to drift")
NO_READING = Advice("The range sensor sees no ground: normal if parked, else check its limits")
TILTED = Advice("Too tilted to use the range: level out, or set the sensors' rotations")
UNIT = Advice("Pressure arrives in {unit} and is converted: make the driver publish Pa")

VIRTUAL_INVALID = Advice("height/range is silent, as the height is invalid: see the state")
VIRTUAL_UNCERTAIN = Advice("height/range is silent, as the height is too uncertain: wait for range")
VIRTUAL_TILTED = Advice("height/range is silent, as the tilt is too great: level out")
VIRTUAL_TOO_HIGH = Advice("height/range is silent above 600 m: MAVLink can't carry more")

NO_CLOCK = Advice("Nothing on /clock: publish it, or set use_sim_time to false")
UNSTAMPED = Advice("Stamps are zero or stuck, so arrival time is used: fix the driver")
CLOCKS = Advice("Topics are on different clocks, aligned by arrival time: use one clock")
STEP = Advice("Stamps stepped and the state was kept: let time sync settle before flying")
STRAY = Advice("A message with a stray stamp was dropped: check the driver's clock")
LOOP = Advice("Time looped, so the estimator restarted: expected only when a bag loops")

MODEL_UNUSABLE = Advice("Cold start, as model_file is unusable ({why}): move it away")
MODEL_UNWRITABLE = Advice("Can't save model_file ({why}): check its folder and the disk")
RECORDING_STOPPED = Advice("Recording stopped ({why}): free some space and restart")
