"""The states, how they move and what disturbs them: the one model that everything else uses.

range    = HEIGHT + ROUGHNESS + noise
pressure = HEIGHT + OFFSET + GUST + FLUTTER + noise            (scaled to metres of height)
IMU      = CRUISE + SWAY_SPEED + IMU_ERROR + IMU_LEAD * accel  (integrated once, to a speed)
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

STATES = 12
(
    HEIGHT,  # above the ground's mean level
    CRUISE,  # the speed that takes the vehicle to another height
    SWAY,  # the excursions that its height controller takes back
    SWAY_SPEED,
    ROUGHNESS,  # grass, bumps, and range error that lasts from one reading to the next
    FLUTTER,  # barometer error: fast,
    GUST,  # slow,
    OFFSET,  # and lasting
    OFFSET_RATE,
    IMU_ERROR,
    IMU_BIAS,
    IMU_LEAD,  # seconds by which the IMU runs ahead of the range sensor
) = range(STATES)


class Noise(NamedTuple):
    """One standard deviation for each source of error or motion. The defaults are the priors."""

    range_ratio: float = 1.0  # of the white noise that the surface model predicts
    roughness_m: float = 0.03
    pressure_m: float = 0.25  # white, per reading
    flutter_m: float = 0.05
    gust_m: float = 0.18
    drift_m_per_root_s: float = 0.04
    warm_up_mps: float = 0.002
    cruise_mps: float = 0.25
    sway_mps: float = 0.1
    imu_mps_per_root_s: float = 0.04
    imu_bias_mps2_per_root_s: float = 0.005
    imu_ratio: float = 0.04  # of the acceleration that it reports


SOURCES = len(Noise._fields)
(
    BY_RANGE,
    BY_ROUGHNESS,
    BY_PRESSURE,
    BY_FLUTTER,
    BY_GUST,
    BY_DRIFT,
    BY_WARM_UP,
    BY_CRUISE,
    BY_SWAY,
    BY_IMU,
    BY_IMU_BIAS,
    BY_IMU_RATIO,
) = range(SOURCES)

# How far vehicles differ from the priors, as standard deviations of the logarithm.
LOG_SPREAD = np.array(Noise(1.5, 1.7, 2.0, 1.5, 2.0, 1.5, 2.0, 1.6, 1.5, 2.0, 1.5, 1.3))

ROUGHNESS_S = 0.45
FLUTTER_S = 0.2
GUST_S = 6.0
WARM_UP_S = 30.0
CRUISE_S = 1.8
SWAY_RAD_PER_S = 0.9
SWAY_DAMPING = 0.45
WIND_HEIGHT_M = 11.0
GROUND_EFFECT_REACH_M = 0.8
IMU_SPEED_NOISE_MPS = 0.012
_CALM_M2PS2, _ALARM_M2PS2, _ALARM_IMU_RATIO = 0.05**2, 0.3**2, 0.05

_DRIFT = np.zeros((STATES, STATES))
_DRIFT[HEIGHT, [CRUISE, SWAY_SPEED]] = _DRIFT[SWAY, SWAY_SPEED] = 1.0
_DRIFT[OFFSET, OFFSET_RATE] = _DRIFT[IMU_ERROR, IMU_BIAS] = 1.0
_DRIFT[SWAY_SPEED, [SWAY, SWAY_SPEED]] = -(SWAY_RAD_PER_S**2), -2 * SWAY_DAMPING * SWAY_RAD_PER_S
_GAINS = np.zeros((SOURCES, STATES))  # how each source's unit white noise enters
_GAINS[BY_SWAY, SWAY_SPEED] = np.sqrt(4 * SWAY_DAMPING * SWAY_RAD_PER_S)
_GAINS[[BY_DRIFT, BY_IMU, BY_IMU_BIAS], [OFFSET, IMU_ERROR, IMU_BIAS]] = 1.0
for _source, _state, _memory_s in (
    (BY_ROUGHNESS, ROUGHNESS, ROUGHNESS_S),
    (BY_FLUTTER, FLUTTER, FLUTTER_S),
    (BY_GUST, GUST, GUST_S),
    (BY_WARM_UP, OFFSET_RATE, WARM_UP_S),
    (BY_CRUISE, CRUISE, CRUISE_S),
):
    _DRIFT[_state, _state], _GAINS[_source, _state] = -1 / _memory_s, np.sqrt(2 / _memory_s)


def summing(*states: int) -> Floats:
    """The row that adds up these states."""
    row = np.zeros(STATES)
    row[list(states)] = 1.0
    return row


SEES_SPEED = summing(CRUISE, SWAY_SPEED)
SEES_RANGE = summing(HEIGHT, ROUGHNESS)
SEES_PRESSURE = summing(HEIGHT, OFFSET, GUST, FLUTTER)
SEES_IMU = SEES_SPEED + summing(IMU_ERROR)
# Height changes while the pressure stays: the ground has moved, or was misjudged.
NEW_TERRAIN = summing(HEIGHT) - summing(OFFSET)

TICK_S = 0.025
MAX_TICKS = 80


@cache
def discretised(ticks: int) -> tuple[Floats, Floats]:
    """The transition over some ticks, and the covariance that each unit source adds meanwhile."""
    if ticks > 1:
        (first, early), (second, late) = discretised(ticks // 2), discretised(ticks - ticks // 2)
        return second @ first, second @ early @ second.T + late
    # Midpoint rule over sub-steps, so that the covariance has full rank.
    parts = 8
    half = _DRIFT * TICK_S / parts / 2
    half = np.eye(STATES) + half + half @ half / 2 + half @ half @ half / 6
    entered = _GAINS @ half.T
    added = entered[:, :, None] * entered[:, None, :] * TICK_S / parts
    step, transition, covariances = half @ half, np.eye(STATES), np.zeros_like(added)
    for _ in range(parts):
        transition, covariances = step @ transition, step @ covariances @ step.T + added
    return transition, covariances


def spectra(row: Floats, frequencies_hz: Floats) -> Floats:
    """The power that each unit source puts into a sum of states, as frequencies by sources."""
    system = 2j * np.pi * frequencies_hz[:, None, None] * np.eye(STATES) - _DRIFT
    power: Floats = np.abs(row @ np.linalg.inv(system) @ _GAINS.T) ** 2
    return power


def prior_variances(noise: Noise) -> Floats:
    """What is known of each state before any reading."""
    sigmas = np.empty(STATES)
    sigmas[[HEIGHT, OFFSET, IMU_ERROR]] = 10.0
    sigmas[[CRUISE, SWAY, SWAY_SPEED, IMU_BIAS, IMU_LEAD]] = 0.45, 0.1, 0.1, 0.3, 0.055
    sigmas[[ROUGHNESS, FLUTTER]] = noise.roughness_m, noise.flutter_m
    sigmas[[GUST, OFFSET_RATE]] = noise.gust_m, noise.warm_up_mps
    return sigmas**2


def windiness(height_m: float) -> float:
    """The factor on the variance of gusts and flutter: wind grows with height."""
    factor = (
        1.0 + (0.0 if height_m < 0.0 else height_m if height_m < 30.0 else 30.0) / WIND_HEIGHT_M
    )
    return factor * factor


def driving_variances(
    noise: Noise,
    height_m: float,
    speed_mps: float,
    accel_mps2: float,
    agitation: float = 1.0,
    alarm: float = 0.0,
) -> list[float]:
    """Each source's variance in this situation.

    `agitation` is a factor for the size of recent innovations. `alarm` rises past 1 when they
    share a sign: then the vehicle has begun a manoeuvre, or the IMU has gone wrong.
    """
    _, rough, _, flutter, gust, drift, warm_up, cruise, sway, imu, bias, ratio = noise
    wind = windiness(height_m)
    misread_m2ps4 = (
        (ratio * ratio + alarm * _ALARM_IMU_RATIO * _ALARM_IMU_RATIO) * accel_mps2 * accel_mps2
    )
    # The factors, chosen across vehicles, favour bridging an outage over fitting the next reading.
    return [
        0.0,
        2.5 * (1.0 + alarm) * rough * rough,
        0.0,
        wind * flutter * flutter,
        1.4 * wind * gust * gust,
        drift * drift,
        warm_up * warm_up,
        agitation * cruise * cruise
        + 0.4 * speed_mps * speed_mps
        + alarm * _ALARM_M2PS2
        + _CALM_M2PS2,
        1.2 * agitation * sway * sway,
        agitation * (0.5 * imu * imu + misread_m2ps4),
        agitation * (bias * bias + 0.1 * misread_m2ps4),
        0.0,
    ]
