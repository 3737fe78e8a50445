"""Running Python on what is, to ROS, another machine."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

_UNSHARE = ["unshare", "--map-root-user", "--net", "--mount"]


def require_namespaces(setup="true"):
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("needs unshare and ip, to make a network namespace")
    probe = subprocess.run([*_UNSHARE, "sh", "-ec", setup], capture_output=True, text=True, check=False)
    if probe.returncode:
        pytest.skip(f"this machine does not allow such namespaces: {probe.stderr.strip()}")


@contextmanager
def in_own_namespaces(code, *, shared_memory="1g", **options):
    """A process that runs `code` with a network that has only loopback, and a /dev/shm of its own."""
    setup = f"ip link set lo up; mount -t tmpfs -o size={shared_memory} tmpfs /dev/shm"
    require_namespaces(setup)
    command = [*_UNSHARE, "sh", "-ec", f'{setup}; exec "$@"', "sh", sys.executable, "-u", "-c", code]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.terminate()
