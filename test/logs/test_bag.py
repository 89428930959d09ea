import shutil
import sqlite3
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from ssl_height_fusion.analysis.evaluation import evaluate
from ssl_height_fusion.analysis.evaluation.summary import summarise
from ssl_height_fusion.analysis.replay import replay
from ssl_height_fusion.analysis.simulator import Barometer, Imu, RangeSensor, Simulation
from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.logs.write import save_flight

RANGE, PRESSURE = "sensor_msgs/msg/Range", "sensor_msgs/msg/FluidPressure"
POSE, IMU = "geometry_msgs/msg/PoseStamped", "sensor_msgs/msg/Imu"
JAZZY, HUMBLE = get_typestore(Stores.ROS2_JAZZY), get_typestore(Stores.ROS2_HUMBLE)
SQLITE, MCAP = rosbag2.StoragePlugin.SQLITE3, rosbag2.StoragePlugin.MCAP
START_S, COUNT = 1_700_000_000, 400
TIMES_S = START_S + np.arange(COUNT) / 20
RANGES_M = 1 + np.arange(COUNT) / 128


def blank(store, kind):
    values = []
    for _, (node, detail) in store.fielddefs[kind][1]:
        if node.name == "NAME":
            values.append(blank(store, detail))
        elif node.name == "BASE":
            values.append("" if detail[0] == "string" else 0)
        else:
            base = detail[0][1]
            size = detail[1] if node.name == "ARRAY" else 0
            values.append([] if isinstance(base, str) else np.zeros(size, base[0]))
    return store.types[kind](*values)


def topic(name, kind, fields, store=JAZZY, stamp=lambda time_s: time_s, times_s=TIMES_S):
    """A message for each time, with each dotted field taken from its array or constant."""
    for number, time_s in enumerate(times_s):
        message = blank(store, kind)
        sec, nanosec = divmod(round(stamp(time_s) * 1000) * 10**6, 10**9)
        for path, value in {
            "header.stamp.sec": sec,
            "header.stamp.nanosec": nanosec,
            **fields,
        }.items():
            *parents, leaf = path.split(".")
            target = message
            for parent in parents:
                target = getattr(target, parent)
            per_message = isinstance(value, np.ndarray) and len(value) == len(times_s)
            setattr(target, leaf, value[number].item() if per_message else value)
        yield round(time_s * 1000) * 10**6 + 3_000_000, name, kind, message


def sensors(store=JAZZY, **details):
    return [
        *topic("/sonar", RANGE, {"range": RANGES_M, "max_range": 8.0}, store, **details),
        *topic("/baro", PRESSURE, {"fluid_pressure": 101325 - 12 * RANGES_M}, store),
    ]


def record(path, messages, store=JAZZY, plugin=SQLITE, compression=None):
    if path.suffix == ".bag":
        writer, serialise = rosbag1.Writer(path), store.serialize_ros1
        writer.chunk_threshold = 4000
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        serialise = store.serialize_cdr
        if compression:
            mode = rosbag2.CompressionMode[compression]
            writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {
            name: writer.add_connection(name, kind, typestore=store)
            for name, kind in sorted({each[1:3] for each in messages})
        }
        for arrival_ns, name, kind, message in sorted(messages, key=lambda each: each[0]):
            writer.write(connections[name], arrival_ns, serialise(message, kind))
    return path


def assert_sensors(flight, count=COUNT):
    ranges = flight.rows.dropna(subset="range_m")
    np.testing.assert_allclose(ranges["time_s"], TIMES_S[:count], rtol=0, atol=0.004)
    np.testing.assert_allclose(ranges["range_m"], RANGES_M[:count], atol=1e-3)
    pressures = flight.rows["pressure_pa"].dropna()
    np.testing.assert_allclose(pressures, (101325 - 12 * RANGES_M)[: len(pressures)], atol=1)
    assert abs(len(pressures) - count) <= 1


@pytest.fixture(scope="module")
def noetic():
    return get_typestore(Stores.ROS1_NOETIC)


