import math
import struct

import numpy as np
import pytest

from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.read import read_flight

RAW = ["ardrone_paper.mat", "px4_aerialist_mission1.ulg"]
RAW += [f"quiver_{number}.BIN" for number in ("083", "088", "096", "130")]
ULOG_TYPES = {"Q": "uint64_t", "f": "float", "b": "int8_t"}


def dataflash(path, *types):
    """Each type is a name, ArduPilot's format letters, the column names and the rows."""
    data = b""
    for number, (name, letters, columns, rows) in enumerate(types, 1):
        layout = struct.Struct("<" + letters.replace("C", "H").replace("c", "h"))
        texts = (each.encode() for each in (name, letters, columns))
        data += b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", number, layout.size + 3, *texts)
        data += b"".join(b"\xa3\x95" + bytes([number]) + layout.pack(*row) for row in rows)
    path.write_bytes(data)
    return path


def ulog(path, *topics):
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
    path.write_bytes(b"ULog\x01\x12\x35\x01" + bytes(8) + formats + data)
    return path


@pytest.mark.parametrize("name", RAW)
def test_a_raw_log_gives_the_heights_of_its_csv_twin(flights, name):
    path = flights / "raw" / name
    both = read_flight(path), read_flight(flights / "csv" / f"{path.stem}.csv")
    start_s, twin_start_s = (each.rows.dropna(subset="range_m")["time_s"].iloc[0] for each in both)
    raw, twin = map(replay, both)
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
    readings = [(150, 4), (30, 2), (900, 3), (150, 1), (0, 2), (50, 4)]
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
    assert flight.rows["range_m"].tolist() == [1.5, 0.3, math.inf, 0.0, -math.inf, 0.5]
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
    assert not flight.warnings
    with pytest.raises(HeightFusionError, match="no downward distance_sensor"):
        read_flight(ulog(path, ("distance_sensor", "Qfffbb", fields, [[]]), barometer))


@pytest.mark.parametrize(
    "suffix", [".ulg", ".BIN", ".mat", ".bag", ".mcap", ".db3", ".zstd", ".xlsx"]
)
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"something else entirely\n" * 20)
    with pytest.raises(HeightFusionError, match=f"a{suffix}: "):
        read_flight(path)
