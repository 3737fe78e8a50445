"""The Fast DDS profile, in the terms of each release's parser."""

from xml.etree import ElementTree

import pytest

from wpm_ros.ros.transport.dds import profile_for


@pytest.mark.parametrize(
    ("rclpy_major", "variable", "element"),
    [
        (7, "FASTRTPS_DEFAULT_PROFILES_FILE", "heartbeatPeriod"),
        (9, "FASTDDS_DEFAULT_PROFILES_FILE", "heartbeat_period"),
    ],
    ids=["jazzy", "kilted"],
)
def test_the_heartbeat_has_the_name_that_the_release_knows(rclpy_major, variable, element):
    name, text = profile_for(rclpy_major)
    assert name == variable
    assert [item.tag.partition("}")[2] for item in ElementTree.fromstring(text).find(".//{*}times")] == [element]


@pytest.mark.parametrize(("rclpy_major", "element"), [(7, "heartbeatResponseDelay"), (9, "heartbeat_response_delay")])
def test_a_readers_delay_has_the_name_that_the_release_knows(rclpy_major, element):
    profiles = ElementTree.fromstring(profile_for(rclpy_major, prompt_readers=True)[1])
    assert [item.tag.partition("}")[2] for item in profiles.find("{*}data_reader/{*}times")] == [element]
