import pytest

import stand_in_gpu


@pytest.fixture(scope="session")
def stand_in():
    """The stand-in GPU. A test that takes it runs only under `make test-stand-in`."""
    gpu = stand_in_gpu.installed()
    if gpu is None:
        pytest.skip("needs the stand-in GPU: make test-stand-in")
    return gpu
