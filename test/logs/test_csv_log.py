import math
from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.logs.options import ReadOptions
from ssl_height_fusion.logs.read import read_flight
from ssl_height_fusion.logs.write import save_flight

HEADER = "time_s,range_m,pressure_pa\n"
BODY = "0.0,1.25,101325.5\n0.5,,101320\n1.0,inf,101300.25\n"
CLEAN = HEADER + BODY
EXPECTED = pd.DataFrame(
    {
        "time_s": [0.0, 0.5, 1.0],
        "range_m": [1.25, math.nan, math.inf],
        "pressure_pa": [101325.5, 101320.0, 101300.25],
    }
)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal commas": EUROPEAN,
    "decimal commas and groups": EUROPEAN.replace(";101", ";101."),
    "spaces as groups": EUROPEAN.replace(";101", ";101\u202f"),
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "thousands marks": CLEAN.replace(",", ";").replace(";101", ";101,"),
    "tabs": CLEAN.replace(",", "\t"),
    "case and spaces": " Time (s) , RANGE_M,Pressure [Pa]\n" + BODY.replace(",", " , "),
    "title": "Flight 3, time and range\n\nsep=,\n" + CLEAN,
    "empty rows and comments": CLEAN.replace("\n", "\n\n,,\n# note, one, two, three, four\n"),
    "unsorted": HEADER + "".join(reversed(BODY.splitlines(keepends=True))),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "other columns": "".join(f"a b,{line}\n" for line in CLEAN.splitlines()),
    "other units": "time_ms,range_cm,pressure_hpa\n"
    "0,125,1013.255\n500,NaN,1013.2\n1000,Inf,1013.0025",
    "no last newline": CLEAN.strip(),
}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_flight(path, ReadOptions(**options))

    return read


@pytest.mark.parametrize("way", SAVED_AS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, way):
    flight = read(SAVED_AS[way])
    pd.testing.assert_frame_equal(flight.rows, EXPECTED, rtol=1e-12)
    assert not flight.warnings


def test_options_map_names_and_units(read):
    text = "Stamp,Sonar,Baro\n0,1250,101.3255\n500000,,101.32\n1000000,inf,101.30025\n"
    use = {"time": "stamp", "range": "Sonar", "pressure": "Baro"}
    flight = read(text, use=use, units={"time": "us", "range": "mm", "pressure": "kPa"})
    pd.testing.assert_frame_equal(flight.rows, EXPECTED, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "time_s,sonar,pressure_pa\n" + BODY,
            "no column range_m among time_s, sonar.*--use range=",
        ),
        (CLEAN + "2.0,far,101300\n", "line 5: range_m 'far' is not a number"),
        ("title\n" + CLEAN + "2,0,1,5,101300\n", "line 6 has more cells"),
        (HEADER + "0,1,5,101300\n", "line 2 has more cells"),
        ("time_s;range_m;pressure_pa\n1;1,250;101325\n", "line 2: range_m 1,250 could have"),
        (EUROPEAN + "2,0;1.5;101300\n", "line 5: range_m '1.5' is not a number like 1,5"),
        ("time_s,range_m,range_cm,pressure_pa\n0,1,100,101325\n", "both range_m and range_cm"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        (BODY, "no header"),
        (HEADER, "no range or pressure samples"),
        ("", "empty"),
        (HEADER + "".join(f"{20 * n},1,101325\n" for n in range(50)), "20 s apart.*--unit time=ms"),
        (HEADER + "".join(f"{n % 100 / 10},1,101325\n" for n in range(200)), "again on line 102"),
    ],
)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(read, text, message):
    with pytest.raises(HeightFusionError, match=message):
        read(text)


@pytest.mark.parametrize("tail", ["1.5,1.2", "1.5,1.2" + "\0" * 4000])
def test_a_cut_off_last_line_is_left_out_with_a_warning(read, tail):
    flight = read(CLEAN + tail)
    assert len(flight.rows) == 3
    assert "cut off" in flight.warnings[0]


def test_rows_without_a_time_are_counted(read):
    (warning,) = read(CLEAN + ",1.0,101300\n").warnings
    assert "1 rows have no time" in warning and "line 5" in warning


def test_swapped_halves_are_sorted_and_not_taken_for_two_flights(read):
    text = HEADER + "".join(f"{(n + 100) % 200 / 10},1,101325\n" for n in range(200))
    assert read(text).rows["time_s"].tolist() == [n / 10 for n in range(200)]


def test_a_written_flight_reads_back_exactly(read, tmp_path):
    flight = read(HEADER + "1700000000.123456,0.30000000000000004,\n1700000001.5,-inf,101325.125\n")
    save_flight(flight, tmp_path / "copy.csv")
    pd.testing.assert_frame_equal(
        read_flight(tmp_path / "copy.csv").rows, flight.rows, rtol=1e-15, atol=0
    )


@given(body=st.text('0123456789.,;-e"# \n\tnaif', max_size=40), separator=st.sampled_from(",;"))
def test_any_body_is_read_or_refused_in_one_line(tmp_path_factory, body, separator):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(HEADER.replace(",", separator) + body)
    try:
        assert read_flight(path).rows["time_s"].is_monotonic_increasing
    except HeightFusionError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize("text", [HEADER + "0,1,\n1,2,\n", "time_s,range_m\n0,1\n1,2\n"])