@pytest.mark.parametrize("store", [JAZZY, HUMBLE], ids=["jazzy", "humble"])
@pytest.mark.parametrize(
    ("plugin", "compression"),
    [
        (SQLITE, None),
        (SQLITE, "FILE"),
        (SQLITE, "MESSAGE"),
        (MCAP, None),
        (MCAP, "STORAGE"),
        (MCAP, "FILE"),
    ],
)
def test_every_storage_reads_the_same_as_a_folder_or_a_bare_file(
    tmp_path, store, plugin, compression
):
    bag = record(tmp_path / "a", sensors(store), store, plugin, compression).rename(
        tmp_path / "b #1?"
    )
    for path in (bag, bag / "metadata.yaml", next(bag.glob("a.*"))):
        flight = read_flight(path)
        assert_sensors(flight)
        assert flight.sources == {"range": "/sonar", "pressure": "/baro"}
        assert not flight.warnings


@pytest.mark.parametrize("compression", [None, "BZ2", "LZ4"])
def test_a_ros_1_bag_is_read_whole_or_cut_off(tmp_path, noetic, compression):
    bag = record(tmp_path / "a.bag", sensors(noetic), noetic, compression=compression)
    assert_sensors(read_flight(bag))
    assert not read_flight(bag).warnings
    bag.write_bytes(bag.read_bytes()[: bag.stat().st_size * 2 // 3])
    flight = read_flight(bag)
    count = flight.rows["range_m"].count()
    assert 100 < count < COUNT
    assert_sensors(flight, count)
    assert "cut off" in flight.warnings[0]


@pytest.mark.parametrize("filler", [b"", b"\0" * 5000], ids=["short", "zero-filled"])
@pytest.mark.parametrize("plugin", [SQLITE, MCAP])
def test_a_power_loss_gives_what_can_be_read_and_says_how_much(tmp_path, plugin, filler):
    bag = record(tmp_path / "a", sensors(), plugin=plugin)
    (bag / "metadata.yaml").unlink()
    file = next(bag.iterdir())
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 2 // 3 // 4096 * 4096] + filler)
    flight = read_flight(bag)
    count = flight.rows["range_m"].count()
    assert 100 < count < COUNT
    assert_sensors(flight, count)
    assert f"{len(flight.rows)} rows over" in flight.warnings[-1]


def test_messages_still_in_the_write_ahead_log_are_read(tmp_path):
    bag = record(tmp_path / "a", sensors())
    db = sqlite3.connect(bag / "a.db3", isolation_level=None)
    late = db.execute("SELECT * FROM messages WHERE id > 400").fetchall()
    db.executescript("DELETE FROM messages WHERE id > 400; PRAGMA journal_mode = WAL; BEGIN")
    db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", late).execute("COMMIT")
    unclosed = shutil.copytree(bag, tmp_path / "unclosed")
    db.close()
    assert_sensors(read_flight(unclosed))


def test_a_split_bag_is_joined_and_a_missing_part_is_named(tmp_path):
    messages = sorted(sensors(), key=lambda each: each[0])
    bag = record(tmp_path / "a_9", messages[:COUNT])
    second = record(tmp_path / "a_10", messages[COUNT:]) / "a_10.db3"
    metadata = bag / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("  - a_9.db3", "  - a_9.db3\n  - a_10.db3"))
    assert "missing: a_10.db3" in read_flight(bag).warnings[0]
    shutil.move(second, bag)
    assert_sensors(read_flight(bag))


@pytest.mark.parametrize("plugin", [SQLITE, MCAP])
def test_images_are_not_kept(tmp_path, plugin):
    pixels = {"data": np.zeros(400_000, np.uint8)}
    images = topic("/camera", "sensor_msgs/msg/Image", pixels, times_s=TIMES_S[::4])
    bag = record(tmp_path / "a", [*sensors(), *images], plugin=plugin)
    assert_sensors(read_flight(bag))
    tracemalloc.start()
    read_flight(bag)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 5_000_000  # a chunk or two, of 40 MB


def test_several_ranges_are_named_with_the_option_that_picks_one(tmp_path):
    bag = record(tmp_path / "a", [*sensors(), *topic("/front", RANGE, {"range": 3.0})])
    with pytest.raises(HeightFusionError, match=r"/front, /sonar.*--use range=/front"):
        read_flight(bag)
    with pytest.raises(HeightFusionError, match="no range samples in /down: use one of /front"):
        read_flight(bag, ReadOptions({"range": "/down"}))
    assert_sensors(read_flight(bag, ReadOptions({"range": "sonar"})))
    assert_sensors(both := read_flight(bag, ReadOptions({"range2": "/front"})))
    assert set(both.rows["range2_m"]) == {3.0}


def test_a_bag_without_a_sensor_names_its_topics(tmp_path):
    bag = record(tmp_path / "a", sensors()[:COUNT])
    with pytest.raises(HeightFusionError, match=r"no sensor_msgs/msg/FluidPressure.* among /sonar"):
        read_flight(bag)
    assert read_flight(bag, ReadOptions({"pressure": "none"})).rows["range_m"].count() == COUNT


def test_a_mavros_bag_needs_no_options(tmp_path):
    level = {"orientation.w": 1.0, "linear_acceleration.z": 10.80665}
    messages = [
        *sensors(),
        *topic("/mavros/imu/diff_pressure", PRESSURE, {}),
        *topic("/mavros/imu/data", IMU, level),
        *topic("/mavros/imu/data_raw", IMU, {"orientation_covariance": -np.ones(9)}),
        *topic("/mavros/local_position/pose", POSE, {"pose.position.z": 7.0}),
        *topic("/mavros/setpoint_position/local", POSE, {}),
        *topic("/replay/height/range", RANGE, {}),
    ]
    flight = read_flight(record(tmp_path / "a", messages))
    assert_sensors(flight)
    assert flight.rows["accel_z_mps2"].mean() == pytest.approx(1.0)
    assert set(flight.rows["peer_height_m"]) == {7.0}
    assert "truth_m" not in flight.rows


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        (POSE, "pose.position.z"),
        ("nav_msgs/msg/Odometry", "pose.pose.position.z"),
        ("geometry_msgs/msg/TransformStamped", "transform.translation.z"),
    ],
)
def test_truth_is_found_by_type(tmp_path, kind, field):
    bag = record(tmp_path / "a", [*sensors(), *topic("/drone", kind, {field: RANGES_M})])
    np.testing.assert_allclose(read_flight(bag).rows["truth_m"], RANGES_M)


