import pytest

from ssl_height_fusion.core.errors import HeightFusionError
from ssl_height_fusion.messages.parameter_file import read_parameter_file


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "params.yaml").write_text(text, encoding="utf-8")
        return read_parameter_file(path)

    return read


def section(node, name, value):
    return f"{node}:\n  ros__parameters:\n    {name}: {value}\n"


@pytest.mark.parametrize(
    "other",
    [
        section("/uav2/height_fusion", "range_max_m", 8),
        section("/uav2/**", "range_max_m", 8),
        "uav2: {height_fusion: {ros__parameters: {range_max_m: 8}}}",
    ],
)
def test_several_vehicles_are_not_merged(read, other):
    with pytest.raises(HeightFusionError, match=r"several vehicles \(/uav1, /uav2\)"):
        read(section("/uav1/height_fusion", "range_max_m", 4) + other)


@pytest.mark.parametrize("shared", ["/**", "/**/height_fusion", "/*/height_fusion", "uav1/**"])
def test_one_vehicle_takes_the_shared_values_too(read, shared):
    text = section(shared, "max_sigma_m", 1) + section("/uav1/height_fusion", "range_max_m", 4)
    text += section("/uav2/other_node", "range_max_m", 8)
    assert read(text) == {"max_sigma_m": 1.0, "range_max_m": 4.0}
