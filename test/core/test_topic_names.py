"""Our rules for topic names, against ROS's own."""

import pytest

from wpm_ros.core.topic_names import full_topic_name, topic_fault

NAMES = ["odom", "/a/b_1", "~/truth", "~", "{node}/x", "_a", "a__b", "a" * 246, "a" * 247, "ground truth", "a//b"]
NAMES += ["a/", "/", "1st", "a/2d", "a-b", "a.b", "größe", "~a", "a/~", "{nope}", "{ns}/a", "odom\n"]


@pytest.mark.parametrize("name", NAMES, ids=lambda name: repr(name[:12]))
def test_a_name_is_refused_exactly_if_ros_refuses_it(name):
    pytest.importorskip("rclpy", reason="needs ROS 2")
    from rclpy.exceptions import InvalidTopicNameException
    from rclpy.expand_topic_name import expand_topic_name
    from rclpy.validate_full_topic_name import validate_full_topic_name

    try:
        expanded = expand_topic_name(name, "wpm", "/")
        validate_full_topic_name(expanded)
    except (ValueError, InvalidTopicNameException):
        assert topic_fault(name)
    else:
        assert (topic_fault(name), full_topic_name(name)) == ("", expanded)