def test_doubtful_truth_waits_for_the_option_which_may_name_a_frame(tmp_path):
    fields = {"transform.translation.z": RANGES_M, "child_frame_id": "quad"}
    tree = JAZZY.types["tf2_msgs/msg/TFMessage"]
    messages = [*sensors(), *topic("/a", POSE, {}), *topic("/b", POSE, {})] + [
        (arrival_ns, "/tf", tree.__msgtype__, tree([each]))
        for arrival_ns, _, _, each in topic("", "geometry_msgs/msg/TransformStamped", fields)
    ]
    bag = record(tmp_path / "a", messages)
    assert "truth_m" not in (flight := read_flight(bag)).rows
    assert "/a, /b" in flight.warnings[0] and "--use truth=" in flight.warnings[0]
    np.testing.assert_allclose(
        read_flight(bag, ReadOptions({"truth": "/tf:quad"})).rows["truth_m"], RANGES_M
    )


@pytest.mark.parametrize(
    "stamp",
    [
        lambda time_s: 0,
        lambda time_s: time_s + 5000 * (time_s == TIMES_S[7]),
        lambda time_s: time_s - START_S * (time_s < TIMES_S[50]),
    ],
    ids=["zero", "stray", "time sync"],
)
def test_unusable_stamps_give_way_to_arrival_times(tmp_path, stamp):
    flight = read_flight(record(tmp_path / "a", sensors(stamp=stamp)))
    assert_sensors(flight)
    assert "stamps on /sonar" in flight.warnings[0]


