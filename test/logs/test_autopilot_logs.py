import math
import os
import struct

import numpy as np
import pandas as pd
import pytest
from pymavlink.DFReader import DFReader_binary

from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.read import read_flight

RAW = ["ardrone_paper.mat", "px4_aerialist_mission1.ulg"]
RAW += [f"quiver_{number}.BIN" for number in ("083", "088", "096", "130")]
LETTERS = str.maketrans({"C": "H", "c": "h", "N": "16s"})
ULOG_TYPES = {"Q": "uint64_t", "f": "float", "b": "int8_t"}


def dataflash(path, *types):
    """Each type is a name, ArduPilot's format letters, the column names and the rows."""
    data = b""
    for number, (name, letters, columns, rows) in enumerate(types, 1):
        layout = struct.Struct("<" + letters.translate(LETTERS))
        texts = (each.encode() for each in (name, letters, columns))
        data += b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, layout.size + 3, *texts)
        data += b"".join(b"\xa3\x95" + bytes([number]) + layout.pack(*row) for row in rows)
    path.write_bytes(data)
    return path


def ulog(path, *topics, **settings):
    """Each topic is a name, struct's format letters, the field names and its instances' rows."""

    def message(kind, payload):
        return struct.pack("<Hc", len(payload), kind) + payload

    formats, data, number = b"", b"", 0
    for name, letters, fields, instances in topics:
        typed = "".join(
            f"{ULOG_TYPES[a]} {b};" for a, b in zip(letters, fields.split(), strict=True)
        )
        formats += message(b"F", f"{name}:{typed}".encode())
        for instance, rows in enumerate(instances):
            data += message(
                b"A", struct.pack("<BH", instance, number := number + 1) + name.encode()
            )
            data += b"".join(
                message(b"D", struct.pack("<H" + letters, number, *row)) for row in rows
            )
    for name, value in settings.items():
        key = f"float {name}".encode()
        formats += message(b"P", bytes([len(key)]) + key + struct.pack("<f", value))
    path.write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + formats + data)
    return path


@pytest.mark.parametrize("name", RAW)
def test_a_raw_log_gives_the_heights_of_its_csv_twin(flights, name):
    path = flights / "raw" / name
    both = read_flight(path), read_flight(flights / "csv" / f"{path.stem}.csv")
    start_s, twin_start_s = (each.rows.dropna(subset="range_m")["time_s"].iloc[0] for each in both)
    raw, twin = (replay(each, both[0].parameters) for each in both)
    heights_m = np.interp(twin["time_s"] - twin_start_s, raw["time_s"] - start_s, raw["height_m"])
    assert np.median(np.abs(heights_m - twin["height_m"])) < 0.05
    for column in both[1].rows.columns[1:]:
        assert both[0].rows[column].median() == pytest.approx(
            both[1].rows[column].median(), abs=0.01
        )


@pytest.mark.parametrize("name", ["px4_aerialist_mission1.ulg", "quiver_088.BIN"])
def test_a_cut_off_log_gives_its_start_and_says_how_much(flights, tmp_path, capfd, name):
    data = (flights / "raw" / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) // 2] + bytes(4096))
    whole, half = read_flight(flights / "raw" / name), read_flight(tmp_path / name)
    ranges_m = half.rows["range_m"].dropna().tolist()
    assert 0.3 < len(ranges_m) / whole.rows["range_m"].count() < 0.6
    assert ranges_m == whole.rows["range_m"].dropna().tolist()[: len(ranges_m)]
    assert f"cut off or damaged: {len(half.rows)} rows over" in half.warnings[-1]
    assert capfd.readouterr() == ("", "")


