"""Python imports this as it starts, if this folder is on PYTHONPATH: see `subprocess_path`."""

import stand_in_gpu

stand_in_gpu.install()