def test_topics_on_different_clocks_are_put_on_one(tmp_path):
    flight = read_flight(record(tmp_path / "a", sensors(stamp=lambda time_s: time_s - START_S + 9)))
    assert flight.rows["time_s"].agg(["min", "max"]).tolist() == pytest.approx([9, 28.95], abs=0.01)


def test_a_slow_simulations_stamps_are_kept(tmp_path):
    slowed = [(3 * arrival_ns - 2 * START_S * 10**9, *rest) for arrival_ns, *rest in sensors()]
    flight = read_flight(record(tmp_path / "a", slowed))
    assert_sensors(flight)
    assert not flight.warnings


def test_ardrone_navdata_gives_the_raw_sonar_or_else_says_that_it_cannot(tmp_path):
    store, kind = get_typestore(Stores.ROS1_NOETIC), "ardrone_autonomy/msg/"
    store.register(
        get_types_from_msg(
            "Header header\nint32 pressure\nint32 altd\nuint32[] tags", kind + "Navdata"
        )
        | get_types_from_msg("Header header\nint32 altitude_raw", kind + "navdata_altitude")
    )
    fields = {"pressure": (101325 - 12 * RANGES_M).astype(int), "altd": 700}
    navdata = list(topic("/ardrone/navdata", kind + "Navdata", fields, store))
    sonar = {"altitude_raw": (1000 * RANGES_M).astype(int)}
    raw = topic("/ardrone/navdata_altitude", kind + "navdata_altitude", sonar, store)
    flight = read_flight(record(tmp_path / "both.bag", [*navdata, *raw], store))
    assert_sensors(flight)
    assert flight.rows["peer_height_m"].mean() == pytest.approx(0.7)
    flight = read_flight(record(tmp_path / "fused.bag", navdata, store))
    assert flight.rows["range_m"].mean() == pytest.approx(0.7)
    assert "already fused" in flight.warnings[0]


@pytest.mark.parametrize("name", ["folder", "one.mcap", "one.db3"])
def test_a_written_flight_reads_back_here_and_in_rosbags(tmp_path, name):
    flight = Simulation(RangeSensor(), Barometer(), Imu()).take_off().hover(1).flight()
    flight = replace(flight, rows=flight.rows.assign(tilt_rad=0.5, up_x=0.0, up_y=np.sin(0.5)))
    save_flight(flight, tmp_path / name)
    copy = read_flight(tmp_path / name)
    assert copy.simulated and not copy.warnings
    for column in ("range_m", "pressure_pa", "truth_m", "accel_z_mps2", "tilt_rad", "up_x", "up_y"):
        ours, theirs = (
            each.rows[["time_s", column]].dropna().to_numpy() for each in (flight, copy)
        )
        pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), atol=1e-6)
    with AnyReader([tmp_path / name]) as reader:
        kinds = [
            reader.deserialize(data, it.msgtype).__msgtype__ for it, _, data in reader.messages()
        ]
    assert kinds.count(RANGE) == flight.rows["range_m"].count()


@pytest.mark.parametrize("tilted_s", [0.0, 1.0])
def test_a_tilt_that_the_log_lacks_is_not_written_as_level_or_kept_for_ever(tmp_path, tilted_s):
    flight = Simulation(imu=Imu(), start_m=2.0).hover(5).flight()
    rows = flight.rows.assign(tilt_rad=np.where(flight.rows["time_s"] < tilted_s, 3.0, np.nan))
    z_down = {"imu_rotation_rad": (np.pi, 0.0, 0.0)}
    save_flight(replace(flight, rows=rows, parameters=z_down), tmp_path / "a.mcap")
    copy = read_flight(tmp_path / "a.mcap")
    assert not copy.rows.query("time_s >= 2 * @tilted_s").filter(["tilt_rad"]).count().any()
    np.testing.assert_allclose(copy.rows["accel_z_mps2"], rows["accel_z_mps2"], atol=1e-9)
    assert "tilted" not in set(replay(copy)["range_verdict"]) and not copy.warnings


