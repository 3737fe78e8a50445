"""The pytest plugin that runs the CUDA cases of the tests on the stand-in: `pytest -p stand_in_gpu.plugin`.

It keeps the tests that have "cuda" as a parameter, and those that take test/cuda's `gpu` or `stand_in` fixture.
"""

import os
import tempfile

import pytest

from stand_in_gpu import faults, install, installed


def pytest_configure(config):
    log = tempfile.NamedTemporaryFile(prefix="stand_in_gpu_")  # noqa: SIM115
    config.add_cleanup(log.close)
    os.environ[faults.LOG_VARIABLE] = log.name
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    install()


def pytest_report_header():
    return "cuda:0 is a stand-in that runs on the CPU"


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[item for item in items if not _uses_the_gpu(item)])
    items[:] = filter(_uses_the_gpu, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    return (yield from _failing_on_faults())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    return (yield from _failing_on_faults())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown():
    return (yield from _failing_on_faults())


def _failing_on_faults():
    """Wraps one phase of a test. Work that it left in the stream runs now, so that no later test is blamed."""
    try:
        return (yield)
    finally:
        installed().stream.synchronize()
        if found := faults.take():
            pytest.fail("\n".join(["The stand-in GPU found faults:", *dict.fromkeys(found)]), pytrace=False)


def _uses_the_gpu(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    has_fixture = not {"gpu", "stand_in"}.isdisjoint(item.fixturenames)
    return has_fixture or any(isinstance(value, str) and value == "cuda" for value in parameters)
