"""Speed and memory, measured by `python -m benchmarks.peers`, `.targets` and `.corpus`."""
