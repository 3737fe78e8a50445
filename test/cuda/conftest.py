"""Tests that take `gpu` run on a real GPU or on the stand-in, and those that take `stand_in` on the stand-in alone.

They are deselected where what they take is missing.
"""

import pytest
import warp as wp

import stand_in_gpu


@pytest.fixture(scope="session")
def gpu():
    return wp.get_device("cuda:0")


@pytest.fixture(scope="session")
def stand_in():
    return stand_in_gpu.installed()


def pytest_collection_modifyitems(config, items):
    present = {"gpu": wp.is_cuda_available(), "stand_in": stand_in_gpu.installed()}
    missing = {fixture for fixture, is_present in present.items() if not is_present}
    config.hook.pytest_deselected(items=[item for item in items if not missing.isdisjoint(item.fixturenames)])
    items[:] = [item for item in items if missing.isdisjoint(item.fixturenames)]
