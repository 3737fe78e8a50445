"""The benchmarks, which `python -m benchmarks` runs. docs/performance.md has the method and the figures."""