def test_ardupilots_downward_instance_is_read_with_its_status(tmp_path):
    readings = [(150, 4), (30, 2), (900, 3), (150, 1), (0, 2), (50, 4), (150, 5), (80, 2)]
    down = [(n * 10**6, 1, cm, status, 25) for n, (cm, status) in enumerate(readings)]
    forward = [(n * 10**5, 0, 700, 4, 0) for n in range(20)]
    path = dataflash(
        tmp_path / "a.BIN",
        ("RFND", "QBCBB", "TimeUS,Instance,Dist,Stat,Orient", forward + down),
        ("BARO", "QBf", "TimeUS,I,Press", [(0, 1, 90000), (0, 0, 100000)]),
        ("ATT", "Qcc", "TimeUS,Roll,Pitch", [(0, 0, 3000)]),
        ("IMU", "QBfff", "TimeUS,I,AccX,AccY,AccZ", [(0, 0, 4.9033, 0, -8.4928)]),
    )
    flight = read_flight(path)
    assert flight.rows["range_m"].tolist() == [1.5, 0.3, math.inf, -1, 0, 0.5, -1, -math.inf]
    at_rest_nose_up = {"pressure_pa": 1e5, "range_min_m": 0.5, "accel_z_mps2": 0, "up_x": 0.5}
    assert flight.rows.loc[0, list(at_rest_nose_up)].to_dict() == pytest.approx(
        at_rest_nose_up, abs=1e-3
    )
    assert not flight.warnings
    assert read_flight(path, ReadOptions({"pressure": "BARO.1"})).rows["pressure_pa"][0] == 90000


def test_an_old_ardupilot_log_is_read(tmp_path):
    path = dataflash(
        tmp_path / "a.bin",
        ("RFND", "QCC", "TimeUS,Dist1,Dist2", [(10**6, 150, 0), (2 * 10**6, 175, 0)]),
        ("BARO", "If", "TimeMS,Press", [(1000, 100000), (2000, 99999)]),
    )
    assert read_flight(path).rows.to_numpy().tolist() == [[1, 1.5, 100000], [2, 1.75, 99999]]


def test_px4s_downward_sensor_is_read_with_its_quality_and_hectopascals(tmp_path):
    fields = "timestamp current_distance min_distance max_distance orientation signal_quality"
    forward = [(n * 10**5, 7.0, 0.25, 8.0, 0, 100) for n in range(1, 9)]
    down = [(n * 10**6, 1.5, 0.25, 8.0, 25, quality) for n, quality in enumerate((-1, 0, 90), 1)]
    barometer = ("sensor_baro", "Qf", "timestamp pressure", [[(10**6, 1000.5)]])
    path = ulog(
        tmp_path / "a.ulg", ("distance_sensor", "Qfffbb", fields, [forward, down]), barometer
    )
    flight = read_flight(path)
    assert flight.rows["range_m"].tolist() == [1.5, 0.0, 1.5]
    assert flight.rows["pressure_pa"][0] == 100050.0
    (warning,) = flight.warnings
    assert warning.startswith("1 ranges that PX4 marked with signal quality 0 are dropped")
    with pytest.raises(HeightFusionError, match="no downward distance_sensor"):
        read_flight(ulog(path, ("distance_sensor", "Qfffbb", fields, [[]]), barometer))


@pytest.mark.parametrize(
    "suffix", [".ulg", ".BIN", ".log", ".mat", ".bag", ".mcap", ".db3", ".zstd", ".xlsx"]
)
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"something else entirely\n" * 20)
    with pytest.raises(HeightFusionError, match=f"a{suffix}: "):
        read_flight(path)


BAROMETER = ("BARO", "Qf", "TimeUS,Press", [(n * 10**5, 100000 + n % 3) for n in range(100)])


def settings(**values):
    rows = [(0, name.encode(), value) for name, value in values.items()]
    return "PARM", "QNf", "TimeUS,Name,Value", rows


def range_finders(*rows):
    return "RFND", "QBCB", "TimeUS,Instance,Dist,Stat", rows


def held(flight, column):
    return flight.rows.dropna(subset=column).set_index("time_s")[column]


