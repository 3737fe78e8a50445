"""Parameter files, which need no ROS."""

import pytest

from wpm_ros import ConfigError
from wpm_ros.ros.parameters.parameter_files import interpret, read_sections, values_for


def test_sections_match_as_in_ros_and_later_ones_win(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "/**:\n  ros__parameters: {a: 1, b: 1}\n"
        "robot:\n  lidar:\n    ros__parameters: {b: 2, group: {c: [3]}}\n"
        "/*/imu:\n  ros__parameters: {d: 4}\n"
    )
    sections = read_sections(tmp_path / "p.yaml")
    assert values_for(sections, "/robot/lidar") == {"a": "1", "b": "2", "group.c": ["3"]}
    assert values_for(sections, "/lidar") == values_for(sections, "/imu") == {"a": "1", "b": "1"}
    assert values_for(sections, "/robot/imu")["d"] == "4"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("lidar:\n  farRangeM: 5\n", "not under `ros__parameters:`"),
        ("lidar:\n  ros_parameters: {a: 1}\n", "not under `ros__parameters:`"),
        ("", "a parameter file has a node's name"),
        ("lidar:\n\tros__parameters:", "line 2 has a tab"),
        ("lidar:\n  ros__parameters:\n    a:\xa01\n    b: 2", "line 3 has a no-break space"),
        ("&loop\nlidar: *loop\n", "p.yaml"),
    ],
)
def test_a_file_of_another_shape_is_explained(tmp_path, text, reason):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(ConfigError, match=reason):
        read_sections(tmp_path / "p.yaml")


@pytest.mark.parametrize(
    ("typed", "as_text", "value"),
    [
        ("1e-3", False, 0.001),
        ("010", False, 10),
        ("True", False, True),
        ("NO", True, "NO"),
        ("[0, 1.5]", False, [0, 1.5]),
        ("[]", False, []),
        ("[[1, 2], [3, 4]]", False, [1, 2, 3, 4]),
        ("[front]", True, "[front]"),
        (["X", "Y"], True, ["X", "Y"]),
    ],
)
def test_text_is_read_by_the_parameters_type(typed, as_text, value):
    assert repr(interpret("a", typed, as_text=as_text, as_list=False)) == repr(value)


@pytest.mark.parametrize("typed", ["[1, 2", "[[1, 2], [3]]", "[1, [2]]"])
def test_a_broken_list_is_refused(typed):
    with pytest.raises(ConfigError, match=r"^a: "):
        interpret("a", typed, as_text=False, as_list=True)
