import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ssl_height_fusion.core.geometry import rotated
from ssl_height_fusion.messages.readings import GRAVITY_MPS2, ImuReader, from_fix, from_scan
from ssl_height_fusion.messages.transforms import Transforms

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("beams", "range_m"),
    [
        ([1.5, 0.05, 1.6, 1.5], 1.5),
        ([-INF, 0.0, NAN, 1.5, INF], 1.5),
        ([0.05, INF], 0.05),
        ([0.0, INF], INF),
        ([-1.0, INF], INF),
        ([0.0, 0.0], 0.0),
        ([NAN, NAN], NAN),
        ([], NAN),
    ],
)
def test_a_scan_gives_its_nearest_beam_inside_the_limits(beams, range_m):
    scan = Fields(ranges=beams, range_min=0.1, range_max=10.0)
    assert from_scan(scan) == pytest.approx((range_m, 0.1, 10.0), nan_ok=True)


def test_an_altitude_without_a_fix_is_absent():
    assert from_fix(Fields(altitude=420.0, status=Fields(status=0))) == (420.0,)
    assert math.isnan(*from_fix(Fields(altitude=0.0, status=Fields(status=-1))))


@pytest.mark.parametrize("mounted_rad", [0.0, 0.5, math.pi])
def test_an_imu_without_orientation_gives_the_vertical_acceleration(mounted_rad):
    reader, rng, errors = ImuReader(), np.random.default_rng(0), []
    for time_s in np.arange(0.0, 20.0, 0.01):
        roll_rad, accel_mps2 = 0.3 * math.sin(3.0 * time_s), math.sin(time_s)
        thrust = np.array([0.0, -math.tan(roll_rad), 1.0]) * (GRAVITY_MPS2 + accel_mps2)
        force = rotated(thrust, (-roll_rad - mounted_rad, 0.0, 0.0)) + rng.normal(0, [2, 2, 0.1])
        turn = 0.9 * math.cos(3.0 * time_s), 0.0, 0.0
        read = reader.read(round(time_s * 1e9), 0.0, 0.0, 0.0, 1.0, -1.0, *turn, *force, 0.0)
        assert math.isnan(read[1])
        errors.append(read[0] - accel_mps2)
    assert abs(np.mean(errors[300:])) < 0.1  # the force's size alone is 0.6 m/s² too high


@pytest.mark.parametrize("force_z", [0.0, 1.0, NAN, INF])
def test_a_force_without_gravity_gives_no_acceleration_and_does_no_lasting_harm(force_z):
    reader = ImuReader()
    assert math.isnan(reader.read(0, *[0.0] * 10, force_z, 0.0)[0])
    for _ in range(3):
        accel_mps2, *_ = reader.read(0, *[0.0] * 5, NAN, *[0.0] * 4, GRAVITY_MPS2 + 1.0, 0.0)
    assert accel_mps2 == pytest.approx(1.0)


def tree(*links):
    transforms = Transforms()
    for parent, child, shift_m, rotation_rad in links:
        turn = dict(zip("xyzw", Rotation.from_euler("xyz", rotation_rad).as_quat(), strict=True))
        shift = Fields(**dict(zip("xyz", shift_m, strict=True)))
        transform = Fields(translation=shift, rotation=Fields(**turn))
        header = Fields(frame_id=parent)
        transforms.add(Fields(header=header, child_frame_id=child, transform=transform))
    return transforms


def test_a_chain_through_a_shared_parent_gives_the_mounting():
    mounting = tree(
        ("footprint", "base_link", (0, 0, 0.3), (0, 0, 0)),
        ("/footprint", "arm", (0.2, 0, 0.3), (0, 0, math.pi / 2)),
        ("arm", "lidar", (0.1, 0, -0.05), (0, math.radians(60), 0)),
    ).mounting("range2", "/lidar")
    assert mounting["range2_position_m"] == (0.2, 0.1, -0.05)
    beam = rotated((0, 0, -1), mounting["range2_rotation_rad"])
    assert beam == pytest.approx((0.0, 0.5, -math.sqrt(0.75)), abs=1e-5)


@pytest.mark.parametrize("rotation_rad", [(math.pi, 0, 0), (0.3, math.pi / 2, 1.0), (1, -1, 2)])
def test_an_imus_rotation_is_its_frames(rotation_rad):
    mounting = tree(("base_link", "imu", (1, 0, 0), rotation_rad)).mounting("imu", "imu")
    for axis in np.eye(3):
        turned = rotated(axis, mounting["imu_rotation_rad"])
        assert turned == pytest.approx(rotated(axis, rotation_rad), abs=1e-5)


def test_frames_that_tell_nothing_give_no_mounting():
    transforms = tree(
        ("base_link", "unturned", (0, 0, -0.1), (0, 0, 0)),
        ("base_link", "broken", (NAN, 0, 0), (0, 1.5, 0)),
        ("hen", "egg", (0, 0, 1), (0, 0, 0)),
        ("egg", "hen", (0, 0, 1), (0, 0, 0)),
    )
    assert transforms.mounting("range", "unturned") == {"range_position_m": (0.0, 0.0, -0.1)}
    assert not any(transforms.mounting("range", frame) for frame in ("broken", "egg", "", "other"))