def test_a_lost_echo_that_ardupilot_calls_too_low_does_not_put_us_on_the_ground(tmp_path):
    readings = [(n * 10**5, 0, *((1000 + n % 3, 4) if n < 50 else (0, 2))) for n in range(100)]
    path = dataflash(tmp_path / "a.BIN", range_finders(*readings), BAROMETER)
    last = replay(read_flight(path)).iloc[-1]
    assert last["height_m"] > 5 and abs(last["height_m"] - 10) < 3 * last["variance_m2"] ** 0.5


@pytest.mark.parametrize("use", [{}, {"imu": "none"}])
def test_a_log_without_rfnd_gives_ctuns_altitude_corrected_for_tilt_only_once(tmp_path, use):
    controller = [(n * 10**5, 200 + n % 3, n % 2) for n in range(1, 100)]
    path = dataflash(
        tmp_path / "a.BIN",
        ("CTUN", "Qcc", "TimeUS,SAlt,BAlt", controller),
        ("ATT", "Qcc", "TimeUS,Roll,Pitch", [(n * 10**5, 3000, 0) for n in range(100)]),
    )
    flight = read_flight(path, ReadOptions(use))
    assert flight.rows["pressure_pa"].max() == 101325.0
    assert replay(flight)["height_m"].iloc[-1] == pytest.approx(2.01, abs=0.03)


def test_mission_planners_text_export_reads_as_the_binary_log(flights, tmp_path):
    binary, lines = flights / "raw" / "quiver_088.BIN", []
    with DFReader_binary(str(binary)) as reader:
        kinds = "FMT PARM RFND BARO ATT IMU GPS EV ARM MODE MSG XKF1 XKF5 CTUN"
        while message := reader.recv_match(type=kinds.split()):
            cells = (getattr(message, name) for name in message.get_fieldnames())
            lines.append(", ".join([message.get_type(), *map(str, cells)]))
    (text := tmp_path / "a.log").write_text("\r\n".join(lines) + "\r\nRFND, 12")
    ours, theirs = read_flight(text), read_flight(binary)
    pd.testing.assert_frame_equal(ours.rows, theirs.rows, atol=1e-6)
    assert not ours.warnings


@pytest.mark.parametrize("name", RAW[2:])
def test_a_healthy_ardupilot_log_has_no_warning_and_every_input(flights, name):
    flight = read_flight(flights / "raw" / name)
    assert not flight.warnings
    for column, ends in (("landed", [1, 1]), ("armed", [1, 0])):
        assert held(flight, column).iloc[[0, -1]].tolist() == ends
    assert flight.rows["landed"].mean() < 0.5
    assert set(held(flight, "flight_mode")) <= {
        "STABILIZE",
        "ALT_HOLD",
        "POSHOLD",
        "AUTO",
        "LAND",
    }
    both = flight.rows.ffill().query("landed == 0 and 1 < range_m < 20")
    assert both["peer_altitude_m"].corr(both["range_m"]) > 0.9
    assert flight.rows["outside_altitude_m"].count() > 100


def test_damage_in_the_middle_of_an_ardupilot_log_is_said(flights, tmp_path):
    data = bytearray((flights / "raw" / "quiver_088.BIN").read_bytes())
    data[10**6 : 10**6 + 4096] = bytes(4096)
    (tmp_path / "a.BIN").write_bytes(data)
    assert "damaged" in read_flight(tmp_path / "a.BIN").warnings[0]