@pytest.mark.parametrize("name", ["a.db3", "a.mcap", "a.bag"])
def test_a_healthy_file_is_read_by_rosbags(tmp_path, monkeypatch, noetic, name):
    store = noetic if name == "a.bag" else JAZZY
    plugin = MCAP if name == "a.mcap" else SQLITE
    bag = record(tmp_path / name, sensors(store), store, plugin)
    monkeypatch.delattr("ssl_height_fusion.logs.bag.storage.Salvage")
    assert_sensors(read_flight(bag))


@pytest.mark.parametrize("frame", ["", "a", "abc", "sonar", "base_link", "a_longer_name"])
def test_the_fields_are_found_after_a_frame_name_of_any_length(tmp_path, frame):
    named = {"header.frame_id": frame}
    tilted = {
        "orientation.x": np.sin(0.1),
        "orientation.w": np.cos(0.1),
        "linear_acceleration.z": 5,
    }
    messages = [
        *topic("/sonar", RANGE, named | {"range": RANGES_M, "min_range": 0.5, "max_range": 8.0}),
        *topic("/baro", PRESSURE, named | {"fluid_pressure": 101325 - 12 * RANGES_M}),
        *topic("/imu", IMU, named | tilted),
        *topic("/mocap", POSE, named | {"pose.position.z": 7.0}),
    ]
    assert_sensors(flight := read_flight(record(tmp_path / "a", messages)))
    expected = {"range_min_m": 0.5, "range_max_m": 8, "tilt_rad": 0.2, "truth_m": 7}
    expected["accel_z_mps2"] = 5 * np.cos(0.2) - 9.80665
    assert flight.rows.loc[0, list(expected)].to_dict() == pytest.approx(expected)


def test_mavros_gives_the_raw_fix_the_land_detector_the_mode_and_a_raw_imu(tmp_path):
    store, kind, fix = (
        get_typestore(Stores.ROS2_JAZZY),
        "mavros_msgs/msg/",
        "sensor_msgs/msg/NavSatFix",
    )
    flags = "".join(f"bool {name}\n" for name in ("connected", "armed", "guided", "manual_input"))
    header = "std_msgs/Header header\n"
    store.register(
        get_types_from_msg(f"{header}{flags}string mode\nuint8 system_status", kind + "State")
        | get_types_from_msg(
            f"{header}uint8 vtol_state\nuint8 landed_state", kind + "ExtendedState"
        )
    )
    raw = {"orientation_covariance": -np.ones(9), "linear_acceleration.z": 10.80665}
    states = {"landed_state": np.where(TIMES_S < START_S + 5, 1, 2)}
    messages = [
        *sensors(),
        *topic("/mavros/imu/data_raw", IMU, raw),
        *topic("/mavros/global_position/global", fix, {"altitude": 1.0}),
        *topic("/mavros/global_position/raw/fix", fix, {"altitude": 440.0}),
        *topic("/mavros/extended_state", kind + "ExtendedState", states, store),
        *topic("/mavros/state", kind + "State", {"armed": True, "mode": "POSCTL"}, store),
    ]
    flight = read_flight(record(tmp_path / "a", messages, store))
    expected = {"outside_altitude_m": 440, "armed": 1, "flight_mode": "POSCTL", "accel_z_mps2": 1}
    assert flight.rows.loc[0, list(expected)].to_dict() == pytest.approx(expected)
    assert flight.rows["landed"].tolist() == [1] * 100 + [0] * 300
    assert not flight.warnings