def test_going_without_pressure_has_to_be_asked_for(tmp_path, text):
    (path := tmp_path / "log.csv").write_text(text)
    with pytest.raises(HeightFusionError, match="--use pressure="):
        read_flight(path)
    rows = read_flight(path, ReadOptions({"pressure": "none"})).rows
    assert rows.count().to_dict() == {"time_s": 2, "range_m": 2, "pressure_pa": 0}


def test_one_row_is_not_a_flight(tmp_path):
    (path := tmp_path / "log.csv").write_text(HEADER + "0,1.2,101325\n")
    with pytest.raises(HeightFusionError, match="give a longer log"):
        read_flight(path)


@pytest.mark.parametrize(
    ("title", "pattern"),
    [
        ("time", "2025-06-30T12:00:{:04.1f}Z"),
        ("Timestamp", "2025-06-30 12:00:{:06.3f}"),
        ("time_s", "2025-06-30T14:00:{:04.1f}+02:00"),
    ],
)
def test_dates_are_seconds_since_1970(read, title, pattern):
    lines = (line.partition(",") for line in BODY.splitlines())
    body = "".join(f"{pattern.format(float(time_s))},{rest}\n" for time_s, _, rest in lines)
    rows = read(f"{title},range_m,pressure_pa\n{body}").rows
    pd.testing.assert_frame_equal(rows, EXPECTED.assign(time_s=EXPECTED.time_s + 1751284800))
    with pytest.raises(HeightFusionError, match="line 5: time_s '2025-13-01 10:00' is not a date"):
        read(f"{title},range_m,pressure_pa\n{body}2025-13-01 10:00,1,101325\n")


def test_a_time_in_numbers_needs_its_unit(read):
    with pytest.raises(HeightFusionError, match="--unit time=s"):
        read(CLEAN.replace("time_s", "time"))


@pytest.mark.parametrize(
    ("title", "scale", "units"),
    [
        ("baro_altitude_m", 1, {}),
        ("Baro altitude (cm)", 100, {}),
        ("pressure_pa", 1, {"pressure": "m"}),
    ],
)
def test_a_barometric_altitude_becomes_the_standard_atmospheres_pressure(read, title, scale, units):
    rows = read(f"time_s,range_m,{title}\n0,1,0\n1,2,{1000 * scale}\n", units=units).rows
    assert rows["pressure_pa"].tolist() == pytest.approx([101325, 89874.6], abs=0.2)


@pytest.mark.parametrize(
    ("level", "slope", "fix"),
    [(0, 1, "pressure=m"), (450, 1, "pressure=m"), (101.3, -0.012, "=kPa"), (0, 0, "=none")],
)
def test_pressures_that_no_air_has_are_refused_with_the_likely_cause(read, level, slope, fix):
    def log(level, slope):
        return HEADER + "".join(
            f"{n / 10},{1 + n / 30},{level + slope * n / 30}\n" for n in range(90)
        )

    with pytest.raises(HeightFusionError, match=fix):
        read(log(level, slope))
    assert not read(log(1013, -0.12)).warnings
    assert read(log(level, slope), use={"pressure": "none"}).rows["range_m"].count() == 90


EVERYTHING = """time_s,range_m,pressure_pa,range2_m,range2_max_m,range4_cm,\
landed,outside_altitude_m,peer_altitude_m,armed,flight_mode
1,1.25,101325.5,1.5,40,175,TRUE,440.5,0.5,0,"Hold, 2"
2,1.25,101325.5,inf,40,,FALSE,441.5,1.5,1,
"""


@pytest.mark.parametrize("name", ["copy.csv", "copy.mcap"])
def test_every_input_and_the_mounting_survive_a_conversion(read, tmp_path, name):
    mounting = {"range2_position_m": (0.1, 0.2, -0.3), "range2_rotation_rad": (0.25, -0.5, 0.0)}
    flight = replace(read(EVERYTHING), parameters=mounting)
    assert flight.rows.loc[0, ["range4_m", "landed", "flight_mode"]].tolist() == [
        1.75,
        1,
        "Hold, 2",
    ]
    save_flight(flight, tmp_path / name)
    copy = read_flight(tmp_path / name)
    pd.testing.assert_frame_equal(copy.rows[flight.rows.columns], flight.rows, check_dtype=False)
    assert {name: tuple(values) for name, values in copy.parameters.items()} == mounting
    assert not copy.warnings


def test_a_flight_mode_is_never_written_as_a_formula(read, tmp_path):
    save_flight(read(EVERYTHING.replace("Hold, 2", "=1+1")), tmp_path / "copy.csv")
    assert pd.read_csv(tmp_path / "copy.csv")["flight_mode"][0] == "'=1+1"


@pytest.mark.parametrize(
    ("titles", "cells", "units"),
    [
        ("range_m,range_max_m", "125,400", {"range": "cm"}),
        ("range,range_max", "125,400", {"range": "cm"}),
        ("range,range_max_m", "125,4", {"range": "cm"}),
        ("range_cm,range_max_m", "125,4", {"range": "cm"}),
        ("range_m,range_max_m", "125,4", {"range": "cm", "range_max": "m"}),
    ],
)
def test_a_limit_takes_its_ranges_unit_unless_it_has_its_own(read, titles, cells, units):
    rows = read(f"time_s,pressure_pa,{titles}\n0,101325,{cells}\n1,101325,,\n", units=units).rows
    assert rows.loc[0, ["range_m", "range_max_m"]].tolist() == [1.25, 4.0]