def test_each_of_ardupilots_range_finders_has_its_own_limits_and_mounting(tmp_path):
    readings = [(n * 10**5, sensor, 100 + sensor, 4) for n in range(30) for sensor in (0, 1)]
    stored = settings(RNGFND1_MAX_CM=400, RNGFND2_MAX=40, RNGFND2_POS_Y=0.25, RNGFND2_POS_Z=0.5)
    path = dataflash(tmp_path / "a.BIN", stored, range_finders(*readings), BAROMETER)
    flight, columns = read_flight(path), ["range_m", "range_max_m", "range2_m", "range2_max_m"]
    assert flight.rows.loc[0, columns].tolist() == pytest.approx([1.0, 4.0, 1.01, 40.0])
    assert flight.parameters == {"range2_position_m": (0.0, -0.25, -0.5)}
    second = read_flight(path, ReadOptions({"range": "RFND.1"}))
    assert "range2_m" not in second.rows
    assert second.parameters == {"range_position_m": (0.0, -0.25, -0.5)}
    with pytest.raises(HeightFusionError, match="leave out --use truth"):
        read_flight(path, ReadOptions({"truth": "GPS.0"}))


@pytest.mark.parametrize(
    ("values", "altitudes_m"),
    [({}, [1, 5]), ({"EK3_RNG_USE_HGT": 20, "RNGFND1_MAX": 10}, [5]), ({"EK3_SRC1_POSZ": 2}, [])],
)
def test_ardupilots_altitude_is_a_peer_only_where_it_ignores_the_range(
    tmp_path, values, altitudes_m
):
    filters = ("XKF1", "Qf", "TimeUS,PD", [(10**6, -1), (2 * 10**6, -5)])
    ranges = range_finders((10**6, 0, 100, 4), (2 * 10**6, 0, 500, 4))
    rows = read_flight(
        dataflash(tmp_path / "a.BIN", settings(**values), filters, ranges, BAROMETER)
    ).rows
    assert rows.filter(["peer_altitude_m"]).stack().dropna().tolist() == altitudes_m


def test_a_real_px4_log_gives_every_input_and_the_mounting(flights):
    flight = read_flight(flights / "raw" / "px4_aerialist_mission1.ulg")
    assert flight.parameters == {"range_position_m": (0.055, 0.01, -0.065)}
    assert held(flight, "outside_altitude_m").iloc[0] == 444.582
    assert held(flight, "landed").iloc[[0, 20, -1]].tolist() == [1, 0, 1]
    assert held(flight, "landed").index[0] == held(flight, "range_m").index[0]
    assert held(flight, "armed").iloc[0] == 1 and "Mission" in set(flight.rows["flight_mode"])
    assert not {"range2_m", "peer_altitude_m"} & set(flight.rows)  # an echo; range aiding is on


def test_px4_without_range_aiding_is_a_peer_and_its_pitched_sensor_is_corrected(tmp_path):
    times_us = range(10**5, 5 * 10**6, 10**5)
    ranges = [(at, 2.0 + at % 3 / 100, 0.2, 8.0) for at in times_us]
    path = ulog(
        tmp_path / "a.ulg",
        (
            "distance_sensor",
            "Qfff",
            "timestamp current_distance min_distance max_distance",
            [ranges],
        ),
        ("sensor_baro", "Qf", "timestamp pressure", [[(at, 1000.5) for at in times_us]]),
        ("vehicle_local_position", "Qfb", "timestamp z z_valid", [[(1, -9, 0), (2, -3, 1)]]),
        EKF2_RNG_CTRL=0,
        EKF2_RNG_PITCH=0.5,
    )
    flight = read_flight(path)
    assert held(flight, "peer_altitude_m").tolist() == [3.0]
    assert replay(flight)["height_m"].iloc[-1] == pytest.approx(2.01 * math.cos(0.5), abs=0.03)


@pytest.mark.parametrize("name", ["px4_aerialist_mission1.ulg", "quiver_088.BIN"])
def test_padding_is_stepped_over_up_to_the_size_limit(flights, tmp_path, name):
    with (path := tmp_path / name).open("wb") as file:
        file.write((flights / "raw" / name).read_bytes())
        file.truncate(2 * 10**8)
    pd.testing.assert_frame_equal(read_flight(path).rows, read_flight(flights / "raw" / name).rows)
    os.truncate(path, 4 * 10**9)
    with pytest.raises(HeightFusionError, match="GB is over the limit of 2 GB"):
        read_flight(path)