def test_evaluates_launch_line_goes_by_each_topics_type(tmp_path):
    scan = {"ranges": np.float32([2.0]), "range_max": 8.0}
    attitude = {"orientation.w": 1.0, "linear_acceleration_covariance": -np.ones(9)}
    messages = [
        *topic("/lidar", "sensor_msgs/msg/LaserScan", scan),
        *topic("/baro", PRESSURE, {"fluid_pressure": 101325 + RANGES_M % 0.02}),
        *topic("/vio", "nav_msgs/msg/Odometry", {"pose.pose.position.z": 2.0}),
        *topic("/attitude", IMU, attitude),
    ]
    options = ReadOptions({"range": "/lidar", "outside_altitude": "/vio"})
    launch = summarise(evaluate(read_flight(record(tmp_path / "a", messages), options)))["launch"]
    assert " scan:=/lidar visual_odometry:=/vio pressure:=/baro imu:=/attitude " in launch


def test_the_mounting_comes_from_a_chain_of_static_transforms(tmp_path):
    def link(parent, child, z_m, pitch_rad):
        fields = {
            "header.frame_id": parent,
            "child_frame_id": child,
            "transform.translation.z": z_m,
        }
        fields |= {"transform.rotation.y": np.sin(pitch_rad / 2)}
        fields |= {"transform.rotation.w": np.cos(pitch_rad / 2)}
        return next(topic("", "geometry_msgs/msg/TransformStamped", fields))[-1]

    tree = JAZZY.types["tf2_msgs/msg/TFMessage"]
    links = [link("base_link", "arm", -0.25, 0.0), link("arm", "sonar", -0.25, np.radians(60))]
    messages = [
        (START_S * 10**9, "/tf_static", tree.__msgtype__, tree(links)),
        *topic("/sonar", RANGE, {"header.frame_id": "sonar", "range": 2 + RANGES_M % 0.02}),
        *topic("/baro", PRESSURE, {"fluid_pressure": 101325 + RANGES_M % 0.02}),
    ]
    flight = read_flight(record(tmp_path / "a", messages))
    height_m = 0.5 + 2.01 * np.cos(np.radians(30))
    assert replay(flight)["height_m"].iloc[-1] == pytest.approx(height_m, abs=0.02)
    assert replay(flight, {"range_position_m": (0, 0, 0)})["height_m"].iloc[-1] < height_m - 0.4


def test_a_full_disk_is_an_error_of_one_line_that_leaves_nothing(tmp_path):
    record(tmp_path / "a", sensors())
    limited = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (50_000, 50_000));"
    program = [
        sys.executable,
        "-Bc",
        f"{limited} from ssl_height_fusion.cli.main import main; main()",
    ]
    for name in ("b.db3", "b.mcap"):
        words = [*program, "convert", tmp_path / "a", tmp_path / name]
        done = subprocess.run(words, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert "space" in done.stderr and [each.name for each in tmp_path.iterdir()] == ["a"]


def test_a_ranges_unit_is_that_of_its_limits_too(tmp_path):
    in_cm = {"range": 100 * RANGES_M, "min_range": 20.0, "max_range": 800.0}
    bag = record(tmp_path / "a", [*topic("/sonar", RANGE, in_cm), *sensors()[COUNT:]])
    assert_sensors(flight := read_flight(bag, ReadOptions(units={"range": "cm"})))
    assert flight.rows.loc[0, ["range_min_m", "range_max_m"]].tolist() == [0.2, 8.0]


def test_a_tilt_without_a_direction_is_given_none_by_a_bag(tmp_path):
    flight = Simulation(imu=Imu(), start_m=2.0).hover(3).flight()
    rows = flight.rows.drop(columns=["up_x", "up_y"], errors="ignore").assign(tilt_rad=0.3)
    flight = replace(flight, rows=rows, parameters={"range_position_m": (0.5, 0.0, 0.0)})
    save_flight(flight, tmp_path / "a.mcap")
    for each in (flight, read_flight(tmp_path / "a.mcap")):
        assert replay(each)["height_m"].iloc[-1] == pytest.approx(2 * np.cos(0.3), abs=0.04)
