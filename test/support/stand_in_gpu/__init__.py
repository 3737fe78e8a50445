"""A stand-in for a CUDA device, so that the product's CUDA branch can be tested on a machine with no GPU.

`install()` gives Warp a device `cuda:0`. Warp's own Python runs as it would on a GPU, and only its native calls are
replaced. Kernels are the CPU builds of the same source, so this says nothing of a GPU's speed or rounding. It is
strict where a GPU is often forgiving:

- Work runs only when the host waits for it, so a missing synchronisation reads stale values every time.
- Device memory starts as garbage, and the host is killed by SIGSEGV if it touches it.
- A kernel's threads run in a scrambled order.
- Misuse, such as host memory given to a kernel, is recorded as a fault, which fails the test.

`pytest -p stand_in_gpu.plugin` runs the CUDA cases of the tests on it.
"""

from stand_in_gpu.gpu import StandInGpu, install, installed, subprocess_path

__all__ = ["StandInGpu", "install", "installed", "subprocess_path"]
