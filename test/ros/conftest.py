import pytest

testing = pytest.importorskip("wpm_ros.ros.testing", reason="needs ROS 2 and the generated messages")
wpm_driver = testing.wpm_driver
