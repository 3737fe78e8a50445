"""What every test gets: the `device` parameter, the driver's plugin, and a failure for any capture that failed."""

import importlib.util
import logging
import re

import pytest

_HAS_ROS = importlib.util.find_spec("rclpy") is not None
_IMPORTS_ROS = re.compile(
    r"^(from|import) (driver_kit|rclpy|\w+_msgs"
    r"|wpm_ros\.(ros\.(testing|frames\.frame_tree)|msg|srv|sensors\.\w+\.ros))\b",
    re.MULTILINE,
)

pytest_plugins = ["wpm_ros.ros.testing"] if _HAS_ROS else []


def pytest_ignore_collect(collection_path):
    """Where there is no ROS, leaves out the files that import it."""
    if not _HAS_ROS and collection_path.suffix == ".py" and _IMPORTS_ROS.search(collection_path.read_text("utf-8")):
        return True
    return None


def pytest_generate_tests(metafunc):
    """A test that takes `device` runs on the CPU, and on CUDA where there is a GPU or a stand-in for one."""
    if "device" in metafunc.fixturenames:
        import warp as wp

        metafunc.parametrize("device", ["cpu", "cuda"] if wp.is_cuda_available() else ["cpu"], scope="session")


class _LoggedExceptions(logging.Handler):
    """A log handler that collects the exceptions that are logged."""

    def __init__(self):
        super().__init__()
        self.errors = []

    def emit(self, record):
        if record.exc_info:
            self.errors.append(record.exc_info[1])


@pytest.fixture(autouse=True)
def capture_failures():
    """The list of exceptions that the product only logged. The first fails the test, unless the test empties it."""
    handler = _LoggedExceptions()
    logger = logging.getLogger("wpm_ros")
    logger.addHandler(handler)
    yield handler.errors
    logger.removeHandler(handler)
    if handler.errors:
        raise handler.errors[0]
