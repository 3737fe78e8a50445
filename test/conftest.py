import logging

import pytest


def pytest_generate_tests(metafunc):
    """A test that takes `device` runs on the CPU, and on CUDA where there is a GPU."""
    if "device" in metafunc.fixturenames:
        import warp as wp

        metafunc.parametrize("device", ["cpu", "cuda"] if wp.is_cuda_available() else ["cpu"], scope="session")


class _Failures(logging.Handler):
    def __init__(self):
        super().__init__()
        self.errors = []

    def emit(self, record):
        if record.exc_info:
            self.errors.append(record.exc_info[1])


@pytest.fixture(autouse=True)
def capture_failures():
    """A capture that fails is only logged, so this fails the test, unless it empties the list."""
    handler, logger = _Failures(), logging.getLogger("wpm_ros")
    logger.addHandler(handler)
    yield handler.errors
    logger.removeHandler(handler)
    if handler.errors:
        raise handler.errors[0]
