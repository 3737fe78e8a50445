"""Tests that take `stand_in` run only under `make test-stand-in`, and are deselected otherwise."""

import pytest

import stand_in_gpu


@pytest.fixture(scope="session")
def stand_in():
    return stand_in_gpu.installed()


def pytest_collection_modifyitems(config, items):
    if not stand_in_gpu.installed():
        config.hook.pytest_deselected(items=[item for item in items if "stand_in" in item.fixturenames])
        items[:] = [item for item in items if "stand_in" not in item.fixturenames]
